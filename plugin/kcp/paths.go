package kcp

import (
	"context"
	"net/url"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source"
)

const (
	// pathsPerSecond paces the one kind of request that is made for each workspace.
	pathsPerSecond = 20
	// mostRefusals in a row end the asking: the user has no rights in tenants' workspaces.
	mostRefusals = 10
	// worthWaiting is how long a run waits for paths before it goes on, and they come as they come.
	worthWaiting = 3 * time.Second
	// listAgain is the least time between two lists of the whole tree.
	listAgain = time.Minute
)

// Paths looks up the paths of logical clusters that nothing cheaper has named.
type Paths struct {
	env source.Env
	kcp *KCP
	// listedAt is when Run last listed the tree.
	listedAt time.Time

	mu       sync.Mutex
	reporter *source.Reporter // not nil while there is work
	since    time.Time
	asked    []string
	wake     chan struct{}
	closed   bool
}

// NewPaths returns a lookup that emits event.Path while Run runs.
func NewPaths(env source.Env, k *KCP) *Paths {
	return &Paths{env: env, kcp: k, wake: make(chan struct{}, 1)}
}

// Ask queues a logical cluster.
func (p *Paths) Ask(cluster string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return
	}
	p.asked = append(p.asked, cluster)
	if p.reporter == nil {
		p.reporter = p.env.Announce(event.Health{Area: event.AreaAll, Name: "workspace paths", Helper: true, Optional: true})
		p.since = time.Now()
		p.wake <- struct{}{}
	}
}

// Run answers until ctx ends. A cluster that is closed to the user keeps its id for a name; other failures are tried again.
func (p *Paths) Run(ctx context.Context) {
	limiter := rate.NewLimiter(pathsPerSecond, 5*pathsPerSecond)
	var backoff source.Backoff
	for refusals := 0; ; {
		select {
		case <-ctx.Done():
			return
		case <-p.wake:
		}
		for cluster := p.next(false); cluster != "" && limiter.Wait(ctx) == nil; cluster = p.next(refusals >= mostRefusals) {
			err := p.lookUp(ctx, cluster)
			switch {
			case err == nil || source.Is(err, event.Absent):
				refusals, backoff = 0, source.Backoff{}
			case source.Explain(err).Denied != nil:
				refusals++
			default:
				p.Ask(cluster)
				backoff.Wait(ctx, err)
			}
		}
	}
}

func (p *Paths) lookUp(ctx context.Context, cluster string) error {
	p.answerFromTree(ctx)
	path, err := p.kcp.pathOf(ctx, cluster)
	if path != "" {
		p.env.Emit(event.Path{Cluster: cluster, Path: path})
	}
	return err
}

// answerFromTree answers a long queue from one list on each shard, where the user may have that.
func (p *Paths) answerFromTree(ctx context.Context) {
	p.mu.Lock()
	isLong := len(p.asked) > pathsPerSecond
	p.mu.Unlock()
	if !isLong || time.Since(p.listedAt) < listAgain {
		return
	}
	all, _ := p.kcp.listTree(ctx) // without it, each is looked up
	p.listedAt = time.Now()
	paths := make(map[string]string, len(all))
	for _, each := range all {
		paths[each.cluster] = each.path
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, cluster := range p.asked {
		if path := paths[cluster]; path != "" {
			p.env.Emit(event.Path{Cluster: cluster, Path: path})
		}
	}
	p.asked = slices.DeleteFunc(p.asked, func(cluster string) bool { return paths[cluster] != "" })
}

// pathOf asks a logical cluster for its path.
func (k *KCP) pathOf(ctx context.Context, cluster string) (string, error) {
	found, err := kube.Get[kube.Object](ctx, k.Workspace(url.PathEscape(cluster)), "/apis/core.kcp.io/v1alpha1/logicalclusters/cluster")
	return found.Metadata.Annotations[PathAnnotation], err
}

func (p *Paths) next(giveUp bool) string {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = giveUp
	if giveUp || len(p.asked) == 0 {
		p.reporter.Retire()
		p.reporter, p.asked = nil, nil
		return ""
	}
	if time.Since(p.since) > worthWaiting {
		p.reporter.Retire()
	}
	cluster := p.asked[0]
	p.asked = p.asked[1:]
	return cluster
}
