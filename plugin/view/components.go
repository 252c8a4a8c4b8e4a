package view

import (
	"cmp"
	"slices"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/format"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/series"
)

const workspaceCount = "kcp_workspace_count"

// componentFamilies fill the columns of Components.
var componentFamilies = []string{
	series.CPU, series.Memory, series.Goroutines, leaderStatus, etcdLeader,
	apiRequests, apiDuration, proxyDuration, reconciles, reconcileTime, workspaceCount, series.LogicalClusters, series.Bindings,
}

// Components is what each process costs.
var Components = define(spec[componentRecord, componentRow]{
	View: View{
		Name: "components", Help: "each process's CPU, memory and traffic", Areas: []event.Area{event.AreaMetrics}, By: []string{"component"},
		Reads: oneOf(append([]string{series.StartTime}, componentFamilies...)...),
	},
	records: componentRecords,
	names: []nameColumn[componentRecord]{
		componentName(format.Always, func(rec componentRecord) string { return rec.Name }),
		{Column: textColumn("kind", format.Wide, "kcp, front-proxy, cache-server, etcd, api-syncagent or a service cluster's apiserver, where that is known"), of: func(rec componentRecord) string { return string(rec.Kind) }, impliedBy: []string{"component"}},
	},
	add: addComponent,
	columns: slices.Concat(
		[]column[componentRow]{
			col("state", format.Text, format.Always, "ok, or why its last scrape failed: forbidden, unreachable or unusable; gone for a pod that was", func(r *componentRow) format.Value { return r.state.value() }).
				withValues(string(event.OK), string(event.Forbidden), string(event.Unreachable), string(event.Unusable), string(event.Gone)),
			col("role", format.Text, format.IfAny, "leader or standby, where replicas elect one", func(r *componentRow) format.Value { return r.role.value() }).withValues("leader", "standby"),
			col("cpu", format.Cores, format.Always, "the mean CPU use", func(r *componentRow) format.Value { return known(r.cpu.Rate) }),
			col("cpu_time", format.Seconds, format.Wide, "the CPU time used", func(r *componentRow) format.Value { return known(r.cpu.Increase) }),
			col("memory", format.Bytes, format.Always, "resident memory at the last scrape", func(r *componentRow) format.Value { return known(r.memory) }),
			col("peak_memory", format.Bytes, format.Wide, "the most at any scrape", func(r *componentRow) format.Value { return known(series.PeakMemory(r.targets, r.since)) }),
		},
		trafficColumns("requests or reconciles", (*componentRow).work),
		[]column[componentRow]{
			col("workspaces", format.Count, format.Minor, "the shard's workspaces; replicas count once", func(r *componentRow) format.Value { return r.workspaces.value() }),
			col("logical_clusters", format.Count, format.Wide, "its logical clusters", func(r *componentRow) format.Value { return r.clusters.value() }),
			col("bindings", format.Count, format.Minor, "its APIBindings", func(r *componentRow) format.Value { return r.bindings.value() }),
			col("goroutines", format.Count, format.Wide, "goroutines at the last scrape", func(r *componentRow) format.Value { return known(r.goroutines) }),
		},
	),
	sortBy:      []string{"cpu"},
	postProcess: postProcessComponents,
})

func postProcessComponents(s *selection, table *format.Table) {
	noteIfEmpty("no component was found; name one with --target")(s, table)
	if len(s.targets) > 0 && !slices.ContainsFunc(s.targets, hasComponentFamily) {
		s.note("no target has metrics of a process or its work%s", lookedFor(componentFamilies...))
	}
	if slices.ContainsFunc(s.targets, func(t *series.Target) bool { return t.Families[proxyDuration] != nil }) {
		s.note("the front-proxy's p50 and p99 leave out GETs, as its metrics cannot tell a read from a watch; the shards' rows time reads")
	}
}

func hasComponentFamily(t *series.Target) bool {
	return slices.ContainsFunc(componentFamilies, func(family string) bool { return t.Families[family] != nil })
}

type componentRecord struct {
	*series.Target
	state event.State
}

type componentRow struct {
	state, role, trafficKind       commonText
	targets                        []*series.Target
	since                          time.Time
	memory, goroutines             series.Sum
	cpu                            series.Reading
	traffic                        traffic
	workspaces, clusters, bindings replicatedGauge
}

// work returns the traffic, unless it mixes requests with reconciles, or a proxy's with those behind it.
func (r *componentRow) work() *traffic {
	if r.trafficKind.differ {
		return &traffic{}
	}
	return &r.traffic
}

func componentRecords(s *selection, yield func(componentRecord)) {
	scraped := map[*monitor.SourceHealth]bool{}
	for _, t := range s.targets {
		state := event.Gone
		if source := s.SourceOf(t.Target); source != nil {
			state, scraped[source] = source.State, true
		}
		yield(componentRecord{t, state})
	}
	for _, source := range s.Sources() {
		if source.Area == event.AreaMetrics && !source.Helper && !source.Optional && source.State.Failing() && !scraped[source] {
			yield(componentRecord{&series.Target{Target: event.Target{Name: source.Name}}, source.State})
		}
	}
}

func addComponent(s *selection, r *componentRow, rec componentRecord) {
	r.state.add(string(rec.state))
	r.role.add(roleOf(rec.Target))
	r.memory.Add(rec.Sum(series.Memory, s.since).Value)
	r.targets, r.since = append(r.targets, rec.Target), s.since
	for reading := range s.read(rec.Target, series.CPU) {
		r.cpu.Add(reading)
	}
	r.goroutines.Add(rec.Sum(series.Goroutines, s.since).Value)
	for family, gauge := range map[string]*replicatedGauge{workspaceCount: &r.workspaces, series.LogicalClusters: &r.clusters, series.Bindings: &r.bindings} {
		for reading := range rec.Read(family, s.since) {
			gauge.add(cmp.Or(reading.Labels.Get("shard"), rec.Group), rec.Target, reading.Value)
		}
	}
	for _, families := range [][2]string{{apiRequests, apiDuration}, {proxyDuration, proxyDuration}, {reconciles, reconcileTime}} {
		if rec.Families[families[0]] == nil && rec.Families[families[1]] == nil {
			continue
		}
		r.trafficKind.add(families[0])
		for reading := range s.read(rec.Target, families[0]) {
			r.traffic.count(reading)
		}
		for reading := range rec.Read(families[1], s.since) {
			r.traffic.time(reading)
		}
		break
	}
}

func roleOf(t *series.Target) string {
	leads := t.Sum(leaderStatus, time.Time{}).Value
	leads.Add(t.Sum(etcdLeader, time.Time{}).Value)
	switch {
	case !leads.Known:
		return ""
	case leads.Value > 0:
		return "leader"
	}
	return "standby"
}
