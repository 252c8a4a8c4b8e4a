// Package workload reads what runs on the service clusters: pods, volumes, nodes and Karmada.
package workload

import (
	"context"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/scrape"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source/task"
)

// Cluster reads one service cluster.
type Cluster struct {
	*kube.Cluster
	// Scraper holds the settings for kubelets, Karpenter and Karmada.
	Scraper scrape.Scraper
	// Paths may be nil.
	Paths *kube.Paths
}

func (c Cluster) announce(area event.Area, what string, optional bool) *kube.Source {
	return c.Scraper.Announce(event.Health{Area: area, Name: what + " in " + c.Name(), Optional: optional, Helper: optional})
}

// Start announces the sources of an area, and returns the function that runs them.
func (c Cluster) Start(area event.Area) func(context.Context) {
	pods := func(optional bool) func(context.Context) {
		source := c.announce(area, "pods", optional)
		return func(ctx context.Context) { c.followPods(ctx, source, func(event.Inventory[event.Pod]) {}) }
	}
	switch area {
	case event.AreaPods:
		return task.All(pods(false), c.nodes(area, true), c.namespaces(area))
	case event.AreaVolumes:
		return task.All(c.volumes(), c.namespaces(area))
	case event.AreaNodes:
		return task.All(c.nodes(area, false), pods(true), c.karpenter())
	default:
		return c.karmada()
	}
}

// inventory turns an update into an event.
func inventory[T any, E interface {
	event.Pod | event.Node | event.Namespace
	Key() string
}](service string, u kube.Update[T], summary func(T) E) event.Inventory[E] {
	e := event.Inventory[E]{Service: service, Whole: u.Whole, Items: make([]E, len(u.Items))}
	for i, item := range u.Items {
		e.Items[i] = summary(item)
	}
	for _, item := range u.Removed {
		e.Removed = append(e.Removed, summary(item).Key())
	}
	return e
}
