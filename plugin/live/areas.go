package live

import (
	"context"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/scrape"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/syncer/synclog"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/watch"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/workload"
)

// Want starts the sources of the areas that are not running yet.
func (s *Session) Want(areas ...event.Area) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() != nil {
		return
	}
	scraper := &scrape.Scraper{Env: s.env, Interval: s.Interval, Timeout: s.timeout, Keep: s.Keep, Raw: s.Raw, Widen: s.Widen}
	// All are announced before any runs, so that the run never looks ready too early.
	var sources []func(context.Context)
	if len(s.started) == 0 {
		for _, spec := range s.Targets {
			sources = append(sources, scraper.Named(spec, s.kcp, s.clusters))
		}
	}
	for _, area := range areas {
		if s.started[area] {
			continue
		}
		switch s.started[area] = true; area {
		case event.AreaSync:
			sources = append(sources, s.syncSources()...)
		case event.AreaMetrics:
			sources = append(sources, s.metricSources(scraper)...)
		default:
			sources = append(sources, s.workloadSources(area, scraper)...)
		}
	}
	for _, source := range sources {
		s.run(source)
	}
}

func (s *Session) syncSources() (sources []func(context.Context)) {
	found := func(string) {}
	if s.kcp != nil {
		found = s.paths.Ask
		watcher := &watch.Watcher{Env: s.env, KCP: s.kcp, Services: s.services, Exports: s.Exports, Paths: s.paths}
		sources = append(sources, watcher.Start())
	}
	logs := synclog.NewFollower(s.env, found)
	for _, service := range s.services {
		sources = append(sources, logs.Start(service))
	}
	return sources
}

func (s *Session) metricSources(scraper *scrape.Scraper) (sources []func(context.Context)) {
	if s.kcp != nil {
		sources = append(sources, scraper.KCP(s.kcp))
	}
	for _, service := range s.services {
		// The search of the host cluster finds its agents too.
		if s.kcp == nil || service != s.kcp.HostCluster {
			sources = append(sources, scraper.Agents(service))
		}
	}
	return sources
}

func (s *Session) workloadSources(area event.Area, scraper *scrape.Scraper) (sources []func(context.Context)) {
	clusters, paths := s.services, s.paths
	switch {
	case len(clusters) > 0 || s.kcp == nil:
	case s.kcp.Path == "":
		clusters, paths = []*kube.Cluster{s.kcp.Cluster}, nil
	default:
		s.env.Announce(event.Health{Area: area, Name: string(area), Helper: true, Optional: true}).
			Report(kube.Absent("context %q is kcp, which runs no workloads; add --service-context NAME", s.kcp.Name()))
	}
	settings := *scraper
	settings.Widen = nil // the metrics view does not show what these have
	for _, c := range clusters {
		sources = append(sources, workload.Cluster{Cluster: c, Scraper: settings, Paths: paths}.Start(area))
	}
	return sources
}
