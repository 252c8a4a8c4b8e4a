package match

import (
	"slices"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
)

// This file finds the objects whose passes fail now.
//
// A pass that works again leaves no Event, and a healthy syncer fails a pass now and then, on a conflict.
// So an object is failing only if a retry failed well after the last write, and the next retry is not overdue.

const (
	// leastFailures is how many passes must have failed.
	leastFailures = 3
	// failuresEvery is how often failures are reviewed.
	failuresEvery = second
)

// failure is what has been concluded from an origin's Warnings.
type failure struct {
	// shown is the condition that was last emitted, or nil. since is its start.
	shown *event.Condition
	since instant
	// waited says that a change was pending at the last review, and landedAt is when the last such was found to have gone.
	waited   bool
	landedAt instant
	// lastError was found in the log for the Warning of that second.
	lastError string
	errorAt   timestamp
}

// reviewFailures brings up to date which objects are failing, and why.
func (m *Matcher) reviewFailures(at instant) {
	m.failuresReviewedAt = at
	named := m.errorsByCopyName(at)
	for key, w := range m.warned {
		p, found := m.warnedPair(key)
		switch {
		case found && p.inSight():
			w.countFailures(p, at)
			w.review(p, named[p.link], at)
		case !found:
			w.show(m, nil, at)
		}
		if w.shown == nil && (len(w.warnings) == 0 || !m.watchesShard(w.shard)) {
			delete(m.warned, key)
		}
		if found && w.lastError != "" && w.shown != nil {
			named[p.link] = tiedError{p, w.lastError}
		}
	}
	told := map[uint64]string{}
	for _, tied := range named {
		tied.tellPending(told, at)
	}
	m.toldErrors = told
}

func (m *Matcher) watchesShard(shard *side) bool {
	for _, watched := range m.shards {
		if watched == shard {
			return true
		}
	}
	return false
}

// warnedPair returns the pair that an origin's Warnings are about: the first whose changes wait, or else the first that is synced.
func (m *Matcher) warnedPair(key originKey) (chosen pair, found bool) {
	o := m.find(Observation{cluster: key.cluster, name: key.name})
	if o == nil || !o.origin.exists {
		return pair{}, false
	}
	for p := range m.pairs(o) {
		if p.responsible() && (!found || p.oldestPending() != nil && chosen.oldestPending() == nil) {
			chosen, found = p, true
		}
	}
	return chosen, found
}

// oldestPending returns the pair's oldest change that is shown as pending, or nil.
func (p pair) oldestPending() (oldest *change) {
	for _, f := range []*flow{&p.down, &p.up} {
		i := slices.IndexFunc(f.open, func(c *change) bool { return c.id != 0 })
		if i >= 0 && (oldest == nil || f.open[i].start.latest < oldest.start.latest) {
			oldest = f.open[i]
		}
	}
	return oldest
}

// syncerSkew returns how far the syncer's clock is ahead. It is taken to be that of its service cluster.
func (p pair) syncerSkew() instant {
	if p.m.kcpOnly {
		return p.o.shard.skew
	}
	return p.service().skew
}

// lastWritten returns the start of the second in which either side was last written.
func (p pair) lastWritten() instant {
	origin := p.o.origin
	return max(
		max(origin.created, origin.lastWriteByAnyone(false), origin.lastWriteByAnyone(true)).instant(p.o.shard.skew),
		max(p.copy.lastWriteByAnyone(false), p.copy.lastWriteByAnyone(true)).instant(p.service().skew),
	)
}

func (w *warned) review(p pair, named tiedError, at instant) {
	run, pending := w.latestRun(p.o.origin, p.m.Marks), p.oldestPending()
	first, last := instantOf(run.First)+second-p.syncerSkew(), instantOf(run.Last)-p.syncerSkew()
	if w.waited && pending == nil {
		w.landedAt = at // a write that only removes fields leaves no time on the object
	}
	wasFailingInSync := w.shown != nil && !w.waited
	w.waited = pending != nil && !wasFailingInSync

	triedFrom := max(p.lastWritten(), w.landedAt)
	if pending != nil {
		triedFrom = pending.start.latest - second
		first = max(first, pending.start.latest)
	}
	// Each write makes the syncer try again at once. One that was failing with nothing to copy, as for a related resource, fails on.
	failsOn := wasFailingInSync && (last >= triedFrom || at-triedFrom < grace+second)
	overdue := at > instantOf(run.nextFailureBy(p.m.Marks))-p.syncerSkew()
	if overdue || !failsOn && (run.Count < leastFailures || last < triedFrom+grace) {
		w.show(p.m, nil, at)
		w.lastError, w.errorAt = "", 0
		return
	}

	if w.shown == nil {
		w.since = min(max(first, w.landedAt), at)
	}
	w.findError(p, run, named)
	w.show(p.m, &event.Condition{
		Scope: p.m.scope(p.o.cluster, p.index), Name: p.o.name, Copy: p.copyName, CopyResource: p.service().resource,
		State: event.Failing, Error: w.lastError,
	}, at)
}

// findError looks in the log for the cause of the last failure. An earlier cause stays until a later one is found.
func (w *warned) findError(p pair, run Warning, named tiedError) {
	failedAt := timestampAt(run.Last)
	if w.errorAt == failedAt {
		return
	}
	if text := p.errorOfSecond(failedAt); text != "" {
		w.lastError, w.errorAt = text, failedAt
	} else if named.text != "" {
		w.lastError = named.text
	}
}

// show emits a failing condition unless it is shown already. nil takes it back.
func (w *warned) show(m *Matcher, next *event.Condition, at instant) {
	if w.shown != nil && (next == nil || next.Scope != w.shown.Scope) {
		m.Sink(at.time(), event.Condition{Scope: w.shown.Scope, Name: w.shown.Name, State: event.Failing, Over: true})
	}
	if next != nil && (w.shown == nil || *next != *w.shown) {
		m.Sink(w.since.time(), *next)
	}
	w.shown = next
}
