package match

import (
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
)

// This file keeps the syncer's Warning Events. failing.go draws conclusions from them.

// Warning is an Event by which the syncer says that passes over an origin have failed.
type Warning struct {
	// Key tells the Event from the origin's others.
	Key string
	// Cluster, Name and UID are the origin's. Name is "namespace/name" or "name".
	Cluster, Name, UID string
	// First and Last are when the first and the last of Count passes failed, in whole seconds on the syncer's clock.
	First, Last time.Time
	Count       int
}

// originKey names an origin, which need not have been seen.
type originKey struct{ cluster, name string }

// warned is an origin that has Warnings.
type warned struct {
	shard *side
	// warnings are in order of their last failure. A syncer starts a new Event when it restarts.
	warnings []Warning
	// uncounted is the number of failed passes that have yet to be told.
	uncounted int
	failure
}

// SawWarnings takes the Warnings on a shard that are new or have changed, and those that have gone. whole says that there are no others.
func (m *Matcher) SawWarnings(shard string, whole bool, present, gone []Warning, now time.Time) {
	where := m.shards[shard]
	if where == nil {
		return
	}
	if whole {
		gone = m.warningsMissingFrom(where, present)
	}
	for _, w := range gone {
		if known := m.warned[originKey{w.Cluster, w.Name}]; known != nil {
			known.take(w.Key)
		}
	}
	for _, w := range present {
		key := originKey{w.Cluster, w.Name}
		if m.warned[key] == nil {
			m.warned[key] = &warned{}
		}
		known := m.warned[key]
		known.shard = where
		before := known.take(w.Key)
		if where.warningsListed { // what the first list shows happened before the run
			known.uncounted += max(0, w.Count-before.Count)
		}
		known.warnings = append(known.warnings, w)
		slices.SortStableFunc(known.warnings, func(a, b Warning) int { return a.Last.Compare(b.Last) })
	}
	if whole {
		where.warningsListed = true
		m.reviewFailures(instantOf(now))
	}
}

func (m *Matcher) warningsMissingFrom(shard *side, all []Warning) (missing []Warning) {
	listed := make(map[string]bool, len(all))
	for _, w := range all {
		listed[w.Key] = true
	}
	for _, known := range m.warned {
		for _, w := range known.warnings {
			if known.shard == shard && !listed[w.Key] {
				missing = append(missing, w)
			}
		}
	}
	return missing
}

// take removes a Warning and returns it, or the zero Warning if there is none.
func (w *warned) take(key string) (taken Warning) {
	if i := slices.IndexFunc(w.warnings, func(known Warning) bool { return known.Key == key }); i >= 0 {
		taken = w.warnings[i]
		w.warnings = slices.Delete(w.warnings, i, i+1)
	}
	return taken
}

// latestRun returns the newest Warning about an origin. Its First reaches back over earlier ones that it follows without a break.
func (w *warned) latestRun(origin version, marks Marks) (run Warning) {
	for _, next := range w.warnings {
		if shorten(xxhash.Sum64String(next.UID)) != origin.uid {
			continue // it is about an earlier object of this name
		}
		if run.Count > 0 && run.First.Before(next.First) && next.First.Before(run.nextFailureBy(marks)) {
			next.First = run.First
		}
		run = next
	}
	return run
}

// reportDelay is how long a retry may wait for a worker, and its Event take to arrive.
const reportDelay = 5 * time.Second

// nextFailureBy returns when there must be another failure, if the passes still fail.
func (w Warning) nextFailureBy(marks Marks) time.Time {
	return w.Last.Add(time.Second + marks.WarnsAgainWithin(w.Count) + reportDelay)
}

// countFailures tells of the passes that have failed since it was last called.
func (w *warned) countFailures(p pair, at instant) {
	if w.uncounted > 0 {
		p.m.Sink(at.time(), event.FailedPasses{Scope: p.m.scope(p.o.cluster, p.index), Count: w.uncounted})
		w.uncounted = 0
	}
}
