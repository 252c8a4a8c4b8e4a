package exposition

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"

	"github.com/kcp-metrics/kubectl-kcp-metrics/format"
)

// Raw prints scrapes as they are: as text, or as JSON in prom2json's shape.
type Raw struct{ JSON bool }

// Encoded is one target's part of a family, ready to print.
type Encoded struct {
	name       string
	kind       dto.MetricType
	head, body []byte
	err        error
}

// Encode prepares a family. Unless target is empty, its series get it as a label.
func (r Raw) Encode(f *dto.MetricFamily, target string) Encoded {
	if target != "" {
		label(f, target)
	}
	e := Encoded{name: f.GetName(), kind: f.GetType()}
	if r.JSON {
		e.head, e.body = encodeJSON(f)
		return e
	}
	var text bytes.Buffer
	_, e.err = expfmt.MetricFamilyToText(&text, f)
	e.body = text.Bytes()
	for bytes.HasPrefix(e.body, []byte("#")) {
		_, e.body, _ = bytes.Cut(e.body, []byte("\n"))
	}
	e.head = text.Bytes()[:text.Len()-len(e.body)]
	return e
}

// label adds the target, and renames a label of that name as Prometheus would.
func label(f *dto.MetricFamily, target string) {
	added := &dto.LabelPair{Name: new("target"), Value: &target}
	for _, m := range f.Metric {
		for _, pair := range m.Label {
			if pair.GetName() == "target" {
				pair.Name = new("exported_target")
			}
		}
		m.Label = append(slices.Clip(m.Label), added)
	}
}

// Print writes the families by name, each once, with the series of every target.
func (r Raw) Print(out io.Writer, families []Encoded) error {
	slices.SortStableFunc(families, func(a, b Encoded) int { return cmp.Compare(a.name, b.name) })
	for i, f := range families {
		if f.err != nil {
			return fmt.Errorf("cannot print %s: %w; leave it out with --match", f.name, f.err)
		}
		if i > 0 && families[i-1].name == f.name && families[i-1].kind != f.kind {
			return fmt.Errorf("the targets give %s different types; print them one at a time, or leave it out with --match", f.name)
		}
	}
	w := bufio.NewWriterSize(out, 64<<10)
	punctuate := func(s string) {
		if r.JSON {
			w.WriteString(s)
		}
	}
	punctuate("[")
	for i, f := range families {
		if i > 0 && families[i-1].name == f.name {
			punctuate(",")
		} else {
			if i > 0 {
				punctuate("]},\n")
			}
			w.Write(f.head)
		}
		w.Write(f.body)
	}
	if len(families) > 0 {
		punctuate("]}")
	}
	punctuate("]\n")
	return w.Flush()
}

func encodeJSON(f *dto.MetricFamily) (head, body []byte) {
	head = format.AppendQuoted(append(head, `{"name":`...), f.GetName())
	head = format.AppendQuoted(append(head, `,"help":`...), f.GetHelp())
	head = fmt.Appendf(head, `,"type":"%s","metrics":[`, f.GetType())
	for i, m := range f.Metric {
		body = append(appendMetric(body, m), ',')
		if i == 0 {
			body = slices.Grow(body, len(body)*len(f.Metric)*5/4)
		}
	}
	return head, bytes.TrimSuffix(body, []byte(","))
}

// appendMetric writes each member with a comma after it; closeObject takes the last one back.
func appendMetric(b []byte, m *dto.Metric) []byte {
	b = append(b, '{')
	if len(m.Label) > 0 {
		b = append(b, `"labels":{`...)
		for _, pair := range m.Label {
			b = append(format.AppendQuoted(b, pair.GetName()), ':')
			b = append(format.AppendQuoted(b, pair.GetValue()), ',')
		}
		b = append(closeObject(b), ',')
	}
	if m.TimestampMs != nil {
		b = fmt.Appendf(b, `"timestamp_ms":"%d",`, m.GetTimestampMs())
	}
	switch h, s := m.Histogram, m.Summary; {
	case h != nil:
		b = append(b, `"buckets":{`...)
		for _, bucket := range h.Bucket {
			b = appendCount(appendFloat(b, bucket.GetUpperBound(), ':'), bucket.GetCumulativeCount(), bucket.GetCumulativeCountFloat())
		}
		b = appendCount(append(closeObject(b), `,"count":`...), h.GetSampleCount(), h.GetSampleCountFloat())
		b = appendFloat(append(b, `"sum":`...), h.GetSampleSum(), ',')
	case s != nil:
		if len(s.Quantile) > 0 {
			b = append(b, `"quantiles":{`...)
			for _, q := range s.Quantile {
				b = appendFloat(appendFloat(b, q.GetQuantile(), ':'), q.GetValue(), ',')
			}
			b = append(closeObject(b), ',')
		}
		b = appendCount(append(b, `"count":`...), s.GetSampleCount(), 0)
		b = appendFloat(append(b, `"sum":`...), s.GetSampleSum(), ',')
	default:
		b = appendFloat(append(b, `"value":`...), valueOf(m), ',')
	}
	return closeObject(b)
}

func valueOf(m *dto.Metric) float64 {
	switch {
	case m.Gauge != nil:
		return m.Gauge.GetValue()
	case m.Counter != nil:
		return m.Counter.GetValue()
	}
	return m.Untyped.GetValue()
}

func closeObject(b []byte) []byte { return append(bytes.TrimSuffix(b, []byte(",")), '}') }

func appendFloat(b []byte, v float64, then byte) []byte {
	return append(strconv.AppendFloat(append(b, '"'), v, 'g', -1, 64), '"', then)
}

func appendCount(b []byte, whole uint64, fractional float64) []byte {
	if fractional > 0 {
		return appendFloat(b, fractional, ',')
	}
	return append(strconv.AppendUint(append(b, '"'), whole, 10), '"', ',')
}
