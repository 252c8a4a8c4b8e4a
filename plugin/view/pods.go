package view

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/format"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/series"
)

const (
	podRequests = "kube_pod_resource_request"
	podLimits   = "kube_pod_resource_limit"
)

// Pods is what the synced workloads ask for.
var Pods = define(spec[podRecord, podRow]{
	View: View{
		Name: "pods", Help: "requests and limits of pods, as the scheduler counts them", Areas: []event.Area{event.AreaPods},
		Reads: oneOf(podRequests, podLimits), State: true, By: []string{"workspace"},
	},
	records: podRecords,
	names: []nameColumn[podRecord]{
		serviceName(func(rec podRecord) string { return rec.service }),
		{Column: textColumn("workspace", format.IfAny, "the kcp workspace of the namespace; empty where that is not certain"), of: func(rec podRecord) string { return rec.workspace }, impliedBy: []string{"namespace", "pod"}},
		{Column: textColumn("namespace", format.Always, "the namespace on the service cluster"), of: func(rec podRecord) string { return rec.namespace }, impliedBy: []string{"pod"}},
		{Column: textColumn("pod", format.Always, "the pod's name"), of: func(rec podRecord) string { return rec.Name }},
		{Column: textColumn("node", format.IfAny, "the node; empty while the pod is not scheduled"), of: func(rec podRecord) string { return rec.Node }, impliedBy: []string{"pod"}},
	},
	add: addPod,
	columns: []column[podRow]{
		col("pods", format.Count, format.Minor, "pods that have not finished", func(r *podRow) format.Value { return format.Num(r.pods) }),
		col("unscheduled", format.Count, format.IfNonZero, "those without a node", func(r *podRow) format.Value { return format.Num(r.unscheduled) }),
		col("cpu_request", format.Cores, format.Always, "CPU requested", func(r *podRow) format.Value { return format.Num(r.requests["cpu"]) }).header("CPU-REQ"),
		col("cpu_limit", format.Cores, format.Always, "the CPU limit; empty if no pod has one, and a lower bound if some have none", func(r *podRow) format.Value { return r.limit("cpu") }).header("CPU-LIM").lowerBound(),
		col("memory_request", format.Bytes, format.Always, "memory requested", func(r *podRow) format.Value { return format.Num(r.requests["memory"]) }).header("MEM-REQ"),
		col("memory_limit", format.Bytes, format.Always, "the memory limit, likewise", func(r *podRow) format.Value { return r.limit("memory") }).header("MEM-LIM").lowerBound(),
		col("cpu_share", format.Percent, format.IfAny, "with --by node, the share of its allocatable CPU that is requested", func(r *podRow) format.Value { return r.share("cpu") }),
		col("memory_share", format.Percent, format.IfAny, "the same for memory", func(r *podRow) format.Value { return r.share("memory") }).header("MEM-SHARE"),
		col("other_requests", format.Text, format.Minor, "other resources requested, as NAME=AMOUNT in bytes or pieces", func(r *podRow) format.Value { return otherResources(r.requests) }),
		col("other_limits", format.Text, format.Wide, "their limits", func(r *podRow) format.Value { return otherResources(r.limits) }),
	},
	sortBy: []string{"cpu_request", "memory_request"},
	postProcess: func(s *selection, table *format.Table) {
		if len(table.Rows) == 0 {
			s.explainEmpty(event.AreaPods, "no pod is running or waiting there", notRecorded("pods", "pods"))
		}
	},
})

type podRecord struct {
	event.Pod
	place
}

type podRow struct {
	pods, unscheduled int
	requests, limits  event.Amounts
	// limited counts the pods that have a limit on each resource.
	limited     map[string]int
	node        commonText
	allocatable event.Amounts
}

func podRecords(s *selection, yield func(podRecord)) {
	listed := map[string]bool{}
	each := func(service string, pods map[string]event.Pod, scraped bool) {
		for _, key := range slices.Sorted(maps.Keys(pods)) {
			if p, selected := s.locate(service, pods[key].Namespace); selected && (!scraped || !listed[key]) {
				listed[key] = true
				yield(podRecord{pods[key], p})
			}
		}
	}
	for _, service := range s.services() {
		each(service, s.Clusters[service].Pods, false)
	}
	for _, t := range s.targets {
		each(t.Service, scrapedPods(t), true)
	}
}

// scrapedPods reads the scheduler's /metrics/resources.
func scrapedPods(t *series.Target) map[string]event.Pod {
	pods := map[string]event.Pod{}
	for _, family := range []string{podRequests, podLimits} {
		for r := range t.Read(family, time.Time{}) {
			pod := event.Pod{Namespace: r.Labels.Get("namespace"), Name: r.Labels.Get("pod"), Node: r.Labels.Get("node"), Requests: event.Amounts{}, Limits: event.Amounts{}}
			if known, ok := pods[pod.Key()]; ok {
				pod = known
			}
			pods[pod.Key()] = pod
			if family == podRequests {
				pod.Requests[r.Labels.Get("resource")] = r.Value.Value
			} else {
				pod.Limits[r.Labels.Get("resource")] = r.Value.Value
			}
		}
	}
	return pods
}

func addPod(s *selection, r *podRow, rec podRecord) {
	if r.pods == 0 {
		r.requests, r.limits, r.limited = event.Amounts{}, event.Amounts{}, map[string]int{}
	}
	r.pods++
	if rec.Node == "" {
		r.unscheduled++
	}
	for resource, amount := range rec.Requests {
		r.requests[resource] += amount
	}
	for resource, amount := range rec.Limits {
		r.limits[resource] += amount
		r.limited[resource]++
	}
	if cluster := s.Clusters[rec.service]; cluster != nil && slices.Contains(s.By, "node") {
		r.node.add(rec.service + "/" + rec.Node)
		r.allocatable = cluster.Nodes[rec.Node].Allocatable
	}
}

func (r *podRow) limit(resource string) format.Value {
	limit := format.NumIf(r.limits[resource], r.limited[resource] > 0)
	limit.AtLeast = limit.Known() && r.limited[resource] < r.pods
	return limit
}

func (r *podRow) share(resource string) format.Value {
	return percent(series.Known(r.requests[resource]), series.Sum{Value: r.allocatable[resource], Known: !r.node.differ})
}

func otherResources(amounts event.Amounts) format.Value {
	var parts []string
	for resource, amount := range amounts {
		if resource != "cpu" && resource != "memory" {
			parts = append(parts, resource+"="+strconv.FormatFloat(amount, 'f', -1, 64))
		}
	}
	slices.Sort(parts)
	return format.Str(strings.Join(parts, ","))
}
