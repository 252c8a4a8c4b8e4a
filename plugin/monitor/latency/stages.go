package latency

import (
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
)

// This file splits changes into stages. Most changes are one stage as a whole, and their samples are kept only once.

// Unanswered is a copy whose provider owes it a status.
type Unanswered struct {
	event.Scope
	Name string
}

// StageSamples adds up one stage.
type StageSamples struct {
	Latency Dist
	// Untimed counts the times that it gave no sample, and UntimedMax is the longest that one is known to have lasted, in seconds.
	Untimed    int
	UntimedMax float64
}

// WholeStage returns the stage whose samples are the latencies of a cell's changes, and whether there is one.
func (s *Store) WholeStage(c *Cell) (event.Stage, bool) {
	switch c.Op {
	case event.Create:
		return event.StageCopy, s.WithoutStages || c.Source != event.FromWatch
	case event.Update, event.Delete:
		return event.StageCopy, true
	case event.Status:
		return event.StageStatus, true
	case event.Pickup:
		return event.StagePickup, true
	case event.RoundTrip:
		return event.StageTotal, true
	default:
		return 0, false
	}
}

// StageOf returns the stage in which an open change waits.
func (s *Store) StageOf(c *Change) event.Stage {
	stage, whole := s.WholeStage(c.cell)
	if !whole && !c.PickedUp {
		return event.StagePickup
	}
	return stage
}

// AddStageTo adds up what a cell holds of a stage that is not its WholeStage. The zero time means the whole run.
func (c *Cell) AddStageTo(sum *StageSamples, stage event.Stage, since time.Time) {
	add := func(b bucket, count int) {
		switch {
		case b == 0 || b.stage() != stage:
		case b.untimed():
			sum.Untimed, sum.UntimedMax = sum.Untimed+count, max(sum.UntimedMax, b.seconds())
		default:
			sum.Latency.AddMany(b.seconds(), count)
		}
	}
	if since.IsZero() {
		for _, counted := range c.stages {
			add(counted.bucket, int(counted.count))
		}
		return
	}
	for _, r := range c.since(since) {
		for _, b := range r.stages() {
			add(b, 1)
		}
	}
}

// stageOps tells which cell of a scope keeps the times of each stage.
var stageOps = [event.StageCount]event.Op{
	event.StagePickup: event.Create, event.StageCopy: event.Create, event.StageCleanup: event.Delete,
	event.StageProvider: event.Status, event.StageStatus: event.Status, event.StageTotal: event.Status,
}

func (s *Store) staged(at time.Time, e event.Staged) {
	if c, ok := s.open[e.ID]; ok {
		c.PickedUp = true
	}
	w, known := s.Workspaces[e.Cluster]
	if !known || e.Took <= 0 {
		return
	}
	cell := w.cell(e.Scope, stageOps[e.Stage])
	s.keepStages(cell, at, bucketOf(e.Stage, e.Took.Seconds(), e.Untimed), 0)
	if !e.Untimed {
		s.reportStage(w, cell, e.Stage, e.Took, 1)
	}
}

// endStages takes the stages of a change that has ended, after the change's own record was added.
func (s *Store) endStages(w *Workspace, c *Change, e event.Ended) {
	if stage, whole := s.WholeStage(c.cell); whole && e.Outcome == event.Landed && !c.LowerBound {
		s.reportStage(w, c.cell, stage, c.Age(c.Until), c.Count())
		if c.InPlace() { // all of the wait is the provider's
			s.reportStage(w, c.cell, event.StageProvider, c.Age(c.Until), c.Count())
		}
	}
	take := func(stage event.Stage, took time.Duration) bucket {
		if took > 0 {
			s.reportStage(w, c.cell, stage, took, 1)
		}
		return bucketOf(stage, took.Seconds(), false)
	}
	s.keepStages(c.cell, c.Until, take(event.StageCopy, e.Stages.Copy), 0)
	s.keepStages(c.cell, c.Until, take(event.StageProvider, e.Stages.Provider), take(event.StageTotal, e.Stages.Total))
}

// keepStages counts up to two buckets. For windows they go into the record of the same moment, if there is one.
func (s *Store) keepStages(c *Cell, at time.Time, first, second bucket) {
	if first == 0 && second == 0 {
		return
	}
	for _, b := range []bucket{first, second} {
		if b != 0 {
			c.stages.add(b)
		}
	}
	if s.options.Retain == 0 {
		return
	}
	detail := uint32(first)<<16 | uint32(second)
	if last := len(c.recent) - 1; last >= 0 && c.recent[last].at == at.UnixMicro() && c.recent[last].kind == landed && c.recent[last].detail == 0 {
		c.recent[last].detail = detail
	} else {
		c.add(record{at: at.UnixMicro(), kind: stagesOnly, detail: detail}, true)
	}
}

func (r record) stages() [2]bucket {
	if r.kind == landedWithWait {
		return [2]bucket{}
	}
	return [2]bucket{bucket(r.detail >> 16), bucket(r.detail)} //nolint:gosec // its two halves
}

// reportStage passes a sample on to the timeline and Options.OnStage.
func (s *Store) reportStage(w *Workspace, c *Cell, stage event.Stage, took time.Duration, count int) {
	if c.Source == event.FromWatch && Within(w.Name(), s.options.Workspace) {
		s.Timeline.Stages[stage].AddMany(took.Seconds(), count)
	}
	for ; count > 0 && s.options.OnStage != nil; count-- {
		s.options.OnStage(w, c.Scope, stage, took)
	}
}

func (s *Store) setUnanswered(since time.Time, e event.Unanswered) {
	if key := (Unanswered{e.Scope, e.Name}); e.Over {
		delete(s.Unanswered, key)
	} else {
		s.Unanswered[key] = since
	}
}
