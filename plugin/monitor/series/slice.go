package series

import "time"

// BeginSlice forgets what the counters have gained. The next scrape is still subtracted from the last,
// so an increase counts in the slice of the scrape that shows it.
func (t *Target) BeginSlice(at time.Time) {
	t.covered, t.Usage, t.Restarts, t.LastReset, t.first = nil, Usage{}, 0, Reset{}, at
	for _, p := range t.processes {
		p.footprint.goroutines, p.footprint.heap = nil, nil
	}
	for _, f := range t.Families {
		f.missedSeconds = 0
		for _, s := range f.series {
			if f.Cumulative() && s.detail != nil {
				s.detail.total = nil
			}
		}
	}
}

// EndSlice keeps a single scrape from standing for the process's whole life, which is no part of a slice.
func (t *Target) EndSlice() { t.sliced = true }
