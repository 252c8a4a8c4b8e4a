package view

import (
	"cmp"
	"path"
	"strings"

	"github.com/kcp-metrics/kubectl-kcp-metrics/format"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/series"
)

// API is the requests that API servers answer.
var API = define(spec[apiRecord, apiRow]{
	View: View{
		Name: "api", Help: "API requests by verb and resource", Areas: []event.Area{event.AreaMetrics}, By: []string{"component", "verb", "resource"},
		Reads: oneOf(series.StartTime, apiRequests, apiDuration, etcdRequestTime),
	},
	records: apiRecords,
	names: []nameColumn[apiRecord]{
		componentName(format.Minor, func(rec apiRecord) string { return rec.component }),
		{Column: textColumn("verb", format.Always, "the request's verb"), of: func(rec apiRecord) string { return rec.verb }},
		{Column: textColumn("resource", format.Always, "the resource with its group and subresource, or the path"), of: func(rec apiRecord) string { return rec.resource }},
	},
	add: func(_ *selection, r *apiRow, rec apiRecord) {
		r.add(&rec.traffic)
		r.etcd.add(rec.etcd)
	},
	keep: func(_ *selection, r *apiRow) bool { return r.requests.Increase.Value+r.latency.Count() > 0 },
	columns: append(trafficColumns("requests", func(r *apiRow) *traffic { return &r.traffic }),
		col("etcd_p50", format.Seconds, format.Wide, "the median time of etcd's calls for the resource, under any verb", func(r *apiRow) format.Value { return bucketQuantile(r.etcd.Buckets, 0.5) }).lowerBound(),
		col("etcd_p99", format.Seconds, format.Minor, "their 99th percentile", func(r *apiRow) format.Value { return bucketQuantile(r.etcd.Buckets, 0.99) }).lowerBound(),
	),
	sortBy:      []string{"errors", "count"},
	postProcess: noteIfEmpty("no API request has been seen" + lookedFor(apiRequests, apiDuration)),
})

type apiRecord struct {
	traffic
	component, verb, resource string
	etcd                      *series.Reading
}

type apiRow struct {
	traffic
	etcd distinctReadings
}

func apiRecords(s *selection, yield func(apiRecord)) {
	for _, t := range s.targets {
		etcd := map[string]*series.Reading{}
		for r := range t.Read(etcdRequestTime, s.since) {
			resource := cmp.Or(groupResource(r.Labels), r.Labels.Get("type")) // the latter up to Kubernetes 1.33
			if etcd[resource] == nil {
				etcd[resource] = &series.Reading{}
			}
			etcd[resource].Add(r)
		}
		each := func(family string, take func(*traffic, series.Reading)) {
			for r := range s.read(t, family) {
				resource := groupResource(r.Labels)
				rec := apiRecord{component: t.Name, verb: r.Labels.Get("verb"), resource: path.Join(resource, r.Labels.Get("subresource")), etcd: etcd[resource]}
				take(&rec.traffic, r)
				yield(rec)
			}
		}
		each(apiRequests, (*traffic).count)
		each(apiDuration, (*traffic).time)
	}
}

func groupResource(labels series.Labels) string {
	if labels.Get("resource") == "" {
		return ""
	}
	return strings.TrimSuffix(labels.Get("resource")+"."+labels.Get("group"), ".")
}
