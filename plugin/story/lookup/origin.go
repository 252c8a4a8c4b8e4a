package lookup

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kcp"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/match"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/story"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/watch"
)

// inKCP reads the evidence for an object that is named as in kcp.
func (s *search) inKCP(ctx context.Context, ref story.Ref) (*story.Evidence, error) {
	e, err := s.read(ctx, s.KCP.Workspace(ref.Workspace), ref)
	if err == nil {
		e.Server = source.WithoutLogin(s.KCP.Workspace(e.Workspace).URL) // by its path, if that has been found
		return e, nil
	}
	if source.Explain(err).Denied == nil {
		return nil, err
	}
	// A provider has no rights in its tenants' workspaces, and sees their objects through its export.
	if workspace, found := s.throughExport(ctx, ref); found {
		return s.read(ctx, workspace, ref)
	}
	return nil, &source.Error{State: event.Forbidden, Cause: err, Detail: source.Explain(err).Denied.Problem +
		", or there is no such workspace, and no export in sight shows the object; check --export, or give --workspace the logical cluster's id"}
}

// read gathers the evidence, given a way into the object's workspace.
func (s *search) read(ctx context.Context, workspace kube.Endpoint, ref story.Ref) (*story.Evidence, error) {
	var bindings []kcp.Binding
	var bindingsErr error
	var requests sync.WaitGroup
	requests.Go(func() { bindings, bindingsErr = kcp.ListBindings(ctx, workspace) })
	resource, err := kube.ResolveName(ctx, workspace, ref.Resource)
	requests.Wait()
	if source.Is(err, event.Absent) {
		return nil, s.noResource(ref, bindingsErr)
	} else if err != nil {
		return nil, err
	}
	e := &story.Evidence{Ref: ref, Context: s.KCP.Name(), Server: source.WithoutLogin(workspace.URL), Export: story.Export{Err: bindingsErr}}
	e.Resource = resource.Name()
	if !resource.Namespaced {
		e.Namespace = ""
	}
	s.findSyncer(ctx, e, bindings)
	if strings.HasPrefix(e.Resource+".", "secrets.") || e.Synced.IsSecret {
		return nil, errSecret
	}
	requests.Go(func() { readEvents(ctx, workspace, e, resource.Kind) })
	requests.Go(func() { readNamespace(ctx, workspace, e) })
	defer requests.Wait()
	if err := readOrigin(ctx, workspace, e, resource); err != nil {
		return nil, err
	}
	s.findInPlace(ctx, workspace, e, resource)
	// The copies come after the origin, so that a change which lands meanwhile does not look pending.
	for _, copies := range e.Synced.Copies {
		requests.Go(func() { e.Services[copies.Service].Err = s.readCopy(ctx, e, copies) })
	}
	requests.Wait()
	for _, service := range e.Services {
		for _, object := range service.Copies.Objects { // for a user who may not read the export
			e.Export.Agent = cmp.Or(e.Export.Agent, originOf(e.Syncer.Objects.Marks(), object).Agent)
		}
	}
	e.At = time.Now()
	return e, nil
}

// noResource explains a resource that a workspace does not serve. Every workspace serves APIBindings.
func (s *search) noResource(ref story.Ref, bindingsErr error) error {
	switch {
	case source.Is(bindingsErr, event.Absent):
		return source.Absent("there is no workspace %s, or context %q is not kcp; check --workspace and --context", ref.Workspace, s.KCP.Name())
	case bindingsErr != nil:
		return source.Absent("there is no workspace %s, or it has no resource %q; check --workspace", ref.Workspace, ref.Resource)
	case len(s.Services) == 0:
		return source.Absent("workspace %s has no resource %q; check --workspace, or for a copy's name add --service-context", ref.Workspace, ref.Resource)
	}
	return source.Absent("workspace %s has no resource %q, and no copy is called %s; check --workspace", ref.Workspace, ref.Resource, ref.Name)
}

// findSyncer finds the export that brings the resource, the syncer that serves that, and what the service clusters publish of it.
func (s *search) findSyncer(ctx context.Context, e *story.Evidence, bindings []kcp.Binding) {
	e.Syncer, e.Export.Unserved = s.first, e.Export.Err == nil
	schema, bound := "."+e.Resource, map[string]bool{} // without its binding, the resource is known by name only
	for _, b := range bindings {
		e.Cluster, e.Workspace = b.Metadata.Annotations[kube.ClusterAnnotation], cmp.Or(b.Metadata.Annotations[kcp.PathAnnotation], e.Workspace)
		for _, name := range b.Schemas() {
			bound[name] = true
			if kcp.ResourceOf(name) == e.Resource {
				schema = name
				s.readExport(ctx, e, b)
				e.Export.Schema = name
			}
		}
	}
	c := s.catalogs[e.Syncer.Name]()
	e.Synced = c.Resource(schema, bound)
	if e.Export.Name != "" && e.Synced.Services != nil { // an old syncer does not mark its export
		e.Export.Unserved = false
	}
	if e.Export.Unserved {
		e.Synced.Services, e.Synced.Copies, e.Synced.Publications = nil, nil, nil // they are for another export's resource of this name
	}
	for i, service := range s.Services {
		e.Services = append(e.Services, story.Service{Name: service.Name(), Err: c.errs[i]})
	}
}

func (s *search) readExport(ctx context.Context, e *story.Evidence, b kcp.Binding) {
	ref := b.Export()
	ref.Workspace = cmp.Or(ref.Workspace, e.Workspace)
	meta, err := s.KCP.ExportMeta(ctx, ref)
	e.Export = story.Export{Name: ref.String(), Binding: b.Metadata.Name, UnacceptedClaims: b.Unaccepted(), WritesEvents: b.Accepts(event.EventsClaim), Err: err}
	e.Syncer, e.Export.Agent = s.syncerOf(meta)
	e.Export.Unserved = err == nil && e.Export.Agent == ""
}

// readOrigin reads the object at the version that is synced.
func readOrigin(ctx context.Context, workspace kube.Endpoint, e *story.Evidence, resource kube.Resource) error {
	kind, err := e.Synced.Origins.Kind(ctx) // if the service cluster does not tell, reading its copies fails too
	if err == nil && kind.Version != "" && kind.Version != resource.Version && !e.Export.Unserved {
		resource, err = kube.Resolve(ctx, workspace, kind)
		if err != nil {
			return err
		}
	}
	e.HasStatus = resource.HasStatus
	e.Origin, err = kube.Collection{Endpoint: workspace, Path: resource.PathIn(e.Namespace)}.Get(ctx, e.Name)
	if err == nil {
		e.Cluster = cmp.Or(clusterOf(e.Origin.Objects[0]), e.Cluster)
	} else if !source.Is(err, event.Absent) {
		return err
	}
	return nil
}

func clusterOf(object gjson.Result) string {
	return object.Get("metadata.annotations." + gjson.Escape(kube.ClusterAnnotation)).Str
}

func readEvents(ctx context.Context, workspace kube.Endpoint, e *story.Evidence, kind string) {
	e.Events, e.EventsErr = kube.List[watch.Event](ctx, kube.Collection{
		Endpoint: workspace, Path: kube.Resource{Path: "/api/v1/events"}.PathIn(e.Namespace),
		Fields: fields.SelectorFromSet(fields.Set{"involvedObject.kind": kind, "involvedObject.name": e.Name}).String(),
	})
}

func readNamespace(ctx context.Context, workspace kube.Endpoint, e *story.Evidence) {
	if e.Namespace != "" && slices.ContainsFunc(e.Synced.Services, func(s match.Service) bool { return s.FiltersNamespaces }) {
		namespace, err := kube.Get[kube.Object](ctx, workspace, "/api/v1/namespaces/"+url.PathEscape(e.Namespace))
		e.NamespaceLabels, e.NamespaceErr = namespace.Metadata.Labels, err
	}
}
