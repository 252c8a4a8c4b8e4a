package watch

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source/task"
)

// SliceSearchPrefix begins the names of the sources that read endpoint slices outside their export's workspace.
const SliceSearchPrefix = "endpoint slices of "

type endpointSlice struct {
	kube.Object
	Spec struct {
		Export struct {
			Name string `json:"name"`
			Path string `json:"path"`
		} `json:"export"`
		Partition string `json:"partition"`
	} `json:"spec"`
	Status struct {
		Endpoints     []endpointURL `json:"endpoints"`
		ShardSelector string        `json:"shardSelector"`
	} `json:"status"`
}

// isComplete reports whether the slice is for every shard, and not for a partition of them.
func (s endpointSlice) isComplete() bool { return s.Spec.Partition == "" }

// selects reports whether a shard is in the slice's partition.
func (s endpointSlice) selects(shard kube.Shard) bool {
	selector, err := labels.Parse(s.Status.ShardSelector)
	return err == nil && !selector.Empty() && selector.Matches(labels.Set(shard.Metadata.Labels))
}

// slicesOf returns those of some slices that point to an export by one of some paths.
func slicesOf(all []endpointSlice, name string, paths []string) []endpointSlice {
	return slices.DeleteFunc(slices.Clone(all), func(s endpointSlice) bool {
		return s.Spec.Export.Name != name || !slices.Contains(paths, s.Spec.Export.Path)
	})
}

// foreignSlices returns those of another workspace's slices that are for the export. A tenant may have
// written them, so one that has an endpoint of another export is left out.
func (e export) foreignSlices(all []endpointSlice) []endpointSlice {
	isOfAnotherExport := func(endpoint endpointURL) bool { return !strings.HasSuffix(endpoint.URL, e.cluster+"/"+e.Name) }
	return slices.DeleteFunc(slicesOf(all, e.Name, e.paths), func(s endpointSlice) bool {
		return slices.ContainsFunc(s.Status.Endpoints, isOfAnotherExport)
	})
}

// sliceSearches runs a search for each of a provider's exports that needs one.
type sliceSearches struct {
	mu    sync.Mutex
	tasks task.Set[string]
}

// keepSliceSearches starts and stops searches after a change to a provider's own exports or slices.
func (w *Watcher) keepSliceSearches(ctx context.Context, searches *sliceSearches, workspace string, p *provider) {
	searches.mu.Lock()
	defer searches.mu.Unlock()
	wanted := map[string]export{}
	w.mu.Lock()
	for _, e := range p.followed(workspace) {
		if e.needsSearch {
			wanted[e.Name] = e
		}
	}
	w.mu.Unlock() // a search takes this lock, and Keep waits for those that it stops
	searches.tasks.Keep(ctx, slices.Sorted(maps.Keys(wanted)), func(name string) func(context.Context) {
		return w.findSlices(p, wanted[name], func(change func()) { w.replan(ctx, change) })
	})
}

// sliceSearch finds and follows an export's endpoint slices in other workspaces than its own.
type sliceSearch struct {
	*Watcher
	provider *provider
	export   export
	source   *kube.Source
	// update makes a change to the provider, and plans again.
	update func(change func())
	// changed is signalled when a slice that was found changes.
	changed chan struct{}

	followed  sync.Map
	followers sync.WaitGroup
}

// findSlices announces the search for an export's slices, and returns the function that runs it.
func (w *Watcher) findSlices(p *provider, e export, update func(change func())) func(context.Context) {
	s := &sliceSearch{Watcher: w, provider: p, export: e, update: update, changed: make(chan struct{}, 1)}
	s.source = w.Announce(event.Health{Area: event.AreaSync, Name: SliceSearchPrefix + e.String(), Helper: true})
	return s.run
}

func (s *sliceSearch) run(ctx context.Context) {
	for ctx.Err() == nil {
		err := s.search(ctx)
		if ctx.Err() != nil {
			break
		}
		s.source.Report(err)
		changed := s.changed
		if err != nil {
			changed = nil // busy slices of one partition must not keep the walk going
		}
		select {
		case <-ctx.Done():
		case <-changed:
			s.source.ReportFailure(s.missing(ctx)) // at once, as the next walk may take minutes
		case <-time.After(searchAgain):
		}
	}
	s.followers.Wait()
	if s.source.Close(ctx) {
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
		all, err := kube.List[endpointSlice](walkCtx, kube.Collection{Endpoint: s.KCP.Workspace(path), Path: slicesPath})
		found := s.export.foreignSlices(all)
		if len(found) > 0 {
			s.follow(ctx, path, found)
		}
		if slices.ContainsFunc(found, endpointSlice.isComplete) {
			stop()
		}
		return err
	}, s.source.Progress)
	walk.visit(walkCtx, s.currentWorkspace())
	walk.visitTrees(walkCtx, kube.RootWorkspace, s.currentWorkspace(), s.export.Workspace)

	missing, closed := s.missing(ctx), walk.closed()
	switch {
	case missing == nil:
		return nil
	case walk.failed != nil:
		return fmt.Errorf("the search for a slice failed: %w", walk.failed)
	case len(closed) > 0:
		return &kube.Error{State: event.Forbidden, Detail: fmt.Sprintf(
			"%v, or point the context at the workspace that has one: the search was refused in %s", missing, firstFew(closed))}
	}
	return missing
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
	isLeftOut := func(shard kube.Shard) bool {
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
	source := s.Announce(event.Health{Area: event.AreaSync, Name: SliceSearchPrefix + s.export.String() + " in " + path, Helper: true, Configuration: true})
	s.store(path, found)
	s.followers.Go(func() {
		defer source.Close(ctx)
		kube.Mirror(ctx, s.Env, kube.Collection{Endpoint: s.KCP.Workspace(path), Path: slicesPath}, source.Report, func(all []endpointSlice) {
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
