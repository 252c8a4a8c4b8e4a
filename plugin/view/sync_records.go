package view

import (
	"slices"

	"github.com/kcp-metrics/kubectl-kcp-metrics/format"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor"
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
	// unobserved and seesFailures are as in syncRow.
	unobserved, seesFailures bool
	// inPlace says that it is about an export that is answered in place.
	inPlace bool

	// The rest is from a monitor.SyncMetric.
	buckets                   series.Histogram
	pending, dropped, untimed int
	// untimedFor is the reason of the untimed changes.
	untimedFor     event.Reason
	oldest         format.Value
	reportsPending bool
}

var (
	bothSidesDirections = []direction{down, up}
	kcpOnlyDirections   = []direction{pickup, roundTrip}
	inPlaceDirections   = []direction{roundTrip}
	logDirections       = []direction{down, up, upsync}
)

func directionsOf(scope event.Scope) []direction {
	switch {
	case scope.Source == event.FromLogs:
		return logDirections
	case scope.InPlace():
		return inPlaceDirections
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
	// A scraped `serve` may count the same changes as this run does. It then replaces what is watched
	// only on kcp's side, and gives way for a service that this run follows itself.
	readsServe := s.ReadsServe(s.targets)
	watchedServices := map[string]bool{}
	unobserved, unobservedInPlace, seesFailures := s.Unobserved(), s.UnobservedInPlace(), s.SeesFailures()
	for _, w := range s.Sync.Workspaces {
		workspaceRecords(w, func(rec syncRecord) {
			if readsServe && rec.Source == event.FromWatch && slices.Contains(rec.watched, pickup) {
				return
			}
			if readsServe && rec.Service != "" {
				watchedServices[rec.Service] = true
			}
			rec.inPlace = rec.inPlace || rec.InPlace()
			rec.unobserved = rec.unobserved || unobserved(w.Shard) || rec.inPlace && unobservedInPlace[w.Shard]
			rec.seesFailures = rec.Source == event.FromWatch && !rec.inPlace && seesFailures(w)
			selected(rec)
		})
	}
	for o := range s.withoutStatus(true) {
		if o.age.Seconds() > slowAfter { // its provider may be down
			selected(syncRecord{Scope: o.Scope, workspace: o.workspace.Name(), watched: inPlaceDirections, inPlace: true, unobserved: true})
		}
	}
	notes := s.SyncMetrics(s.targets, s.since, func(m monitor.SyncMetric) {
		if !watchedServices[m.Service] {
			selected(recordOfMetric(m))
		}
	})
	s.notes = append(s.notes, notes...)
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
	if w.KCPOnly {
		yield(bound)
	}
	// Beside a syncer's export, one that is answered in place adds its columns only once it has objects.
	bound.watched, bound.inPlace = inPlaceDirections, true
	if w.OnlyInPlace() {
		yield(bound)
	}
	for _, objects := range w.Objects {
		if objects.Count > 0 {
			yield(syncRecord{Scope: objects.Scope, workspace: w.Name(), watched: directionsOf(objects.Scope), objects: objects.Count, unobserved: objects.Uncompared})
		}
	}
	for _, c := range w.Conditions {
		yield(syncRecord{Scope: c.Scope, workspace: w.Name(), watched: directionsOf(c.Scope), condition: c.State, inCondition: 1})
	}
	for _, cell := range w.Cells {
		if !cell.Empty() {
			yield(syncRecord{Scope: cell.Scope, workspace: w.Name(), op: string(cell.Op), direction: directionOf(string(cell.Op)), watched: directionsOf(cell.Scope), cell: cell})
		}
	}
}

func recordOfMetric(m monitor.SyncMetric) syncRecord {
	rec := syncRecord{
		Scope: m.Scope, workspace: m.Workspace, direction: directionOf(m.Direction), buckets: m.Latency,
		pending: m.Pending, reportsPending: m.HasPending, oldest: format.NumIf(m.OldestSeconds, m.OldestSeconds > 0),
		dropped: m.Dropped, untimed: m.Untimed, untimedFor: m.UntimedFor, condition: m.State, inCondition: m.InState,
	}
	if m.HasLatency {
		rec.watched = []direction{rec.direction}
	}
	return rec
}
