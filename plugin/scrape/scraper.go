// Package scrape finds /metrics endpoints and reads them at intervals.
package scrape

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source/task"
)

// ErrFinished is the cause of a context's end that asks for one last scrape, so that rates cover the whole run.
var ErrFinished = errors.New("the run is over")

// Scraper reads targets.
type Scraper struct {
	source.Env
	Interval time.Duration
	// ShardsEvery overrides how often kcp's shards are listed again.
	ShardsEvery time.Duration
	// Timeout is for targets that belong to no context. 0 is the usual one.
	Timeout time.Duration
	// Demand selects the families to parse.
	Demand *Demand
	// Raw leaves families without a TYPE line untyped.
	Raw bool
	// Slots, if not nil, bounds the scrapes that run at once to its capacity.
	Slots chan struct{}
	// Steady targets hold only gauges, so they get no early second scrape and no last one.
	Steady bool
}

// Target is an endpoint to scrape.
type Target struct {
	event.Target
	// Routes returns the ways to reach it, best first.
	Routes func(context.Context) ([]kube.Endpoint, error)
	// Address or Pod is where Routes lead, if that can change under one name. A pool then starts the target anew.
	Address string
	Pod     kube.PodPort
	// Image tells its version, if it is a pod.
	Image string
	// Hint is added to a failure to connect.
	Hint string
	// Guess says that it may not exist: it is not shown until it has answered as one of its kind.
	Guess bool
	// Optional says that nobody asked for it: until it has answered, a failure makes it absent, and never a gap.
	Optional bool
}

// Via returns Routes that never change.
func Via(routes ...kube.Endpoint) func(context.Context) ([]kube.Endpoint, error) {
	return func(context.Context) ([]kube.Endpoint, error) { return routes, nil }
}

// Pool scrapes a changing set of targets.
type Pool struct {
	*Scraper
	tasks task.Set[poolKey]
}

type poolKey struct {
	target  event.Target
	address string
	pod     kube.PodPort
}

// Set makes these the targets that are scraped.
func (p *Pool) Set(ctx context.Context, targets []Target) {
	keys := make([]poolKey, len(targets))
	byKey := make(map[poolKey]Target, len(targets))
	for i, t := range targets {
		keys[i] = poolKey{t.Target, t.Address, t.Pod}
		byKey[keys[i]] = t
	}
	p.tasks.Keep(ctx, keys, func(key poolKey) func(context.Context) { return p.Start(byKey[key]) })
}

// Wait returns when every target's last scrape is done.
func (p *Pool) Wait() { p.tasks.Wait() }

// Start announces a target, and returns the function that scrapes it until its context ends.
func (s *Scraper) Start(t Target) func(context.Context) {
	if t.Image != "" {
		s.Emit(event.Label{Key: "image." + t.Group, Value: t.Image})
	}
	l := &loop{Scraper: s, target: t, reporter: s.Announce(event.Health{Area: t.Area, Name: t.Name, Optional: t.Optional})}
	return l.run
}

// metricsOf returns the /metrics of each endpoint.
func metricsOf(endpoints ...kube.Endpoint) []kube.Endpoint {
	routes := slices.Clone(endpoints)
	for i := range routes {
		routes[i] = routes[i].Sub("/metrics")
	}
	return routes
}
