package kcp

import (
	"slices"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
)

// provider is a workspace that has exports. Exports.mu guards it.
type provider struct {
	// named holds the exports that the user asked for. Without any, all that a syncer serves are followed.
	named   []string
	exports []apiExport
	// slices are those in the workspace itself, once slicesListed is set.
	slices       []endpointSlice
	slicesListed bool
	// elsewhere holds the slices in other workspaces, by the export's name and that workspace.
	elsewhere map[string]map[string][]endpointSlice
}

// followed returns the exports that are named or, if none is, those that a syncer serves.
func (p *provider) followed(workspace string, isServed func(kube.Meta) bool) []Export {
	var followed []Export
	for _, found := range p.exports {
		name, annotations := found.Metadata.Name, found.Metadata.Annotations
		if !slices.Contains(p.named, name) && (p.named != nil || !isServed(found.Metadata)) {
			continue
		}
		e := Export{Ref: Ref{workspace, name}, cluster: annotations[kube.ClusterAnnotation], Metadata: found.Metadata, Schemas: found.Spec.Schemas}
		e.Claims = claimNames(found.Spec.Claims)
		e.paths = slices.DeleteFunc([]string{workspace, annotations[PathAnnotation], e.cluster}, func(path string) bool { return path == "" })
		endpoints := slices.Clone(found.Status.VirtualWorkspaces)
		e.Complete = len(endpoints) > 0
		e.needsSearch = p.slicesListed && !e.Complete && !slices.ContainsFunc(p.localSlicesFor(e), endpointSlice.isComplete)
		for _, slice := range p.slicesFor(e) {
			endpoints = append(endpoints, slice.Status.Endpoints...)
			e.Complete = e.Complete || slice.isComplete()
		}
		for _, endpoint := range endpoints {
			e.Endpoints = append(e.Endpoints, endpoint.URL)
		}
		slices.Sort(e.Endpoints)
		e.Endpoints = slices.Compact(e.Endpoints)
		followed = append(followed, e)
	}
	return followed
}

// localSlicesFor returns an export's slices in its own workspace, where they need no path.
func (p *provider) localSlicesFor(e Export) []endpointSlice {
	return slicesOf(p.slices, e.Name, append([]string{""}, e.paths...))
}

// slicesFor returns all of an export's slices that are known.
func (p *provider) slicesFor(e Export) []endpointSlice {
	all := p.localSlicesFor(e)
	for _, found := range p.elsewhere[e.Name] {
		all = append(all, found...)
	}
	return all
}
