package view

import (
	"cmp"
	"maps"
	"slices"

	"github.com/kcp-metrics/kubectl-kcp-metrics/format"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/series"
)

// Nodes is the room that a service cluster has.
var Nodes = define(spec[nodeRecord, nodeRow]{
	View: View{
		Name: "nodes", Help: "nodes and their room, by pool, zone or type", Areas: []event.Area{event.AreaNodes},
		Reads: isKarpenterFamily, State: true, By: []string{"pool"},
	},
	records: nodeRecords,
	names: []nameColumn[nodeRecord]{
		serviceName(func(rec nodeRecord) string { return rec.service }),
		{Column: textColumn("pool", format.Always, "Karpenter's node pool or provisioner; nodes without the label are a group of their own"), of: func(rec nodeRecord) string { return rec.Pool }},
		{Column: textColumn("zone", format.Always, "the zone"), of: func(rec nodeRecord) string { return rec.Zone }},
		{Column: textColumn("instance_type", format.Always, "the instance type"), of: func(rec nodeRecord) string { return rec.InstanceType }},
		{Column: textColumn("arch", format.Always, "the architecture"), of: func(rec nodeRecord) string { return rec.Arch }},
		{Column: textColumn("capacity_type", format.Always, "spot, on-demand or reserved"), of: func(rec nodeRecord) string { return rec.CapacityType }},
	},
	add: func(_ *selection, r *nodeRow, rec nodeRecord) {
		r.count.Add(rec.count)
		r.ready.Add(rec.ready)
		for i, resource := range []string{"cpu", "memory"} {
			r.allocatable[i].Add(amount(rec.Allocatable, resource))
			r.requested[i].Add(series.Sum{Value: rec.requested[resource], Known: rec.requested != nil})
			r.usage[i].Add(amount(rec.usage, resource))
			r.limit[i].Add(amount(rec.limit, resource))
			if _, limited := rec.limit[resource]; rec.usage != nil && !limited {
				r.unlimited[i] = true
			}
		}
	},
	keep: func(_ *selection, r *nodeRow) bool { return r.count.Value+r.ready.Value+r.usage[0].Value > 0 },
	columns: slices.Concat(
		[]column[nodeRow]{
			col("count", format.Count, format.Always, "nodes", func(r *nodeRow) format.Value { return known(r.count) }),
			col("ready", format.Count, format.Always, "those that are Ready; empty where Nodes cannot be read", func(r *nodeRow) format.Value { return known(r.ready) }),
		},
		roomColumns(0, "cpu", "CPU", format.Cores), roomColumns(1, "memory", "MEM", format.Bytes),
	),
	sortBy: []string{"count"},
	postProcess: func(s *selection, table *format.Table) {
		if len(table.Rows) == 0 {
			s.explainEmpty(event.AreaNodes, "no node was found"+lookedFor("Node objects", karpenterAllocatable, karpenterCount), notRecorded("nodes", "nodes"))
		}
	},
})

// nodeRecord is a node, a count of nodes from Karpenter's oldest families, or a pool's usage and limit.
type nodeRecord struct {
	event.Node
	service                 string
	count, ready            series.Sum
	requested, usage, limit event.Amounts
}

// nodeRow holds each figure for CPU and for memory.
type nodeRow struct {
	count, ready                         series.Sum
	allocatable, requested, usage, limit [2]series.Sum
	unlimited                            [2]bool
}

func amount(amounts event.Amounts, resource string) series.Sum {
	value, ok := amounts[resource]
	return series.Sum{Value: value, Known: ok}
}

func roomColumns(i int, resource, header string, unit format.Unit) []column[nodeRow] {
	limit := func(r *nodeRow) series.Sum {
		return series.Sum{Value: r.limit[i].Value, Known: r.limit[i].Known && !r.unlimited[i]}
	}
	return []column[nodeRow]{
		col(resource+"_allocatable", unit, format.Always, "what pods can have", func(r *nodeRow) format.Value { return known(r.allocatable[i]) }).header(header),
		col(resource+"_request", unit, format.Minor, "what pods request, DaemonSets' too", func(r *nodeRow) format.Value { return known(r.requested[i]) }).header(header + "-REQ"),
		col(resource+"_share", format.Percent, format.Always, "that as a share of allocatable", func(r *nodeRow) format.Value { return percent(r.requested[i], r.allocatable[i]) }).header(header + "%"),
		col("pool_"+resource+"_usage", unit, format.Wide, "what the pool has provisioned", func(r *nodeRow) format.Value { return known(r.usage[i]) }).header("POOL-" + header),
		col("pool_"+resource+"_limit", unit, format.Wide, "the pool's limit; empty if it has none", func(r *nodeRow) format.Value { return known(limit(r)) }).header("POOL-" + header + "-LIM"),
		col("pool_"+resource+"_share", format.Percent, format.IfAny, "its usage as a share of that limit", func(r *nodeRow) format.Value { return percent(r.usage[i], limit(r)) }).header("POOL-" + header + "%"),
	}
}

// nodeRecords takes a cluster's nodes from its Nodes where those can be read, and from Karpenter otherwise.
func nodeRecords(s *selection, yield func(nodeRecord)) {
	scraped := map[string]map[string]nodeRecord{}
	for _, t := range karpenterLeaders(s.targets) {
		nodes := karpenterNodes(t)
		if cluster := s.Clusters[t.Service]; cluster != nil && cluster.Nodes != nil {
			scraped[t.Service] = nodes
		} else if len(nodes) > 0 {
			yieldSorted(nodes, yield)
		} else {
			karpenterCounts(t, s.By, yield)
		}
		if slices.Equal(s.By, []string{"pool"}) {
			yieldSorted(karpenterPools(t), yield)
		}
	}
	for _, service := range s.services() {
		yieldSorted(listedNodes(service, s.Clusters[service], scraped[service]), yield)
	}
}

func yieldSorted(records map[string]nodeRecord, yield func(nodeRecord)) {
	for _, key := range slices.Sorted(maps.Keys(records)) {
		yield(records[key])
	}
}

func listedNodes(service string, cluster *monitor.Cluster, scraped map[string]nodeRecord) map[string]nodeRecord {
	allPods := cluster.Pods != nil && !cluster.OneNamespace
	nodes := make(map[string]nodeRecord, len(cluster.Nodes))
	for name, node := range cluster.Nodes {
		known := scraped[name]
		node.Pool, node.Zone, node.Arch = cmp.Or(node.Pool, known.Pool), cmp.Or(node.Zone, known.Zone), cmp.Or(node.Arch, known.Arch)
		node.InstanceType, node.CapacityType = cmp.Or(node.InstanceType, known.InstanceType), cmp.Or(node.CapacityType, known.CapacityType)
		if node.Allocatable == nil {
			node.Allocatable = known.Allocatable
		}
		rec := nodeRecord{Node: node, service: service, count: series.Known(1), ready: series.Known(0), requested: known.requested}
		if node.Ready {
			rec.ready.Value = 1
		}
		if allPods && rec.requested == nil {
			rec.requested = event.Amounts{}
		}
		nodes[name] = rec
	}
	for _, key := range slices.Sorted(maps.Keys(cluster.Pods)) {
		if pod := cluster.Pods[key]; allPods && nodes[pod.Node].requested != nil && scraped[pod.Node].requested == nil {
			for resource, amount := range pod.Requests {
				nodes[pod.Node].requested[resource] += amount
			}
		}
	}
	return nodes
}
