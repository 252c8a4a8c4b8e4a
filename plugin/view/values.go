package view

import (
	"math"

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

// replicatedGauge adds up a gauge that replicas repeat: each group of replicas counts once, by its largest.
type replicatedGauge map[string]map[*series.Target]float64

func (r *replicatedGauge) add(group string, replica *series.Target, value series.Sum) {
	if !value.Known {
		return
	}
	if *r == nil {
		*r = replicatedGauge{}
	}
	if (*r)[group] == nil {
		(*r)[group] = map[*series.Target]float64{}
	}
	(*r)[group][replica] += value.Value
}

func (r *replicatedGauge) value() format.Value {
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

// distinctReadings adds up readings that many records point to, and counts each reading once.
type distinctReadings struct {
	series.Reading
	added map[*series.Reading]bool
}

func (o *distinctReadings) add(r *series.Reading) {
	if r == nil || o.added[r] {
		return
	}
	if o.added == nil {
		o.added = map[*series.Reading]bool{}
	}
	o.added[r] = true
	o.Add(*r)
}

// commonText is the text that all records of a row share. It has no value if they differ.
type commonText struct {
	text         string
	seen, differ bool
}

func (s *commonText) add(text string) {
	s.differ = s.differ || s.seen && text != s.text
	s.text, s.seen = text, true
}

func (s *commonText) value() format.Value {
	if s.differ {
		return format.Value{}
	}
	return format.Str(s.text)
}
