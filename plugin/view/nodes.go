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
var Nodes = define(spec[nodeFact, nodeRow]{
	View: View{
		Name: "nodes", Help: "nodes and their room, by pool, zone or type", Areas: []event.Area{event.AreaNodes},
		Reads: isKarpenterFamily, State: true, By: []string{"pool"},
	},
	facts: nodeFacts,
	names: []name[nodeFact]{
		serviceName(func(f nodeFact) string { return f.service }),
		{Column: label("pool", format.Always, "Karpenter's node pool or provisioner; nodes without the label are a group of their own"), of: func(f nodeFact) string { return f.Pool }},
		{Column: label("zone", format.Always, "the zone"), of: func(f nodeFact) string { return f.Zone }},
		{Column: label("instance_type", format.Always, "the instance type"), of: func(f nodeFact) string { return f.InstanceType }},
		{Column: label("arch", format.Always, "the architecture"), of: func(f nodeFact) string { return f.Arch }},
		{Column: label("capacity_type", format.Always, "spot, on-demand or reserved"), of: func(f nodeFact) string { return f.CapacityType }},
	},
	add: func(_ *scene, r *nodeRow, f nodeFact) {
		r.count.Add(f.count)
		r.ready.Add(f.ready)
		for i, resource := range []string{"cpu", "memory"} {
			r.allocatable[i].Add(amount(f.Allocatable, resource))
			r.requested[i].Add(series.Sum{Value: f.requested[resource], Known: f.requested != nil})
			r.usage[i].Add(amount(f.usage, resource))
			r.limit[i].Add(amount(f.limit, resource))
			if _, limited := f.limit[resource]; f.usage != nil && !limited {
				r.unlimited[i] = true
			}
		}
	},
	keep: func(_ *scene, r *nodeRow) bool { return r.count.Value+r.ready.Value+r.usage[0].Value > 0 },
	columns: slices.Concat(
		[]column[nodeRow]{
			col("count", format.Count, format.Always, "nodes", func(r *nodeRow) format.Value { return known(r.count) }),
			col("ready", format.Count, format.Always, "those that are Ready; empty where Nodes cannot be read", func(r *nodeRow) format.Value { return known(r.ready) }),
		},
		roomColumns(0, "cpu", "CPU", format.Cores), roomColumns(1, "memory", "MEM", format.Bytes),
	),
	worst: []string{"count"},
	remark: func(s *scene, table *format.Table) {
		if len(table.Rows) == 0 {
			s.explainEmpty(event.AreaNodes, "no node was found"+lookedFor("Node objects", karpenterAllocatable, karpenterCount), notRecorded("nodes", "nodes"))
		}
	},
})

// nodeFact is a node, a count of nodes from Karpenter's oldest families, or a pool's usage and limit.
type nodeFact struct {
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
		col(resource+"_allocatable", unit, format.Always, "what pods can have", func(r *nodeRow) format.Value { return known(r.allocatable[i]) }).short(header),
		col(resource+"_request", unit, format.Minor, "what pods request, DaemonSets' too", func(r *nodeRow) format.Value { return known(r.requested[i]) }).short(header + "-REQ"),
		col(resource+"_share", format.Percent, format.Always, "that as a share of allocatable", func(r *nodeRow) format.Value { return percent(r.requested[i], r.allocatable[i]) }).short(header + "%"),
		col("pool_"+resource+"_usage", unit, format.Wide, "what the pool has provisioned", func(r *nodeRow) format.Value { return known(r.usage[i]) }).short("POOL-" + header),
		col("pool_"+resource+"_limit", unit, format.Wide, "the pool's limit; empty if it has none", func(r *nodeRow) format.Value { return known(limit(r)) }).short("POOL-" + header + "-LIM"),
		col("pool_"+resource+"_share", format.Percent, format.IfAny, "its usage as a share of that limit", func(r *nodeRow) format.Value { return percent(r.usage[i], limit(r)) }).short("POOL-" + header + "%"),
	}
}

// nodeFacts takes a cluster's nodes from its Nodes where those can be read, and from Karpenter otherwise.
func nodeFacts(s *scene, yield func(nodeFact)) {
	scraped := map[string]map[string]nodeFact{}
	for _, t := range karpenterLeaders(s.targets) {
		nodes := karpenterNodes(t)
		if cluster := s.Clusters[t.Service]; cluster != nil && cluster.Nodes != nil {
			scraped[t.Service] = nodes
		} else if yieldSorted(nodes, yield); len(nodes) == 0 {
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

func yieldSorted(facts map[string]nodeFact, yield func(nodeFact)) {
	for _, key := range slices.Sorted(maps.Keys(facts)) {
		yield(facts[key])
	}
}

func listedNodes(service string, cluster *monitor.Cluster, scraped map[string]nodeFact) map[string]nodeFact {
	allPods := cluster.Pods != nil && !cluster.SomePods
	nodes := make(map[string]nodeFact, len(cluster.Nodes))
	for name, node := range cluster.Nodes {
		known := scraped[name]
		node.Pool, node.Zone, node.Arch = cmp.Or(node.Pool, known.Pool), cmp.Or(node.Zone, known.Zone), cmp.Or(node.Arch, known.Arch)
		node.InstanceType, node.CapacityType = cmp.Or(node.InstanceType, known.InstanceType), cmp.Or(node.CapacityType, known.CapacityType)
		if node.Allocatable == nil {
			node.Allocatable = known.Allocatable
		}
		f := nodeFact{Node: node, service: service, count: series.Known(1), ready: series.Known(0), requested: known.requested}
		if node.Ready {
			f.ready.Value = 1
		}
		if allPods && f.requested == nil {
			f.requested = event.Amounts{}
		}
		nodes[name] = f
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
