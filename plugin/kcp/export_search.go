package kcp

import (
	"context"
	"fmt"
	"net/url"
	"sync"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source/clock"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source/task"
)

const (
	// searchName is the search's name among the sources, and the key of its note on refusals.
	searchName = "search for exports"
	// progressKey is the key of the note on how far a long walk is.
	progressKey = "progress of the " + searchName
)

// Clues is what service clusters tell of the exports that they serve.
type Clues struct {
	// Clusters are logical clusters that copies name. Their bindings lead to the exports.
	Clusters []string
	// Suffice reports whether all that the service clusters publish is in some exports. It is nil if that cannot be told.
	Suffice func([]Export) bool
}

// findExports announces the search for exports, and returns the function that runs it until it has found some.
func (x *Exports) findExports() func(context.Context) {
	reporter := x.Announce(event.Health{Area: event.AreaSync, Name: searchName, Helper: true, Role: event.ExportSearch})
	return func(ctx context.Context) {
		found := &foundProviders{Exports: x, followed: map[string]bool{}, leftOut: map[string]bool{}, first: make(chan struct{})}
		defer found.followers.Wait()
		var backoff source.Backoff
		for {
			s := &exportSearch{found: found, reporter: reporter}
			s.walk = x.newWalk(s.lookForExports)
			err := s.search(ctx)
			if ctx.Err() != nil {
				return
			}
			s.noteRefusals() // before the report, which lets the run begin
			reporter.Report(err)
			s.dropProgress()
			if s.listedAll && err != nil {
				select {
				case <-found.first:
					reporter.Report(nil)
				case <-ctx.Done():
				}
			}
			if err == nil || s.listedAll || !backoff.Wait(ctx, err) {
				return
			}
			walked := len(s.visited) > 1 // a walk costs too much to repeat at the pace of a backoff
			if walked && !clock.Sleep(ctx, searchAgain) {
				return
			}
		}
	}
}

// exportSearch is one search for exports, from the cheapest source to the dearest.
type exportSearch struct {
	*walk
	found    *foundProviders
	reporter *source.Reporter
	// isWide says that the search has gone beyond what the context's workspace has and names.
	isWide bool
	// listedAll says that the exports of all workspaces are being watched.
	listedAll bool
	// isLong says that the walk has gone on in the background.
	isLong bool
}

func (s *exportSearch) search(ctx context.Context) error {
	current := s.KCP.CurrentWorkspace()
	s.add(current)
	s.visit(ctx, current)
	if _, failed := s.outcome(); failed != nil || s.contextSuffices(ctx, current) {
		return failed
	}

	s.isWide = true
	s.add(RootWorkspace)
	task.All(
		func(ctx context.Context) {
			s.followClues(ctx) // first, so that the limit on providers never leaves theirs out
			s.listedAll = s.found.followAll(ctx)
		},
		s.addTree,
	)(ctx)
	if s.listedAll {
		clear(s.failures)
		return s.nothingFound("any workspace")
	}
	s.run(ctx, s.goOnInBackground)

	closed, failed := s.outcome()
	switch {
	case failed != nil:
		return failed
	case s.found.isEmpty() && len(closed) > 0:
		return s.refusal(closed)
	}
	return s.nothingFound(fmt.Sprintf("%d workspaces", len(s.exists)))
}

// contextSuffices reports whether the user means just the exports that the context's workspace has, or that its slices name.
func (s *exportSearch) contextSuffices(ctx context.Context, current string) bool {
	if current == RootWorkspace {
		// From root, the user asks for all of kcp, unless they have rights to root's own exports alone.
		if !s.found.hasNeeded() {
			return false
		}
		_, err := kube.List[kube.Object](ctx, kube.Collection{Endpoint: s.KCP.Workspace(current), Path: WorkspacesPath, Limit: 1})
		return source.Is(err, event.Forbidden)
	}
	if !s.found.hasNeeded() {
		all, _ := listIn[endpointSlice](ctx, s.Exports, current, slicesPath) // without them, the search goes on
		for _, slice := range all {
			if ref, err := ParseRef(slice.Spec.Export.Path + ":" + slice.Spec.Export.Name); err == nil {
				s.add(ref.Workspace)
				s.visit(ctx, ref.Workspace)
			}
		}
	}
	_, failed := s.outcome()
	return s.found.hasNeeded() && failed == nil
}

// followClues visits the providers of the workspaces that copies name.
func (s *exportSearch) followClues(ctx context.Context) {
	if s.Clues == nil {
		return
	}
	clues := s.Clues(ctx)
	s.found.setSuffice(clues.Suffice)
	var requests sync.WaitGroup
	for _, cluster := range clues.Clusters {
		requests.Go(func() { s.suggestProvidersOf(ctx, url.PathEscape(cluster)) })
	}
	requests.Wait()
	s.visitSuggested(ctx)
}

// suggestProvidersOf suggests the workspaces whose exports a workspace binds.
func (s *exportSearch) suggestProvidersOf(ctx context.Context, path string) {
	bindings, _ := listIn[Binding](ctx, s.Exports, path, bindingsPath) // they are only a short cut
	for _, b := range bindings {
		export := b.Export()
		if export.Workspace == "" {
			export.Workspace = path
		}
		s.suggest(export)
		s.keepIfInvalid(ctx, path, b, export)
	}
}

// lookForExports follows a workspace if it has an export that a syncer serves.
func (s *exportSearch) lookForExports(ctx context.Context, path string) error {
	exports, err := listIn[apiExport](ctx, s.Exports, path, exportsPath)
	s.found.follow(ctx, path, exports)
	if err == nil && s.isWide {
		s.suggestProvidersOf(ctx, path)
	}
	return err
}

// goOnInBackground lets the run begin, with a note on how far the walk is.
func (s *exportSearch) goOnInBackground(howFar string) {
	s.isLong = true
	note := event.Note{Area: event.AreaSync, Key: progressKey, Gap: !s.found.suffice()}
	meanwhile := "those that the service clusters serve are followed, and others may come"
	if note.Gap {
		meanwhile = "some may be missing"
	}
	note.Text = fmt.Sprintf("the search for exports has covered %s: %s; --export PATH:NAME skips it", howFar, meanwhile)
	s.Emit(note)
	s.reporter.Report(nil)
}

func (s *exportSearch) dropProgress() {
	if s.isLong {
		s.Emit(event.Note{Area: event.AreaSync, Key: progressKey})
	}
}

// noteRefusals says that exports may have been missed, although some were found.
func (s *exportSearch) noteRefusals() {
	if closed, _ := s.outcome(); len(closed) > 0 && s.isWide && !s.found.isEmpty() {
		s.Emit(event.Note{Area: event.AreaSync, Key: searchName, Gap: true, Text: fmt.Sprintf(
			"%d workspaces, such as %s, refused the search for exports, so those in and below them are not followed; name the exports with --export PATH:NAME",
			len(closed), closed[0])})
	}
}

// nothingFound returns an error if that is so.
func (s *exportSearch) nothingFound(where string) error {
	if !s.found.isEmpty() {
		return nil
	}
	return source.Absent("no export that %s serves was found in %s; name one with --export PATH:NAME", s.SyncerNames, where)
}

// refusal names the first closed workspace, and keeps a few more for doctor.
func (s *exportSearch) refusal(closed []string) error {
	denial := *source.Explain(s.failures[closed[0]]).Denied
	denial.Others = closed[1:min(len(closed), 10)]
	denial.Problem = "no export found: " + denial.Problem
	denial.Alternatives = ", or name one with --export PATH:NAME, or point the context at its workspace"
	return kube.Denied(&denial)
}
