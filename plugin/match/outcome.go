package match

import (
	"cmp"
	"slices"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
)

// This file ends changes. Each ends once: landed, dropped or untimed.

// longestFlap is how soon a change must be undone for a healthy syncer to miss it. One that waited longer is dropped.
const longestFlap = second

// landing is the evidence that changes have reached the other side.
type landing struct {
	at Moment
	// written holds the edits of the write, if one was seen.
	written []edit
	why     string
}

// land ends the first changes of a flow. An optional one is timed only if the write was to one of its own fields.
func (p pair) land(f *flow, count int, l landing) {
	if count == 0 {
		return
	}
	tookUndone := f.open[count-1].state == undone
	for _, c := range f.open[:count] {
		switch {
		case c.state == undone && !tookUndone:
			p.expired(c) // the syncer went straight to a later change
		case c.optional && c.op != event.RoundTrip && !slices.ContainsFunc(c.edits, func(e edit) bool { return touches(l.written, e.path) }):
			p.untimed(c, event.Mutated, l.at)
		default:
			p.landed(c, l.at, l.why)
		}
	}
	f.remove(0, count)
	if tookUndone { // so what undid it must be synced after all
		for _, c := range f.open {
			if c.state == undone {
				p.moveTo(c, waiting, l.at, "the other side took the change that it undid")
			}
		}
	}
}

// strand marks the waiting changes of a flow as unable to land.
func (p pair) strand(f *flow, now Moment) {
	for _, c := range f.open {
		if !c.ending() {
			p.moveTo(c, stranded, now, "its origin or its copy is going")
			p.m.recheck(p.o, now.latest)
		}
	}
}

// expire ends those of the first changes of a flow that are undone or stranded.
func (p pair) expire(f *flow, count int) {
	ended := 0
	for ended < count && f.open[ended].ending() {
		p.expired(f.open[ended])
		ended++
	}
	f.remove(0, ended)
}

// discardWaiting forgets the waiting changes of a flow, which have turned out to be none.
func (p pair) discardWaiting(f *flow, at instant) {
	f.open = slices.DeleteFunc(f.open, func(c *change) bool {
		if c.state == waiting {
			p.hide(c, at)
		}
		return c.state == waiting
	})
}

// dropAll ends every change at once, as the origin is no longer selected.
func (p pair) dropAll(now Moment) {
	for _, f := range []*flow{&p.down, &p.up} {
		for _, c := range f.open {
			if !c.ending() {
				p.moveTo(c, stranded, now, "its origin is no longer synced")
			}
		}
		p.expire(f, len(f.open))
	}
}

// expired ends a change that is undone or stranded.
func (p pair) expired(c *change) {
	replayed := c.start.doubt == event.InGap || c.start.doubt == event.SeenLate
	if replayed && c.op == event.Status && !p.o.origin.exists && p.shard() != nil {
		c.counts = true // its origin was there when it happened, and has gone since
	}
	switch {
	case c.optional && c.op == event.RoundTrip:
	case c.optional:
		p.untimed(c, event.Mutated, c.since)
	case c.state == undone && c.start == c.since:
		p.needless(c)
	case c.state == undone && c.start.doubt == event.BeforeStart && c.since.doubt == event.BeforeStart:
		p.hide(c, c.since.latest) // the two lists were of different moments, and nothing was amiss
	case !c.since.exact() && c.start.exact():
		p.untimed(c, c.since.doubt, c.since)
	case !c.since.exact():
		p.untimed(c, c.since.doubt, seenFirst(c.since))
	case replayed:
		p.untimed(c, c.start.doubt, seenFirst(c.since)) // its landing may have been seen, and forgotten, before it was
	case c.state == undone && c.since.latest-c.start.latest < longestFlap:
		p.untimed(c, event.Undone, c.since)
	default:
		p.trace("dropped", c, "it stayed "+c.state.String())
		p.end(c, event.Dropped, "", c.since)
	}
}

func (p pair) landed(c *change, now Moment, why string) {
	p.trace("landed", c, why)
	c.counts = true
	if c.start.exact() && c.start.earliest-now.latest > guessWindow {
		c.start = Moment{now.latest - (c.start.latest - now.latest), c.start.latest, event.SeenLate} // so its own event was held up
	}
	p.landedStages(c, now)
	if doubt := cmp.Or(c.start.doubt, now.doubt); doubt != "" {
		p.untimed(c, doubt, now)
	} else {
		p.end(c, event.Landed, "", now)
	}
}

// needless ends a change that set what the other side had already.
func (p pair) needless(c *change) {
	c.counts = c.start.doubt != event.BeforeStart && p.responsible()
	p.untimed(c, event.Needless, c.start)
}

func (p pair) untimed(c *change, why event.Reason, now Moment) {
	p.trace("untimed", c, string(why))
	p.end(c, event.Untimed, why, now)
}

// end tells the sink how a change ended, and those that were folded into it.
func (p pair) end(c *change, outcome event.Outcome, why event.Reason, now Moment) {
	later := c.later
	if later.count() > 0 {
		p.hide(c, now.latest)
		c.later = backlog{}
	}
	if !c.counts {
		return
	}
	p.emitEnd(c, outcome, why, now)
	if outcome == event.Untimed && why == c.start.doubt && now.exact() && c.state == waiting {
		outcome, why = event.Landed, "" // only the first one's start was not seen
	}
	for _, b := range later.batches {
		p.emitEnd(&change{op: c.op, start: exactly(b.middle()), later: backlog{timed: int32(b.count) - 1}}, outcome, why, now) //nolint:gosec // a count
	}
	if later.untimed > 0 {
		start := Moment{c.start.earliest, now.latest, event.SeenLate}
		p.emitEnd(&change{op: c.op, start: start, later: backlog{untimed: later.untimed - 1}}, event.Untimed, event.SeenLate, now)
	}
}

func (p pair) emitEnd(c *change, outcome event.Outcome, why event.Reason, now Moment) {
	if c.id == 0 {
		p.announce(c)
	}
	ended := event.Ended{ID: c.id, Outcome: outcome, Reason: why, Stages: p.endStages(c, outcome, now)}
	if !c.shownWithCopy {
		ended.Copy = p.copyName
	}
	if outcome == event.Untimed {
		ended.AtLeast, ended.AtMost = waited(c.start, now, why)
	}
	p.m.Sink(max(now.latest, c.start.latest).time(), ended)
	c.id = 0
}

// waited returns how long an untimed change is known to have waited, and how long it may have.
func waited(start, end Moment, why event.Reason) (atLeast, atMost time.Duration) {
	atLeast = max(0, end.earliest-start.latest).duration()
	switch {
	case why == event.Mutated || why == event.Needless:
		return 0, 0
	case start.doubt == event.BeforeStart || end.doubt == event.BeforeStart:
		return atLeast, atLeast // what happened before the run is not held against it
	}
	return atLeast, max(0, end.latest-start.earliest).duration()
}
