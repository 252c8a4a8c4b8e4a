package watch

import (
	"context"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/syncer/syncagent"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/task"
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

type endpointSlice struct {
	kube.Object
	Spec struct {
		Export struct {
			Name string `json:"name"`
			Path string `json:"path"`
		} `json:"export"`
	} `json:"spec"`
	Status struct {
		Endpoints []endpointURL `json:"endpoints"`
	} `json:"status"`
}

// export is an APIExport with its virtual workspace on each shard.
type export struct {
	Ref
	agent     string
	schemas   []string
	endpoints []string
}

// provider is a workspace that has exports.
type provider struct {
	// named holds the exports that the user asked for. Without any, all that have an agent are followed.
	named   []string
	exports []apiExport
	slices  []endpointSlice
}

func (p *provider) followed(workspace string) []export {
	var followed []export
	for _, found := range p.exports {
		name, marks := found.Metadata.Name, found.Metadata.Annotations
		if !slices.Contains(p.named, name) && (p.named != nil || !found.hasAgent()) {
			continue
		}
		endpoints := slices.Clone(found.Status.VirtualWorkspaces)
		for _, slice := range p.slices {
			here := []string{"", workspace, marks[kube.PathAnnotation], marks[kube.ClusterAnnotation]}
			if slice.Spec.Export.Name == name && slices.Contains(here, slice.Spec.Export.Path) {
				endpoints = append(endpoints, slice.Status.Endpoints...)
			}
		}
		e := export{Ref: Ref{workspace, name}, agent: marks[syncagent.AgentName], schemas: found.Spec.Schemas}
		for _, endpoint := range endpoints {
			e.endpoints = append(e.endpoints, endpoint.URL)
		}
		slices.Sort(e.endpoints)
		e.endpoints = slices.Compact(e.endpoints)
		followed = append(followed, e)
	}
	return followed
}

// followProvider keeps track of a workspace's exports and their endpoints.
func (w *Watcher) followProvider(workspace string, named []string) func(context.Context) {
	p := &provider{named: named}
	in := w.KCP.Workspace(workspace)
	exports := w.Announce(event.Health{Area: event.AreaSync, Name: "exports in " + workspace, Helper: true})
	endpoints := w.Announce(event.Health{Area: event.AreaSync, Name: "endpoint slices in " + workspace, Helper: true})
	explain := func(err error) error {
		if kube.Is(err, event.Absent) {
			return fmt.Errorf("there is no workspace %s, or context %q is not kcp; check --export and --context", workspace, w.KCP.Name())
		}
		return err
	}
	followExports := func(ctx context.Context) {
		kube.Mirror(ctx, w.Env, kube.Collection{Endpoint: in, Path: exportsPath}, func(err error) { exports.ReportFailure(explain(err)) }, func(all []apiExport) {
			w.replan(ctx, func() { p.exports, w.providers[workspace] = all, p })
			exports.Report(missingExport(workspace, named, all))
		})
	}
	followSlices := func(ctx context.Context) {
		kube.Mirror(ctx, w.Env, kube.Collection{Endpoint: in, Path: slicesPath}, func(err error) { endpoints.Report(explain(err)) }, func(all []endpointSlice) {
			w.replan(ctx, func() { p.slices = all })
		})
	}
	return func(ctx context.Context) {
		_, _ = w.KCP.Shards(ctx) // only to call them by name, where that is allowed
		task.All(followExports, followSlices)(ctx)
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

// reach returns an export's virtual workspace on one shard, across all logical clusters.
func (w *Watcher) reach(ctx context.Context, e export, address string) (kube.Endpoint, error) {
	// A tenant can write this URL. Anything else on a trusted host is not for it to aim the credentials at.
	u, err := url.Parse(address)
	if err != nil || strings.ContainsAny(address, "?#%") || !strings.Contains(u.Path, "/services/") || strings.Contains(u.Path, "/..") {
		return kube.Endpoint{}, fmt.Errorf("%q is not a virtual workspace; check the endpoint slices of %s", address, e.Ref)
	}
	endpoint, err := w.KCP.Reach(ctx, address)
	right := event.Right{Verbs: []string{"get", "list", "watch"}, Group: "apis.kcp.io", Resource: "apiexports/content"}
	return endpoint.Sub("/clusters/*").GrantedIn(e.Workspace).Needing(right), err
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
