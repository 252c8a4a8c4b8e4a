package latency

import "time"

// BeginSlice forgets the changes that have ended. Those that are pending stay, with their start.
func (s *Store) BeginSlice(at time.Time) {
	s.Timeline = Timeline{}
	s.Timeline.setBacklog(at, s.timelineBacklog)
	for _, w := range s.Workspaces {
		w.Slowest = nil
		for _, c := range w.Cells {
			*c = Cell{Scope: c.Scope, Op: c.Op, open: c.open}
		}
	}
}
