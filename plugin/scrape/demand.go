package scrape

import "sync"

// Demand says which metric families the views want. Parsing is most of the cost of a scrape, so a run
// starts with a selection, which can be widened to every family once. A nil Demand wants all from the start.
type Demand struct {
	keep  func(family string) bool
	widen sync.Once
	// widened is closed by Widen.
	widened chan struct{}
}

// NewDemand returns a demand for the families that keep selects. Nil selects all.
func NewDemand(keep func(family string) bool) *Demand {
	return &Demand{keep: keep, widened: make(chan struct{})}
}

// Widen asks for every family from now on. Each target is scraped again at once.
func (d *Demand) Widen() { d.widen.Do(func() { close(d.widened) }) }

// Initial returns a demand for the selection that d began with, which d.Widen does not affect.
func (d *Demand) Initial() *Demand {
	if d == nil {
		return nil
	}
	return NewDemand(d.keep)
}

// selection is a demand at one moment.
type selection struct {
	// keep is nil for all families.
	keep func(family string) bool
	// widened is as event.Scrape.Widened.
	widened bool
	// outdated is closed when more is wanted. It is nil if that cannot happen.
	outdated <-chan struct{}
}

func (d *Demand) current() selection {
	if d == nil {
		return selection{}
	}
	select {
	case <-d.widened:
		return selection{widened: true}
	default:
		return selection{keep: d.keep, outdated: d.widened}
	}
}
