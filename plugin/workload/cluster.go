// Package workload reads what runs on the service clusters: pods, volumes, nodes and Karmada.
package workload

import (
	"context"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kcp"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/scrape"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source/task"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/syncer"
)

// Cluster reads one service cluster. Each of its Start methods is a source.Func for one area.
type Cluster struct {
	*kube.Cluster
	// Scraper holds the settings for kubelets, Karpenter and Karmada.
	Scraper scrape.Scraper
	// Paths may be nil.
	Paths *kcp.Paths
	// Syncers tell which workspace a namespace belongs to.
	Syncers []syncer.Syncer

	pods podWatch
}

func (c *Cluster) announce(area event.Area, what string, optional bool) *source.Reporter {
	return c.Scraper.Announce(event.Health{Area: area, Name: what + " in " + c.Name(), Optional: optional, Helper: optional})
}

// StartPods reads pods, with the nodes and workspaces that they belong to.
func (c *Cluster) StartPods() func(context.Context) {
	return task.All(c.allPods(event.AreaPods, false), c.nodes(event.AreaPods, true), c.namespaces(event.AreaPods))
}

// StartVolumes reads the usage of volumes, with the workspaces that they belong to.
func (c *Cluster) StartVolumes() func(context.Context) {
	return task.All(c.volumes(), c.namespaces(event.AreaVolumes))
}

// StartNodes reads nodes, with their pods and Karpenter's metrics.
func (c *Cluster) StartNodes() func(context.Context) {
	return task.All(c.nodes(event.AreaNodes, false), c.allPods(event.AreaNodes, true), c.karpenter())
}

// inventory turns an update into an event.
func inventory[T interface {
	event.Pod | event.Node
	kube.Keyed
}](service string, u kube.Update[T]) event.Inventory[T] {
	e := event.Inventory[T]{Service: service, Whole: u.Whole, Items: u.Items}
	for _, item := range u.Removed {
		e.Removed = append(e.Removed, item.Key())
	}
	return e
}
