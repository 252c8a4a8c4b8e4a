package watch

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/clock"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
)

const (
	// walkRate paces the search, in workspaces a second. Each costs two requests.
	walkRate    = 25
	walkWorkers = 8
	// searchAgain is the pause after a search that found nothing.
	searchAgain = 30 * time.Second
)

// SearchName is the search's name among the sources.
const SearchName = "search for exports"

type workspace struct {
	kube.Object
	Spec struct {
		Cluster string    `json:"cluster"`
		Mount   *struct{} `json:"mount"`
	} `json:"spec"`
	Status struct {
		Phase string `json:"phase"`
	} `json:"status"`
}

// findExports follows the exports of the current workspace, or else of every workspace in which a walk of the tree finds any.
func (w *Watcher) findExports() func(context.Context) {
	source := w.Announce(event.Health{Area: event.AreaSync, Name: SearchName, Helper: true})
	return func(ctx context.Context) {
		var followers sync.WaitGroup
		defer followers.Wait()
		followed := map[string]bool{}
		var backoff kube.Backoff
		for {
			s := search{Watcher: w, source: source, refused: map[string]error{}, found: func(path string) {
				if !followed[path] {
					followed[path] = true
					follow := w.followProvider(path, nil)
					followers.Go(func() { follow(ctx) })
				}
			}}
			err := s.run(ctx)
			if ctx.Err() != nil {
				return
			}
			source.Report(err)
			if err == nil || !backoff.Wait(ctx, err) || s.visited > 1 && !clock.Sleep(ctx, searchAgain) {
				return
			}
		}
	}
}

type search struct {
	*Watcher
	source *kube.Source
	found  func(path string)

	mu      sync.Mutex
	visited int
	hits    int
	// refused holds the workspaces that were closed to the user, and failed is the first other failure.
	refused map[string]error
	failed  error
}

func (s *search) run(ctx context.Context) error {
	current := cmp.Or(s.KCP.Path, kube.RootWorkspace)
	if s.look(ctx, current); s.hits > 0 || s.failed != nil {
		return s.failed
	}
	limiter, slots := rate.NewLimiter(walkRate, 2*walkRate), make(chan struct{}, walkWorkers)
	var visits sync.WaitGroup
	var seen sync.Map
	var visit func(path string)
	visit = func(path string) {
		if _, again := seen.LoadOrStore(path, true); again {
			return
		}
		visits.Go(func() {
			slots <- struct{}{}
			defer func() { <-slots }()
			if limiter.Wait(ctx) != nil {
				return
			}
			if path != current {
				s.look(ctx, path)
			}
			for _, child := range s.children(ctx, path) {
				visit(child)
			}
		})
	}
	visit(kube.RootWorkspace)
	visit(current) // root, or a workspace on the way down, may be closed to the user
	visits.Wait()
	switch {
	case s.failed != nil || s.hits > 0:
		s.noteRefusals()
		return s.failed
	case len(s.refused) > 0:
		return s.refusal()
	}
	return kube.Absent("no export that api-syncagent serves was found in %d workspaces; name one with --export PATH:NAME", s.visited)
}

// noteRefusals says that exports may have been missed, although some were found.
func (s *search) noteRefusals() {
	if len(s.refused) > 0 {
		s.Emit(event.Note{Area: event.AreaSync, Key: SearchName, Gap: true, Text: fmt.Sprintf(
			"%d workspaces, such as %s, refused the search for exports, so those in and below them are not followed; name the exports with --export PATH:NAME",
			len(s.refused), slices.Min(slices.Collect(maps.Keys(s.refused))))})
	}
}

// refusal names the first closed workspace, and keeps a few more for doctor.
func (s *search) refusal() error {
	closed := slices.Sorted(maps.Keys(s.refused))
	refusal := *kube.Explain(s.refused[closed[0]])
	denial := *refusal.Denied
	denial.Others, refusal.Denied = closed[1:min(len(closed), 10)], &denial
	refusal.Detail = "no export found: " + refusal.Detail + ", or name one with --export PATH:NAME"
	return &refusal
}

// look follows a workspace if it has an export with an agent.
func (s *search) look(ctx context.Context, path string) {
	exports, err := kube.List[apiExport](ctx, kube.Collection{Endpoint: s.KCP.Workspace(path), Path: exportsPath})
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.visited++; s.visited%(2*walkRate) == 0 {
		s.source.Progress(fmt.Sprintf("%d workspaces searched so far; --export PATH:NAME skips the search", s.visited))
	}
	if slices.ContainsFunc(exports, apiExport.hasAgent) {
		s.hits++
		s.found(path)
	}
	s.note(path, err)
}

func (s *search) children(ctx context.Context, path string) []string {
	children, err := kube.List[workspace](ctx, kube.Collection{Endpoint: s.KCP.Workspace(path), Path: "/apis/tenancy.kcp.io/v1alpha1/workspaces"})
	if !kube.Is(err, event.Absent) { // not every type of workspace can have children
		s.mu.Lock()
		s.note(path, err)
		s.mu.Unlock()
	}
	var paths []string
	for _, child := range children {
		if child.Status.Phase == "Ready" && child.Spec.Mount == nil {
			paths = append(paths, path+":"+child.Metadata.Name)
			s.Emit(event.Path{Cluster: child.Spec.Cluster, Path: paths[len(paths)-1]})
		}
	}
	return paths
}

func (s *search) note(path string, err error) {
	switch {
	case err == nil:
	case kube.Explain(err).Denied != nil:
		s.refused[path] = cmp.Or(s.refused[path], err)
	case !kube.Is(err, event.Absent) || path == kube.RootWorkspace:
		s.failed = cmp.Or(s.failed, s.KCP.NotKCP(err))
	}
}
