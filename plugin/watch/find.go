package watch

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source/clock"
)

// SearchName is the search's name among the sources.
const SearchName = "search for exports"

// findExports follows the exports of the current workspace, or else those that its endpoint slices name,
// or else those of every workspace in which a walk of the tree finds any.
func (w *Watcher) findExports() func(context.Context) {
	source := w.Announce(event.Health{Area: event.AreaSync, Name: SearchName, Helper: true})
	return func(ctx context.Context) {
		var followers sync.WaitGroup
		defer followers.Wait()
		var followed sync.Map
		var backoff kube.Backoff
		for {
			s := &exportSearch{found: func(path string) {
				_, again := followed.LoadOrStore(path, true)
				if !again {
					follow := w.followProvider(path, nil)
					followers.Go(func() { follow(ctx) })
				}
			}}
			s.walk = w.newWalk(s.lookForExports, func(text string) { source.Progress(text + "; --export PATH:NAME skips the search") })
			err := s.run(ctx)
			if ctx.Err() != nil {
				return
			}
			source.Report(err)
			if err == nil || !backoff.Wait(ctx, err) || len(s.visited) > 1 && !clock.Sleep(ctx, searchAgain) {
				return
			}
		}
	}
}

type exportSearch struct {
	*walk
	found    func(path string)
	foundAny atomic.Bool
}

func (s *exportSearch) run(ctx context.Context) error {
	current := s.currentWorkspace()
	s.visit(ctx, current)
	if s.foundAny.Load() || s.failed != nil {
		return s.failed
	}
	if current != kube.RootWorkspace { // from root, the user asks for all of kcp
		s.visitExportsOfSlices(ctx, current)
	}
	if !s.foundAny.Load() {
		s.visitTrees(ctx, kube.RootWorkspace, current) // root, or a workspace on the way down, may be closed to the user
	}
	switch {
	case s.failed != nil || s.foundAny.Load():
		s.noteRefusals()
		return s.failed
	case len(s.refused) > 0:
		return s.refusal()
	}
	return kube.Absent("no export that api-syncagent serves was found in %d workspaces; name one with --export PATH:NAME", len(s.visited))
}

// visitExportsOfSlices visits the workspaces that the endpoint slices in one workspace point to.
func (s *exportSearch) visitExportsOfSlices(ctx context.Context, path string) {
	all, _ := kube.List[endpointSlice](ctx, kube.Collection{Endpoint: s.KCP.Workspace(path), Path: slicesPath}) // without them, the tree is walked
	for _, slice := range all {
		ref, err := ParseRef(slice.Spec.Export.Path + ":" + slice.Spec.Export.Name)
		if err == nil {
			s.visit(ctx, ref.Workspace)
		}
	}
}

// noteRefusals says that exports may have been missed, although some were found.
func (s *exportSearch) noteRefusals() {
	if closed := s.closed(); len(closed) > 0 {
		s.Emit(event.Note{Area: event.AreaSync, Key: SearchName, Gap: true, Text: fmt.Sprintf(
			"%d workspaces, such as %s, refused the search for exports, so those in and below them are not followed; name the exports with --export PATH:NAME",
			len(closed), closed[0])})
	}
}

// refusal names the first closed workspace, and keeps a few more for doctor.
func (s *exportSearch) refusal() error {
	closed := s.closed()
	refusal := *kube.Explain(s.refused[closed[0]])
	denial := *refusal.Denied
	denial.Others, refusal.Denied = closed[1:min(len(closed), 10)], &denial
	refusal.Detail = "no export found: " + refusal.Detail + ", or name one with --export PATH:NAME, or point the context at its workspace"
	return &refusal
}

// lookForExports follows a workspace if it has an export with an agent.
func (s *exportSearch) lookForExports(ctx context.Context, path string) error {
	exports, err := kube.List[apiExport](ctx, kube.Collection{Endpoint: s.KCP.Workspace(path), Path: exportsPath})
	if slices.ContainsFunc(exports, apiExport.hasAgent) {
		s.foundAny.Store(true)
		s.found(path)
	}
	return err
}
