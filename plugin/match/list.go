package match

import (
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
)

// List is all the objects of one side, or a part of them.
type List struct {
	Objects []Observation
	// More says that another part follows, unless the side is lost. Only the last needs Skew and Schema.
	More bool
	At   time.Time
	// Skew is how far the server's clock is ahead of the one that gives At.
	Skew time.Duration
	// The rest is for copies: the service cluster's name for the resource, and its schema if that could be read.
	Resource string
	Schema   Schema
}

// ListedOrigins takes all of a shard's objects.
func (m *Matcher) ListedOrigins(name string, list List) {
	shard := m.shards[name]
	if shard == nil {
		return
	}
	wasThere := func(o *object) bool { return o.shard == shard && o.origin.exists }
	m.takeList(shard, list, wasThere, func(seen Observation, now Moment) { m.SawOrigin(name, seen, now) })
}

// ListedCopies takes all of a service cluster's copies.
func (m *Matcher) ListedCopies(index int, list List) {
	if !m.watches(index) {
		return
	}
	s := m.services[index]
	s.resource = list.Resource
	if !list.More {
		s.schema = list.Schema
	}
	wasThere := func(o *object) bool { return o.links[index].copy.exists }
	m.takeList(&s.side, list, wasThere, func(seen Observation, now Moment) { m.SawCopy(index, seen, now) })
}

// takeList takes what differs from the last sight of a side as having happened while it was out of sight.
func (m *Matcher) takeList(where *side, list List, wasThere func(*object) bool, saw func(Observation, Moment)) {
	at := instantOf(list.At)
	m.lose(where, at) // half a list is not compared with the other side
	if !list.More {
		where.skew = instant(list.Skew.Microseconds())
	}
	now := Moment{0, at, event.BeforeStart}
	if where.listed {
		now = Moment{where.lostAt, at, event.InGap}
	}
	if where.missing == nil {
		where.missing = m.objectsAt(where, wasThere)
	}
	for _, seen := range list.Objects {
		delete(where.missing, originKey{seen.cluster, seen.name})
		saw(seen, now)
	}
	if list.More {
		return
	}
	for key := range where.missing {
		saw(Observation{cluster: key.cluster, name: key.name}, now)
	}
	where.listed, where.live, where.listedAt, where.missing = true, true, at, nil
	m.doubtEndings(where, now)
	m.compareAll(at)
}

func (m *Matcher) objectsAt(where *side, isThere func(*object) bool) map[originKey]bool {
	keys := map[originKey]bool{}
	if !where.hasHadObjects {
		return keys
	}
	for o := range m.allObjects {
		if isThere(o) {
			keys[originKey{o.cluster, o.name}] = true
		}
	}
	return keys
}

// doubtEndings is for the changes that seemed unable to land while a side was out of sight. They may have landed unseen.
func (m *Matcher) doubtEndings(where *side, gap Moment) {
	for o := range m.unsettled {
		for p := range m.pairs(o) {
			if where != p.o.shard && where != &p.service().side {
				continue
			}
			for _, f := range []*flow{&p.down, &p.up} {
				for _, c := range f.open {
					if c.ending() && c.since.exact() {
						c.since = Moment{min(c.since.earliest, gap.earliest), gap.latest, gap.doubt}
					}
				}
			}
		}
	}
}

// LostShard says that a shard's events since a time are missing or late, until it is listed again or has caught up.
func (m *Matcher) LostShard(name string, since time.Time) {
	if shard := m.shards[name]; shard != nil {
		shard.missing = nil // a list that was under way starts again
		m.lose(shard, instantOf(since))
	}
}

// LostService is LostShard for a service cluster.
func (m *Matcher) LostService(index int, since time.Time) {
	if m.watches(index) {
		m.services[index].missing = nil
		m.lose(&m.services[index].side, instantOf(since))
	}
}

func (m *Matcher) lose(where *side, since instant) {
	if where.live {
		where.live, where.lostAt = false, since
		m.reviewUnsettled(since)
	}
}

// ShardCaughtUp says that a shard's watch is up to date again, and has missed nothing. skew is as in List.
func (m *Matcher) ShardCaughtUp(name string, now time.Time, skew time.Duration) {
	if shard := m.shards[name]; shard != nil {
		m.regain(shard, instantOf(now), skew)
	}
}

// ServiceCaughtUp is ShardCaughtUp for a service cluster.
func (m *Matcher) ServiceCaughtUp(index int, now time.Time, skew time.Duration) {
	if m.watches(index) {
		m.regain(&m.services[index].side, instantOf(now), skew)
	}
}

func (m *Matcher) regain(where *side, at instant, skew time.Duration) {
	if where.live || !where.listed {
		return
	}
	where.live, where.skew = true, instant(skew.Microseconds())
	if m.uncompared {
		m.compareAll(at)
		return
	}
	for o := range m.unsettled {
		m.recheck(o, at)
	}
	m.reviewUnsettled(at)
}

func (m *Matcher) reviewUnsettled(at instant) {
	for o := range m.unsettled {
		m.review(o, at)
	}
}
