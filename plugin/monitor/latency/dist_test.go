package latency

import (
	"fmt"
	"math"
	"testing"
)

// upTo returns the samples 1, 2, ... n.
func upTo(n int) *Dist {
	var d Dist
	for i := range n {
		d.Add(float64(i + 1))
	}
	return &d
}

func TestQuantile(t *testing.T) {
	for _, c := range []struct {
		name               string
		samples            int
		q, want, tolerance float64
	}{
		{"one sample", 1, 0.5, 1, 0},
		{"the lower of two", 2, 0.5, 1, 0},
		{"the rank is rounded up", 10, 0.51, 6, 0},
		{"quantile 0 is the least", 10, 0, 1, 0},
		{"0.14 * 50 is rank 7, though it is over 7 in floating point", 50, 0.14, 7, 0},
		{"64 samples are exact", 64, 0.5, 32, 0},
		{"more are within 1%", 65, 0.5, 33, 0.33},
		{"the largest stays exact", 1000, 1, 1000, 0},
	} {
		got, ok := upTo(c.samples).Quantile(c.q)
		if !ok || math.Abs(got-c.want) > c.tolerance {
			t.Errorf("%s: got %v, %t, want %v", c.name, got, ok, c.want)
		}
	}
}

func TestHistogram(t *testing.T) {
	expect(t, "no samples", fmt.Sprint(upTo(0).Histogram([]float64{1})), "[0 0]")
	expect(t, "a bound belongs to its bucket", fmt.Sprint(upTo(10).Histogram([]float64{2, 5})), "[2 3 5]")
	expect(t, "a sketch", fmt.Sprint(upTo(100).Histogram([]float64{2.5, 20.5})), "[2 18 80]")
}

func TestOnlyFewSamplesAreKeptOneByOne(t *testing.T) {
	for samples, want := range map[int]int{64: 64, 65: 0} {
		expect(t, fmt.Sprint("exact ones of ", samples), len(upTo(samples).exact), want)
	}
}
