package view

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/kcp-metrics/kubectl-kcp-metrics/format"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/series"
)

// karmadaHistograms are Karmada's, without "_duration_seconds".
var karmadaHistograms = []string{
	"federatedhpa_process", "federatedhpa_pull_metrics", "cronfederatedhpa_process", "cronfederatedhpa_rule_process",
	"resource_match_policy", "resource_apply_policy", "binding_sync_work", "work_sync_workload", "cluster_sync_status",
}

// karmadaFamilies returns the histograms' full names, without the prefix karmada_ that some have.
func karmadaFamilies() []string {
	families := make([]string, len(karmadaHistograms))
	for i, operation := range karmadaHistograms {
		families[i] = operation + "_duration_seconds"
	}
	return families
}

// karmadaOperation returns what a family times, or "" if it is not one of Karmada's.
func karmadaOperation(family string) string {
	operation, isDuration := strings.CutSuffix(strings.TrimPrefix(family, "karmada_"), "_duration_seconds")
	if !isDuration || !slices.Contains(karmadaHistograms, operation) {
		return ""
	}
	return operation
}

// Karmada is the time that Karmada's controllers take.
var Karmada = define(spec[karmadaRecord, karmadaRow]{
	View: View{
		Name: "karmada", Help: "Karmada's FederatedHPA and sync durations", Areas: []event.Area{event.AreaKarmada},
		By: []string{"operation", "metric_type", "result", "member"}, Reads: func(family string) bool { return karmadaOperation(family) != "" },
	},
	records: karmadaRecords,
	names: []nameColumn[karmadaRecord]{
		{Column: textColumn("operation", format.Always, "the histogram, without _duration_seconds"), of: func(rec karmadaRecord) string { return rec.operation }, splitsRows: true},
		{Column: textColumn("metric_type", format.IfAny, "the kind of metric that a FederatedHPA pulled"), of: func(rec karmadaRecord) string { return rec.Labels.Get("metricType") }},
		{Column: textColumn("result", format.IfAny, "success or error"), of: func(rec karmadaRecord) string { return rec.Labels.Get("result") }},
		{Column: textColumn("member", format.IfAny, "the member cluster"), of: func(rec karmadaRecord) string { return rec.Labels.Get("member_cluster", "cluster_name") }},
		{Column: textColumn("component", format.Always, "the process that was scraped"), of: func(rec karmadaRecord) string { return rec.component }},
	},
	add: func(_ *selection, r *karmadaRow, rec karmadaRecord) {
		r.Add(rec.Reading)
		if rec.results != nil {
			r.attempts.add(&rec.results.requests)
			r.failed.add(&rec.results.errors)
		}
	},
	columns: []column[karmadaRow]{
		col("rate", format.PerSecond, format.IfAny, "operations a second", func(r *karmadaRow) format.Value { return known(r.Rate) }),
		col("count", format.Count, format.Minor, "those in all", func(r *karmadaRow) format.Value { return known(r.Increase) }),
		col("errors", format.Percent, format.Always, "the share of errors in this operation and metric type, across results", func(r *karmadaRow) format.Value { return percent(r.failed.Increase, r.attempts.Increase) }),
		col("p50", format.Seconds, format.Always, "the median time", func(r *karmadaRow) format.Value { return bucketQuantile(r.Buckets, 0.5) }).quantileOf(0.5, "count"),
		col("p99", format.Seconds, format.Always, "the 99th percentile", func(r *karmadaRow) format.Value { return bucketQuantile(r.Buckets, 0.99) }).quantileOf(0.99, "count"),
	},
	sortBy:  []string{"p99"},
	noTotal: true,
	postProcess: func(s *selection, table *format.Table) {
		if len(table.Rows) == 0 {
			s.explainEmpty(event.AreaKarmada, "Karmada has timed nothing yet; its histograms appear with their first use"+lookedFor(karmadaFamilies()...), notRecorded("Karmada metrics", "karmada"))
		}
	},
})

type karmadaRecord struct {
	series.Reading
	operation, component string
	// results is shared by the series that differ only in their result.
	results *traffic
}

type karmadaRow struct {
	series.Reading
	attempts, failed distinctReadings
}

func karmadaRecords(s *selection, yield func(karmadaRecord)) {
	for _, t := range s.targets {
		for _, family := range slices.Sorted(maps.Keys(t.Families)) {
			if karmadaOperation(family) == "" {
				continue
			}
			results := map[string]*traffic{}
			for r := range s.read(t, family) {
				kind := r.Labels.Get("metricType")
				if r.Labels.Get("result") != "" {
					results[kind] = cmp.Or(results[kind], &traffic{})
					results[kind].count(r)
				}
			}
			for r := range s.read(t, family) {
				yield(karmadaRecord{r, karmadaOperation(family), t.Name, results[r.Labels.Get("metricType")]})
			}
		}
	}
}
