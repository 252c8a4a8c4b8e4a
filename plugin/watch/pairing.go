package watch

import (
	"slices"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
)

// link ties an object in kcp to its copy in one service cluster.
type link struct {
	copy     state
	copyName string
	// taken says that the service's filters let the object through.
	taken bool
	// bornAt and diedAt are when the copy came or began to go, with no change to explain it.
	bornAt, diedAt instant
	down, up       flow
}

// pairing is a link with all that it belongs to. Its methods are the rules of what starts and lands a change.
type pairing struct {
	*link
	m       *matcher
	o       *object
	service int
}

// originChanged takes the object's new state in kcp.
func (p pairing) originChanged(old state, now moment) {
	wasTaken := p.taken
	if p.o.exists {
		p.taken = p.m.takes(p.o, p.service)
	}
	if !p.taken {
		p.abandon(&p.down, now)
		p.abandon(&p.up, now)
		return
	}
	switch wasAlive := wasTaken && old.alive(); {
	case p.o.alive() && !wasAlive:
		p.created(old, now)
	case p.o.alive():
		p.updated(&p.down, event.Update, old.down, p.o.down, p.copy.down, now)
	case wasAlive:
		p.deleted(now)
	}
	if p.o.exists {
		p.arrived(&p.up, p.o.up, diff(old.up, p.o.up), !old.exists, now)
	} else {
		p.doom(&p.down, now)
		p.doom(&p.up, now)
	}
}

func (p pairing) created(old state, now moment) {
	if !p.copy.alive() {
		p.expire(&p.down) // what an earlier object of this name left
	}
	switch {
	case !p.copy.alive() || len(p.down.open) > 0:
		if !now.late { // otherwise judge decides
			p.down.open = append(p.down.open, &change{op: event.Create, start: now})
		}
	case now.at-p.bornAt < raceWindow:
		p.bornAt = 0
		p.down.noteEarly(now.at, paths(diff(p.o.down, p.copy.down)), false) // the copy may be newer still
		p.end(&change{op: event.Create, start: now}, event.Landed, now)
	case old.exists:
		p.updated(&p.down, event.Update, old.down, p.o.down, p.copy.down, now)
	}
}

func (p pairing) deleted(now moment) {
	p.down.revive()
	p.down.open = append(p.down.open, &change{op: event.Delete, start: now})
	switch {
	case p.copy.alive():
	case now.at-p.diedAt < raceWindow:
		p.land(&p.down, len(p.down.open), moment{p.diedAt, now.late}, nil)
	case p.copy.exists || p.diedAt != 0 && now.late:
		p.land(&p.down, len(p.down.open), moment{now.at, true}, nil) // it was on its way out already
	}
	p.diedAt = 0
}

// copyChanged takes the copy's new state in the service cluster.
func (p pairing) copyChanged(old state, now moment) {
	switch born := !old.alive(); {
	case p.copy.alive():
		if born {
			p.expire(&p.up)
			if p.diedAt = 0; !p.o.alive() && len(p.down.open) == 0 && !now.late {
				p.bornAt = now.at
			}
			old = state{}
		}
		if len(p.down.open) > 0 || !born {
			p.arrived(&p.down, p.copy.down, diff(old.down, p.copy.down), born, now)
		}
		// What a copy had when it was listed is for judge. Without its object in sight, it may yet be taken.
		if (!born || !now.late) && (p.taken || !p.o.exists) {
			p.updated(&p.up, event.Status, old.up, p.copy.up, p.o.up, now)
		}
	case !born:
		if i := slices.IndexFunc(p.down.open, func(c *change) bool { return c.op == event.Delete }); i >= 0 {
			p.land(&p.down, i+1, now, nil)
		} else {
			p.diedAt = now.at
			p.m.recheck(p.o, now.at)
		}
		p.doom(&p.up, now) // the agent brings no status back during a delete
	}
}

// updated opens a change for what differs between two states of an origin.
func (p pairing) updated(f *flow, op event.Op, old, origin, other fields, now moment) {
	touched := diff(old, origin)
	if len(touched) == 0 {
		return
	}
	c := &change{op: op, start: now, touched: unmutated(touched), before: old.sum()}
	if len(c.touched) == 0 {
		c.touched, c.quiet = touched, true
	}
	f.open = append(f.open, c)
	if !p.copy.exists || !p.o.exists {
		return
	}
	backAtStart := !c.quiet && f.open[0].before == origin.sum()
	switch {
	case !backAtStart && f.arrivedFirst(c, other):
		f.unclaimed = false
		p.land(f, len(f.open), moment{at: f.earlyAt}, f.early)
	case c.quiet:
	case !f.settled(origin, other):
		f.revive()
	case len(f.open) == 1:
		f.open = nil // the other side has had this value all along
	default:
		f.revive()
		p.doom(f, now)
		f.undone = f.doomed == now
	}
}

// arrived lands the changes that a move of the other side shows.
func (p pairing) arrived(f *flow, other fields, moved []touch, born bool, now moment) {
	if len(moved) == 0 && !born {
		return
	}
	count, unexplained := f.landed(other, moved, born)
	if !now.late && !born {
		f.noteEarly(now.at, unexplained, count == 0)
	}
	if count > 0 {
		p.land(f, count, now, paths(moved))
	}
}

// judge opens changes for the differences that no change that was seen explains. Their age is a lower bound.
func (p pairing) judge(at instant) {
	if !p.taken || !p.o.exists || !p.m.sees(p.o, p.service) {
		return
	}
	unseen := func(op event.Op) *change { return &change{op: op, start: moment{at, true}} }
	isOpen := func(op event.Op) bool {
		return slices.ContainsFunc(p.down.open, func(c *change) bool { return c.op == op })
	}
	switch {
	case p.o.deleting:
		if p.copy.alive() && !isOpen(event.Delete) {
			p.down.open = append(p.down.open, unseen(event.Delete))
		}
	case !p.copy.alive():
		if !isOpen(event.Create) {
			p.down.open = slices.Insert(p.down.open, 0, unseen(event.Create))
		}
	case len(p.up.open) == 0:
		c := unseen(event.Status)
		if c.touched = unmutated(diff(p.o.up, p.copy.up)); len(c.touched) > 0 {
			p.up.open = append(p.up.open, c)
		}
	}
}

func paths(touched []touch) []uint32 {
	paths := make([]uint32, len(touched))
	for i, t := range touched {
		paths[i] = t.path
	}
	return paths
}
