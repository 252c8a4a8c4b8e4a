package series

import (
	"cmp"
	"math"
	"slices"
	"sort"
	"strconv"
	"strings"
	"time"

	dto "github.com/prometheus/client_model/go"
)

// Label is one name and value of a series.
type Label struct{ Name, Value string }

// Labels are sorted by name.
type Labels []Label

// Get returns the value of the first of the names that is present and not empty.
func (l Labels) Get(names ...string) string {
	for _, name := range names {
		for _, label := range l {
			if label.Name == name && label.Value != "" {
				return label.Value
			}
		}
	}
	return ""
}

// String spells the labels as PromQL does, without the braces.
func (l Labels) String() string {
	parts := make([]string, len(l))
	for i, label := range l {
		parts[i] = label.Name + "=" + strconv.Quote(label.Value)
	}
	return strings.Join(parts, ",")
}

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
	needless := sort.Search(len(h), func(i int) bool { return h[i].at.After(oldest) }) - 1
	return slices.Delete(h, 0, max(0, needless))
}

// series is one label set of one family of one target.
type series struct {
	labels Labels
	// now is the last sample as it was scraped, and quantiles are a summary's own.
	now       sample
	quantiles []*dto.Quantile
	// last holds each process's last sample: one URL may have several behind it.
	last []reading
	// total is a gauge's value, or what a counter has gained during the run.
	total history
	seen  time.Time
	swept bool
}

type reading struct {
	process *process
	sample
}

// previous returns where the process's last sample is kept. It is zero if the series is new to it.
func (s *series) previous(p *process) *sample {
	s.last = slices.DeleteFunc(s.last, func(r reading) bool { return r.process.ended })
	for i := range s.last {
		if s.last[i].process == p {
			return &s.last[i].sample
		}
	}
	s.last = append(s.last, reading{process: p})
	return &s.last[len(s.last)-1].sample
}

// count takes a cumulative sample. Unless it is only a baseline, what it gained is added to the total.
// It reports whether the counter was reset.
func (s *series) count(p *process, at, oldest time.Time, baseline bool) (fell bool) {
	previous := s.previous(p)
	if math.IsNaN(s.now.value) {
		return false
	}
	fell = !baseline && s.now.value < previous.value
	if !baseline && s.now.value != previous.value {
		gained := s.now // a counter that fell has been reset
		if s.now.value > previous.value {
			gained = s.now.plus(*previous, -1)
		}
		s.total = s.total.with(point{at, s.total.last().plus(gained, 1)}, oldest)
	}
	*previous = s.now
	return fell
}
