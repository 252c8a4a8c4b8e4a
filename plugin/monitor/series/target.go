// Package series turns scrapes into rates and windowed quantiles, with Prometheus's meaning.
package series

import (
	"slices"
	"time"

	dto "github.com/prometheus/client_model/go"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
)

// The families that tell about the process itself.
const (
	StartTime = "process_start_time_seconds"
	CPU       = "process_cpu_seconds_total"
	Memory    = "process_resident_memory_bytes"
)

// Target holds the series of one endpoint.
type Target struct {
	event.Target
	// At is the time of the last scrape.
	At      time.Time
	Scrapes int
	// Saved says that the scrape came from a file, and so has no time.
	Saved bool
	// Gone says that the target no longer exists, as a deleted pod.
	Gone bool
	// Restarts counts new processes, and Alternates says that an older one answered again.
	Restarts   int
	Alternates bool
	// LastReset is the last counter that fell without a sign of a new process.
	LastReset Reset
	Usage     Usage
	Families  map[string]*Family

	retain time.Duration
	// sliced says that only a slice of the run is asked for.
	sliced bool
	// first is the time of the first scrape, and started is when the process that answered it says it started.
	first, started time.Time
	processes      []*process
	// covered is a running total of the seconds between scrapes that were subtracted. A rate divides by its growth.
	covered history
}

// Reset says that a counter of a family was lower at a scrape than at the one before.
type Reset struct {
	Family string
	At     time.Time
}

// Family is a metric family of one target.
type Family struct {
	Name, Help string
	Type       dto.MetricType
	series     []*series // in order of appearance, so that sums come out the same every time
	index      map[labelKey]*series
	// parsedLate says that the first scrapes of the run left this family out.
	parsedLate bool
	// missedSeconds is the part of Target.covered that had passed by then. The family's rates leave it out.
	missedSeconds float64
}

// Cumulative reports whether the family's values only grow.
func (f *Family) Cumulative() bool {
	return f.Type == dto.MetricType_COUNTER || f.Type == dto.MetricType_HISTOGRAM || f.Type == dto.MetricType_SUMMARY
}

// NewTarget returns a target whose windows can reach retain back. With 0 it knows only the whole run.
func NewTarget(retain time.Duration) *Target {
	return &Target{retain: retain, Families: map[string]*Family{}}
}

// Add takes a scrape. It empties a saved one as it goes, so that a large file is not held in two forms at once.
func (t *Target) Add(at time.Time, scrape event.Scrape) {
	p := t.process(at, scrape)
	if scrape.Fresh {
		// The time since the last scrape is unknown for every process behind the target, not only the one that answered.
		for _, each := range t.processes {
			each.lastScrape = time.Time{}
		}
	}
	baseline := p.lastScrape.IsZero()
	oldest := at.Add(-t.retain)
	if !baseline {
		t.covered = t.covered.with(point{at, sample{value: t.covered.last().value + at.Sub(p.lastScrape).Seconds()}}, oldest)
	}
	// A family that first shows because all families are parsed from now on is not new, so it does not count from 0.
	widening := scrape.Widened && !p.widened
	p.lastScrape, p.widened = at, scrape.Widened
	t.Target, t.At, t.Saved, t.Gone = scrape.Target, at, scrape.Saved, false
	t.Scrapes++
	if t.Scrapes == 1 {
		t.first, t.started = at, p.started()
	}
	var key []byte
	for _, scraped := range scrape.Families {
		f := t.family(scraped)
		if widening && len(f.series) == 0 {
			f.parsedLate, f.missedSeconds = true, t.covered.last().value
		}
		for i, m := range scraped.Metric {
			key = appendKey(key[:0], m.Label)
			s := f.find(key)
			s.set(m)
			s.seenIn = t.Scrapes
			switch {
			case scrape.Saved: // no later scrape will be compared with it
				scraped.Metric[i] = nil
			case f.Cumulative():
				fell := s.accumulate(p, at, oldest, baseline || widening && f.parsedLate)
				if fell {
					t.LastReset = Reset{f.Name, at}
				}
			case t.retain > 0 && (len(s.total()) == 0 || s.total().last().value != s.value):
				s.editDetail().total = s.total().with(point{at, s.now()}, oldest)
			}
		}
		if scrape.Saved {
			f.index = map[labelKey]*series{} // nothing is looked up again, and it takes a third of the family's memory
		}
	}
	t.dropAbsentSeries(p, oldest)
	t.Usage.add(t)
	p.addFootprint(t)
}

func (t *Target) family(scraped *dto.MetricFamily) *Family {
	f, ok := t.Families[scraped.GetName()]
	if !ok || f.Type != scraped.GetType() {
		f = &Family{Name: scraped.GetName(), Type: scraped.GetType(), index: map[labelKey]*series{}}
		t.Families[f.Name] = f
	}
	f.Help = scraped.GetHelp()
	return f
}

// find returns the series with these labels, making it if it is new.
func (f *Family) find(key []byte) *series {
	s, ok := f.index[labelKey(key)]
	if !ok {
		s = &series{key: labelKey(key)}
		f.index[s.key] = s
		f.series = append(f.series, s)
	}
	return s
}

// dropAbsentSeries drops the series that the last scrape lacked, unless they still count towards a window or the run.
func (t *Target) dropAbsentSeries(p *process, oldest time.Time) {
	for name, f := range t.Families {
		f.series = slices.DeleteFunc(f.series, func(s *series) bool {
			if s.seenIn == t.Scrapes {
				return false
			}
			d := s.readDetail()
			otherProcessHasIt := slices.ContainsFunc(d.last, func(r processSample) bool {
				return r.process != p && !r.process.evicted && t.At.Sub(r.process.lastScrape) < 10*time.Minute
			})
			stillCounts := len(d.total) > 0 && (t.retain == 0 || d.total[len(d.total)-1].at.After(oldest))
			if f.Cumulative() && (otherProcessHasIt || stillCounts) {
				return false
			}
			delete(f.index, s.key)
			return true
		})
		if len(f.series) == 0 {
			delete(t.Families, name)
		}
	}
}
