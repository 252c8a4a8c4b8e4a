// Package live starts the sources that read real clusters, each only when a view asks for it.
package live

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/tools/clientcmd"

	"k8s.io/cli-runtime/pkg/genericclioptions"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/scrape"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source/clock"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/watch"
)

// tickEvery is how often time passes for a backlog, and a recording is flushed.
const tickEvery = 500 * time.Millisecond

// Config is what the flags say of the clusters.
type Config struct {
	Flags           *genericclioptions.ConfigFlags
	Logins          *kube.Logins
	ServiceContexts []string
	HostContext     string
	ShardContexts   map[string]string
	TrustedHosts    []string
	Exports         []watch.Ref
	Targets         []scrape.Spec
	Interval        time.Duration
	// Keep selects the metric families to parse. Nil keeps all.
	Keep func(family string) bool
	// Raw and Widen are as in scrape.Scraper.
	Raw   bool
	Widen context.Context
}

// Session is a run against real clusters.
type Session struct {
	Config
	// kcp is nil if there is no current context, and only targets or service clusters are read.
	kcp      *kube.KCP
	services []*kube.Cluster
	// clusters holds every context that was named, those that may run pods first.
	clusters []*kube.Cluster

	timeout time.Duration
	env     kube.Env
	paths   *kube.Paths
	ctx     context.Context
	stop    context.CancelCauseFunc
	running sync.WaitGroup
	sink    event.Sink
	// leftBehind silences the sources that Stop did not wait for.
	leftBehind atomic.Bool

	mu      sync.Mutex
	started map[event.Area]bool
}

// Open reads the kubeconfig. It sends nothing.
func Open(config Config) (*Session, error) {
	s := &Session{Config: config, started: map[event.Area]bool{}}
	var err error
	if s.timeout, err = clientcmd.ParseTimeout(*config.Flags.Timeout); err != nil {
		return nil, fmt.Errorf("--request-timeout: %w", err)
	}
	current, err := kube.Current(config.Flags, config.Logins)
	if err != nil && (!errors.Is(err, kube.ErrNoKubeconfig) || len(config.Targets)+len(config.ServiceContexts) == 0) {
		return nil, err
	}
	for _, name := range config.ServiceContexts {
		service, err := s.cluster(name)
		if err != nil {
			return nil, err
		}
		for _, other := range s.services {
			if other != service && other.Server().URL == service.Server().URL {
				return nil, fmt.Errorf("contexts %q and %q are the same cluster, which would count twice; give --service-context one of them", other.Name(), name)
			}
		}
		if !slices.Contains(s.services, service) {
			s.services = append(s.services, service)
		}
	}
	if current == nil {
		return s, nil
	}
	return s, s.openKCP(current)
}

func (s *Session) openKCP(current *kube.Cluster) (err error) {
	s.kcp = &kube.KCP{Cluster: current, TrustedHosts: s.TrustedHosts, ShardContexts: map[string]*kube.Cluster{}}
	if s.HostContext != "" {
		if s.kcp.HostCluster, err = s.cluster(s.HostContext); err != nil {
			return err
		}
	}
	for shard, name := range s.ShardContexts {
		if s.kcp.ShardContexts[shard], err = kube.Named(s.Flags, name, s.Logins); err != nil {
			return err
		}
	}
	return nil
}

// ResolveWorkspace finds out which kcp workspace the current context points at, if any. It comes after Login and before Start.
func (s *Session) ResolveWorkspace(ctx context.Context) {
	if s.kcp == nil {
		return
	}
	s.kcp.ResolveWorkspace(ctx)
	if s.kcp.Path == "" {
		s.clusters = append(s.clusters, s.kcp.Cluster) // it may be plain Kubernetes
	}
	for i, ref := range s.Exports {
		s.Exports[i].Workspace = cmp.Or(ref.Workspace, s.kcp.Path, kube.RootWorkspace)
	}
}

func (s *Session) cluster(name string) (*kube.Cluster, error) {
	if i := slices.IndexFunc(s.clusters, func(c *kube.Cluster) bool { return c.Name() == name }); i >= 0 {
		return s.clusters[i], nil
	}
	c, err := kube.Named(s.Flags, name, s.Logins)
	if err == nil {
		s.clusters = append(s.clusters, c)
	}
	return c, err
}

// Login runs each context's exec plugin in turn, so that their prompts come before anything else.
func (s *Session) Login() error {
	defer s.Logins.FlushOutput()
	all := slices.Clone(s.clusters)
	if s.kcp != nil {
		all = slices.AppendSeq(append(all, s.kcp.Cluster), maps.Values(s.kcp.ShardContexts))
	}
	for _, c := range all {
		if err := c.Login(); err != nil {
			return err
		}
	}
	return nil
}

// Start begins the run, with no source yet. It goes on until Stop.
func (s *Session) Start(sink event.Sink) {
	s.ctx, s.stop = context.WithCancelCause(context.Background())
	s.env = kube.Env{Clock: clock.New(s.ctx), Links: &kube.Links{}, Sink: func(at time.Time, e event.Event) {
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
		s.Emit(event.Label{Key: event.ServerLabel, Value: kube.WithoutLogin(s.kcp.URL)})
		s.paths = kube.NewPaths(s.env, s.kcp)
		s.run(s.paths.Run)
		s.run(s.checkShardContexts)
	}
}

// checkShardContexts tells of a --shard-context whose shard does not exist.
func (s *Session) checkShardContexts(ctx context.Context) {
	for name := range s.ShardContexts {
		shards, err := s.kcp.Shards(ctx)
		if err == nil && !slices.ContainsFunc(shards, func(shard kube.Shard) bool { return shard.Metadata.Name == name }) {
			s.Emit(event.Note{Area: event.AreaAll, Key: "shard context " + name, Text: fmt.Sprintf("--shard-context %s: kcp has no shard of that name", name)})
		}
	}
}

// Emit sends an event that happens now.
func (s *Session) Emit(e event.Event) { s.env.Emit(e) }

func (s *Session) run(source func(context.Context)) { s.running.Go(func() { source(s.ctx) }) }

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
		ask("kcp", s.kcp.Server())
	}
	for _, service := range s.services {
		ask(service.Name(), service.Server())
	}
}
