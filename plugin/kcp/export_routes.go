package kcp

import (
	"context"
	"fmt"
	"net/url"
	"strings"
	"sync"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source"
)

// Routes reaches the virtual workspaces of exports. It notices when a route through the context's server
// must be given up: once an export has a second endpoint, nothing tells which shard that server leads to.
type Routes struct {
	KCP *KCP

	mu    sync.Mutex
	byURL map[string]routeState
}

// RouteKey names one of an export's endpoints. It changes when what reads there must choose its route again.
type RouteKey struct {
	URL string
	// noLongerSole says that a route relied on this being the only endpoint, and that it is not any more.
	noLongerSole bool
}

// Update notes whether an endpoint is its export's only one, and returns its present key.
func (r *Routes) Update(e Export, address string) RouteKey {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.byURL == nil {
		r.byURL = map[string]routeState{}
	}
	state := r.byURL[address]
	state.sole = e.Complete && len(e.Endpoints) == 1
	r.byURL[address] = state
	return RouteKey{URL: address, noLongerSole: state.reliedOn && !state.sole}
}

type routeState struct {
	// sole says that the endpoint is its export's only one, and reliedOn that a watch has chosen its route by that.
	sole, reliedOn bool
}

func (r *Routes) isSole(address string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.byURL[address].sole
}

// relyOn notes that a route needs an endpoint to be the only one, and reports whether it still is.
func (r *Routes) relyOn(address string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.byURL[address].sole {
		return false
	}
	r.byURL[address] = routeState{sole: true, reliedOn: true}
	return true
}

// Reach returns an export's virtual workspace on one shard, across all logical clusters.
func (r *Routes) Reach(ctx context.Context, e Export, address string) (kube.Endpoint, error) {
	// A tenant can write this URL, and must not be able to aim the credentials at any other path of a trusted host.
	u, err := url.Parse(address)
	if err != nil || strings.ContainsAny(address, "?#%") || !strings.Contains(u.Path, "/services/") || strings.Contains(u.Path, "/..") {
		return kube.Endpoint{}, fmt.Errorf("%q is not a virtual workspace; check the endpoint slices of %s", address, e.Ref)
	}
	for {
		route, err := r.KCP.RouteTo(ctx, VirtualWorkspace{URL: address, Workspace: e.Workspace, Sole: r.isSole(address)})
		if err != nil || !route.WhileSole {
			return route.Endpoint, err
		}
		stillSole := r.relyOn(address)
		if stillSole {
			return route.Endpoint, nil
		}
		// Another endpoint came while the route was being chosen.
	}
}

// Follow follows a collection in an export's virtual workspace, until ctx ends. It fills in the collection's endpoint.
func Follow[T any](ctx context.Context, env source.Env, r *Routes, e Export, address string, c kube.Collection, report func(error), apply func(kube.Update[T])) {
	reached := source.Retry(ctx, report, func() (err error) {
		c.Endpoint, err = r.Reach(ctx, e, address)
		return err
	})
	if reached {
		kube.Follow(ctx, env, c, report, apply)
	}
}
