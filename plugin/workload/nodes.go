package workload

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
)

type node struct {
	kube.Object
	Status struct {
		Allocatable corev1.ResourceList `json:"allocatable"`
		Conditions  []condition         `json:"conditions"`
	} `json:"status"`
}

type condition struct {
	Type   string `json:"type"`
	Status string `json:"status"`
}

func (n node) summary() event.Node {
	labels := n.Metadata.Labels
	return event.Node{
		Name: n.Metadata.Name, Allocatable: amounts(n.Status.Allocatable),
		Ready:        slices.Contains(n.Status.Conditions, condition{"Ready", "True"}),
		Pool:         cmp.Or(labels["karpenter.sh/nodepool"], labels["karpenter.sh/provisioner-name"]),
		Zone:         labels[corev1.LabelTopologyZone],
		InstanceType: labels[corev1.LabelInstanceTypeStable],
		Arch:         labels[corev1.LabelArchStable],
		CapacityType: labels["karpenter.sh/capacity-type"],
	}
}

func (c *Cluster) nodes(area event.Area, optional bool) func(context.Context) {
	reporter := c.announce(area, "nodes", optional)
	return func(ctx context.Context) {
		nodes := kube.Collection{Endpoint: c.Server, Path: "/api/v1/nodes"}
		kube.Follow(ctx, c.Scraper.Env, nodes, reporter.ReportFailure, func(u kube.Update[node]) {
			c.Scraper.Emit(inventory(c.Name(), kube.Convert(u, node.summary)))
			reporter.Report(nil)
		})
	}
}
