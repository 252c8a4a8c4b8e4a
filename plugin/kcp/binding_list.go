package kcp

import (
	"context"
	"net/url"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
)

// ListBindings returns the APIBindings of one workspace.
func ListBindings(ctx context.Context, workspace kube.Endpoint) ([]Binding, error) {
	return kube.List[Binding](ctx, kube.Collection{Endpoint: workspace, Path: bindingsPath})
}

// Export returns the export that is bound. Its Workspace is empty if that is the binding's own.
func (b Binding) Export() Ref { return Ref{b.Spec.Reference.Export.Path, b.Spec.Reference.Export.Name} }

// Schemas names the APIResourceSchemas of the resources that are bound.
func (b Binding) Schemas() (names []string) {
	for _, bound := range b.Status.BoundResources {
		names = append(names, bound.Schema.Name)
	}
	return names
}

// ExportMeta reads an export's metadata, which tells which syncer serves it.
func (k *KCP) ExportMeta(ctx context.Context, ref Ref) (kube.Meta, error) {
	export, err := kube.Get[kube.Object](ctx, k.Workspace(url.PathEscape(ref.Workspace)), exportsPath+"/"+url.PathEscape(ref.Name))
	return export.Metadata, err
}
