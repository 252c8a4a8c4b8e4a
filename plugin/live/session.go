// Package live starts the sources that read real clusters, each only when a view asks for it.
package live

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/cli-runtime/pkg/genericclioptions"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kcp"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube/login"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/scrape"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source/clock"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/watch"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/workload"
)

// tickEvery is how often time passes for a backlog, and a recording is flushed.
const tickEvery = 500 * time.Millisecond

// Config is what the flags say of the clusters.
type Config struct {
	Flags           *genericclioptions.ConfigFlags
	Logins          *login.Logins
	ServiceContexts []string
	HostContext     string
	ShardContexts   map[string]string
	TrustedHosts    []string
	Exports         []kcp.Ref
	Targets         []scrape.Spec
	Interval        time.Duration
	// AgentLog and UnmaskedErrors are agent.Source's LogFile and Unmasked.
	AgentLog       string
	UnmaskedErrors bool
	// Demand and Raw are as in scrape.Scraper.
	Demand *scrape.Demand
	Raw    bool
	// Trace is as in match.Config.
	Trace func(message string, keysAndValues ...any)
}

// Session is a run against real clusters.
type Session struct {
	Config
	// kcp is nil if there is no current context, and only targets or service clusters are read.
	kcp      *kcp.KCP
	services []*kube.Cluster
	// clusters holds every context that was named, those that may run pods first.
	clusters  []*kube.Cluster
	workloads []*workload.Cluster

	timeout time.Duration
	env     source.Env
	paths   *kcp.Paths
	watcher *watch.Watcher
	ctx     context.Context
	stop    context.CancelCauseFunc
	running sync.WaitGroup
	sink    event.Sink
	// leftBehind silences the sources that Stop did not wait for.
	leftBehind atomic.Bool

	mu      sync.Mutex
	started map[event.Area]bool
	// exports is nil until an area needs it.
	exports *sharedExports
}

// Start begins the run, with no source yet. It goes on until Stop.
func (s *Session) Start(sink event.Sink) {
	s.ctx, s.stop = context.WithCancelCause(context.Background())
	s.env = source.Env{Clock: clock.New(s.ctx), IDs: &source.IDs{}, Sink: func(at time.Time, e event.Event) {
		if !s.leftBehind.Load() {
			sink(at, e)
		}
	}}
	s.sink = sink
	s.Emit(event.Tick{})
	s.run(func(ctx context.Context) {
		for clock.Sleep(ctx, tickEvery) {
			s.Emit(event.Tick{})
		}
	})
	if s.kcp != nil {
		s.Emit(event.Label{Key: event.ContextLabel, Value: s.kcp.Name()})
		s.Emit(event.Label{Key: event.ServerLabel, Value: source.WithoutLogin(s.kcp.URL)})
		s.paths = kcp.NewPaths(s.env, s.kcp)
		s.run(s.paths.Run)
		s.run(s.checkShardContexts)
	}
	s.workloads = s.workloadClusters()
}

// checkShardContexts tells of a --shard-context whose shard does not exist.
func (s *Session) checkShardContexts(ctx context.Context) {
	for name := range s.ShardContexts {
		shards, err := s.kcp.Shards(ctx)
		if err == nil && !slices.ContainsFunc(shards, func(shard kcp.Shard) bool { return shard.Metadata.Name == name }) {
			s.Emit(event.Note{Area: event.AreaAll, Key: "shard context " + name, Text: fmt.Sprintf("--shard-context %s: kcp has no shard of that name", name)})
		}
	}
}

// Emit sends an event that happens now.
func (s *Session) Emit(e event.Event) { s.env.Emit(e) }

func (s *Session) run(f func(context.Context)) { s.running.Go(func() { f(s.ctx) }) }

// Stop ends the run. If it has finished as planned, each target is scraped one last time.
func (s *Session) Stop(finished bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if finished && !s.Logins.Hanging() {
		s.stop(scrape.ErrFinished)
	}
	s.stop(nil)
	s.awaitSources()
	s.sink(s.env.Clock.Now(), event.End{})
}

// awaitSources waits for the sources to end, but not for one that is held by an exec plugin: client-go cannot be interrupted there.
func (s *Session) awaitSources() {
	ended := make(chan struct{})
	go func() {
		s.running.Wait()
		close(ended)
	}()
	lastScrapes := errors.Is(context.Cause(s.ctx), scrape.ErrFinished)
	var giveUp <-chan time.Time
	for {
		// Without last scrapes, a source has nothing else to wait for.
		if giveUp == nil && (s.Logins.Hanging() || s.Logins.Any() && !lastScrapes) {
			s.Logins.Abandon()
			giveUp = time.After(time.Second)
		}
		select {
		case <-ended:
			return
		case <-giveUp:
			s.leftBehind.Store(true)
			return
		case <-time.After(50 * time.Millisecond):
		}
	}
}

// ReportLogins has a sync source fail for as long as a login needs the user.
func (s *Session) ReportLogins() {
	if s.Logins.Any() {
		s.run(func(ctx context.Context) { s.Logins.Report(ctx, s.env) })
	}
}

// LabelVersions adds the version of each API server that tells it.
func (s *Session) LabelVersions() {
	ask := func(name string, server kube.Endpoint) {
		s.run(func(ctx context.Context) {
			version, err := kube.Get[struct {
				Git string `json:"gitVersion"`
			}](ctx, server, "/version")
			if err == nil {
				s.Emit(event.Label{Key: "version." + name, Value: version.Git})
			}
		})
	}
	if s.kcp != nil {
		ask("kcp", s.kcp.Cluster.Server)
	}
	for _, service := range s.services {
		ask(service.Name(), service.Server)
	}
}
