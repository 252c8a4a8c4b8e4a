package monitor

import (
	"maps"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/series"
)

// beginSlice forgets what has happened, and keeps how things stand. So each sample is in one slice, and slices add up to the run.
func (s *Snapshot) beginSlice(at time.Time) {
	s.Start, s.SliceStart, s.Steps = at, at, nil
	s.Sync.BeginSlice(at)
	s.Lifecycle.BeginSlice(at)
	s.Requests.BeginSlice(at)
	maps.DeleteFunc(s.notes, func(_ key, note datedNote) bool { return note.Passing })
	maps.DeleteFunc(s.targets, func(_ key, t *series.Target) bool { return t.Gone })
	for _, t := range s.targets {
		t.BeginSlice(at)
	}
	maps.DeleteFunc(s.sources, func(_ key, source *SourceHealth) bool {
		// A watch that has only just gone may be started again, and then has a gap. One that went while it was failing has left changes unseen for good.
		return source.State == event.Gone && at.Sub(source.goneAt) > time.Second && (source.Since.IsZero() || !source.Area.Watched())
	})
	for _, source := range s.sources {
		source.gaps, source.longestGap = nil, 0
	}
}

func (s *Snapshot) endSlice(at time.Time) {
	s.Requests.EndSlice(at)
	for _, t := range s.targets {
		t.EndSlice()
	}
}
