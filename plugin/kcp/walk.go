package kcp

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source"
)

const (
	// walkRate paces all walks together, in requests a second.
	walkRate = 50
	// walkBatch is how many workspaces a walk visits at once.
	walkBatch = 20
	// smallKCP is how many workspaces a run waits for. The walk of any others goes on in the background.
	smallKCP = 100
	// searchAgain is the pause after a search that found nothing.
	searchAgain = 30 * time.Second
)

// walk is one search through the workspaces.
type walk struct {
	*Exports
	// look searches one workspace. Several calls run at once.
	look func(ctx context.Context, path string) error

	// listsChildren says that the tree could not be listed as a whole, so that each workspace is asked for its children.
	listsChildren bool

	mu sync.Mutex
	// suggested holds workspaces that something names. They go before the queue, but may not exist.
	suggested, queue []string
	// exists holds all that have been in the queue.
	exists, visited map[string]bool
	failures        map[string]error
}

func (x *Exports) newWalk(look func(ctx context.Context, path string) error) *walk {
	return &walk{Exports: x, look: look, exists: map[string]bool{}, visited: map[string]bool{}, failures: map[string]error{}}
}

// listIn lists a collection in one workspace, at the pace of the walks.
func listIn[T any](ctx context.Context, x *Exports, workspace, collection string) ([]T, error) {
	if err := x.pace.Wait(ctx); err != nil {
		return nil, err
	}
	return kube.List[T](ctx, kube.Collection{Endpoint: x.KCP.Workspace(workspace), Path: collection})
}

// add queues workspaces that are known to exist.
func (w *walk) add(paths ...string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, path := range paths {
		if !w.exists[path] {
			w.exists[path], w.queue = true, append(w.queue, path)
		}
	}
}

// addTree queues all workspaces or, where they cannot be listed at once, has the walk find those below the ones that it has.
func (w *walk) addTree(ctx context.Context) {
	all, err := w.KCP.listTree(ctx)
	w.listsChildren = err != nil
	for _, each := range all {
		w.addListed(each)
	}
}

func (w *walk) addListed(listed listedWorkspace) {
	w.add(listed.address())
	if _, told := w.toldPaths.LoadOrStore(listed.cluster, true); !told && listed.path != "" {
		w.Emit(event.Path{Cluster: listed.cluster, Path: listed.path})
	}
}

// suggest has the workspace of an export visited soon. Tenants write such references, so it may be anything.
func (w *walk) suggest(export Ref) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if _, err := ParseRef(export.String()); err == nil && !w.visited[export.Workspace] && !slices.Contains(w.suggested, export.Workspace) {
		w.suggested = append(w.suggested, export.Workspace)
	}
}

// visit looks into a workspace, unless the walk has done so before.
func (w *walk) visit(ctx context.Context, path string) {
	w.mu.Lock()
	again := w.visited[path]
	w.visited[path] = true
	w.mu.Unlock()
	if !again {
		w.noteFailure(path, w.look(ctx, path))
	}
}

// take removes the next batch from the suggested workspaces or from the queue.
func (w *walk) take(from *[]string) []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	batch := (*from)[:min(len(*from), walkBatch)]
	*from = (*from)[len(batch):]
	return batch
}

// visitSuggested visits the next batch of suggested workspaces.
func (w *walk) visitSuggested(ctx context.Context) {
	var visits sync.WaitGroup
	for _, path := range w.take(&w.suggested) {
		visits.Go(func() { w.visit(ctx, path) })
	}
	visits.Wait()
}

// run visits the workspaces until none is left or ctx ends. If kcp is not small, it tells now and then how far it is.
func (w *walk) run(ctx context.Context, progress func(text string)) {
	for done := 0; ctx.Err() == nil && len(w.queue)+len(w.suggested) > 0; {
		var visits sync.WaitGroup
		for _, path := range w.take(&w.queue) {
			visits.Go(func() {
				w.visit(ctx, path)
				if w.listsChildren {
					w.addChildren(ctx, path)
				}
			})
		}
		visits.Wait()
		w.visitSuggested(ctx)
		before := done
		done = len(w.exists) - len(w.queue)
		if done/smallKCP > before/smallKCP && len(w.queue) > 0 {
			progress(w.howFar(done))
		}
	}
	w.forgetDeleted(ctx)
}

func (w *walk) howFar(done int) string {
	if w.listsChildren {
		return fmt.Sprintf("%d of at least %d workspaces", done, len(w.exists))
	}
	return fmt.Sprintf("%d of %d workspaces", done, len(w.exists))
}

func (w *walk) addChildren(ctx context.Context, path string) {
	children, err := listIn[Workspace](ctx, w.Exports, path, WorkspacesPath)
	if !source.Is(err, event.Absent) { // not every type of workspace can have children
		w.noteFailure(path, err)
	}
	for _, child := range children {
		if child.isSearchable() {
			w.addListed(listedWorkspace{child.Spec.Cluster, path + ":" + child.Metadata.Name})
		}
	}
}

func (w *walk) noteFailure(path string, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if err != nil && (!source.Is(err, event.Absent) || path == RootWorkspace) {
		w.failures[path] = cmp.Or(w.failures[path], w.KCP.NotKCP(err))
	}
}

// forgetDeleted drops the failures of workspaces that have gone since they were listed: kcp answers 403 for those.
func (w *walk) forgetDeleted(ctx context.Context) {
	if w.listsChildren || len(w.failures) == 0 {
		return
	}
	all, err := w.KCP.listTree(ctx)
	if err != nil {
		return
	}
	remains := map[string]bool{RootWorkspace: true, w.KCP.CurrentWorkspace(): true}
	for _, each := range all {
		remains[each.address()] = true
	}
	maps.DeleteFunc(w.failures, func(path string, _ error) bool { return !remains[path] })
}

// outcome returns the workspaces that were closed to the user, in order, and the first other failure.
// It is for a walk that is not running.
func (w *walk) outcome() (closed []string, failed error) {
	for _, path := range slices.Sorted(maps.Keys(w.failures)) {
		switch err := w.failures[path]; {
		case !w.exists[path]:
		case source.Explain(err).Denied != nil:
			closed = append(closed, path)
		default:
			failed = cmp.Or(failed, err)
		}
	}
	return closed, failed
}
