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

// syncFact is one thing that is known of a workspace: that it is watched, a count of its objects,
// its changes of one operation, or one series of a histogram.
type syncFact struct {
	event.Scope
	workspace, op string
	lane          lane
	// watched holds the lanes in which a count of 0 means that nothing happened.
	watched []lane
	objects int
	cell    *latency.Cell
	// inCondition objects are in that condition.
	condition   event.ObjectState
	inCondition int
	blind       bool

	// The rest is from the metrics source.
	buckets                   series.Histogram
	pending, dropped, untimed int
	oldest                    format.Value
	judges                    bool
}

var (
	pairedLanes = []lane{down, up}
	aloneLanes  = []lane{pickup, roundTrip}
	logLanes    = []lane{down, up, upsync}
)

func lanesOf(scope event.Scope) []lane {
	switch {
	case scope.Source == event.FromLogs:
		return logLanes
	case scope.Service == "":
		return aloneLanes
	}
	return pairedLanes
}

func syncFacts(s *scene, yield func(syncFact)) {
	selected := func(f syncFact) {
		if !latency.Within(f.workspace, s.Workspace) {
			return
		}
		if s.Depth > 0 {
			f.workspace, f.Cluster = fold(f.workspace, s.Depth), ""
		}
		yield(f)
	}
	// Where a serve is read, kcp's side alone adds nothing to it, and a service that is watched here too is counted once.
	readsServe := len(s.Histograms) == 0 && slices.ContainsFunc(s.targets, func(t *series.Target) bool { return t.Families[event.ExportedPending] != nil })
	watched := map[string]bool{}
	blind := s.Blind()
	for _, w := range s.Sync.Workspaces {
		workspaceFacts(w, func(f syncFact) {
			if readsServe && f.Source == event.FromWatch && slices.Contains(f.watched, pickup) {
				return
			}
			if readsServe && f.Service != "" {
				watched[f.Service] = true
			}
			f.blind = f.blind || blind(w.Shard)
			selected(f)
		})
	}
	histograms := s.Histograms
	if len(histograms) == 0 {
		histograms = []event.Histogram{{Family: event.ExportedDuration, WorkspaceLabel: "workspace"}}
	}
	for _, t := range s.targets {
		for _, h := range histograms {
			histogramFacts(s, t, h, func(f syncFact) {
				if !watched[f.Service] {
					selected(f)
				}
			})
		}
	}
}

// fold returns the ancestor of a workspace that has depth parts to its path. A depth of 0 folds nothing.
func fold(path string, depth int) string {
	for i, b := range []byte(path) {
		if b == ':' {
			if depth--; depth == 0 {
				return path[:i]
			}
		}
	}
	return path
}

func workspaceFacts(w *latency.Workspace, yield func(syncFact)) {
	bound := syncFact{Scope: event.Scope{Source: event.FromWatch, Cluster: w.Cluster}, workspace: w.Name()}
	if bound.watched = pairedLanes; w.Paired {
		yield(bound)
	}
	if bound.watched = aloneLanes; w.Alone {
		yield(bound)
	}
	for _, objects := range w.Objects {
		if objects.Count > 0 {
			yield(syncFact{Scope: objects.Scope, workspace: w.Name(), watched: lanesOf(objects.Scope), objects: objects.Count, blind: objects.Uncompared})
		}
	}
	for _, c := range w.Conditions {
		yield(syncFact{Scope: c.Scope, workspace: w.Name(), watched: pairedLanes, condition: c.State, inCondition: 1})
	}
	for _, cell := range w.Cells {
		if !cell.Empty() {
			yield(syncFact{Scope: cell.Scope, workspace: w.Name(), op: string(cell.Op), lane: laneOf(string(cell.Op)), watched: lanesOf(cell.Scope), cell: cell})
		}
	}
}

func histogramFacts(s *scene, t *series.Target, h event.Histogram, yield func(syncFact)) {
	unnamed := 0
	each := func(family string, fill func(*syncFact, series.Reading)) {
		for r := range t.Read(family, s.since) {
			f := syncFact{workspace: r.Labels.Get(h.WorkspaceLabel), lane: laneOf(r.Labels.Get("direction"))}
			f.Scope = event.Scope{Source: event.FromMetrics, Service: cmp.Or(r.Labels.Get("service"), t.Group), Resource: r.Labels.Get("resource")}
			if path, isID := s.Sync.PathOf(f.workspace); isID {
				f.Cluster, f.workspace = f.workspace, path
			}
			switch fill(&f, r); {
			case f.workspace == "":
				unnamed++
			case r.Value.Known || s.since.IsZero(): // what has gone is still a part of the whole run
				yield(f)
			}
		}
	}
	each(h.Family, func(f *syncFact, r series.Reading) {
		if f.buckets = inSeconds(h.Family, r.Buckets); r.Increase.Known {
			f.watched = []lane{f.lane}
		}
	})
	if unnamed > 0 {
		s.note("%s: %d series of %s have no label %q, and are left out; name the label with --workspace-label", t.Name, unnamed, h.Family, h.WorkspaceLabel)
	}
	if f := t.Families[h.Family]; f != nil && f.Type != dto.MetricType_HISTOGRAM {
		s.note("%s: %s is no histogram, so it gives no quantiles; check --latency-metric", t.Name, h.Family)
	}
	if h.Family != event.ExportedDuration {
		return
	}
	each(event.ExportedPending, func(f *syncFact, r series.Reading) {
		if f.judges = true; r.Value.Known {
			f.pending = int(r.Value.Value)
		}
	})
	each(event.ExportedOldest, func(f *syncFact, r series.Reading) {
		f.oldest = format.NumIf(r.Value.Value, r.Value.Known && r.Value.Value > 0)
	})
	each(event.ExportedDropped, func(f *syncFact, r series.Reading) { f.dropped = int(r.Increase.Value) })
	each(event.ExportedUntimed, func(f *syncFact, r series.Reading) { f.untimed = int(r.Increase.Value) })
	each(event.ExportedObjects, func(f *syncFact, r series.Reading) {
		f.condition = event.ObjectState(r.Labels.Get("state"))
		if r.Value.Known {
			f.inCondition = int(r.Value.Value)
		}
	})
}
