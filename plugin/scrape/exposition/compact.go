package exposition

import (
	"math"
	"strings"

	dto "github.com/prometheus/client_model/go"
)

// compact copies a family's series into a few arrays, in which equal label pairs and values are held once.
// expfmt makes a dozen small objects for each series, and the few that are needed would pin the memory of the rest.
func compact(f *dto.MetricFamily) *dto.MetricFamily {
	labels := compactLabels(f.Metric)
	metrics := make([]dto.Metric, len(f.Metric))
	gauges, counters, untyped := sharedValues[dto.Gauge]{}, sharedValues[dto.Counter]{}, sharedValues[dto.Untyped]{}
	for i, parsed := range f.Metric {
		m, n := &metrics[i], len(parsed.Label)
		m.Label, labels = labels[:n:n], labels[n:]
		m.Histogram, m.Summary, m.TimestampMs = parsed.Histogram, parsed.Summary, parsed.TimestampMs
		m.Gauge = gauges.share(parsed.Gauge, valueOf(parsed))
		m.Counter = counters.share(parsed.Counter, valueOf(parsed))
		m.Untyped = untyped.share(parsed.Untyped, valueOf(parsed))
		f.Metric[i] = m
	}
	return f
}

// sharedValues holds one gauge, counter or untyped sample for each value, by the value's bits.
type sharedValues[T any] map[uint64]*T

func (s sharedValues[T]) share(sample *T, value float64) *T {
	if sample == nil {
		return nil
	}
	bits := math.Float64bits(value)
	if s[bits] == nil {
		s[bits] = sample
	}
	return s[bits]
}

// compactLabels returns copies of the label pairs of all the series, one series after the other.
func compactLabels(metrics []*dto.Metric) []*dto.LabelPair {
	indexes := make(map[[2]string]int, len(metrics))
	var order []int
	for _, m := range metrics {
		for _, pair := range m.Label {
			key := [2]string{pair.GetName(), pair.GetValue()}
			index, ok := indexes[key]
			if !ok {
				index = len(indexes)
				indexes[key] = index
			}
			order = append(order, index)
		}
	}
	pairs, values, names := make([]dto.LabelPair, len(indexes)), make([]string, len(indexes)), map[string]*string{}
	var text strings.Builder
	size := 0
	for key := range indexes {
		size += len(key[1])
	}
	text.Grow(size)
	for key, i := range indexes {
		name, value := key[0], key[1]
		if names[name] == nil {
			names[name] = new(name)
		}
		text.WriteString(value)
		values[i] = text.String()[text.Len()-len(value):]
		pairs[i].Name, pairs[i].Value = names[name], &values[i]
	}
	labels := make([]*dto.LabelPair, len(order))
	for i, index := range order {
		labels[i] = &pairs[index]
	}
	return labels
}
