package series

import (
	"iter"
	"math"
	"slices"
	"time"

	dto "github.com/prometheus/client_model/go"
)

// Sum is a number that may be unknown. Adding unknowns leaves it unknown, never 0.
type Sum struct {
	Value float64
	Known bool
}

// Known makes a known number.
func Known(value float64) Sum { return Sum{value, true} }

// Add adds other, if that is known.
func (s *Sum) Add(other Sum) {
	if other.Known {
		*s = Known(s.Value + other.Value)
	}
}

// Reading is one series over a window.
type Reading struct {
	Labels Labels
	// Value is the last one scraped. It is unknown once the series or its target has gone.
	Value Sum
	// Increase and Rate are what a counter gained, or a histogram's or summary's count.
	Increase, Rate Sum
	// Total is the sum of a histogram's or summary's observations, and Buckets holds them.
	Total   Sum
	Buckets Histogram

	series *series
	// target is nil in a sum over several. The Rate of such a sum is weightedRate: each target's rate times its share.
	target       *Target
	weightedRate float64
}

// SinceStart reports whether readings cover the process's life, as there is no second scrape to subtract.
func (t *Target) SinceStart(since time.Time) bool {
	return t.Saved || t.Scrapes == 1 && since.IsZero() && !t.sliced
}

// Read yields each series of a family over the time since. The zero time means the whole run.
func (t *Target) Read(family string, since time.Time) iter.Seq[Reading] {
	return t.read(family, since, func(*series) bool { return true })
}

// Gains yields the series of a cumulative family that grew between two scrapes since a time.
// It never yields counts since the process started, and idle series cost next to nothing.
func (t *Target) Gains(family string, since time.Time) iter.Seq[Reading] {
	return t.read(family, since, func(s *series) bool { return s.total().last().value > s.total().at(since).value })
}

// Measured returns the seconds since a time that lie between scrapes that were subtracted.
func (t *Target) Measured(since time.Time) float64 { return t.covered.growth(since).value }

func (t *Target) read(family string, since time.Time, keep func(*series) bool) iter.Seq[Reading] {
	return func(yield func(Reading) bool) {
		f, ok := t.Families[family]
		if !ok {
			return
		}
		seconds := min(t.Measured(since), t.covered.last().value-f.missedSeconds)
		for _, s := range f.series {
			if !keep(s) {
				continue
			}
			r := Reading{Labels: s.key.labels(), series: s, target: t, Value: Sum{s.value, s.seenIn == t.Scrapes && !t.Gone}}
			now := s.now()
			switch {
			case f.Type == dto.MetricType_HISTOGRAM && math.IsNaN(now.value) && t.SinceStart(since):
				// It has neither +Inf nor _count, so the number of observations is unknown.
			case !f.Cumulative():
				r.Buckets = now.buckets
			case t.SinceStart(since):
				r.Increase, r.Total, r.Buckets = Known(now.value), Known(now.sum), now.buckets
			case seconds > 0:
				gained := s.total().growth(since)
				r.Increase, r.Rate = Known(gained.value), Known(gained.value/seconds)
				r.Total, r.Buckets, r.weightedRate = Known(gained.sum), gained.buckets, r.Rate.Value
			}
			if !yield(r) {
				return
			}
		}
	}
}

// Sum adds up the series of a family.
func (t *Target) Sum(family string, since time.Time) Reading {
	var sum Reading
	for r := range t.Read(family, since) {
		sum.Add(r)
	}
	return sum
}

// Add sums other into r.
func (r *Reading) Add(other Reading) {
	r.Value.Add(other.Value)
	r.Increase.Add(other.Increase)
	r.addRate(other)
	r.Total.Add(other.Total)
	r.Buckets.Add(other.Buckets)
}

func (r *Reading) addRate(other Reading) {
	if !other.Rate.Known {
		return
	}
	r.weightedRate += other.weightedRate
	if r.Rate.Known && r.target != other.target {
		*r = r.Weighted()
		return
	}
	r.Rate.Add(other.Rate)
	r.target = other.target
}

// Weighted returns the reading with its rate multiplied by its target's share: 10/s for half of the window becomes 5/s.
func (r *Reading) Weighted() Reading {
	weighted := *r
	weighted.Rate.Value, weighted.target = r.weightedRate, nil
	return weighted
}

// Zero returns a reading whose increase and rate are 0 where r's are known, and unknown otherwise.
// A server that has had no errors exports no error series, and this takes its place.
func (r *Reading) Zero() Reading {
	return Reading{Increase: Sum{Known: r.Increase.Known}, Rate: Sum{Known: r.Rate.Known}, target: r.target}
}

// SummaryQuantile returns a quantile as a summary exports it. Such a quantile cannot be summed over series or limited to a window.
func (r *Reading) SummaryQuantile(q float64) Sum {
	for _, stated := range r.series.readDetail().quantiles {
		if stated.GetQuantile() == q && !math.IsNaN(stated.GetValue()) {
			return Known(stated.GetValue())
		}
	}
	return Sum{}
}

// Curve returns the sum of some of a family's series at each retained scrape since a time:
// the rate for a cumulative family, and the value for any other.
func (t *Target) Curve(family string, since time.Time, keep func(Labels) bool) []Point {
	f, ok := t.Families[family]
	if !ok {
		return nil
	}
	kept := slices.DeleteFunc(slices.Clone(f.series), func(s *series) bool { return !keep(s.key.labels()) })
	var curve []Point
	var before point
	for _, scrape := range t.covered {
		sum := 0.0
		for _, s := range kept {
			if f.Cumulative() {
				sum += (s.total().at(scrape.at).value - s.total().at(before.at).value) / (scrape.value - before.value)
			} else {
				sum += s.total().at(scrape.at).value
			}
		}
		before = scrape
		if scrape.at.After(since) && scrape.value > f.missedSeconds && !math.IsNaN(sum) && !math.IsInf(sum, 0) {
			curve = append(curve, Point{scrape.at, sum})
		}
	}
	return curve
}
