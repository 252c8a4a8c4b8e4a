package latency_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/latency"
)

func TestCompactQuantilesAreWithinOnePercentAfterMerging(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, n := range []int{1, 2, 7, 100, 5000, 300_000} {
		var parts [3]latency.Compact
		samples := make([]float64, n)
		for i := range samples {
			// Repeats fill a bucket's count, which has 16 bits.
			samples[i] = []float64{0, 0.002, 0.002, math.Pow(10, 8*random.Float64()-6)}[random.IntN(4)]
			parts[i%3].Add(samples[i])
		}
		var merged latency.Compact
		before, _ := parts[0].Quantile(0.9)
		for i := range parts {
			merged.Merge(&parts[i])
		}
		if after, _ := parts[0].Quantile(0.9); after != before {
			t.Errorf("of %d: merging moved a part's p90 from %v to %v", n, before, after)
		}
		slices.Sort(samples)
		for _, percent := range []int{1, 50, 80, 99, 100} {
			want := samples[(percent*n+99)/100-1]
			if got, _ := merged.Quantile(float64(percent) / 100); math.Abs(got-want) > want/100 {
				t.Errorf("p%d of %d is %v, want %v", percent, n, got, want)
			}
		}
	}
}
