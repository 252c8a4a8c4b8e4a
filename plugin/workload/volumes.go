package workload

import (
	"context"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/scrape"
)

const (
	// kubeletsAtOnce bounds the requests that go through the API server to nodes.
	kubeletsAtOnce = 32
	// kubeletsEvery is the shortest time between scrapes: a kubelet renews these figures once a minute or two.
	kubeletsEvery = 30 * time.Second
)

// volumes scrapes the kubelets of just those nodes that run a pod with a claim.
func (c Cluster) volumes() func(context.Context) {
	source := c.announce(event.AreaVolumes, "pods with claims", false)
	scraper := c.Scraper
	scraper.Interval, scraper.Steady, scraper.Slots = max(scraper.Interval, kubeletsEvery), true, make(chan struct{}, kubeletsAtOnce)
	scraper.Keep = func(family string) bool { return strings.HasPrefix(family, event.VolumeStats) }
	return func(ctx context.Context) {
		pool := scrape.Pool{Scraper: &scraper}
		defer pool.Wait()
		nodeOf := map[string]string{}
		c.followPods(ctx, source, func(e event.Inventory[event.Pod]) {
			if follow(nodeOf, e) {
				pool.Set(ctx, c.kubelets(nodeOf))
			}
		})
	}
}

// follow keeps the node of each pod that has a claim, and reports whether anything changed.
func follow(nodeOf map[string]string, e event.Inventory[event.Pod]) bool {
	changed := e.Whole
	if e.Whole {
		clear(nodeOf)
	}
	for _, pod := range e.Items {
		if len(pod.Claims) > 0 && pod.Node != nodeOf[pod.Key()] {
			nodeOf[pod.Key()], changed = pod.Node, true
		}
	}
	for _, key := range e.Removed {
		changed = changed || nodeOf[key] != ""
		delete(nodeOf, key)
	}
	return changed
}

func (c Cluster) kubelets(nodeOf map[string]string) []scrape.Target {
	var targets []scrape.Target
	for _, node := range slices.Compact(slices.Sorted(maps.Values(nodeOf))) {
		if node == "" {
			continue
		}
		route := c.Server().Sub("/api/v1/nodes/" + url.PathEscape(node) + "/proxy/metrics")
		targets = append(targets, scrape.Target{
			Target: event.Target{Area: event.AreaVolumes, Name: "kubelet/" + c.Name() + "/" + node, Kind: event.Kubelet, Group: node, Service: c.Name()},
			Routes: scrape.Via(route.Needing(event.Right{Verbs: []string{"get"}, Resource: "nodes/proxy"})),
		})
	}
	return targets
}
