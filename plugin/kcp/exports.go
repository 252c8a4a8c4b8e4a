package kcp

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"golang.org/x/time/rate"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source/task"
)

// Exports is the source that follows APIExports and their endpoints.
type Exports struct {
	source.Env
	KCP *KCP
	// Named are the exports to follow. Without any, the workspaces are searched for those that IsServed selects.
	Named    []Ref
	IsServed func(export kube.Meta) bool
	// IsIncidental, if set, selects those of the exports found that the run can do without. Their sources are optional.
	IsIncidental func(export kube.Meta) bool
	// SyncerNames says what IsServed looks for, in the error of a search that finds nothing.
	SyncerNames string
	// Clues, if set, asks the service clusters where a search should look first.
	Clues func(context.Context) Clues
	// Changed is told all the exports whenever one may have changed. Its calls never overlap.
	Changed func(ctx context.Context, all []Export)

	// The walks share their pace, what they know of slices, and the logical clusters whose paths they have emitted.
	pace      *rate.Limiter
	sliceless sync.Map
	toldPaths sync.Map

	invalid invalidBindings

	// mu guards providers and all that they hold. It is held during Changed.
	mu        sync.Mutex
	providers map[string]*provider
	// joined holds the keys of providers, in the order in which they came.
	joined []string
	// tooMany is the last note on there being more than mostExports.
	tooMany event.Note
}

// Start implements source.Source.
func (x *Exports) Start() func(context.Context) {
	x.providers, x.pace = map[string]*provider{}, rate.NewLimiter(walkRate, 3*smallKCP)
	if len(x.Named) == 0 {
		return x.findExports()
	}
	named := map[string][]string{}
	for _, ref := range x.Named {
		named[ref.Workspace] = append(named[ref.Workspace], ref.Name)
	}
	var runs []func(context.Context)
	for workspace, names := range named {
		runs = append(runs, x.followProvider(workspace, names, false))
	}
	return task.All(runs...)
}

func (x *Exports) isNeeded(e Export) bool {
	return x.IsIncidental == nil || !x.IsIncidental(e.Metadata)
}

// update makes a change to the providers, and passes on the exports that result.
func (x *Exports) update(ctx context.Context, change func()) {
	x.mu.Lock()
	defer x.mu.Unlock()
	change()
	var all []Export
	for _, workspace := range x.joined {
		all = append(all, x.providers[workspace].followed(workspace, x.IsServed)...)
	}
	all = x.withinLimit(all)
	slices.SortStableFunc(all, func(a, b Export) int { return strings.Compare(a.Workspace, b.Workspace) })
	x.Changed(ctx, all)
}

// withinLimit leaves out the exports that a search has found beyond mostExports, and says so.
func (x *Exports) withinLimit(all []Export) []Export {
	hasTooMany := len(x.Named) == 0 && len(all) > mostExports
	note := event.Note{Area: event.AreaSync, Key: "too many exports"}
	if hasTooMany {
		note.Gap = slices.ContainsFunc(all[mostExports:], x.isNeeded)
		note.Text = fmt.Sprintf("only the first %d exports that were found are followed; name those that you want with --export PATH:NAME", mostExports)
		all = all[:mostExports]
	}
	if note.Text != x.tooMany.Text || note.Gap != x.tooMany.Gap {
		x.tooMany = note
		x.Emit(note)
	}
	return all
}

// followProvider keeps track of a workspace's exports and their endpoints.
func (x *Exports) followProvider(workspace string, named []string, optional bool) func(context.Context) {
	p := &provider{named: named, elsewhere: map[string]map[string][]endpointSlice{}}
	x.mu.Lock()
	x.providers[workspace], x.joined = p, append(x.joined, workspace)
	x.mu.Unlock()
	var searches sliceSearches
	in := x.KCP.Workspace(workspace)
	exports := x.Announce(event.Health{Area: event.AreaSync, Name: "exports in " + workspace, Optional: optional, Helper: true, Configuration: true})
	endpoints := x.Announce(event.Health{Area: event.AreaSync, Name: "endpoint slices in " + workspace, Optional: optional, Helper: true, Configuration: true})
	explain := func(err error) error {
		if source.Is(err, event.Absent) {
			return fmt.Errorf("there is no workspace %s, or context %q is not kcp; check --export and --context", workspace, x.KCP.Name())
		}
		return err
	}
	followExports := func(ctx context.Context) {
		kube.Mirror(ctx, x.Env, kube.Collection{Endpoint: in, Path: exportsPath}, func(err error) { exports.ReportFailure(explain(err)) }, func(all []apiExport) {
			x.update(ctx, func() { p.exports = all })
			x.keepSliceSearches(ctx, &searches, workspace, p)
			exports.Report(missingExport(workspace, named, all))
		})
	}
	followSlices := func(ctx context.Context) {
		kube.Mirror(ctx, x.Env, kube.Collection{Endpoint: in, Path: slicesPath}, func(err error) { endpoints.Report(explain(err)) }, func(all []endpointSlice) {
			x.update(ctx, func() { p.slices, p.slicesListed = all, true })
			x.keepSliceSearches(ctx, &searches, workspace, p)
		})
	}
	return func(ctx context.Context) {
		_, _ = x.KCP.Shards(ctx) // only to call them by name, where that is allowed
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
