package watch

import (
	"slices"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
)

// This file ends changes, and tells the sink which are pending.

// mostHidden bounds the changes of one flow that wait without being pending.
const mostHidden = 256

// land ends the first changes of a flow. A quiet one is timed only if one of its own fields moved.
func (p pairing) land(f *flow, count int, now moment, moved []uint32) {
	for _, c := range f.open[:count] {
		outcome := event.Landed
		if c.quiet && !slices.ContainsFunc(c.touched, func(t touch) bool { return slices.Contains(moved, t.path) }) {
			outcome = event.Untimed
		}
		p.end(c, outcome, now)
	}
	f.remove(count)
	if f.revive(); len(f.open) == 0 || f.open[0].start.at > f.doomed.at {
		f.doomed = moment{}
	}
}

func (f *flow) remove(count int) {
	if f.open = slices.Delete(f.open, 0, count); len(f.open) == 0 {
		f.open = nil
	}
}

// revive lets changes that were undone wait again, as there is something to sync after all.
func (f *flow) revive() {
	if f.undone {
		f.doomed, f.undone = moment{}, false
	}
}

// doom marks the open changes as unable to land. They are dropped if that still holds after the grace.
func (p pairing) doom(f *flow, now moment) {
	if f.undone = false; len(f.open) > 0 && (f.doomed.at == 0 || f.open[len(f.open)-1].start.at >= f.doomed.at) {
		f.doomed = now
		p.m.recheck(p.o, now.at)
	}
}

// abandon drops the open changes at once.
func (p pairing) abandon(f *flow, now moment) {
	f.doomed = now
	p.expire(f)
}

// expire drops the changes of a doomed flow.
func (p pairing) expire(f *flow) {
	if f.doomed.at == 0 {
		return
	}
	for _, c := range f.open {
		// A difference that was only inferred, and then went away, may never have been a change.
		if c.id == 0 || c.start.at > f.doomed.at || f.undone && c.start.late {
			p.end(c, event.Untimed, f.doomed)
		} else {
			p.end(c, event.Dropped, f.doomed)
		}
	}
	f.open, f.doomed, f.undone = nil, moment{}, false
}

// withdraw forgets a link and its changes, as they can no longer be followed.
func (p pairing) withdraw(at instant) {
	p.abandon(&p.down, moment{at, true})
	p.abandon(&p.up, moment{at, true})
	*p.link = link{}
}

func (p pairing) end(c *change, outcome event.Outcome, now moment) {
	if now.late || outcome == event.Landed && c.start.late {
		outcome = event.Untimed
	}
	if c.id == 0 && outcome == event.Untimed {
		return
	}
	if c.id == 0 {
		p.announce(c)
	}
	ended := event.Ended{ID: c.id, Outcome: outcome}
	if !c.named {
		ended.Copy = p.copyName
	}
	p.m.sink(max(now.at, c.start.at).time(), ended)
	c.id = 0
}

func (p pairing) announce(c *change) {
	c.id, c.named = p.m.nextID(), p.copyName != ""
	p.m.sink(c.start.at.time(), event.Started{
		ID: c.id, Op: c.op, Scope: p.m.scope(p.o.cluster, p.service),
		Name: p.o.name, Copy: p.copyName, Inexact: c.start.late,
	})
}

// show makes pending just those changes that this service is known to owe.
func (p pairing) show(at instant) {
	owed := p.m.owes(p.o, p.service)
	p.showFlow(&p.down, owed, at)
	p.showFlow(&p.up, owed && p.o.shard.live, at)
}

func (p pairing) showFlow(f *flow, owed bool, at instant) {
	for i, c := range f.open {
		undoes := f.undone && i == len(f.open)-1
		switch {
		case owed && !c.quiet && !undoes && c.id == 0:
			p.announce(c)
		case !owed && c.id != 0:
			p.end(c, event.Untimed, moment{at: at})
		}
	}
	if len(f.open) > mostHidden && f.open[0].id == 0 {
		f.remove(1)
	}
}

// recheck has an object looked at again once the grace is over.
func (m *matcher) recheck(o *object, at instant) { m.due = append(m.due, recheck{o, at}) }

// tick drops what has been doomed for long enough. At the end of a run, that is all that is.
func (m *matcher) tick(at instant, final bool) {
	over := func(since instant) bool { return final || at-since >= grace }
	count := 0
	for count < len(m.due) && over(m.due[count].at) {
		count++
	}
	ready := m.due[:count:count]
	m.due = m.due[count:]
	for _, r := range ready {
		if m.objects[r.o.key] != r.o {
			continue
		}
		for p := range m.pairings(r.o) {
			p.lapse(at, over, final)
		}
		m.review(r.o, at)
	}
	m.flushCounts(at)
}

func (p pairing) lapse(at instant, over func(instant) bool, final bool) {
	for _, f := range []*flow{&p.down, &p.up} {
		if f.doomed.at != 0 && over(f.doomed.at) {
			// While a side is out of sight, they may have landed for all that is known.
			f.doomed.late = f.doomed.late || !p.m.sees(p.o, p.service)
			p.expire(f)
		}
	}
	if !final && !p.m.alone && (p.diedAt == 0 || over(p.diedAt)) {
		p.judge(at)
	}
}
