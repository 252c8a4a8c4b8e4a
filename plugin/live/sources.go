package live

import (
	"context"
	"slices"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kcp"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/lifecycle"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/scrape"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/syncer/known"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/watch"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/workload"
)

// sourcesOf gives each area's sources. It is the one list of them.
var sourcesOf = map[event.Area]func(*Session, event.Area) []source.Source{
	event.AreaSync:      (*Session).syncSources,
	event.AreaLifecycle: (*Session).lifecycleSources,
	event.AreaMetrics:   (*Session).metricsSources,
	event.AreaPods:      inEachWorkloadCluster((*workload.Cluster).StartPods),
	event.AreaVolumes:   inEachWorkloadCluster((*workload.Cluster).StartVolumes),
	event.AreaNodes:     inEachWorkloadCluster((*workload.Cluster).StartNodes),
	event.AreaKarmada:   inEachWorkloadCluster((*workload.Cluster).StartKarmada),
}

// Want starts the sources of the areas that are not running yet.
func (s *Session) Want(areas ...event.Area) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() != nil {
		return
	}
	var sources []source.Source
	if len(s.started) == 0 {
		sources = s.namedTargets()
	}
	for _, area := range areas {
		if !s.started[area] {
			s.started[area] = true
			sources = append(sources, sourcesOf[area](s, area)...)
		}
	}
	// All are announced before any runs, so that the run never looks ready too early.
	var runs []func(context.Context)
	for _, each := range sources {
		runs = append(runs, each.Start())
	}
	for _, run := range runs {
		s.run(run)
	}
}

func (s *Session) scraper(demand *scrape.Demand) *scrape.Scraper {
	return &scrape.Scraper{Env: s.env, Interval: s.Interval, Timeout: s.timeout, Demand: demand, Raw: s.Raw}
}

// namedTargets returns a source for each --target. They run whatever the areas.
func (s *Session) namedTargets() (sources []source.Source) {
	for _, spec := range s.Targets {
		sources = append(sources, source.Func(func() func(context.Context) { return s.scraper(s.Demand).Named(spec, s.kcp, s.clusters) }))
	}
	return sources
}

func (s *Session) syncSources(event.Area) (sources []source.Source) {
	found := func(string) {}
	if s.kcp != nil {
		found = s.paths.Ask
		exports, search := s.searchExports()
		watcher := &watch.Watcher{
			Env: s.env, KCP: s.kcp, Services: s.services, FollowExports: exports.follow, Paths: s.paths, Syncers: known.Syncers(), Trace: s.Trace,
			ExportsAreNamed: len(s.Exports) > 0,
		}
		s.watcher = watcher
		sources = slices.Concat(s.agentSources(watcher), []source.Source{watcher}, search)
	}
	for _, each := range known.Syncers() {
		if each.Logs != nil {
			sources = append(sources, each.Logs(s.env, s.services, found))
		}
	}
	return sources
}

func (s *Session) lifecycleSources(event.Area) []source.Source {
	if s.kcp == nil {
		return nil
	}
	exports, search := s.searchExports()
	return append(search, &lifecycle.Source{Env: s.env, KCP: s.kcp, FollowExports: exports.follow, InvalidBindings: exports.search.InvalidBindings})
}

// searchExports returns the run's one search for exports. Its first caller also gets it as a source to start.
func (s *Session) searchExports() (*sharedExports, []source.Source) {
	if s.exports != nil {
		return s.exports, nil
	}
	search := watch.NewSearch(s.env, s.kcp, s.Exports, known.Syncers())
	search.Clues = watch.CluesFrom(known.Syncers(), s.services)
	search.IsIncidental = watch.Incidental(known.Syncers(), len(s.services) > 0, len(s.Exports) > 0)
	s.exports = share(search)
	return s.exports, []source.Source{search}
}

func (s *Session) metricsSources(event.Area) (sources []source.Source) {
	scraper := s.scraper(s.Demand)
	if s.kcp != nil {
		sources = append(sources, source.Func(func() func(context.Context) { return scraper.KCP(s.kcp) }))
	}
	for _, service := range s.services {
		sources = append(sources, source.Func(func() func(context.Context) { return scraper.APIServer(service) }))
		// The search of the host cluster finds its syncers too.
		if s.kcp == nil || service != s.kcp.HostCluster {
			sources = append(sources, source.Func(func() func(context.Context) { return scraper.SyncerPods(service) }))
		}
	}
	return sources
}

// inEachWorkloadCluster returns the sources of an area that reads each cluster that runs workloads.
func inEachWorkloadCluster(start func(*workload.Cluster) func(context.Context)) func(*Session, event.Area) []source.Source {
	return func(s *Session, area event.Area) (sources []source.Source) {
		for _, c := range s.workloads {
			sources = append(sources, source.Func(func() func(context.Context) { return start(c) }))
		}
		if len(sources) == 0 && s.kcp != nil {
			s.env.Announce(event.Health{Area: area, Name: string(area), Helper: true, Optional: true}).
				Report(source.Absent("context %q is kcp, which runs no workloads; add --service-context NAME", s.kcp.Name()))
		}
		return sources
	}
}

// workloadClusters returns the service clusters or, if none was given, the current context unless that is a kcp workspace.
func (s *Session) workloadClusters() (workloads []*workload.Cluster) {
	clusters, paths := s.services, s.paths
	if len(clusters) == 0 && s.kcp != nil && s.kcp.Path == "" {
		clusters, paths = []*kube.Cluster{s.kcp.Cluster}, nil
	}
	// Only the metrics view widens the demand, and it does not show these clusters' targets.
	scraper := s.scraper(s.Demand.Initial())
	for _, c := range clusters {
		workloads = append(workloads, &workload.Cluster{Cluster: c, Scraper: *scraper, Paths: paths, Syncers: known.Syncers()})
	}
	return workloads
}

// Follows is as in watch.Watcher. It is for a session that has kcp, and wants the area of sync.
func (s *Session) Follows(resource string) (sides kcp.Sides, followed bool) {
	return s.watcher.Follows(resource)
}
