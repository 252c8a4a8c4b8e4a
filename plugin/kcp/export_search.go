package kcp

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source/clock"
)

// searchName is the search's name among the sources, and the key of its note.
const searchName = "search for exports"

// findExports follows the exports of the current workspace, or else those that its endpoint slices name,
// or else those of every workspace in which a walk of the tree finds any.
func (x *Exports) findExports() func(context.Context) {
	reporter := x.Announce(event.Health{Area: event.AreaSync, Name: searchName, Helper: true, Role: event.ExportSearch})
	return func(ctx context.Context) {
		var followers sync.WaitGroup
		defer followers.Wait()
		var followed sync.Map
		var backoff source.Backoff
		for {
			s := &exportSearch{found: func(path string) {
				_, again := followed.LoadOrStore(path, true)
				if !again {
					follow := x.followProvider(path, nil)
					followers.Go(func() { follow(ctx) })
				}
			}}
			s.walk = x.newWalk(s.lookForExports, func(text string) { reporter.Progress(text + "; --export PATH:NAME skips the search") })
			err := s.run(ctx)
			if ctx.Err() != nil {
				return
			}
			reporter.Report(err)
			if err == nil || !backoff.Wait(ctx, err) {
				return
			}
			walked := len(s.visited) > 1 // a walk costs too much to repeat at the pace of a backoff
			if walked && !clock.Sleep(ctx, searchAgain) {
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
	current := s.KCP.CurrentWorkspace()
	s.visit(ctx, current)
	if s.foundAny.Load() || s.failed != nil {
		return s.failed
	}
	if current != RootWorkspace { // from root, the user asks for all of kcp
		s.visitExportsOfSlices(ctx, current)
	}
	if !s.foundAny.Load() {
		s.visitTrees(ctx, RootWorkspace, current) // root, or a workspace on the way down, may be closed to the user
	}
	switch {
	case s.failed != nil || s.foundAny.Load():
		s.noteRefusals()
		return s.failed
	case len(s.refused) > 0:
		return s.refusal()
	}
	return source.Absent("no export that %s serves was found in %d workspaces; name one with --export PATH:NAME", s.SyncerNames, len(s.visited))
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
		s.Emit(event.Note{Area: event.AreaSync, Key: searchName, Gap: true, Text: fmt.Sprintf(
			"%d workspaces, such as %s, refused the search for exports, so those in and below them are not followed; name the exports with --export PATH:NAME",
			len(closed), closed[0])})
	}
}

// refusal names the first closed workspace, and keeps a few more for doctor.
func (s *exportSearch) refusal() error {
	closed := s.closed()
	denial := *source.Explain(s.refused[closed[0]]).Denied
	denial.Others = closed[1:min(len(closed), 10)]
	denial.Problem = "no export found: " + denial.Problem
	denial.Alternatives = ", or name one with --export PATH:NAME, or point the context at its workspace"
	return kube.Denied(&denial)
}

// lookForExports follows a workspace if it has an export that a syncer serves.
func (s *exportSearch) lookForExports(ctx context.Context, path string) error {
	exports, err := kube.List[apiExport](ctx, kube.Collection{Endpoint: s.KCP.Workspace(path), Path: exportsPath})
	if slices.ContainsFunc(exports, func(e apiExport) bool { return s.IsServed(e.Metadata) }) {
		s.foundAny.Store(true)
		s.found(path)
	}
	return err
}
