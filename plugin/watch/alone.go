package watch

import "github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"

// changedAlone takes the object's new state where no service cluster is in sight.
// The down flow then holds its pickup, and the up flow its round trips.
func (p pairing) changedAlone(old state, now moment) {
	p.taken = true
	switch {
	case p.o.finalized:
		p.land(&p.down, len(p.down.open), now, nil)
	case !p.o.alive():
		p.abandon(&p.down, now)
	case !old.exists:
		p.down.open = []*change{{op: event.Pickup, start: now}}
	}
	switch {
	case !p.o.alive():
		p.abandon(&p.up, now)
	case old.exists && len(diff(old.up, p.o.up)) > 0:
		for _, c := range p.up.open {
			p.end(c, event.Landed, now)
		}
		p.up.open = nil
	case !now.late && (!old.exists || old.generation != p.o.generation):
		p.up.open = append(p.up.open, &change{op: event.RoundTrip, start: now, quiet: true})
	}
}
