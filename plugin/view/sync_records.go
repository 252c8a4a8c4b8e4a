package view

import (
	"cmp"
	"slices"

	dto "github.com/prometheus/client_model/go"

	"github.com/kcp-metrics/kubectl-kcp-metrics/format"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/latency"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/series"
)

// syncRecord is one thing that is known of a workspace: that it is watched, a count of its objects,
// its changes of one operation, or one series of a histogram.
type syncRecord struct {
	event.Scope
	workspace, op string
	direction     direction
	// watched holds the directions in which a count of 0 means that nothing happened.
	watched []direction
	objects int
	cell    *latency.Cell
	// inCondition is the number of objects in the state that condition names.
	condition   event.ObjectState
	inCondition int
	// unobserved is as in syncRow.
	unobserved bool

	// The rest is from the metrics source.
	buckets                   series.Histogram
	pending, dropped, untimed int
	oldest                    format.Value
	reportsPending            bool
}

var (
	bothSidesDirections = []direction{down, up}
	kcpOnlyDirections   = []direction{pickup, roundTrip}
	logDirections       = []direction{down, up, upsync}
)

func directionsOf(scope event.Scope) []direction {
	switch {
	case scope.Source == event.FromLogs:
		return logDirections
	case scope.Service == "":
		return kcpOnlyDirections
	}
	return bothSidesDirections
}

func syncRecords(s *selection, yield func(syncRecord)) {
	selected := func(rec syncRecord) {
		if !latency.Within(rec.workspace, s.Workspace) {
			return
		}
		if s.Depth > 0 {
			rec.workspace, rec.Cluster = ancestorAt(rec.workspace, s.Depth), ""
		}
		yield(rec)
	}
	// Where a serve is read, kcp's side alone adds nothing to it, and a service that is watched here too is counted once.
	readsServe := len(s.Histograms) == 0 && slices.ContainsFunc(s.targets, func(t *series.Target) bool { return t.Families[event.ExportedPending] != nil })
	watched := map[string]bool{}
	unobserved := s.Blind()
	for _, w := range s.Sync.Workspaces {
		workspaceRecords(w, func(rec syncRecord) {
			if readsServe && rec.Source == event.FromWatch && slices.Contains(rec.watched, pickup) {
				return
			}
			if readsServe && rec.Service != "" {
				watched[rec.Service] = true
			}
			rec.unobserved = rec.unobserved || unobserved(w.Shard)
			selected(rec)
		})
	}
	histograms := s.Histograms
	if len(histograms) == 0 {
		histograms = []event.Histogram{{Family: event.ExportedDuration, WorkspaceLabel: "workspace"}}
	}
	for _, t := range s.targets {
		for _, h := range histograms {
			histogramRecords(s, t, h, func(rec syncRecord) {
				if !watched[rec.Service] {
					selected(rec)
				}
			})
		}
	}
}

// ancestorAt returns the ancestor of a workspace that has depth parts to its path. A depth of 0 returns the path itself.
func ancestorAt(path string, depth int) string {
	for i, b := range []byte(path) {
		if b == ':' {
			depth--
			if depth == 0 {
				return path[:i]
			}
		}
	}
	return path
}

func workspaceRecords(w *latency.Workspace, yield func(syncRecord)) {
	bound := syncRecord{Scope: event.Scope{Source: event.FromWatch, Cluster: w.Cluster}, workspace: w.Name()}
	bound.watched = bothSidesDirections
	if w.Paired {
		yield(bound)
	}
	bound.watched = kcpOnlyDirections
	if w.Alone {
		yield(bound)
	}
	for _, objects := range w.Objects {
		if objects.Count > 0 {
			yield(syncRecord{Scope: objects.Scope, workspace: w.Name(), watched: directionsOf(objects.Scope), objects: objects.Count, unobserved: objects.Uncompared})
		}
	}
	for _, c := range w.Conditions {
		yield(syncRecord{Scope: c.Scope, workspace: w.Name(), watched: bothSidesDirections, condition: c.State, inCondition: 1})
	}
	for _, cell := range w.Cells {
		if !cell.Empty() {
			yield(syncRecord{Scope: cell.Scope, workspace: w.Name(), op: string(cell.Op), direction: directionOf(string(cell.Op)), watched: directionsOf(cell.Scope), cell: cell})
		}
	}
}

func histogramRecords(s *selection, t *series.Target, h event.Histogram, yield func(syncRecord)) {
	unnamed := 0
	each := func(family string, fill func(*syncRecord, series.Reading)) {
		for r := range t.Read(family, s.since) {
			rec := syncRecord{workspace: r.Labels.Get(h.WorkspaceLabel), direction: directionOf(r.Labels.Get("direction"))}
			rec.Scope = event.Scope{Source: event.FromMetrics, Service: cmp.Or(r.Labels.Get("service"), t.Group), Resource: r.Labels.Get("resource")}
			if path, isID := s.Sync.PathOf(rec.workspace); isID {
				rec.Cluster, rec.workspace = rec.workspace, path
			}
			fill(&rec, r)
			switch {
			case rec.workspace == "":
				unnamed++
			case r.Value.Known || s.since.IsZero(): // what has gone is still a part of the whole run
				yield(rec)
			}
		}
	}
	each(h.Family, func(rec *syncRecord, r series.Reading) {
		rec.buckets = inSeconds(h.Family, r.Buckets)
		if r.Increase.Known {
			rec.watched = []direction{rec.direction}
		}
	})
	if unnamed > 0 {
		s.note("%s: %d series of %s have no label %q, and are left out; name the label with --workspace-label", t.Name, unnamed, h.Family, h.WorkspaceLabel)
	}
	if rec := t.Families[h.Family]; rec != nil && rec.Type != dto.MetricType_HISTOGRAM {
		s.note("%s: %s is no histogram, so it gives no quantiles; check --latency-metric", t.Name, h.Family)
	}
	if h.Family != event.ExportedDuration {
		return
	}
	each(event.ExportedPending, func(rec *syncRecord, r series.Reading) {
		rec.reportsPending = true
		if r.Value.Known {
			rec.pending = int(r.Value.Value)
		}
	})
	each(event.ExportedOldest, func(rec *syncRecord, r series.Reading) {
		rec.oldest = format.NumIf(r.Value.Value, r.Value.Known && r.Value.Value > 0)
	})
	each(event.ExportedDropped, func(rec *syncRecord, r series.Reading) { rec.dropped = int(r.Increase.Value) })
	each(event.ExportedUntimed, func(rec *syncRecord, r series.Reading) { rec.untimed = int(r.Increase.Value) })
	each(event.ExportedObjects, func(rec *syncRecord, r series.Reading) {
		rec.condition = event.ObjectState(r.Labels.Get("state"))
		if r.Value.Known {
			rec.inCondition = int(r.Value.Value)
		}
	})
}
