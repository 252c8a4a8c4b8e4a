package view

import (
	"strings"

	dto "github.com/prometheus/client_model/go"

	"github.com/kcp-metrics/kubectl-kcp-metrics/format"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/series"
)

// Metrics is any family, as a value, a rate or quantiles by its type.
var Metrics = define(spec[metricRecord, metricRow]{
	View: View{
		Name: "metrics", Help: "any family by --match, as a value, a rate or quantiles", Areas: []event.Area{event.AreaMetrics}, By: []string{"family", "labels"},
		Reads: func(string) bool { return true },
	},
	records: metricRecords,
	names: []nameColumn[metricRecord]{
		{Column: textColumn("component", format.Minor, "the process that was scraped"), of: func(rec metricRecord) string { return rec.component }, splitsRows: true},
		{Column: textColumn("family", format.Always, "the family's name"), of: func(rec metricRecord) string { return rec.family.Name }, splitsRows: true},
		{Column: textColumn("labels", format.IfAny, "the series' labels"), of: func(rec metricRecord) string { return rec.Labels.String() }},
	},
	add: func(_ *selection, r *metricRow, rec metricRecord) {
		r.family, r.first = rec.family, rec.Reading
		r.series++
		r.Add(rec.Reading)
	},
	columns: []column[metricRow]{
		col("type", format.Text, format.Minor, "the family's type", func(r *metricRow) format.Value { return format.Str(strings.ToLower(r.family.Type.String())) }),
		col("unit", format.Text, format.Wide, "seconds or bytes, where the name tells; milliseconds are turned into seconds", func(r *metricRow) format.Value {
			return format.Str(map[format.Unit]string{format.Seconds: "seconds", format.Bytes: "bytes"}[unitOf(r.family.Name)])
		}),
		col("series", format.Count, format.Wide, "the series in this row", func(r *metricRow) format.Value { return format.Num(r.series) }),
		col("value", format.Count, format.IfAny, "a gauge's or counter's last value", func(r *metricRow) format.Value {
			if r.observes() {
				return format.Value{}
			}
			return r.inUnit(known(r.Value))
		}),
		col("rate", format.PerSecond, format.IfAny, "a counter's increase, or the observations, a second", func(r *metricRow) format.Value { return r.counted(r.Rate) }),
		col("increase", format.Count, format.Minor, "the same in all", func(r *metricRow) format.Value { return r.counted(r.Increase) }),
		col("mean", format.Count, format.Wide, "the mean observation", func(r *metricRow) format.Value {
			return r.inUnit(format.NumIf(r.Total.Value/r.Increase.Value, r.observes() && r.Increase.Value > 0))
		}),
		col("p50", format.Count, format.IfAny, "the median observation; for a summary, the one that it states", func(r *metricRow) format.Value { return r.quantile(0.5) }).quantileOf(0.5, "increase"),
		col("p99", format.Count, format.IfAny, "the 99th percentile", func(r *metricRow) format.Value { return r.quantile(0.99) }).quantileOf(0.99, "increase"),
		col("help", format.Text, format.Wide, "the family's help text", func(r *metricRow) format.Value { return format.Str(r.family.Help) }),
	},
	noTotal:     true,
	postProcess: noteIfEmpty("no family matches; check --match, and note that a recording holds only the families of the views it was made with"),
})

type metricRecord struct {
	series.Reading
	component string
	family    *series.Family
}

type metricRow struct {
	series.Reading
	family *series.Family
	first  series.Reading
	series int
}

func metricRecords(s *selection, yield func(metricRecord)) {
	for _, t := range s.targets {
		for name, family := range t.Families {
			if s.Match != nil && !s.Match.MatchString(name) {
				continue
			}
			for r := range t.Read(name, s.since) {
				if r.Value.Known || r.Increase.Value > 0 {
					yield(metricRecord{r, t.Name, family})
				}
			}
		}
	}
}

// unitOf returns the unit that a family's name tells.
func unitOf(family string) format.Unit {
	switch name := strings.TrimSuffix(family, "_total"); {
	case strings.HasSuffix(name, "_bytes"):
		return format.Bytes
	case strings.Contains(name, "timestamp") || strings.Contains(name, "start_time"):
	case strings.HasSuffix(name, "_seconds") || monitor.InMilliseconds(family):
		return format.Seconds
	}
	return format.Count
}

func (r *metricRow) observes() bool {
	return r.family.Type == dto.MetricType_HISTOGRAM || r.family.Type == dto.MetricType_SUMMARY
}

func (r *metricRow) inUnit(v format.Value) format.Value {
	v.Unit = unitOf(r.family.Name)
	if monitor.InMilliseconds(r.family.Name) {
		v.Number /= 1000
	}
	return v
}

// counted returns a number of observations as it is, and a counter's increase in its unit.
func (r *metricRow) counted(sum series.Sum) format.Value {
	if r.observes() {
		return known(sum)
	}
	return r.inUnit(known(sum))
}

func (r *metricRow) quantile(q float64) format.Value {
	if r.family.Type == dto.MetricType_SUMMARY && r.series == 1 {
		return r.inUnit(known(r.first.SummaryQuantile(q)))
	}
	return r.inUnit(bucketQuantile(r.Buckets, q))
}
