package series

import (
	"cmp"
	"math"
	"slices"
	"sort"
	"time"

	dto "github.com/prometheus/client_model/go"
)

// sample is a series' state: a value, or a histogram's or summary's count with its sum and buckets.
type sample struct {
	value, sum float64
	buckets    Histogram
}

func sampleOf(m *dto.Metric) sample {
	switch {
	case m.Histogram != nil:
		h := m.Histogram
		s := sample{value: cmp.Or(h.GetSampleCountFloat(), float64(h.GetSampleCount())), sum: h.GetSampleSum()}
		s.buckets = make(Histogram, len(h.Bucket))
		for i, b := range h.Bucket {
			s.buckets[i] = Bucket{b.GetUpperBound(), cmp.Or(b.GetCumulativeCountFloat(), float64(b.GetCumulativeCount()))}
		}
		slices.SortFunc(s.buckets, func(a, b Bucket) int { return cmp.Compare(a.Bound, b.Bound) })
		if n := len(s.buckets); n > 0 && math.IsInf(s.buckets[n-1].Bound, 1) {
			s.value = s.buckets[n-1].Count // a selection of lines may lack _count
		} else if h.SampleCount != nil || h.SampleCountFloat != nil {
			s.buckets = append(s.buckets, Bucket{math.Inf(1), s.value})
		} else {
			s.value = math.NaN() // the scrape was cut before the count
		}
		return s
	case m.Summary != nil:
		return sample{value: float64(m.Summary.GetSampleCount()), sum: m.Summary.GetSampleSum()}
	}
	return sample{value: m.GetGauge().GetValue() + m.GetCounter().GetValue() + m.GetUntyped().GetValue()}
}

// plus returns s + factor*other.
func (s sample) plus(other sample, factor float64) sample {
	s.value += factor * other.value
	s.sum += factor * other.sum
	s.buckets = slices.Clone(s.buckets)
	s.buckets.addScaled(other.buckets, factor)
	return s
}

type point struct {
	at time.Time
	sample
}

// history holds a sample over time. It grows only when the sample changes, so idle series cost nothing.
type history []point

// at returns the state at a time. Before the first point it is zero.
func (h history) at(t time.Time) sample {
	if i := sort.Search(len(h), func(i int) bool { return h[i].at.After(t) }); i > 0 {
		return h[i-1].sample
	}
	return sample{}
}

func (h history) last() sample {
	if len(h) == 0 {
		return sample{}
	}
	return h[len(h)-1].sample
}

// growth returns the increase since a time.
func (h history) growth(since time.Time) sample { return h.last().plus(h.at(since), -1) }

// with adds a point, and drops those that are not needed to tell the state from oldest on.
func (h history) with(p point, oldest time.Time) history {
	h = append(h, p)
	unneeded := sort.Search(len(h), func(i int) bool { return h[i].at.After(oldest) }) - 1
	return slices.Delete(h, 0, max(0, unneeded))
}

// series is one label set of one family of one target.
type series struct {
	key labelKey
	// value is that of the last sample, and seenIn is the number of the last scrape that had one.
	value  float64
	seenIn int
	// detail is nil while there is only a value to keep, as for the gauges and counters of a saved scrape.
	detail *detail
}

type detail struct {
	// sum and buckets are those of the last sample, and quantiles are a summary's own.
	sum       float64
	buckets   Histogram
	quantiles []*dto.Quantile
	// last holds each process's last sample: one URL may have several behind it.
	last []processSample
	// total is a gauge's value, or what a counter has gained during the run.
	total history
}

// readDetail returns the detail, which is empty if the series has none.
func (s *series) readDetail() detail {
	if s.detail == nil {
		return detail{}
	}
	return *s.detail
}

// editDetail returns the detail, making it if the series has none.
func (s *series) editDetail() *detail {
	if s.detail == nil {
		s.detail = &detail{}
	}
	return s.detail
}

// set stores the last sample.
func (s *series) set(m *dto.Metric) {
	now := sampleOf(m)
	s.value = now.value
	if m.Histogram != nil || m.Summary != nil {
		d := s.editDetail()
		d.sum, d.buckets, d.quantiles = now.sum, now.buckets, m.GetSummary().GetQuantile()
	}
}

// now returns the last sample as it was scraped.
func (s *series) now() sample {
	d := s.readDetail()
	return sample{s.value, d.sum, d.buckets}
}

func (s *series) total() history { return s.readDetail().total }

// processSample is the last sample that one process gave for a series.
type processSample struct {
	process *process
	sample
}

// previous returns where the process's last sample is kept. It is zero if the series is new to it.
func (d *detail) previous(p *process) *sample {
	d.last = slices.DeleteFunc(d.last, func(r processSample) bool { return r.process.evicted })
	for i := range d.last {
		if d.last[i].process == p {
			return &d.last[i].sample
		}
	}
	d.last = append(d.last, processSample{process: p})
	return &d.last[len(d.last)-1].sample
}

// accumulate adds to the total what the last sample gained over the process's previous one.
// A baseline sample adds nothing, and is only kept for the next to be subtracted from.
// It reports whether the counter was reset.
func (s *series) accumulate(p *process, at, oldest time.Time, baseline bool) (fell bool) {
	now, d := s.now(), s.editDetail()
	previous := d.previous(p)
	if math.IsNaN(now.value) {
		return false
	}
	fell = !baseline && now.value < previous.value
	if !baseline && now.value != previous.value {
		gained := now // a counter that fell has been reset
		if now.value > previous.value {
			gained = now.plus(*previous, -1)
		}
		d.total = d.total.with(point{at, d.total.last().plus(gained, 1)}, oldest)
	}
	*previous = now
	return fell
}
