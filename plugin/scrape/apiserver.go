package scrape

import (
	"context"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
)

// APIServer scrapes a service cluster's own API server, if its context may read that.
func (s *Scraper) APIServer(in *kube.Cluster) func(context.Context) {
	name := string(event.ServiceAPIServer) + "/" + in.Name()
	return s.Start(Target{
		Target:   event.Target{Area: event.AreaMetrics, Name: name, Kind: event.ServiceAPIServer, Group: name, Service: in.Name()},
		Routes:   Via(metricsOf(in.Server.Needing(metricsRight()))...),
		Optional: true,
	})
}

// metricsRight returns the right to read an API server's /metrics.
func metricsRight() event.Right { return event.Right{Verbs: []string{"get"}, URL: "/metrics"} }
