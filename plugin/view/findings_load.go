package view

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/format"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/latency"
)

// This file finds slow workspaces, and a noisy one that slows the others.

const (
	// A workspace is noisy if it makes this share of a pool's changes, and at least this many a second.
	noisyShare, noisyRate = 0.6, 1.0
	// leastSlow is how many changes of a workspace must have been slow for a warning.
	leastSlow = 3
	// lately is how far back the pace of a queue is taken from, where a window allows.
	lately = 15 * time.Second
)

// pool is the changes that share the syncer's workers: those of one resource in one service cluster, from all workspaces.
type pool struct {
	source            event.LatencySource
	service, resource string
}

func poolOf(scope event.Scope) pool { return pool{scope.Source, scope.Service, scope.Resource} }

// poolLoad is what a pool did in the window.
type poolLoad struct {
	latency.Activity
	// changes counts those that ended or are pending, and busiest is the workspace with the most, mostChanges.
	changes, mostChanges int
	busiest              *latency.Workspace
	// slowestLately is the longest latency of late, in seconds.
	slowestLately float64
}

// isSyncersWork reports whether a latency is the syncer's alone. A round trip includes the provider's work, and an upsync has no end.
func isSyncersWork(c *latency.Cell) bool { return c.Op != event.RoundTrip && c.Op != event.Upsync }

// loads returns the load of each pool. It covers all workspaces, as those that are not selected share the workers too.
func (s *selection) loads() map[pool]*poolLoad {
	if s.poolLoads != nil {
		return s.poolLoads
	}
	s.poolLoads = map[pool]*poolLoad{}
	changes := map[*poolLoad]int{}
	for _, w := range s.Sync.Workspaces {
		clear(changes)
		for _, c := range w.Cells {
			if load, count := s.addLoad(c); count > 0 {
				changes[load] += count
			}
		}
		for load, count := range changes {
			load.changes += count
			if count > load.mostChanges || count == load.mostChanges && w.Name() < load.busiest.Name() {
				load.busiest, load.mostChanges = w, count
			}
		}
	}
	return s.poolLoads
}

// addLoad adds a cell to the load of its pool, and returns that with the cell's number of changes.
func (s *selection) addLoad(c *latency.Cell) (load *poolLoad, changes int) {
	activity := c.Activity(s.since)
	changes = activity.Ended + c.Backlog(s.Now).Count
	if changes == 0 || !isSyncersWork(c) {
		return nil, 0
	}
	load = s.poolLoads[poolOf(c.Scope)]
	if load == nil {
		load = &poolLoad{}
		s.poolLoads[poolOf(c.Scope)] = load
	}
	load.Add(activity)
	if activity.Slowest > slowAfter && s.Retain > 0 {
		activity = c.Activity(s.Now.Add(-lately))
	}
	load.slowestLately = max(load.slowestLately, activity.Slowest)
	return load, changes
}

// isQueued reports whether an object only waits its turn: changes like its own have been landing after about as long.
func (s *selection) isQueued(o *stuckObject) bool {
	load := s.loads()[poolOf(o.Scope)]
	return !o.failing && load != nil && o.age.Seconds() < 2*load.slowestLately && o.age < 2*lately
}

// queuedObjects has one finding for all the objects that have waited long, and only wait their turn.
func queuedObjects(s *selection) []finding {
	queued := slices.DeleteFunc(slices.Clone(s.stuckObjects()), func(o *stuckObject) bool { return !s.isQueued(o) })
	if len(queued) == 0 {
		return nil
	}
	oldest := queued[0]
	return []finding{{
		severity: severityWarn, code: "backlog",
		text: fmt.Sprintf("the syncer is behind, with changes to %s waiting for up to %s", counted(len(queued), "object"), lasted(oldest.age, oldest.lowerBound)),
		evidence: fmt.Sprintf("changes to %s do arrive, after up to %s; the oldest is to %s in %s",
			oldest.Resource, format.Seconds.Format(s.loads()[poolOf(oldest.Scope)].slowestLately), oldest.name, oldest.workspace.Name()),
		next: "list them with `kubectl kcp-metrics dump objects`",
	}}
}

// latencyOf adds a workspace's latencies, from the cells that keep selects, to some samples.
func (s *selection) latencyOf(w *latency.Workspace, into *latency.Samples, keep func(*latency.Cell) bool) {
	for _, c := range w.Cells {
		if isSyncersWork(c) && keep(c) {
			c.AddTo(into, &latency.Troubles{}, s.since)
		}
	}
}

func quantiles(d *latency.Dist) string {
	p50, _ := d.Quantile(0.5)
	p99, _ := d.Quantile(0.99)
	return fmt.Sprintf("p50 %s and p99 %s over %d changes", format.Seconds.Format(p50), format.Seconds.Format(p99), d.Count())
}

// observed returns the length of the window, or of the run if that is shorter, in seconds.
func (s *selection) observed() float64 {
	seconds := s.Now.Sub(s.Start).Seconds()
	if s.Window > 0 {
		return min(seconds, s.Window.Seconds())
	}
	return seconds
}

func noisyWorkspaces(s *selection) (findings []finding) {
	loads := s.loads()
	for _, p := range slices.SortedFunc(maps.Keys(loads), func(a, b pool) int {
		return cmp.Or(loads[b].changes-loads[a].changes, cmp.Compare(a.resource, b.resource), cmp.Compare(a.service, b.service), cmp.Compare(a.source, b.source))
	}) {
		load := loads[p]
		share, rate := float64(load.mostChanges)/float64(load.changes), float64(load.mostChanges)/s.observed()
		if load.Slowest <= slowAfter || share < noisyShare || rate < noisyRate {
			continue
		}
		var own, others latency.Samples
		for _, w := range s.Sync.Workspaces {
			inPool := func(c *latency.Cell) bool { return poolOf(c.Scope) == p }
			switch {
			case w == load.busiest:
				s.latencyOf(w, &own, inPool)
			case latency.Within(w.Name(), s.Workspace) || latency.Within(load.busiest.Name(), s.Workspace):
				s.latencyOf(w, &others, inPool)
			}
		}
		p99, _ := others.Latency.Quantile(0.99)
		if p99 <= slowAfter {
			continue
		}
		findings = append(findings, finding{
			severity: severityWarn, code: "noisy-workspace", workspace: load.busiest.Name(), subject: p.resource + " in " + cmp.Or(p.service, "kcp"),
			text: fmt.Sprintf("%s makes %.0f%% of the changes to %s, while other workspaces wait up to %s",
				load.busiest.Name(), 100*share, p.resource, format.Seconds.Format(p99)),
			evidence: fmt.Sprintf("it made %d of %d changes, %.1f a second, with %s; the others had %s",
				load.mostChanges, load.changes, rate, quantiles(&own.Latency), quantiles(&others.Latency)),
			next: "all workspaces share a resource's workers, so slow that one down; find what it changes with `kubectl kcp-metrics dump objects --workspace " +
				format.ShellWord(load.busiest.Name()) + "`",
		})
	}
	return findings
}

// slowWorkspaces has one finding, which names the slowest.
func slowWorkspaces(s *selection) []finding {
	if !slices.ContainsFunc(slices.Collect(maps.Values(s.loads())), func(load *poolLoad) bool { return load.Slowest > slowAfter }) {
		return nil
	}
	var worst *latency.Workspace
	var worstSamples latency.Samples
	var worstP99 float64
	slow, slowChanges := 0, 0
	for _, w := range s.Sync.Workspaces {
		i := slices.IndexFunc(w.Cells, func(c *latency.Cell) bool { return isSyncersWork(c) && c.Activity(s.since).Slowest > slowAfter })
		if i < 0 || !latency.Within(w.Name(), s.Workspace) {
			continue
		}
		var samples latency.Samples
		s.latencyOf(w, &samples, func(c *latency.Cell) bool { return c.Source == w.Cells[i].Source })
		p99, _ := samples.Latency.Quantile(0.99)
		if p99 <= slowAfter {
			continue
		}
		slow, slowChanges = slow+1, slowChanges+samples.Latency.Histogram([]float64{slowAfter})[1]
		if p99 > worstP99 || p99 == worstP99 && w.Name() < worst.Name() {
			worst, worstSamples, worstP99 = w, samples, p99
		}
	}
	if worst == nil {
		return nil
	}
	f := finding{
		severity: severityWarn, code: "slow", workspace: worst.Name(),
		text:     fmt.Sprintf("changes in %s have taken up to %s", worst.Name(), format.Seconds.Format(worstP99)),
		evidence: fmt.Sprintf("it had %s; %d changes took over %s", quantiles(&worstSamples.Latency), slowChanges, format.Seconds.Format(slowAfter)),
		next:     "see where the time goes with `kubectl kcp-metrics dump sync stages`",
	}
	if slow > 1 {
		f.text += fmt.Sprintf(", and %d more workspaces are slow", slow-1)
	}
	if slowChanges < leastSlow {
		f.severity = severityInfo
	}
	return []finding{f}
}
