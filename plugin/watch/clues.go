package watch

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kcp"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/match"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/syncer"
)

// copiesAsked is how many copies of each published kind are read for clues. One may be left over from a deleted workspace.
const copiesAsked = 5

// CluesFrom returns the function for kcp.Exports.Clues. It reads the publications of the first syncer
// that has Objects, as the Watcher does unasked, and a few copies of each.
func CluesFrom(syncers []syncer.Syncer, services []*kube.Cluster) func(context.Context) kcp.Clues {
	objects := syncers[slices.IndexFunc(syncers, func(s syncer.Syncer) bool { return s.Objects != nil })].Objects
	return func(ctx context.Context) kcp.Clues {
		catalog, errs := objects.NewCatalog(services), make([]error, len(services))
		var requests sync.WaitGroup
		for i := range services {
			requests.Go(func() { errs[i] = catalog.Read(ctx, i) })
		}
		requests.Wait()
		// Secrets are neither read nor measured, so their export need not be found.
		published := slices.DeleteFunc(catalog.Publications(), func(p syncer.Publication) bool { return p.IsSecret })
		origins := make([][]match.Reference, len(published))
		for i, p := range published {
			requests.Go(func() { origins[i] = someOrigins(ctx, services[p.Service].Server, p.CopyKind) })
		}
		requests.Wait()

		var clues kcp.Clues
		for _, origin := range slices.Concat(origins...) {
			if origin.Cluster != "" && !slices.Contains(clues.Clusters, origin.Cluster) {
				clues.Clusters = append(clues.Clusters, origin.Cluster)
			}
		}
		if len(published) == 0 || errors.Join(errs...) != nil {
			return clues
		}
		clues.Suffice = func(exports []kcp.Export) bool {
			for i, p := range published {
				if !slices.ContainsFunc(exports, func(e kcp.Export) bool { return isExportOf(p, origins[i], e, objects.AgentOf(e.Metadata)) }) {
					return false
				}
			}
			return true
		}
		return clues
	}
}

// isExportOf reports whether an export, which an agent may serve, is the one that a publication is for.
// Several exports can have one resource, so the agent must be one that the copies name, if any do.
func isExportOf(p syncer.Publication, origins []match.Reference, e kcp.Export, agent string) bool {
	isAgents := func(origin match.Reference) bool { return origin.Agent == agent || origin.Agent == "" }
	hasResource := slices.ContainsFunc(e.Schemas, func(schema string) bool { return kcp.ResourceOf(schema) == p.Resource })
	return agent != "" && hasResource && (len(origins) == 0 || slices.ContainsFunc(origins, isAgents))
}

// someOrigins returns what a few copies of a kind say of their origins, or nothing if they cannot be read.
func someOrigins(ctx context.Context, server kube.Endpoint, copies syncer.CopyKind) (origins []match.Reference) {
	resource, err := kube.Resolve(ctx, server, copies.Kind)
	if err != nil {
		return nil // the watch of the copies tells
	}
	some, _ := kube.List[kube.Object](ctx, kube.Collection{Endpoint: server, Path: resource.Path, Labels: copies.Marks.PairingLabel, Limit: copiesAsked}) // likewise
	for _, each := range some[:min(len(some), copiesAsked)] {
		meta := each.Metadata
		origins = append(origins, copies.Marks.OriginOf(match.CopyMeta{
			Namespace: meta.Namespace, Name: meta.Name, Labels: match.EntriesOf(meta.Labels), Annotations: match.EntriesOf(meta.Annotations),
		}))
	}
	return origins
}
