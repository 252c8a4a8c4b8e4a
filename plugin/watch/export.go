package watch

import (
	"context"
	"fmt"
	"regexp"
	"slices"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source/task"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/syncer/syncagent"
)

const (
	exportsPath = "/apis/apis.kcp.io/v1alpha1/apiexports"
	slicesPath  = "/apis/apis.kcp.io/v1alpha1/apiexportendpointslices"
)

// Ref names an APIExport.
type Ref struct{ Workspace, Name string }

func (r Ref) String() string { return r.Workspace + ":" + r.Name }

var refPattern = regexp.MustCompile(`^(?:([a-z0-9:-]+):)?([a-z0-9.-]+)$`)

// ParseRef reads PATH:NAME. Without a path, the export is in the current workspace.
func ParseRef(text string) (Ref, error) {
	match := refPattern.FindStringSubmatch(text)
	if match == nil {
		return Ref{}, fmt.Errorf("--export %q is not PATH:NAME, as in root:provider:example.com", text)
	}
	return Ref{match[1], match[2]}, nil
}

type endpointURL struct {
	URL string `json:"url"`
}

type apiExport struct {
	kube.Object
	Spec struct {
		Schemas []string `json:"latestResourceSchemas"`
	} `json:"spec"`
	Status struct {
		// Before v0.28, kcp makes no endpoint slice.
		VirtualWorkspaces []endpointURL `json:"virtualWorkspaces"`
	} `json:"status"`
}

// hasAgent tells the exports that api-syncagent fills from kcp's own and any others.
func (e apiExport) hasAgent() bool { return e.Metadata.Annotations[syncagent.AgentName] != "" }

// export is an APIExport with its virtual workspace on each shard.
type export struct {
	Ref
	// paths are the names by which a slice in another workspace may point to the export's.
	paths []string
	// cluster is the id of the export's workspace.
	cluster   string
	agent     string
	schemas   []string
	endpoints []string
	// complete says that no shard with a binding is missing from endpoints.
	complete bool
	// needsSearch says that the export's own workspace is known not to tell all its endpoints.
	needsSearch bool
}

// provider is a workspace that has exports. The watcher's lock guards it.
type provider struct {
	// named holds the exports that the user asked for. Without any, all that have an agent are followed.
	named   []string
	exports []apiExport
	// slices are those in the workspace itself, once slicesListed is set.
	slices       []endpointSlice
	slicesListed bool
	// elsewhere holds the slices in other workspaces, by the export's name and that workspace.
	elsewhere map[string]map[string][]endpointSlice
}

func (p *provider) followed(workspace string) []export {
	var followed []export
	for _, found := range p.exports {
		name, annotations := found.Metadata.Name, found.Metadata.Annotations
		if !slices.Contains(p.named, name) && (p.named != nil || !found.hasAgent()) {
			continue
		}
		e := export{Ref: Ref{workspace, name}, cluster: annotations[kube.ClusterAnnotation], agent: annotations[syncagent.AgentName], schemas: found.Spec.Schemas}
		e.paths = slices.DeleteFunc([]string{workspace, annotations[kube.PathAnnotation], e.cluster}, func(path string) bool { return path == "" })
		endpoints := slices.Clone(found.Status.VirtualWorkspaces)
		e.complete = len(endpoints) > 0
		e.needsSearch = p.slicesListed && !e.complete && !slices.ContainsFunc(p.localSlicesFor(e), endpointSlice.isComplete)
		for _, slice := range p.slicesFor(e) {
			endpoints = append(endpoints, slice.Status.Endpoints...)
			e.complete = e.complete || slice.isComplete()
		}
		for _, endpoint := range endpoints {
			e.endpoints = append(e.endpoints, endpoint.URL)
		}
		slices.Sort(e.endpoints)
		e.endpoints = slices.Compact(e.endpoints)
		followed = append(followed, e)
	}
	return followed
}

// localSlicesFor returns an export's slices in its own workspace, where they need no path.
func (p *provider) localSlicesFor(e export) []endpointSlice {
	return slicesOf(p.slices, e.Name, append([]string{""}, e.paths...))
}

// slicesFor returns all of an export's slices that are known.
func (p *provider) slicesFor(e export) []endpointSlice {
	all := p.localSlicesFor(e)
	for _, found := range p.elsewhere[e.Name] {
		all = append(all, found...)
	}
	return all
}

// followProvider keeps track of a workspace's exports and their endpoints.
func (w *Watcher) followProvider(workspace string, named []string) func(context.Context) {
	p := &provider{named: named, elsewhere: map[string]map[string][]endpointSlice{}}
	var searches sliceSearches
	in := w.KCP.Workspace(workspace)
	exports := w.Announce(event.Health{Area: event.AreaSync, Name: "exports in " + workspace, Helper: true, Configuration: true})
	endpoints := w.Announce(event.Health{Area: event.AreaSync, Name: "endpoint slices in " + workspace, Helper: true, Configuration: true})
	explain := func(err error) error {
		if kube.Is(err, event.Absent) {
			return fmt.Errorf("there is no workspace %s, or context %q is not kcp; check --export and --context", workspace, w.KCP.Name())
		}
		return err
	}
	followExports := func(ctx context.Context) {
		kube.Mirror(ctx, w.Env, kube.Collection{Endpoint: in, Path: exportsPath}, func(err error) { exports.ReportFailure(explain(err)) }, func(all []apiExport) {
			w.replan(ctx, func() { p.exports, w.providers[workspace] = all, p })
			w.keepSliceSearches(ctx, &searches, workspace, p)
			exports.Report(missingExport(workspace, named, all))
		})
	}
	followSlices := func(ctx context.Context) {
		kube.Mirror(ctx, w.Env, kube.Collection{Endpoint: in, Path: slicesPath}, func(err error) { endpoints.Report(explain(err)) }, func(all []endpointSlice) {
			w.replan(ctx, func() { p.slices, p.slicesListed = all, true })
			w.keepSliceSearches(ctx, &searches, workspace, p)
		})
	}
	return func(ctx context.Context) {
		_, _ = w.KCP.Shards(ctx) // only to call them by name, where that is allowed
		task.All(followExports, followSlices)(ctx)
		searches.tasks.Wait()
	}
}

func missingExport(workspace string, named []string, all []apiExport) error {
	var names []string
	for _, e := range all {
		names = append(names, e.Metadata.Name)
	}
	for _, name := range named {
		if !slices.Contains(names, name) {
			return fmt.Errorf("workspace %s has no APIExport %q, but has %q; check --export", workspace, name, names)
		}
	}
	return nil
}

// followIn follows a collection in an export's virtual workspace.
func followIn(ctx context.Context, w *Watcher, e export, address, path string, source *kube.Source, apply func(kube.Update[kube.Object])) {
	c := kube.Collection{Path: path}
	if kube.Retry(ctx, source.Report, func() (err error) {
		c.Endpoint, err = w.reach(ctx, e, address)
		return err
	}) {
		kube.Follow(ctx, w.Env, c, source.Report, apply)
	}
}
