package exposition

import (
	"bytes"
	"math"
	"slices"

	dto "github.com/prometheus/client_model/go"
)

// EndsMidLine reports whether a scrape stops within a line, so that 7.022 may be what is left of 7.022e+07.
func EndsMidLine(text []byte) bool {
	last := text[bytes.LastIndexByte(text, '\n')+1:]
	content := bytes.TrimSpace(last)
	isPrompt := !bytes.HasPrefix(last, []byte("#")) && prompt.Match(last)
	return len(content) > 0 && string(content) != "# EOF" && !isPrompt && !bytes.HasSuffix(last, []byte("\r"))
}

// DropCutSeries removes the histograms and summaries that end before their count, which would be read as 0.
// It returns the families that are left, and the names of those that lost a series.
func DropCutSeries(families []*dto.MetricFamily) (whole []*dto.MetricFamily, cut []string) {
	for _, family := range families {
		before := len(family.Metric)
		family.Metric = slices.DeleteFunc(family.Metric, lacksCount)
		if len(family.Metric) < before {
			cut = append(cut, family.GetName())
		}
		if len(family.Metric) > 0 {
			whole = append(whole, family)
		}
	}
	return whole, cut
}

// MarkMissingSums gives NaN as the sum of each histogram and summary without a _sum line, so that its mean is unknown and not 0.
func MarkMissingSums(families []*dto.MetricFamily) {
	unknown := math.NaN()
	for _, family := range families {
		for _, m := range family.Metric {
			if m.Histogram != nil && m.Histogram.SampleSum == nil {
				m.Histogram.SampleSum = &unknown
			}
			if m.Summary != nil && m.Summary.SampleSum == nil {
				m.Summary.SampleSum = &unknown
			}
		}
	}
}

func lacksCount(m *dto.Metric) bool {
	if h := m.Histogram; h != nil {
		isInf := func(b *dto.Bucket) bool { return math.IsInf(b.GetUpperBound(), 1) }
		return h.SampleCount == nil && h.SampleCountFloat == nil && !slices.ContainsFunc(h.Bucket, isInf)
	}
	return m.Summary != nil && m.Summary.SampleCount == nil
}
