package kcp

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source/task"
)

// sliceSearchPrefix begins the names of the sources that read endpoint slices outside their export's workspace.
const sliceSearchPrefix = "endpoint slices of "

// sliceSearches runs a search for each of a provider's exports that needs one.
type sliceSearches struct {
	mu    sync.Mutex
	tasks task.Set[string]
}

// keepSliceSearches starts and stops searches after a change to a provider's own exports or slices.
func (x *Exports) keepSliceSearches(ctx context.Context, searches *sliceSearches, workspace string, p *provider) {
	searches.mu.Lock()
	defer searches.mu.Unlock()
	wanted := map[string]Export{}
	x.mu.Lock()
	for _, e := range p.followed(workspace, x.IsServed) {
		if e.needsSearch {
			wanted[e.Name] = e
		}
	}
	x.mu.Unlock() // a search takes this lock, and Keep waits for those that it stops
	searches.tasks.Keep(ctx, slices.Sorted(maps.Keys(wanted)), func(name string) func(context.Context) {
		return x.findSlices(p, wanted[name], func(change func()) { x.update(ctx, change) })
	})
}

// sliceSearch finds and follows an export's endpoint slices in other workspaces than its own.
type sliceSearch struct {
	*Exports
	provider *provider
	export   Export
	reporter *source.Reporter
	// update makes a change to the provider, and passes on the exports that result.
	update func(change func())
	// changed is signalled when a slice that was found changes.
	changed chan struct{}

	followed  sync.Map
	followers sync.WaitGroup
}

// findSlices announces the search for an export's slices, and returns the function that runs it.
func (x *Exports) findSlices(p *provider, e Export, update func(change func())) func(context.Context) {
	s := &sliceSearch{Exports: x, provider: p, export: e, update: update, changed: make(chan struct{}, 1)}
	s.reporter = x.Announce(event.Health{Area: event.AreaSync, Name: sliceSearchPrefix + e.String(), Optional: !x.isNeeded(e), Helper: true, Role: event.SliceSearch})
	return s.run
}

func (s *sliceSearch) run(ctx context.Context) {
	for ctx.Err() == nil {
		err := s.search(ctx)
		if ctx.Err() != nil {
			break
		}
		s.reporter.Report(err)
		changed := s.changed
		if err != nil {
			changed = nil // busy slices of one partition must not keep the walk going
		}
		select {
		case <-ctx.Done():
		case <-changed:
			s.reporter.ReportFailure(s.missing(ctx)) // at once, as the next walk may take minutes
		case <-time.After(searchAgain):
		}
	}
	s.followers.Wait()
	if s.reporter.Close(ctx) {
		s.update(func() { delete(s.provider.elsewhere, s.export.Name) })
	}
}

// search walks the tree until the slices that are known cover every shard, and returns why they do not.
func (s *sliceSearch) search(ctx context.Context) error {
	if s.missing(ctx) == nil {
		return nil
	}
	walkCtx, stop := context.WithCancel(ctx)
	defer stop()
	walk := s.newWalk(func(walkCtx context.Context, path string) error {
		if path == s.export.Workspace {
			return nil
		}
		all, err := s.slicesIn(walkCtx, path)
		found := s.export.foreignSlices(all)
		if len(found) > 0 {
			s.follow(ctx, path, found)
		}
		if slices.ContainsFunc(found, endpointSlice.isComplete) {
			stop()
		}
		return err
	})
	walk.visit(walkCtx, s.KCP.CurrentWorkspace())
	walk.add(s.KCP.CurrentWorkspace(), RootWorkspace, s.export.Workspace)
	walk.addTree(walkCtx)
	walk.run(walkCtx, func(howFar string) {
		if missing := s.missing(ctx); missing != nil { // the run does not wait for a long walk
			s.reporter.Report(fmt.Errorf("%w, or wait for the search, which has covered %s", missing, howFar))
		}
	})

	missing := s.missing(ctx)
	closed, failed := walk.outcome()
	switch {
	case missing == nil:
		return nil
	case failed != nil:
		return fmt.Errorf("the search for a slice failed: %w", failed)
	case len(closed) > 0:
		return &source.Error{State: event.Forbidden, Detail: fmt.Sprintf(
			"%v, or point the context at the workspace that has one: the search was refused in %s", missing, firstFew(closed))}
	}
	return missing
}

// slicelessSince is when a workspace was last seen to have no endpoint slice.
type slicelessSince struct {
	mu sync.Mutex
	at time.Time
}

// slicesIn lists a workspace's slices. Most have none, and the searches for several exports ask those only once.
func (x *Exports) slicesIn(ctx context.Context, path string) ([]endpointSlice, error) {
	entry, _ := x.sliceless.LoadOrStore(path, &slicelessSince{})
	sliceless, _ := entry.(*slicelessSince)
	sliceless.mu.Lock()
	defer sliceless.mu.Unlock()
	if time.Since(sliceless.at) < searchAgain {
		return nil, nil
	}
	all, err := listIn[endpointSlice](ctx, x, path, slicesPath)
	if err == nil && len(all) == 0 {
		sliceless.at = time.Now()
	}
	return all, err
}

func firstFew(names []string) string {
	const few = 3
	if len(names) > few {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:few], ", "), len(names)-few)
	}
	return strings.Join(names, ", ")
}

// missing returns nil if the slices that are known cover every shard.
func (s *sliceSearch) missing(ctx context.Context) error {
	s.mu.Lock()
	known := s.provider.slicesFor(s.export)
	s.mu.Unlock()
	if slices.ContainsFunc(known, endpointSlice.isComplete) {
		return nil
	}
	if len(known) == 0 {
		return fmt.Errorf("no APIExportEndpointSlice was found for this export, so its workspaces are not seen; create one in %s", s.export.Workspace)
	}
	shards, _ := s.KCP.Shards(ctx) // without the right to list them, any may be left out
	isLeftOut := func(shard Shard) bool {
		return !slices.ContainsFunc(known, func(slice endpointSlice) bool { return slice.selects(shard) })
	}
	if len(shards) > 0 && !slices.ContainsFunc(shards, isLeftOut) {
		return nil
	}
	return fmt.Errorf("only slices for partitions were found, so workspaces on other shards are not seen; create one without a partition in %s", s.export.Workspace)
}

// follow keeps track of the slices in a workspace where some were found, until ctx ends.
func (s *sliceSearch) follow(ctx context.Context, path string, found []endpointSlice) {
	_, again := s.followed.LoadOrStore(path, true)
	if again {
		return
	}
	reporter := s.Announce(event.Health{Area: event.AreaSync, Name: sliceSearchPrefix + s.export.String() + " in " + path, Optional: !s.isNeeded(s.export), Helper: true, Configuration: true, Role: event.SliceSearch})
	s.store(path, found)
	s.followers.Go(func() {
		defer reporter.Close(ctx)
		kube.Mirror(ctx, s.Env, kube.Collection{Endpoint: s.KCP.Workspace(path), Path: slicesPath}, reporter.Report, func(all []endpointSlice) {
			s.store(path, s.export.foreignSlices(all))
			select {
			case s.changed <- struct{}{}:
			default:
			}
		})
	})
}

func (s *sliceSearch) store(path string, found []endpointSlice) {
	s.update(func() {
		if s.provider.elsewhere[s.export.Name] == nil {
			s.provider.elsewhere[s.export.Name] = map[string][]endpointSlice{}
		}
		s.provider.elsewhere[s.export.Name][path] = found
	})
}
