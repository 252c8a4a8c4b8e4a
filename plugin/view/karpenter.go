package view

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/series"
)

// This file reads Karpenter's families, under their old names and their new.

const (
	karpenterAllocatable    = "karpenter_nodes_allocatable"
	karpenterPodRequests    = "karpenter_nodes_total_pod_requests"
	karpenterDaemonRequests = "karpenter_nodes_total_daemon_requests"
	karpenterCount          = "karpenter_capacity_node_count"
	karpenterReady          = "karpenter_capacity_ready_node_"
)

// karpenterPoolPrefixes start the pools' families: since 1.0, since 0.31, and before.
var karpenterPoolPrefixes = []string{"karpenter_nodepools_", "karpenter_nodepool_", "karpenter_provisioner_"}

func isKarpenterFamily(family string) bool {
	return slices.Contains([]string{karpenterAllocatable, karpenterPodRequests, karpenterDaemonRequests, karpenterCount, "karpenter_build_info"}, family) ||
		strings.HasPrefix(family, karpenterReady) ||
		slices.ContainsFunc(karpenterPoolPrefixes, func(prefix string) bool { return family == prefix+"usage" || family == prefix+"limit" })
}

// karpenterLeaders returns one replica of each Karpenter: the last heard from of those that have figures.
func karpenterLeaders(targets []*series.Target) []*series.Target {
	var leaders []*series.Target
	for _, t := range targets {
		if t.Families[karpenterAllocatable] == nil && t.Families[karpenterCount] == nil && len(karpenterPools(t)) == 0 {
			continue
		}
		if i := slices.IndexFunc(leaders, func(other *series.Target) bool { return other.Group == t.Group }); i < 0 {
			leaders = append(leaders, t)
		} else if t.At.After(leaders[i].At) {
			leaders[i] = t
		}
	}
	return leaders
}

func karpenterNode(t *series.Target, labels series.Labels) nodeRecord {
	return nodeRecord{service: t.Service, Node: event.Node{
		Pool: labels.Get("nodepool", "provisioner"), Zone: labels.Get("zone"), Arch: labels.Get("arch"),
		InstanceType: labels.Get("instance_type", "instancetype"), CapacityType: labels.Get("capacity_type"),
	}}
}

func karpenterNodes(t *series.Target) map[string]nodeRecord {
	nodes := map[string]nodeRecord{}
	for r := range t.Read(karpenterAllocatable, time.Time{}) {
		name := r.Labels.Get("node_name")
		if _, ok := nodes[name]; !ok {
			rec := karpenterNode(t, r.Labels)
			rec.count, rec.Allocatable = series.Known(1), (event.Amounts{})
			if t.Families[karpenterPodRequests] != nil {
				rec.requested = event.Amounts{}
			}
			nodes[name] = rec
		}
		nodes[name].Allocatable[r.Labels.Get("resource_type")] = r.Value.Value
	}
	families := []string{karpenterPodRequests}
	if beforeKarpenter1(t) {
		families = append(families, karpenterDaemonRequests)
	}
	for _, family := range families {
		counted := map[[2]string]bool{} // a node that changed its phase may have two series for a while
		for r := range t.Read(family, time.Time{}) {
			key := [2]string{r.Labels.Get("node_name"), r.Labels.Get("resource_type")}
			if requested := nodes[key[0]].requested; requested != nil && !counted[key] {
				counted[key] = true
				requested[key[1]] += r.Value.Value
			}
		}
	}
	return nodes
}

// lastKarpenter0 matches the releases before 1.0 that have NodePools.
var lastKarpenter0 = regexp.MustCompile(`^v?0\.3[1-7]\.`)

// beforeKarpenter1 reports whether the pods' requests leave out those of DaemonSets. The names of families and labels tell
// the core's version. karpenter_build_info comes last, as it has the provider's: a provider v0.5 may run core v1.13.
func beforeKarpenter1(t *series.Target) bool {
	for i, prefix := range karpenterPoolPrefixes {
		if t.Families[prefix+"usage"] != nil || t.Families[prefix+"limit"] != nil {
			return i > 0
		}
	}
	for r := range t.Read(karpenterAllocatable, time.Time{}) {
		if slices.ContainsFunc(r.Labels, func(l series.Label) bool { return l.Name == "provisioner" }) {
			return true
		}
	}
	for r := range t.Read("karpenter_build_info", time.Time{}) {
		return lastKarpenter0.MatchString(r.Labels.Get("version"))
	}
	return false
}

// karpenterPools reads each pool once, though some releases have it under two names.
func karpenterPools(t *series.Target) map[string]nodeRecord {
	pools := map[string]nodeRecord{}
	for _, prefix := range slices.Backward(karpenterPoolPrefixes) {
		for _, figure := range []string{"usage", "limit"} {
			for r := range t.Read(prefix+figure, time.Time{}) {
				rec := karpenterNode(t, r.Labels)
				if known, ok := pools[rec.Pool]; ok {
					rec = known
				} else {
					rec.usage, rec.limit = event.Amounts{}, event.Amounts{}
				}
				pools[rec.Pool] = rec
				if figure == "usage" {
					rec.usage[r.Labels.Get("resource_type")] = r.Value.Value
				} else {
					rec.limit[r.Labels.Get("resource_type")] = r.Value.Value
				}
			}
		}
	}
	return pools
}

// karpenterCounts reads the families of Karpenter 0.4 and 0.5, which count nodes and do not name them.
func karpenterCounts(t *series.Target, by []string, yield func(nodeRecord)) {
	if slices.Equal(by, []string{"pool"}) {
		for r := range t.Read(karpenterCount, time.Time{}) {
			rec := karpenterNode(t, r.Labels)
			rec.count = r.Value
			yield(rec)
		}
	}
	family := karpenterReady + "count"
	if slices.Contains(by, "arch") {
		family = karpenterReady + "arch_count"
	} else if slices.Contains(by, "instance_type") {
		family = karpenterReady + "instancetype_count"
	}
	for r := range t.Read(family, time.Time{}) {
		rec := karpenterNode(t, r.Labels)
		rec.ready = r.Value
		yield(rec)
	}
}
