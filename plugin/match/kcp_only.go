package match

import (
	"cmp"
	"slices"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
)

// This file holds the rules for when no service cluster is in sight. The down flow then holds an
// object's pickup, and the up flow its round trips.

// creation orders the objects of a shard. The resourceVersion tells those of one second apart.
type creation struct {
	at              timestamp
	resourceVersion uint32
}

func (v version) creation() creation { return creation{v.created, v.resourceVersion} }

func (c creation) after(other creation) bool {
	return cmp.Or(cmp.Compare(c.at, other.at), cmp.Compare(c.resourceVersion, other.resourceVersion)) > 0
}

func (p pair) changedInKCPOnly(old version, now Moment) {
	p.selected = true
	p.followPickup(old, now)
	origin := p.o.origin
	switch {
	case !origin.alive():
		p.dropAll(now)
	case old.exists && len(diff(old.up, origin.up)) > 0:
		p.land(&p.up, len(p.up.open), landing{at: now, why: "the status changed"})
	case now.exact() && (!old.exists || old.generation != origin.generation):
		p.open(&p.up, &change{op: event.RoundTrip, start: now, optional: true}, "the generation changed")
		p.limit(&p.up)
	}
}

func (p pair) followPickup(old version, now Moment) {
	origin, shard := p.o.origin, p.o.shard
	if origin.pickedUp && !old.pickedUp && origin.creation().after(shard.newestPickup) {
		shard.newestPickup = origin.creation()
	}
	if slices.ContainsFunc(p.down.open, func(c *change) bool { return c.state == passedOver }) {
		edited := origin.alive() && !slices.Equal(old.down, origin.down)
		if origin.alive() && !origin.pickedUp && !edited {
			return
		}
		p.m.passedOver--
		if !origin.alive() || edited { // it never was the syncer's, or may be only from now on
			p.down.open = nil
		}
		if edited {
			p.awaitPickup(now)
		}
	}
	switch {
	case origin.pickedUp:
		delete(shard.unpicked, p.o)
		p.land(&p.down, len(p.down.open), landing{at: now, why: "the syncer added its finalizer"})
	case !origin.alive():
		delete(shard.unpicked, p.o)
	case !old.exists:
		p.awaitPickup(now.narrowed(origin.created, shard.skew))
	}
}

func (p pair) awaitPickup(start Moment) {
	if p.o.shard.unpicked == nil {
		p.o.shard.unpicked = map[*object]bool{}
	}
	p.o.shard.unpicked[p.o] = true
	p.open(&p.down, &change{op: event.Pickup, start: start}, "the origin lacks the syncer's finalizer")
}

// passOver stops counting as pending the objects that have waited for their pickup while newer ones got theirs.
func (m *Matcher) passOver(now instant) {
	for _, shard := range m.shards {
		for o := range shard.unpicked {
			p := pair{&o.links[0], m, o, 0}
			pickup := p.down.open[0]
			if now-pickup.start.latest >= longestFlap && shard.newestPickup.after(o.origin.creation()) {
				p.moveTo(pickup, passedOver, exactly(now), "a newer object was picked up")
				m.passedOver++
				delete(shard.unpicked, o)
				m.review(o, now)
			}
		}
	}
}
