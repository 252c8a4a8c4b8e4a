package match

import (
	"maps"
	"slices"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
)

// This file tells the sink what is pending, and lets time pass.

// review brings what is shown of an object up to date, and lets go of one that has left no trace.
func (m *Matcher) review(o *object, at instant) {
	newlyServed := false
	for p := range m.pairs(o) {
		p.copy.share(o.origin)
		if s := p.service(); !s.serves && p.copy.exists && o.origin.exists {
			s.serves, newlyServed = true, true
		}
	}
	countedFor, unsettled := 0, false
	for p := range m.pairs(o) {
		responsible := p.responsible()
		p.show(&p.down, responsible, &p.service().side, at)
		p.show(&p.up, responsible, o.shard, at)
		p.reviewCondition(at)
		p.reviewStages(at)
		unsettled = unsettled || len(p.down.open)+len(p.up.open) > 0 || p.lostSight()
		if countedFor == 0 && o.origin.exists && (responsible || p.copy.exists && p.takesOrigin()) { // a copy shows it before the list has ended
			countedFor = p.index + 1
		}
	}
	m.countFor(o, countedFor)
	if !o.origin.exists && !slices.ContainsFunc(o.links, link.inUse) {
		delete(o.objects, o.name)
		m.release(o.workspace)
		unsettled = false
	}
	if unsettled && !o.isUnsettled {
		m.unsettled[o] = true
	} else if !unsettled && o.isUnsettled {
		delete(m.unsettled, o)
	}
	o.isUnsettled = unsettled
	if newlyServed {
		m.reviewAll(at)
	}
}

func (l link) inUse() bool {
	return l.copy.exists || l.condition != nil || len(l.down.open)+len(l.up.open) > 0
}

func (m *Matcher) reviewAll(at instant) {
	for o := range m.allObjects {
		m.review(o, at)
	}
}

// show makes pending just those changes of a flow that are known to wait.
func (p pair) show(f *flow, responsible bool, target *side, at instant) {
	for _, c := range f.open {
		// The status of a copy without an origin has nowhere to go.
		c.counts = responsible && (f == &p.down || p.o.origin.exists || c.counts && c.ending())
		// Of a side that is out of sight, only what was overdue when it went is known not to have reached it.
		pending := c.counts && c.state == waiting && !c.optional && (target.live || c.start.latest < target.lostAt-longestFlap)
		if pending && c.id == 0 {
			p.announce(c)
		} else if !pending {
			p.hide(c, at)
		}
	}
}

func (p pair) announce(c *change) {
	if c.id == 0 {
		c.id = p.m.NextID()
	}
	c.shownWithCopy = p.copyName != ""
	p.m.Sink(c.start.latest.time(), event.Started{
		ID: c.id, Op: c.op, Scope: p.m.scope(p.o.cluster, p.index), Name: p.o.name, Copy: p.copyName,
		LowerBound: c.start.lowerBound(), More: c.later.count(), PickedUp: c.op == event.Create && p.o.origin.pickedUp,
	})
}

func (p pair) hide(c *change, at instant) {
	if c.id != 0 {
		p.m.Sink(max(at, c.start.latest).time(), event.Ended{ID: c.id, Outcome: event.Withdrawn})
		c.id = 0
	}
}

func (m *Matcher) scope(cluster string, service int) event.Scope {
	return event.Scope{Source: event.FromWatch, Cluster: cluster, Service: m.services[service].Name, Resource: m.Resource}
}

// recheck has an object looked at again once the grace is over.
func (m *Matcher) recheck(o *object, at instant) {
	if !o.isDue {
		o.isDue = true
		m.due = append(m.due, recheck{o, at + grace})
	}
}

// Tick draws the conclusions whose grace is over. It should be called a few times a second.
func (m *Matcher) Tick(now time.Time) {
	at, count := instantOf(now), 0
	for count < len(m.due) && m.due[count].at <= at {
		count++
	}
	ready := m.due[:count:count]
	m.due = m.due[count:]
	for _, r := range ready {
		r.isDue = false
		if r.objects[r.name].object != r.object {
			continue
		}
		for p := range m.pairs(r.object) {
			p.expireBefore(at-grace, at)
			p.missCopy(at)
		}
		m.review(r.object, at)
		m.putAway(r.object)
	}
	m.passOver(at)
	if at-m.failuresReviewedAt >= failuresEvery {
		m.reviewFailures(at)
	}
	m.flush(at)
}

// Finish ends the changes that are undone or stranded, as the run is over.
//
// A side that has been out of sight for less than the grace is no gap yet, so no gate would fail for it.
// It is therefore taken as it was last seen, lest it hide what is pending.
func (m *Matcher) Finish(now time.Time) {
	at := instantOf(now)
	for _, r := range m.due {
		for p := range m.pairs(r.object) {
			p.expireBefore(at, at)
		}
	}
	sides := slices.Collect(maps.Values(m.shards))
	for _, s := range m.services {
		sides = append(sides, &s.side)
	}
	for _, s := range sides {
		if at-s.lostAt < grace {
			m.regain(s, at, s.skew.duration())
		}
	}
	m.reviewFailures(at)
	m.flush(at)
}

// expireBefore ends the changes that have been undone or stranded since a time or longer.
func (p pair) expireBefore(since, now instant) {
	for _, f := range []*flow{&p.down, &p.up} {
		f.open = slices.DeleteFunc(f.open, func(c *change) bool {
			if !c.ending() {
				return false
			}
			if c.since.latest > since {
				p.m.recheck(p.o, c.since.latest)
				return false
			}
			if !p.inSight() { // so it may have landed for all that is known
				c.since = Moment{min(c.since.earliest, p.lostAt()), now, event.InGap}
			}
			p.expired(c)
			return true
		})
		f.remove(0, 0)
	}
	// An origin that was made again, with what its old copy holds, waited only to see whether that copy would go.
	if len(p.down.open) > 0 && p.down.open[0].op == event.Create && len(p.down.open[0].edits) == 0 && p.copy.alive() {
		p.needless(p.down.open[0])
		p.down.remove(0, 1)
	}
}
