package workload

import (
	"cmp"
	"context"
	"slices"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/scrape"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source/task"
)

// This file finds Karpenter and Karmada. Both bind their pod's IP, so they are read through the pod proxy.

func (c *Cluster) karpenter() func(context.Context) {
	scraper := c.Scraper
	scraper.Steady = true
	pods := c.Pods(kube.NameLabel + "=karpenter")
	pods.Path = kube.CorePath("", "pods")
	return scraper.Pods(c.announce(event.AreaNodes, "Karpenter", true), pods, func(pods []kube.Pod) ([]scrape.Target, error) {
		return c.proxied(event.AreaNodes, event.Karpenter, pods)
	})
}

// StartKarmada reads Karmada's metrics. It searches twice, as its manifests and its operator label the pods differently.
func (c *Cluster) StartKarmada() func(context.Context) {
	var searches []func(context.Context)
	for _, label := range []string{"app", kube.NameLabel} {
		reporter := c.announce(event.AreaKarmada, "Karmada by label "+label, true)
		searches = append(searches, c.Scraper.Pods(reporter, c.Pods(label+" in (karmada-controller-manager,karmada-agent)"), func(pods []kube.Pod) ([]scrape.Target, error) {
			return c.proxied(event.AreaKarmada, event.Karmada, slices.DeleteFunc(pods, func(p kube.Pod) bool {
				return label != "app" && p.Metadata.Labels["app"] == p.Metadata.Labels[label] // the other search has it
			}))
		}))
	}
	return task.All(searches...)
}

func (c *Cluster) proxied(area event.Area, kind event.Kind, pods []kube.Pod) ([]scrape.Target, error) {
	var targets []scrape.Target
	for _, pod := range pods {
		if !pod.Running() {
			continue
		}
		port := cmp.Or(pod.Port("http-metrics"), pod.Port("metrics"), pod.FlagPort("--metrics-bind-address"), 8080)
		group := string(kind) + "/" + c.Name()
		targets = append(targets, scrape.Target{
			Target: event.Target{Area: area, Name: group + "/" + pod.Metadata.Name, Kind: kind, Group: group, Service: c.Name()},
			Routes: scrape.Via(c.Proxy(pod.At(port)).Sub("/metrics")),
		})
	}
	if len(targets) == 0 {
		return nil, source.Absent("no running %s pod was found; name its cluster with --service-context, or its /metrics with --target", kind)
	}
	return targets, nil
}
