package live

import (
	"context"
	"sync"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kcp"
)

type exportsChanged = func(context.Context, []kcp.Export)

// sharedExports passes what one search for exports finds to the sources of several areas, which may start at any time.
type sharedExports struct {
	search *kcp.Exports
	// mu is held while a follower is told.
	mu        sync.Mutex
	all       []kcp.Export
	followers map[*exportsChanged]bool
}

// share takes over the results of a search, and marks its health and its notes as the search's.
func share(search *kcp.Exports) *sharedExports {
	x := &sharedExports{search: search, followers: map[*exportsChanged]bool{}}
	sink := search.Sink
	search.Changed = x.changed
	search.Sink = func(at time.Time, e event.Event) {
		switch marked := e.(type) {
		case event.Health:
			marked.FindsExports = true
			e = marked
		case event.Note:
			marked.FindsExports = true
			e = marked
		}
		sink(at, e)
	}
	return x
}

func (x *sharedExports) changed(ctx context.Context, all []kcp.Export) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.all = all
	for follower := range x.followers {
		(*follower)(ctx, all)
	}
}

// follow has changed told of the exports from now on, until the function that it returns has returned.
func (x *sharedExports) follow(changed exportsChanged) func(context.Context) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.followers[&changed] = true
	return func(ctx context.Context) {
		x.mu.Lock()
		if x.all != nil {
			changed(ctx, x.all)
		}
		x.mu.Unlock()
		<-ctx.Done()
		x.mu.Lock()
		defer x.mu.Unlock()
		delete(x.followers, &changed)
	}
}
