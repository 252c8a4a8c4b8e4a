// Package lookup reads the evidence for one object's story. It gets single objects, and lists only by selectors,
// but for a service cluster's publications, one workspace's APIBindings or namespaces, and the kind of an object whose
// status does not tell how it is answered. It never reads a Secret.
package lookup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/api/validate/content"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kcp"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/story"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/syncer"
)

var errSecret = errors.New("that is a Secret, and no Secret is ever read; ask about the object that it belongs to")

// Finder looks objects up. It is safe for concurrent use.
type Finder struct {
	KCP      *kcp.KCP
	Services []*kube.Cluster
	// Exports are those that the user named.
	Exports []kcp.Ref
	// Syncers must have one with Objects.
	Syncers []syncer.Syncer

	// mu guards followed, which keeps the result of a search for exports.
	mu       sync.Mutex
	followed []kcp.Export
}

// Query is an object as the user named it: in kcp, or by its copy. An empty Workspace is the current one.
type Query struct {
	story.Ref
	// DefaultNamespace is for when no Namespace is given.
	DefaultNamespace string
}

var workspacePattern = regexp.MustCompile(`^[a-z0-9:-]*$`)

// Validate refuses what can name no object, and Secrets.
func (q Query) Validate() error {
	resource, _, _ := strings.Cut(strings.ToLower(q.Resource), ".")
	switch {
	case resource == "secret" || resource == "secrets":
		return errSecret
	case resource == "" || q.Name == "" || content.IsPathSegmentName(q.Name) != nil:
		return fmt.Errorf("%q is not RESOURCE/NAME, as in widget/blue", q.Resource+"/"+q.Name)
	case content.IsPathSegmentName(q.Namespace) != nil:
		return fmt.Errorf("-n %q is no namespace", q.Namespace)
	case !workspacePattern.MatchString(q.Workspace):
		return fmt.Errorf("--workspace %q is neither a path, as root:acme:web, nor a logical cluster's id", q.Workspace)
	}
	return nil
}

// search is one call of Find.
type search struct {
	*Finder
	// catalogs returns a syncer's catalog by the syncer's name, and reads it the first time.
	catalogs map[string]func() catalog
	// first is the syncer that is assumed if the export does not tell.
	first syncer.Syncer
}

// catalog has, for each service cluster, why its publications could not be read.
type catalog struct {
	syncer.Catalog
	errs []error
}

// Find reads the evidence. An object that does not exist is no error.
func (f *Finder) Find(ctx context.Context, q Query) (*story.Evidence, error) {
	if err := q.Validate(); err != nil {
		return nil, err
	}
	if f.KCP == nil {
		return nil, kube.ErrNoKubeconfig
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s := f.newSearch(ctx)
	ref := q.Ref
	ref.Workspace, ref.Namespace = cmp.Or(q.Workspace, f.KCP.CurrentWorkspace()), cmp.Or(q.Namespace, q.DefaultNamespace)
	e, err := s.inKCP(ctx, ref)
	if err == nil && e.Exists() || errors.Is(err, errSecret) || source.Is(err, event.Unreachable) {
		return e, err
	}
	other, otherErr := s.byServiceNames(ctx, q, ref, e)
	if otherErr != nil || other == ref {
		return e, cmp.Or(otherErr, err)
	}
	e, err = s.inKCP(ctx, other)
	switch {
	case err != nil && other.Name != q.Name:
		return nil, fmt.Errorf("%s is the copy of %s, but %w", q.Name, other, err)
	case err == nil && q.Workspace != "" && q.Workspace != e.Workspace && q.Workspace != e.Cluster:
		return nil, fmt.Errorf("%s is the copy of %s; leave out --workspace", q.Name, e.Ref)
	}
	return e, err
}

func (f *Finder) newSearch(ctx context.Context) *search {
	s := &search{Finder: f, catalogs: map[string]func() catalog{}}
	for _, each := range f.Syncers {
		if each.Objects == nil {
			continue
		}
		s.catalogs[each.Name] = sync.OnceValue(func() catalog { return f.readCatalog(ctx, each.Objects) })
		if s.first.Objects == nil {
			s.first = each
			go s.catalogs[each.Name]() // beside the first requests to kcp
		}
	}
	return s
}

func (f *Finder) readCatalog(ctx context.Context, objects syncer.Objects) catalog {
	c := catalog{objects.NewCatalog(f.Services), make([]error, len(f.Services))}
	var requests sync.WaitGroup
	for i := range f.Services {
		requests.Go(func() {
			if err := c.Read(ctx, i); !source.Is(err, event.Absent) { // without the syncer, it publishes nothing
				c.errs[i] = err
			}
		})
	}
	requests.Wait()
	return c
}

// syncerOf returns the syncer that serves an export, and the name of its instance, which is empty if none does.
func (s *search) syncerOf(export kube.Meta) (syncer.Syncer, string) {
	for _, each := range s.Syncers {
		if each.Objects != nil && each.Objects.AgentOf(export) != "" {
			return each, each.Objects.AgentOf(export)
		}
	}
	return s.first, ""
}
