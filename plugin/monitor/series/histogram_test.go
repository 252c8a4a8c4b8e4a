package series_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/series"
)

var inf = math.Inf(1)

// The values follow the rules that Prometheus documents for histogram_quantile.
func TestQuantile(t *testing.T) {
	for _, c := range []struct {
		name    string
		buckets series.Histogram
		q       float64
		want    string
		beyond  bool
	}{
		{"the first bucket starts at 0", series.Histogram{{1, 4}, {inf, 4}}, 0.5, "0.5", false},
		{"linear within a bucket", series.Histogram{{2, 2}, {6, 10}, {inf, 10}}, 0.5, "3.5", false},
		{"an empty first bucket", series.Histogram{{1, 0}, {2, 10}, {inf, 10}}, 0.5, "1.5", false},
		{"the last rank of the last finite bucket", series.Histogram{{1, 1}, {2, 5}, {inf, 10}}, 0.5, "2", false},
		{"past the last finite bucket", series.Histogram{{1, 1}, {2, 5}, {inf, 10}}, 0.51, "2", true},
		{"all past the last finite bucket", series.Histogram{{60, 0}, {inf, 3}}, 0.5, "60", true},
		{"a negative first bound", series.Histogram{{-1, 9}, {1, 10}, {inf, 10}}, 0.5, "-1", false},
		{"a first bound of 0", series.Histogram{{0, 9}, {1, 10}, {inf, 10}}, 0.5, "0", false},
		{"a negative second bound", series.Histogram{{-3, 0}, {-1, 10}, {inf, 10}}, 0.5, "-2", false},
		{"a count that falls is raised", series.Histogram{{1, 2}, {2, 1}, {3, 6}, {inf, 10}}, 0.5, "2.75", false},
		{"no buckets", nil, 0.5, "NaN", false},
		{"only +Inf", series.Histogram{{inf, 3}}, 0.5, "NaN", false},
		{"no +Inf", series.Histogram{{1, 1}, {2, 2}}, 0.5, "NaN", false},
		{"no observations", series.Histogram{{1, 0}, {inf, 0}}, 0.5, "NaN", false},
	} {
		got, beyond := c.buckets.Quantile(c.q)
		expect(t, c.name, fmt.Sprint(got), c.want)
		expect(t, c.name+": beyond", beyond, c.beyond)
	}
}

func TestHistogramsAddUpByBound(t *testing.T) {
	for _, c := range []struct {
		name  string
		a, b  series.Histogram
		want  string
		count float64
	}{
		{"both empty", nil, nil, "[]", 0},
		{"into an empty one", nil, series.Histogram{{1, 2}, {inf, 3}}, "[{1 2} {+Inf 3}]", 3},
		{"equal bounds", series.Histogram{{1, 1}, {inf, 4}}, series.Histogram{{1, 2}, {inf, 3}}, "[{1 3} {+Inf 7}]", 7},
		{"other bounds", series.Histogram{{2, 1}, {inf, 4}}, series.Histogram{{1, 2}, {inf, 3}}, "[{1 2} {2 1} {+Inf 7}]", 7},
	} {
		c.a.Add(c.b)
		expect(t, c.name, fmt.Sprint(c.a), c.want)
		expect(t, c.name+": count", c.a.Count(), c.count)
	}
}
