package view

import (
	"math"
	"strings"

	"github.com/kcp-metrics/kubectl-kcp-metrics/format"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/series"
)

func known(sum series.Sum) format.Value { return format.NumIf(sum.Value, sum.Known) }

func bucketQuantile(h series.Histogram, q float64) format.Value {
	seconds, beyond := h.Quantile(q)
	value := format.NumIf(seconds, !math.IsNaN(seconds))
	value.AtLeast = beyond
	return value
}

func percent(part, whole series.Sum) format.Value {
	return format.NumIf(100*part.Value/whole.Value, part.Known && whole.Known && whole.Value > 0)
}

// inMilliseconds reports whether a family's name says that it counts milliseconds.
func inMilliseconds(family string) bool {
	family = strings.TrimSuffix(family, "_total")
	return strings.HasSuffix(family, "_ms") || strings.HasSuffix(family, "_milliseconds")
}

// inSeconds returns a family's buckets with their bounds in seconds.
func inSeconds(family string, h series.Histogram) series.Histogram {
	if !inMilliseconds(family) {
		return h
	}
	scaled := make(series.Histogram, len(h))
	for i, b := range h {
		scaled[i] = series.Bucket{Bound: b.Bound / 1000, Count: b.Count}
	}
	return scaled
}

// replicated adds up a gauge that replicas repeat: each group of replicas counts once, by its largest.
type replicated map[string]map[*series.Target]float64

func (r *replicated) add(group string, replica *series.Target, value series.Sum) {
	if !value.Known {
		return
	}
	if *r == nil {
		*r = replicated{}
	}
	if (*r)[group] == nil {
		(*r)[group] = map[*series.Target]float64{}
	}
	(*r)[group][replica] += value.Value
}

func (r *replicated) value() format.Value {
	sum := 0.0
	for _, replicas := range *r {
		largest := 0.0
		for _, value := range replicas {
			largest = max(largest, value)
		}
		sum += largest
	}
	return format.NumIf(sum, len(*r) > 0)
}

// once adds up readings that many facts share, each only once.
type once struct {
	series.Reading
	added map[*series.Reading]bool
}

func (o *once) add(r *series.Reading) {
	if r == nil || o.added[r] {
		return
	}
	if o.added == nil {
		o.added = map[*series.Reading]bool{}
	}
	o.added[r] = true
	o.Add(*r)
}

// same holds a text for as long as every fact has the same one.
type same struct {
	text         string
	seen, differ bool
}

func (s *same) add(text string) {
	s.differ = s.differ || s.seen && text != s.text
	s.text, s.seen = text, true
}

func (s *same) value() format.Value {
	if s.differ {
		return format.Value{}
	}
	return format.Str(s.text)
}
