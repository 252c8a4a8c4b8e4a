package kcp

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source"
)

const (
	// walkRate paces a walk, in workspaces a second. Each costs two requests.
	walkRate    = 25
	walkWorkers = 8
	// searchAgain is the pause after a search that found nothing.
	searchAgain = 30 * time.Second
)

// walk is one search through the tree of workspaces.
type walk struct {
	*Exports
	// look searches one workspace. Several calls run at once.
	look func(ctx context.Context, path string) error
	// progress is told now and then how far the walk has come.
	progress func(text string)

	mu      sync.Mutex
	visited map[string]bool
	// refused holds the workspaces that were closed to the user, and failed is the first other failure.
	refused map[string]error
	failed  error
}

func (x *Exports) newWalk(look func(ctx context.Context, path string) error, progress func(text string)) *walk {
	return &walk{Exports: x, look: look, progress: progress, visited: map[string]bool{}, refused: map[string]error{}}
}

// visit looks into a workspace, unless the walk has done so before.
func (w *walk) visit(ctx context.Context, path string) {
	w.mu.Lock()
	again := w.visited[path]
	w.visited[path] = true
	count := len(w.visited)
	w.mu.Unlock()
	if again {
		return
	}
	w.noteFailure(path, w.look(ctx, path))
	if count%(2*walkRate) == 0 {
		w.progress(fmt.Sprintf("%d workspaces searched so far", count))
	}
}

// visitTrees visits some workspaces and all below them, until ctx ends.
func (w *walk) visitTrees(ctx context.Context, tops ...string) {
	limiter, slots := rate.NewLimiter(walkRate, 2*walkRate), make(chan struct{}, walkWorkers)
	var visits sync.WaitGroup
	var entered sync.Map
	var enter func(path string)
	enter = func(path string) {
		_, again := entered.LoadOrStore(path, true)
		if again {
			return
		}
		visits.Go(func() {
			slots <- struct{}{}
			defer func() { <-slots }()
			if limiter.Wait(ctx) != nil {
				return
			}
			w.visit(ctx, path)
			for _, child := range w.children(ctx, path) {
				enter(child)
			}
		})
	}
	for _, top := range tops {
		enter(top)
	}
	visits.Wait()
}

func (w *walk) children(ctx context.Context, path string) []string {
	children, err := kube.List[Workspace](ctx, kube.Collection{Endpoint: w.KCP.Workspace(path), Path: WorkspacesPath})
	if !source.Is(err, event.Absent) { // not every type of workspace can have children
		w.noteFailure(path, err)
	}
	var paths []string
	for _, child := range children {
		if child.Status.Phase == WorkspaceReady && child.Spec.Mount == nil {
			paths = append(paths, path+":"+child.Metadata.Name)
			w.Emit(event.Path{Cluster: child.Spec.Cluster, Path: paths[len(paths)-1]})
		}
	}
	return paths
}

func (w *walk) noteFailure(path string, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case err == nil:
	case source.Explain(err).Denied != nil:
		w.refused[path] = cmp.Or(w.refused[path], err)
	case !source.Is(err, event.Absent) || path == RootWorkspace:
		w.failed = cmp.Or(w.failed, w.KCP.NotKCP(err))
	}
}

// closed returns the workspaces that refused the walk, in order. It is for a walk that has ended.
func (w *walk) closed() []string { return slices.Sorted(maps.Keys(w.refused)) }
