package latency

import (
	"math"
	"slices"

	"github.com/DataDog/sketches-go/ddsketch"
	"github.com/DataDog/sketches-go/ddsketch/mapping"
	"github.com/DataDog/sketches-go/ddsketch/store"
)

const (
	// exactUpTo samples are kept as they are. More go into a sketch.
	exactUpTo = 64
	// accuracy is the sketch's relative error. The manual promises quantiles within 1%.
	accuracy = 0.005
)

// Dist is a distribution of latencies in seconds, in bounded memory. The zero Dist is empty.
type Dist struct {
	exact  []float64
	sketch *ddsketch.DDSketch
	count  int
	max    float64
}

// Count returns the number of samples.
func (d *Dist) Count() int { return d.count }

// Add takes one sample, which must not be negative.
func (d *Dist) Add(seconds float64) { d.AddMany(seconds, 1) }

// AddMany takes a number of equal samples.
func (d *Dist) AddMany(seconds float64, count int) {
	d.count += count
	d.max = max(d.max, seconds)
	if d.sketch == nil && len(d.exact)+count <= exactUpTo {
		for range count {
			d.exact = append(d.exact, seconds)
		}
		return
	}
	_ = d.toSketch().AddWithCount(seconds, float64(count)) // fails only for values that no duration has
}

// Merge adds all of another distribution's samples.
func (d *Dist) Merge(other *Dist) {
	for _, seconds := range other.exact {
		d.Add(seconds)
	}
	if other.sketch != nil {
		_ = d.toSketch().MergeWith(other.sketch) // fails only if the accuracies differ
		d.count += other.count
		d.max = max(d.max, other.max)
	}
}

// toSketch returns the sketch. The first call creates it and moves the exact samples into it.
func (d *Dist) toSketch() *ddsketch.DDSketch {
	if d.sketch == nil {
		index, _ := mapping.NewCubicallyInterpolatedMapping(accuracy) // accuracy is in range
		d.sketch = ddsketch.NewDDSketchFromStoreProvider(index, store.BufferedPaginatedStoreConstructor)
		for _, seconds := range d.exact {
			_ = d.sketch.Add(seconds) // fails only for values that no duration has
		}
		d.exact = nil
	}
	return d.sketch
}

// Quantile returns the sample of rank ceil(q*n), and whether there is any.
func (d *Dist) Quantile(q float64) (float64, bool) {
	rank := rankOf(q, d.count)
	switch {
	case rank >= d.count:
		return d.max, d.count > 0
	case d.sketch == nil:
		slices.Sort(d.exact)
		return d.exact[rank-1], true
	}
	// The sketch returns the sample at index floor(q*(n-1)). Ask for index rank-1 plus a half, which rounding cannot move to a neighbour.
	seconds, err := d.sketch.GetValueAtQuantile((float64(rank) - 0.5) / float64(d.count-1))
	return min(math.Round(seconds*1e8)/1e8, d.max), err == nil
}

// rankOf returns the rank of a quantile among n samples, from 1. The margin keeps 0.07*100 = 7.000000000000001 at rank 7.
func rankOf(q float64, n int) int { return max(1, int(math.Ceil(q*float64(n)-1e-9))) }

// Histogram counts the samples up to each of the rising bounds; one more count holds those beyond.
func (d *Dist) Histogram(bounds []float64) []int {
	counts := make([]int, len(bounds)+1)
	add := func(seconds, n float64) (stop bool) {
		i, _ := slices.BinarySearch(bounds, seconds)
		counts[i] += int(n)
		return false
	}
	for _, seconds := range d.exact {
		add(seconds, 1)
	}
	if d.sketch != nil {
		d.sketch.ForEach(add)
	}
	return counts
}
