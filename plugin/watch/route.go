package watch

import (
	"context"
	"fmt"
	"net/url"
	"strings"
	"sync"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
)

// routes ends a route through the context's server when its endpoint is no longer an export's only one.
// Nothing tells then which shard that server leads to. The zero value is ready.
type routes struct {
	mu    sync.Mutex
	byURL map[string]routeState
}

type routeState struct {
	// sole says that the endpoint is its export's only one, and reliedOn that a watch has chosen its route by that.
	sole, reliedOn bool
}

// key notes an export's endpoints as they are planned, and names one of them in the keys of its tasks.
// It changes when those must choose their route again.
func (r *routes) key(e export, address string) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.byURL == nil {
		r.byURL = map[string]routeState{}
	}
	state := r.byURL[address]
	state.sole = e.complete && len(e.endpoints) == 1
	r.byURL[address] = state
	if state.reliedOn && !state.sole {
		return address + " among others"
	}
	return address
}

func (r *routes) isSole(address string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.byURL[address].sole
}

// relyOn notes that a route needs an endpoint to be the only one, and reports whether it still is.
func (r *routes) relyOn(address string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.byURL[address].sole {
		return false
	}
	r.byURL[address] = routeState{sole: true, reliedOn: true}
	return true
}

// reach returns an export's virtual workspace on one shard, across all logical clusters.
func (w *Watcher) reach(ctx context.Context, e export, address string) (kube.Endpoint, error) {
	// A tenant can write this URL. Anything else on a trusted host is not for it to aim the credentials at.
	u, err := url.Parse(address)
	if err != nil || strings.ContainsAny(address, "?#%") || !strings.Contains(u.Path, "/services/") || strings.Contains(u.Path, "/..") {
		return kube.Endpoint{}, fmt.Errorf("%q is not a virtual workspace; check the endpoint slices of %s", address, e.Ref)
	}
	for {
		route, err := w.KCP.RouteTo(ctx, kube.VirtualWorkspace{URL: address, Workspace: e.Workspace, Sole: w.routes.isSole(address)})
		if err != nil || !route.WhileSole || w.routes.relyOn(address) {
			return route.Endpoint, err
		}
		// Another endpoint came while the route was being chosen.
	}
}
