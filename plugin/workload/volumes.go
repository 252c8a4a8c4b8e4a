package workload

import (
	"context"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/scrape"
)

const (
	// kubeletsAtOnce bounds the requests that go through the API server to nodes.
	kubeletsAtOnce = 32
	// kubeletsEvery is the shortest time between scrapes: a kubelet renews these figures once a minute or two.
	kubeletsEvery = 30 * time.Second
)

// volumes scrapes the kubelets of just those nodes that run a pod with a claim.
func (c *Cluster) volumes() func(context.Context) {
	reporter := c.announce(event.AreaVolumes, "pods with claims", false)
	scraper := c.Scraper
	scraper.Interval, scraper.Steady, scraper.Slots = max(scraper.Interval, kubeletsEvery), true, make(chan struct{}, kubeletsAtOnce)
	scraper.Demand = scrape.NewDemand(func(family string) bool { return strings.HasPrefix(family, event.VolumeStats) })
	return func(ctx context.Context) {
		pool := scrape.Pool{Scraper: &scraper}
		defer pool.Wait()
		c.readPods(ctx, &podReader{reporter: reporter, claimsMoved: func(pods kube.Store[event.Pod]) { pool.Set(ctx, c.kubelets(pods)) }})
	}
}

func (c *Cluster) kubelets(pods kube.Store[event.Pod]) []scrape.Target {
	nodes := map[string]bool{}
	for _, p := range pods {
		nodes[p.Node] = true
	}
	var targets []scrape.Target
	for _, node := range slices.Sorted(maps.Keys(nodes)) {
		if node == "" {
			continue
		}
		route := c.Server.Sub("/api/v1/nodes/" + url.PathEscape(node) + "/proxy/metrics")
		targets = append(targets, scrape.Target{
			Target: event.Target{Area: event.AreaVolumes, Name: "kubelet/" + c.Name() + "/" + node, Kind: event.Kubelet, Group: node, Service: c.Name()},
			Routes: scrape.Via(route.Needing(event.Right{Verbs: []string{"get"}, Resource: "nodes/proxy"})),
		})
	}
	return targets
}
