package exposition

import (
	"bytes"
	"slices"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
)

// This file spares expfmt most of a scrape. Most lines are buckets, and each repeats all the labels of its series:
//
//	x_bucket{verb="GET",le="0.1"} 7
//	x_bucket{verb="GET",le="+Inf"} 9
//	x_sum{verb="GET"} 1.5
//	x_count{verb="GET"} 9
//
// So expfmt gets the series without their buckets, and then each different end of a bucket's line once, without labels.

// histogramText is the lines of a histogram, taken apart.
type histogramText struct {
	// series holds the comments, and the lines with sums and counts. buckets holds one line for each different end.
	series, buckets []byte
	// ends holds the index of each end in buckets. order has those of all series in turn, and counts how many each series has.
	ends          map[string]int
	order, counts []int
}

// parseHistogram returns a histogram that is written as Prometheus's clients write it, or nil for anything else.
func (c *chunk) parseHistogram(parser *expfmt.TextParser, text []byte) *dto.MetricFamily {
	if c.kind != "histogram" {
		return nil
	}
	h := histogramText{buckets: []byte("# TYPE x histogram\n"), ends: map[string]int{}}
	for _, s := range c.spans {
		for rest := text[s.from:s.to]; len(rest) > 0; {
			var isUsual bool
			rest, isUsual = h.take(rest, c.name)
			if !isUsual {
				return nil
			}
		}
	}
	family, shared := parseOne(parser, h.series), parseOne(parser, h.buckets)
	if len(h.counts) == 0 || len(family.GetMetric()) != len(h.counts) || len(shared.GetMetric()) != 1 {
		return nil
	}
	buckets := shared.Metric[0].Histogram.Bucket
	// A count that is no whole number turns all those of its series into floats.
	hasFloatCount := func(m *dto.Metric) bool { return m.Histogram.SampleCountFloat != nil }
	if len(buckets) != len(h.ends) || hasFloatCount(shared.Metric[0]) || slices.ContainsFunc(family.Metric, hasFloatCount) {
		return nil
	}
	all := make([]*dto.Bucket, len(h.order))
	for i, index := range h.order {
		all[i] = buckets[index]
	}
	for i, count := range h.counts {
		family.Metric[i].Histogram.Bucket, all = all[:count:count], all[count:]
	}
	return family
}

// parseOne returns the one family in a text, or nil.
func parseOne(parser *expfmt.TextParser, text []byte) *dto.MetricFamily {
	families, err := parser.TextToMetricFamilies(bytes.NewReader(text))
	for _, family := range families {
		if err == nil && len(families) == 1 {
			return family
		}
	}
	return nil
}

// take takes a comment or a whole series off the start of a text.
func (h *histogramText) take(text []byte, name string) (rest []byte, isUsual bool) {
	line, rest := cutLine(text)
	if line[0] == '#' {
		h.series = append(h.series, line...)
		return rest, true
	}
	start := line[:min(len(line), bytes.LastIndex(line, []byte(`le="`))+len(`le="`))]
	labels, isUsual := cutAround(start, name, "_bucket{", `le="`)
	if !isUsual || len(labels) > 0 && labels[len(labels)-1] != ',' {
		return nil, false
	}
	labels = bytes.TrimSuffix(labels, []byte(","))

	h.counts = append(h.counts, 0)
	for rest = text; bytes.HasPrefix(rest, start); h.counts[len(h.counts)-1]++ {
		line, rest = cutLine(rest)
		if !h.takeBucket(line[len(start):]) {
			return nil, false
		}
	}
	for _, suffix := range []string{"_sum", "_count"} {
		line, rest = cutLine(rest)
		series := line[:max(0, bytes.LastIndexByte(line, ' '))]
		own, isUsual := cutAround(series, name, suffix+"{", "}")
		if len(labels) == 0 {
			own, isUsual = cutAround(series, name, suffix, "")
		}
		if !isUsual || !bytes.Equal(own, labels) {
			return nil, false
		}
		h.series = append(h.series, line...)
	}
	return rest, true
}

// takeBucket takes the end of a line, as in `0.1"} 7`, and reports whether it holds a bound and a count alone.
func (h *histogramText) takeBucket(end []byte) (isUsual bool) {
	index, known := h.ends[string(end)]
	if !known {
		bound, count, _ := bytes.Cut(end, []byte(`"} `))
		if bytes.ContainsAny(bound, `"\`) || bytes.ContainsAny(count, " \t") {
			return false
		}
		index = len(h.ends)
		h.ends[string(end)] = index
		h.buckets = append(append(h.buckets, `x_bucket{le="`...), end...)
	}
	h.order = append(h.order, index)
	return true
}

// cutLine returns the first line with its newline.
func cutLine(text []byte) (line, rest []byte) {
	end := bytes.IndexByte(text, '\n') + 1
	return text[:end], text[end:]
}

// cutAround returns what a text holds after a name and a suffix to it, and before an end.
func cutAround(text []byte, name, suffix, end string) (inner []byte, found bool) {
	inner, hasName := bytes.CutPrefix(text, []byte(name))
	inner, hasSuffix := bytes.CutPrefix(inner, []byte(suffix))
	inner, hasEnd := bytes.CutSuffix(inner, []byte(end))
	return inner, hasName && hasSuffix && hasEnd
}
