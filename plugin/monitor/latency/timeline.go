package latency

import (
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
)

// maxSlots bounds a timeline. A longer run gets wider slots.
const maxSlots = 240

// Track is one line of a timeline.
type Track struct {
	Source    event.LatencySource
	Direction string
}

// Slot is a stretch of time.
type Slot struct {
	Latency map[Track]*Dist
	// Backlog is the most changes that were pending at once.
	Backlog int
}

// Timeline holds latency and backlog over time.
type Timeline struct {
	Start time.Time
	Width time.Duration
	Slots []Slot
	// Stages holds the watched samples of each stage, over the whole run.
	Stages [event.StageCount]Dist
	// backlog is the latest number of pending changes, with which a new slot starts.
	backlog int
}

// Peak returns the largest backlog in the slots that end after a time.
func (t *Timeline) Peak(since time.Time) int {
	peak := 0
	for i, slot := range t.Slots {
		if t.Start.Add(time.Duration(i+1) * t.Width).After(since) {
			peak = max(peak, slot.Backlog)
		}
	}
	return peak
}

// slot returns the slot of a time, making room for it.
func (t *Timeline) slot(at time.Time) *Slot {
	if t.Slots == nil {
		t.Start, t.Width = at, time.Second
	}
	for at.Sub(t.Start)/t.Width >= maxSlots {
		t.widen()
	}
	i := max(0, int(at.Sub(t.Start)/t.Width))
	for len(t.Slots) <= i {
		t.Slots = append(t.Slots, Slot{Backlog: t.backlog})
	}
	return &t.Slots[i]
}

// widen doubles the width of the slots, merging them in pairs.
func (t *Timeline) widen() {
	wider := make([]Slot, (len(t.Slots)+1)/2)
	for i, slot := range t.Slots {
		into := &wider[i/2]
		into.Backlog = max(into.Backlog, slot.Backlog)
		for track, dist := range slot.Latency {
			into.dist(track).Merge(dist)
		}
	}
	t.Slots, t.Width = wider, 2*t.Width
}

func (s *Slot) dist(track Track) *Dist {
	dist, ok := s.Latency[track]
	if !ok {
		if s.Latency == nil {
			s.Latency = map[Track]*Dist{}
		}
		dist = &Dist{}
		s.Latency[track] = dist
	}
	return dist
}

func (t *Timeline) addSample(at time.Time, track Track, seconds float64, count int) {
	t.slot(at).dist(track).AddMany(seconds, count)
}

// setBacklog records the number of pending changes. It goes into the newest slot even if at is older,
// because the number is the present one.
func (t *Timeline) setBacklog(at time.Time, pending int) {
	t.slot(at)
	last := &t.Slots[len(t.Slots)-1]
	last.Backlog = max(last.Backlog, pending)
	t.backlog = pending
}

// History rebuilds the timeline of some cells from what is retained, in n slots between two times.
// A slot's backlog counts the changes that were pending at its end.
func History(cells []*Cell, from, to time.Time, n int) Timeline {
	t := Timeline{Start: from, Width: max(time.Microsecond, to.Sub(from)/time.Duration(n)), Slots: make([]Slot, n)}
	index := func(at time.Time) int { return min(max(int(at.Sub(from)/t.Width), 0), n-1) }
	steps := make([]int, n) // by how much the backlog changes in each slot
	for _, c := range cells {
		for _, r := range c.since(from) {
			if r.kind == failed || r.kind == retried || r.kind == stagesOnly {
				continue
			}
			end := time.UnixMicro(r.at)
			steps[index(end.Add(-time.Duration(r.seconds*float64(time.Second))))] += r.count()
			steps[index(end)] -= r.count()
			if r.kind != dropped && c.Op != event.Upsync {
				t.Slots[index(end)].dist(Track{c.Source, Direction(c.Op)}).AddMany(r.seconds, r.count())
			}
		}
		for _, change := range c.open {
			steps[index(change.Start)] += change.Count()
		}
	}
	for i, step := range steps {
		t.backlog += step
		t.Slots[i].Backlog = t.backlog
	}
	return t
}
