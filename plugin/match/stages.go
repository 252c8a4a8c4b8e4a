package match

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
)

// This file times the stages that lie within and between changes. docs/speed.md gives the rules.

const (
	// mostUnsure is how many objects of one service may wait for a status that they are not sure to get.
	mostUnsure = 2048
	// longestSilence is how long a provider may leave the status as it is before the next change is taken to start afresh.
	longestSilence = 60 * second
)

// answers is what is known of the statuses of one service's copies.
type answers struct {
	// showsStatus says that one of them has had a status.
	showsStatus bool
	// unsure holds the pairs that wait for a status which they may never get. sweptAt is when room was last made in it.
	unsure  map[*link]bool
	sweptAt instant
}

// progress is what has landed on a copy, and has a stage still to go.
type progress struct {
	// unanswered holds the creates and updates that wait for the copy's next status, oldest first.
	unanswered []delivery
	// shown says that the sink was told that the provider owes that status.
	shown bool
	// beforePickup is a create whose copy was seen before its finalizer, as the two watches race.
	beforePickup delivery
	// deleteLanded is when a delete reached the copy, and originWent says that the origin was seen to go first.
	deleteLanded stamp
	originWent   bool
}

// stamp is a Moment in a quarter of the space: the latest time that it may be, negated unless it is exact. 0 is none.
type stamp instant

func stampOf(m Moment) stamp {
	if m.exact() {
		return stamp(m.latest)
	}
	return stamp(-m.latest)
}

func (s stamp) latest() instant { return instant(max(s, -s)) }

// until returns the least time that passed until a moment, and whether that is exact.
// Where the two were seen in the wrong order it is a microsecond, as 0 is no sample.
func (s stamp) until(end Moment) (took time.Duration, exact bool) {
	exact = s > 0 && end.exact()
	if exact {
		return max(1, end.latest-s.latest()).duration(), true
	}
	return max(1, end.earliest-s.latest()).duration(), false
}

// delivery is a create or an update that has landed.
type delivery struct{ start, landed stamp }

func (p pair) inProgress() *progress {
	if p.progress == nil {
		p.progress = &progress{}
	}
	return p.progress
}

func (p pair) emitStage(stage event.Stage, from stamp, to Moment, id uint64) {
	took, exact := from.until(to)
	p.m.Sink(to.latest.time(), event.Staged{Scope: p.m.scope(p.o.cluster, p.index), Stage: stage, Took: took, Untimed: !exact, ID: id})
}

// originStages ends a pickup when the origin gets the syncer's finalizer, and a cleanup when it goes.
func (p pair) originStages(old version, now Moment) {
	origin := p.o.origin
	switch {
	case old.exists && origin.pickedUp && !old.pickedUp:
		p.pickedUp(now)
	case origin.exists || !old.exists:
	case p.progress != nil && p.progress.deleteLanded != 0:
		p.emitStage(event.StageCleanup, p.progress.deleteLanded, now, 0)
		p.progress.deleteLanded = 0
	case old.deletion != nil && old.pickedUp && now.exact() && p.down.has(event.Delete):
		p.inProgress().originWent = true
	}
}

func (p pair) pickedUp(now Moment) {
	if p.progress != nil && p.progress.beforePickup.start != 0 {
		create := p.progress.beforePickup
		p.progress.beforePickup = delivery{}
		if create.start > 0 && create.landed > 0 && now.exact() { // the finalizer was there by the time the copy was
			landed := exactly(create.landed.latest())
			p.emitStage(event.StagePickup, create.start, landed, 0)
			p.emitStage(event.StageCopy, create.landed, landed, 0)
		}
		return
	}
	for _, c := range slices.Backward(p.down.open) {
		if c.op == event.Create {
			c.pickedUp = stampOf(now)
			if c.counts && c.start.exact() && now.exact() {
				p.emitStage(event.StagePickup, stampOf(c.start), now, c.id)
			} else if c.id != 0 { // the create is counted as untimed when it ends
				p.announce(c)
			}
			return
		}
	}
}

// landedStages starts the stage that follows a landing.
func (p pair) landedStages(c *change, now Moment) {
	switch {
	case p.m.kcpOnly || !c.op.Down():
	case c.op == event.Delete && p.o.origin.deletion != nil:
		p.inProgress().deleteLanded = stampOf(now)
	case c.op == event.Delete && p.progress != nil && p.progress.originWent:
		p.progress.originWent = false
		p.emitStage(event.StageCleanup, stampOf(now), now, 0)
	case c.op != event.Delete && p.copy.alive():
		d := delivery{stampOf(c.start), stampOf(now)}
		if c.op == event.Create && c.pickedUp == 0 && !p.o.origin.pickedUp {
			p.inProgress().beforePickup = d
		}
		if !c.metadataOnly {
			p.awaitAnswer(d)
		}
		for _, b := range c.later.batches {
			for range min(b.count, mostOpen) {
				p.awaitAnswer(delivery{stamp(b.middle()), d.landed})
			}
		}
	}
}

// awaitAnswer has a landed change wait for the copy's next status.
func (p pair) awaitAnswer(d delivery) {
	// If kcp's watch lags, that status has been seen already. It cannot have been seen to reach kcp.
	for _, status := range p.up.open {
		if status.start.latest > d.landed.latest() {
			status.answers = append(status.answers, d)
			return
		}
	}
	if !p.owesStatus() && !p.mayAwaitAnswer(d.landed.latest()) {
		return
	}
	if waiting := p.inProgress(); len(waiting.unanswered) < mostOpen {
		waiting.unanswered = append(waiting.unanswered, d)
	}
}

// mayAwaitAnswer makes room for a change that may never be answered, and reports whether there is any.
func (p pair) mayAwaitAnswer(now instant) bool {
	s := &p.service().answers
	if s.unsure[p.link] {
		p.forgetIfSilent(now)
		return true
	}
	if len(s.unsure) >= mostUnsure && now-s.sweptAt > second {
		s.sweptAt = now
		maps.DeleteFunc(s.unsure, func(l *link, _ bool) bool { return l.forgetIfSilent(now) })
	}
	if len(s.unsure) >= mostUnsure {
		p.m.note(now, "unanswered "+p.service().Name, false, true, func() string {
			return fmt.Sprintf("over %d of %s changed in %s with no status after it, so the stages provider and total leave some changes out", mostUnsure, p.m.Resource, p.service().Name)
		})
		return false
	}
	if s.unsure == nil {
		s.unsure = map[*link]bool{}
	}
	s.unsure[p.link] = true
	return true
}

// forgetIfSilent lets go of landed changes that seem to have needed no answer, and reports whether none is left.
func (l *link) forgetIfSilent(now instant) bool {
	if l.progress == nil || len(l.progress.unanswered) == 0 {
		return true
	}
	if l.progress.shown || now-l.progress.unanswered[len(l.progress.unanswered)-1].landed.latest() <= longestSilence {
		return false
	}
	l.progress.unanswered = nil
	l.dropIdleProgress()
	return true
}

func (l *link) dropIdleProgress() {
	if w := l.progress; len(w.unanswered) == 0 && w.beforePickup.start == 0 && w.deleteLanded == 0 && !w.originWent {
		l.progress = nil
	}
}

// answeredBy gives a new status the changes that it answers.
func (p pair) answeredBy(status *change) {
	if p.progress == nil || len(p.progress.unanswered) == 0 {
		return
	}
	status.answers, p.progress.unanswered = p.progress.unanswered, nil
	p.showUnanswered(false, status.start.latest)
}

// endStages returns the samples that go with the end of a change, and emits those that do not fit there.
func (p pair) endStages(c *change, outcome event.Outcome, now Moment) (times event.StageTimes) {
	if c.op == event.Create && outcome == event.Landed {
		times.Copy = p.copyStage(c, now)
	}
	for _, d := range c.answers {
		provider, providerExact := d.landed.until(c.start)
		total, totalExact := d.start.until(now)
		totalExact = totalExact && providerExact && outcome == event.Landed
		if times.Provider == 0 && totalExact {
			times.Provider, times.Total = provider, total
			continue
		}
		scope, at := p.m.scope(p.o.cluster, p.index), now.latest.time()
		p.m.Sink(at, event.Staged{Scope: scope, Stage: event.StageProvider, Took: provider, Untimed: !providerExact})
		// A total whose start was not seen is counted as untimed with its change.
		if d.start > 0 {
			p.m.Sink(at, event.Staged{Scope: scope, Stage: event.StageTotal, Took: total, Untimed: !totalExact})
		}
	}
	c.answers = nil
	return times
}

// copyStage returns the part of a landed create after its pickup, or 0 if that gives no sample.
func (p pair) copyStage(c *change, now Moment) time.Duration {
	switch {
	case c.pickedUp < 0: // either stage may have taken all of the time
		for _, stage := range []event.Stage{event.StagePickup, event.StageCopy} {
			p.emitStage(stage, -stampOf(c.start), now, 0)
		}
		return 0
	case c.pickedUp == 0 && !p.o.origin.pickedUp:
		return 0
	}
	took, _ := max(c.pickedUp, stampOf(c.start)).until(now) // an origin may be made with the finalizer
	return took
}

// observedGeneration is the path of status.observedGeneration.
var observedGeneration = path(0).child("status").child("observedGeneration")

// owesStatus reports whether the provider is sure to answer. Many a change leaves a healthy object's status as it is.
func (p pair) owesStatus() bool {
	return p.service().answers.showsStatus && (len(p.copy.up) == 0 || p.copy.up.get(observedGeneration) != absent)
}

// reviewStages shows that a provider owes a status once that has lasted for the grace, and lets go of what can no longer end.
func (p pair) reviewStages(at instant) {
	if len(p.copy.up) > 0 {
		p.service().answers.showsStatus = true
	}
	if p.progress == nil {
		return
	}
	waiting := p.progress
	if len(waiting.unanswered) > 0 {
		switch oldest := waiting.unanswered[0]; {
		case !p.copy.alive() || !p.o.origin.exists || !p.selected:
			if waiting.shown {
				p.emitStage(event.StageProvider, stamp(-oldest.landed.latest()), exactly(at), 0)
			}
			waiting.unanswered = nil
			p.showUnanswered(false, at)
		case waiting.shown || !p.owesStatus():
		case at-oldest.landed.latest() < grace:
			p.m.recheck(p.o, at)
		case p.service().live:
			p.showUnanswered(true, oldest.landed.latest())
		}
	}
	if !p.o.origin.alive() {
		waiting.beforePickup = delivery{}
	}
	waiting.originWent = waiting.originWent && p.down.has(event.Delete)
	if len(waiting.unanswered) == 0 {
		delete(p.service().answers.unsure, p.link)
	}
	p.dropIdleProgress()
}

// forgetStages lets go of all that is in progress, as the pair is no longer watched.
func (p pair) forgetStages(at instant) {
	p.showUnanswered(false, at)
	p.progress = nil
}

func (p pair) showUnanswered(show bool, at instant) {
	if p.progress != nil && p.progress.shown != show {
		p.progress.shown = show
		p.m.Sink(at.time(), event.Unanswered{Scope: p.m.scope(p.o.cluster, p.index), Name: p.o.name, Over: !show})
	}
}
