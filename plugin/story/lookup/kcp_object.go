package lookup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kcp"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/lifecycle"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/story"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/view"
)

// FindKCPObject reads the evidence for a Ref that story.Ref.AsKCPObject has returned. An object that does not exist is no error.
func (f *Finder) FindKCPObject(ctx context.Context, ref story.Ref) (*story.KCPEvidence, error) {
	if err := (Query{Ref: ref}).Validate(); err != nil {
		return nil, err
	}
	if ref.Resource == view.WorkspaceResource && ref.Name == kcp.RootWorkspace {
		return nil, errors.New("root has no Workspace object; name a workspace below it, as in workspace/root:acme")
	}
	if f.KCP == nil {
		return nil, kube.ErrNoKubeconfig
	}
	ref.Workspace = cmp.Or(ref.Workspace, f.KCP.CurrentWorkspace())
	e := &story.KCPEvidence{
		Ref: ref, Context: f.KCP.Name(),
		ServerOf: func(workspace string) string { return source.WithoutLogin(f.KCP.Workspace(workspace).URL) },
	}
	kind, path := event.BindingKind, lifecycle.BindingsPath
	if ref.Resource == view.WorkspaceResource {
		kind, path = event.WorkspaceKind, kcp.WorkspacesPath
	}
	var err error
	e.Object, err = f.get(ctx, ref.Workspace, path, ref.Name)
	e.At = time.Now()
	switch {
	case source.Is(err, event.Absent):
		return e, nil
	case source.Is(err, event.Forbidden):
		return nil, fmt.Errorf("%w; or there is no workspace %s", err, ref.Workspace)
	case err != nil:
		return nil, err
	}
	raw := []byte(e.Object.Objects[0].Raw)
	o, err := lifecycle.Decode(kind, raw)
	if err == nil && kind == event.BindingKind {
		err = json.Unmarshal(raw, &e.Binding)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", ref, err)
	}
	e.Usable = o.State == lifecycle.Usable
	e.Standing.Unsettled = event.Unsettled{LifecycleScope: o.LifecycleScope, Name: o.Name, Op: o.State.Op(), Hold: o.Hold}
	if !o.Since.IsZero() {
		e.Standing.Since = o.Since.Add(-e.Object.Skew)
	}
	if export := e.Binding.Export(); kind == event.BindingKind {
		e.Backing, e.BackingErr = f.get(ctx, cmp.Or(export.Workspace, ref.Workspace), "/apis/apis.kcp.io/v1alpha1/apiexports", export.Name)
	} else if o.Cluster != "" {
		e.Backing, e.BackingErr = f.get(ctx, o.Cluster, "/apis/core.kcp.io/v1alpha1/logicalclusters", "cluster")
	}
	if o.Cluster != "" && o.State == lifecycle.Deleting && o.Hold.Condition != "" {
		e.Namespaces, e.NamespacesErr = kube.Collection{Endpoint: f.KCP.Workspace(url.PathEscape(o.Cluster)), Path: "/api/v1/namespaces"}.Select(ctx)
	}
	return e, nil
}

func (f *Finder) get(ctx context.Context, workspace, collection, name string) (kube.Answer, error) {
	return kube.Collection{Endpoint: f.KCP.Workspace(url.PathEscape(workspace)), Path: collection}.Get(ctx, name)
}
