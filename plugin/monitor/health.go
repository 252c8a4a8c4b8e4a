package monitor

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
)

// maxGaps is the number of gaps that a source remembers.
const maxGaps = 100

// SourceHealth is the health of one source, with its past.
type SourceHealth struct {
	event.Health
	// Since is when it began to fail, and Cause is why.
	Since time.Time
	Cause string
	// Answered says that it has been OK at some time.
	Answered bool
	// RoundTrip is the latest round trip to its server in seconds, or 0 if it is not measured.
	RoundTrip float64
	// worstJitter is the largest event.Delay.Jitter of the run.
	worstJitter float64
	// gaps holds the latest maxGaps gaps that have ended. longestGap covers the whole run.
	gaps       []gap
	longestGap time.Duration
	// goneAt is when its state last became Gone.
	goneAt time.Time
}

// needed reports whether data is missing while the source is not read.
func (s *SourceHealth) needed() bool { return !s.Optional && (!s.Configuration || !s.Answered) }

// givesData reports whether the source alone makes a run worth having. A scrape that nobody asked for does not: a service
// cluster's API server answers while all of kcp is out of reach.
func (s *SourceHealth) givesData() bool {
	return !s.Helper && (!s.Optional || s.Area != event.AreaMetrics)
}

type gap struct {
	from, to time.Time
	cause    string
}

// applyHealth records a source's new state, and opens or closes its gap.
func (s *Snapshot) applyHealth(at time.Time, e event.Health) {
	k := key{e.Area, e.Name}
	source := s.sources[k]
	if source == nil {
		source = &SourceHealth{}
		s.sources[k] = source
	}
	switch {
	case e.State == event.Starting && source.Since.IsZero() && source.Answered && e.Area.Watched() && at.Sub(source.goneAt) < time.Second:
		// A watch that is stopped and started again at once misses what happens in between.
		source.Since, source.Cause = source.goneAt, "what it watches was changed"
	case e.State.Failing() && source.Since.IsZero():
		source.Since, source.Cause = at, e.Detail
	case e.State == event.OK && !source.Since.IsZero():
		source.gaps = append(source.gaps[max(0, len(source.gaps)+1-maxGaps):], gap{source.Since, at, source.Cause})
		source.longestGap = max(source.longestGap, at.Sub(source.Since))
		source.Since = time.Time{}
	}
	source.Health = e
	source.Answered = source.Answered || e.State == event.OK
	if e.State != event.Gone {
		return
	}
	source.goneAt = at
	if !e.Area.Watched() && (s.forget || len(source.gaps) == 0 && !source.Answered) {
		delete(s.sources, k)
	}
	// A component that has gone still counts towards the run's totals, so its series are kept.
	if t := s.targets[k]; t != nil && !s.forget && e.Area == event.AreaMetrics {
		t.Gone = true
	} else {
		delete(s.targets, k)
	}
}

// forgetSources drops the sources that have been gone for longer than any window. Until then, their gaps still count.
func (s *Snapshot) forgetSources() {
	maps.DeleteFunc(s.sources, func(_ key, source *SourceHealth) bool {
		return source.State == event.Gone && s.Now.Sub(source.goneAt) > max(s.Retain, time.Minute)
	})
}

// Unobserved returns a function that reports whether changes on a shard may go unseen now,
// because a source of sync latency is failing or still starting. A source without a shard affects all shards.
func (s *Snapshot) Unobserved() func(shard string) bool {
	shards := map[string]bool{}
	for _, source := range s.sources {
		if source.Area == event.AreaSync && source.needed() && (source.State.Failing() || source.State == event.Starting) {
			shards[source.Shard] = true
		}
	}
	return func(shard string) bool { return shards[""] || shards[shard] }
}

// Uncertainty returns by about how many seconds the network's jitter may have put a latency off.
func (s *Snapshot) Uncertainty() float64 {
	var kcp, service float64
	for _, source := range s.sources {
		if source.Area == event.AreaLifecycle {
			continue
		}
		if source.Shard != "" {
			kcp = max(kcp, source.worstJitter)
		} else {
			service = max(service, source.worstJitter)
		}
	}
	return kcp + service // all of a round trip's jitter may lie on the way back
}

// LifecycleUncertainty is Uncertainty for the lifecycle area, where one watch sees both ends of a latency.
func (s *Snapshot) LifecycleUncertainty() (seconds float64) {
	for _, source := range s.sources {
		if source.Area == event.AreaLifecycle {
			seconds = max(seconds, source.worstJitter)
		}
	}
	return seconds
}

// Sources returns the sources that are expected to answer, by name.
func (s *Snapshot) Sources() []*SourceHealth {
	return slices.DeleteFunc(sorted(s.sources), func(source *SourceHealth) bool { return source.State == event.Gone })
}

// SourceOf returns the health of a target, or nil.
func (s *Snapshot) SourceOf(t event.Target) *SourceHealth { return s.sources[key{t.Area, t.Name}] }

// Starting reports whether a source of the given areas, or any source, has yet to give its first answer.
// No area waits for the sources that only explain.
func (s *Snapshot) Starting(areas ...event.Area) bool {
	for _, source := range s.sources {
		if source.State == event.Starting && (len(areas) == 0 || s.bearsOn(areas, source.Area, source.FindsExports) && !source.OnlyExplains) {
			return true
		}
	}
	return false
}

// bearsOn reports whether a source or a note of one area matters to a reader of some areas.
func (s *Snapshot) bearsOn(areas []event.Area, area event.Area, findsExports bool) bool {
	return slices.Contains(areas, area) || findsExports && slices.Contains(areas, event.AreaLifecycle) && !s.Lifecycle.Sight.AllBindings
}

// Answered reports whether any source of the given areas, or any source, has given data.
func (s *Snapshot) Answered(areas ...event.Area) bool {
	for _, source := range s.sources {
		if source.Answered && source.givesData() && (len(areas) == 0 || slices.Contains(areas, source.Area)) {
			return true
		}
	}
	return false
}

// Failure returns why no source has answered. It is nil if one has answered, or if none has failed.
// If areas are given, only their sources count.
func (s *Snapshot) Failure(areas ...event.Area) error {
	if s.Answered(areas...) {
		return nil
	}
	sources := slices.DeleteFunc(s.Sources(), func(source *SourceHealth) bool { return len(areas) > 0 && !slices.Contains(areas, source.Area) })
	requiredAnswered := slices.ContainsFunc(sources, func(source *SourceHealth) bool { return source.Answered && !source.Optional })
	sources = slices.DeleteFunc(sources, func(source *SourceHealth) bool {
		return source.State == event.OK || source.State == event.Starting || source.Optional && requiredAnswered || source.OnlyExplains
	})
	if len(sources) == 0 {
		return nil
	}
	// Report the failure that matters most. The criteria are in falling order of weight.
	weight := func(source *SourceHealth) (weight int) {
		for _, met := range []bool{!source.Optional, source.Area == event.AreaSync, source.State != event.Absent, !source.Helper} {
			weight *= 2
			if met {
				weight++
			}
		}
		return weight
	}
	first := slices.MaxFunc(sources, func(a, b *SourceHealth) int { return weight(a) - weight(b) })
	return fmt.Errorf("%s: %s", first.Name, first.Detail)
}
