package series

import (
	"cmp"
	"math"
	"slices"
)

// Bucket counts the observations up to a bound.
type Bucket struct{ Bound, Count float64 }

// Histogram holds cumulative buckets in rising order of their bounds.
type Histogram []Bucket

// Add sums other into h, matching bounds as numbers, as `sum by (le)` does.
func (h *Histogram) Add(other Histogram) { h.addScaled(other, 1) }

func (h *Histogram) addScaled(other Histogram, factor float64) {
	if *h == nil {
		*h = make(Histogram, 0, len(other))
	}
	for i, b := range other {
		if i >= len(*h) || (*h)[i].Bound != b.Bound {
			var found bool
			i, found = h.find(b.Bound)
			if !found {
				*h = slices.Insert(*h, i, Bucket{Bound: b.Bound})
			}
		}
		(*h)[i].Count += factor * b.Count
	}
}

func (h *Histogram) find(bound float64) (int, bool) {
	return slices.BinarySearchFunc(*h, bound, func(b Bucket, bound float64) int { return cmp.Compare(b.Bound, bound) })
}

// Count returns the number of observations.
func (h *Histogram) Count() float64 {
	if len(*h) == 0 {
		return 0
	}
	return (*h)[len(*h)-1].Count
}

// CountAbove returns the number of observations that are known to exceed a value.
func (h *Histogram) CountAbove(value float64) float64 {
	if i, _ := h.find(value); i < len(*h) {
		return h.Count() - (*h)[i].Count
	}
	return 0
}

// CappedSum returns the most that the observations can add up to, if each counts for no more than limit.
func (h *Histogram) CappedSum(limit float64) (sum float64) {
	below := 0.0
	for _, b := range *h {
		sum += (b.Count - below) * min(b.Bound, limit)
		below = b.Count
	}
	return sum
}

// Quantile interpolates as PromQL's histogram_quantile does, for q between 0 and 1.
//
//   - With no observations, fewer than two buckets or no +Inf bucket, the result is NaN.
//   - A count below its predecessor is raised to it.
//   - The first bucket starts at 0, unless its bound is not positive, which is then the result.
//   - A rank past the last finite bucket gives that bucket's bound, and beyond is true.
func (h *Histogram) Quantile(q float64) (value float64, beyond bool) {
	buckets := *h
	if len(buckets) < 2 || !math.IsInf(buckets[len(buckets)-1].Bound, 1) {
		return math.NaN(), false
	}
	total := 0.0
	for _, b := range buckets {
		total = max(total, b.Count)
	}
	if total == 0 {
		return math.NaN(), false
	}
	rank := q * total
	var below Bucket
	for i, b := range buckets[:len(buckets)-1] {
		b.Count = max(b.Count, below.Count)
		if b.Count >= rank {
			if i == 0 && b.Bound <= 0 {
				return b.Bound, false
			}
			return below.Bound + (b.Bound-below.Bound)*(rank-below.Count)/(b.Count-below.Count), false
		}
		below = b
	}
	return below.Bound, true
}
