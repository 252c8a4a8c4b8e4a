// Package series turns scrapes into rates and windowed quantiles, with Prometheus's meaning.
package series

import (
	"slices"
	"strings"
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
	Saved   bool
	// Gone says that the target was there for a part of the run only.
	Gone bool
	// Restarts counts new processes, and Alternates says that an older one answered again.
	Restarts   int
	Alternates bool
	// LastReset is the last counter that fell without a sign of a new process.
	LastReset Reset
	Usage     Usage
	Families  map[string]*Family

	retain time.Duration
	// first is the time of the first scrape, and started is when the process that answered it says it started.
	first, started time.Time
	processes      []*process
	// covered is the time between the scrapes that were subtracted: what a rate divides by.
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
	index      map[string]*series
	// late says that the family was first parsed after missed seconds had been covered.
	late   bool
	missed float64
}

// Cumulative reports whether the family's values only grow.
func (f *Family) Cumulative() bool {
	return f.Type == dto.MetricType_COUNTER || f.Type == dto.MetricType_HISTOGRAM || f.Type == dto.MetricType_SUMMARY
}

// NewTarget returns a target whose windows can reach retain back. With 0 it knows only the whole run.
func NewTarget(retain time.Duration) *Target {
	return &Target{retain: retain, Families: map[string]*Family{}}
}

// Add takes a scrape.
func (t *Target) Add(at time.Time, scrape event.Scrape) {
	p := t.process(at, scrape)
	baseline := p.seen.IsZero() || scrape.Fresh
	oldest := at.Add(-t.retain)
	if !baseline {
		t.covered = t.covered.with(point{at, sample{value: t.covered.last().value + at.Sub(p.seen).Seconds()}}, oldest)
	}
	// A family that was passed over until now has not grown from 0.
	widening := scrape.Widened && !p.widened
	p.seen, p.widened = at, scrape.Widened
	t.Target, t.At, t.Saved, t.Gone = scrape.Target, at, scrape.Saved, false
	if t.Scrapes++; t.Scrapes == 1 {
		t.first, t.started = at, p.started()
	}
	var key []byte
	for _, scraped := range scrape.Families {
		f := t.family(scraped)
		if widening && len(f.series) == 0 {
			f.late, f.missed = true, t.covered.last().value
		}
		for _, m := range scraped.Metric {
			var s *series
			s, key = f.find(m.Label, key[:0])
			s.now, s.quantiles, s.seen = sampleOf(m), m.GetSummary().GetQuantile(), at
			if f.Cumulative() {
				fell := s.count(p, at, oldest, baseline || widening && f.late)
				if fell {
					t.LastReset = Reset{f.Name, at}
				}
			} else if t.retain > 0 && (len(s.total) == 0 || s.total.last().value != s.now.value) {
				s.total = s.total.with(point{at, s.now}, oldest)
			}
		}
	}
	t.sweep(p, oldest)
	t.Usage.add(t)
}

func (t *Target) family(scraped *dto.MetricFamily) *Family {
	f, ok := t.Families[scraped.GetName()]
	if !ok || f.Type != scraped.GetType() {
		f = &Family{Name: scraped.GetName(), Type: scraped.GetType(), index: make(map[string]*series, len(scraped.Metric))}
		t.Families[f.Name] = f
	}
	f.Help = scraped.GetHelp()
	return f
}

// find returns the series with these labels, making it if it is new. It builds its key in a buffer to be reused.
func (f *Family) find(pairs []*dto.LabelPair, key []byte) (*series, []byte) {
	pairs = sortedByName(pairs)
	key = appendKey(key, pairs)
	s, ok := f.index[string(key)]
	if !ok {
		s = &series{labels: make(Labels, len(pairs))}
		for i, pair := range pairs {
			s.labels[i] = Label{pair.GetName(), pair.GetValue()}
		}
		f.index[string(key)] = s
		f.series = append(f.series, s)
	}
	return s, key
}

func sortedByName(pairs []*dto.LabelPair) []*dto.LabelPair {
	byName := func(a, b *dto.LabelPair) int { return strings.Compare(a.GetName(), b.GetName()) }
	if slices.IsSortedFunc(pairs, byName) {
		return pairs
	}
	return slices.SortedFunc(slices.Values(pairs), byName)
}

func appendKey(key []byte, sorted []*dto.LabelPair) []byte {
	for _, pair := range sorted {
		key = append(append(key, pair.GetName()...), 0xff)
		key = append(append(key, pair.GetValue()...), 0xff)
	}
	return key
}

// sweep drops the series that the last scrape lacked, unless they still count towards a window or the run.
func (t *Target) sweep(p *process, oldest time.Time) {
	for name, f := range t.Families {
		for key, s := range f.index {
			if s.seen.Equal(t.At) {
				continue
			}
			heldElsewhere := slices.ContainsFunc(s.last, func(r reading) bool {
				return r.process != p && !r.process.ended && t.At.Sub(r.process.seen) < 10*time.Minute
			})
			counts := len(s.total) > 0 && (t.retain == 0 || s.total[len(s.total)-1].at.After(oldest))
			if !f.Cumulative() || !heldElsewhere && !counts {
				s.swept = true
				delete(f.index, key)
			}
		}
		if len(f.index) < len(f.series) {
			f.series = slices.DeleteFunc(f.series, func(s *series) bool { return s.swept })
		}
		if len(f.series) == 0 {
			delete(t.Families, name)
		}
	}
}
