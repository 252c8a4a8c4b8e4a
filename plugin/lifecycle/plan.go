package lifecycle

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kcp"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
)

// known is what the watches are planned from.
type known struct {
	// tenancy holds the export of workspaces, once it has been read.
	tenancy, exports []kcp.Export
	// shardsAsked says that shards and open are filled in. No binding is watched before, so that none is watched twice.
	shardsAsked bool
	shards      []kcp.Shard
	// open holds the names of the shards that show all their bindings.
	open map[string]bool
	// watches holds those that run.
	watches map[watchKey]watch
}

func (k *known) setShards(shards []kcp.Shard, isOpen func(name string) bool) {
	open := map[string]bool{}
	for _, shard := range shards {
		if name := shard.Metadata.Name; k.open[name] || isOpen(name) {
			open[name] = true
		}
	}
	k.shardsAsked, k.shards, k.open = true, shards, open
}

type watchKey struct {
	kind  event.LifecycleKind
	route kcp.RouteKey
}

// watch is one collection on one shard.
type watch struct {
	kind        event.LifecycleKind
	name, shard string
	reach       func(context.Context) (kube.Endpoint, error)
	// ofExport says that it is for the bindings of one export, which is export.
	export   kcp.Ref
	ofExport bool
	// fields, if set, selects one object.
	fields string
}

// spares are the watches of bindings at an endpoint that no endpoint slice lists. kcp lists one only while its shard has a binding,
// but serves it before and after. So a spare sees a shard's first binding being made, its last one going, and those
// of a deleted export becoming invalid. One that keeps failing is stopped, and is no missing evidence.
type spares struct {
	// mu is apart from Source.mu, which is held while a watch is waited for.
	mu              sync.Mutex
	running, failed map[watchKey]bool
}

func (s *spares) has(key watchKey) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.running[key]
}

func (s *spares) fail(key watchKey) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failed[key] = true
}

// add adds the candidates that are not planned, and have not failed, to the planned watches.
func (s *spares) add(planned, candidates map[watchKey]watch) {
	s.mu.Lock()
	defer s.mu.Unlock()
	running, failed, taken := map[watchKey]bool{}, map[watchKey]bool{}, map[string]bool{}
	for key, w := range planned {
		taken[key.route.URL], taken[w.name] = w.ofExport || taken[key.route.URL], true
	}
	for _, key := range sortedKeys(candidates) {
		switch w := candidates[key]; {
		case taken[key.route.URL] || taken[w.name]:
		case s.failed[key]:
			failed[key] = true
		default:
			planned[key], running[key] = w, true
			taken[key.route.URL], taken[w.name] = true, true
		}
	}
	s.running, s.failed = running, failed
}

// replan makes a change to what is known, and then starts and stops watches to match.
func (s *Source) replan(ctx context.Context, change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
	if ctx.Err() != nil {
		return
	}
	planned, sight := map[watchKey]watch{}, event.LifecycleSight{}
	for _, e := range s.tenancy {
		for _, url := range e.Endpoints {
			s.planEndpoint(planned, event.WorkspaceKind, e, url)
		}
	}
	if s.shardsAsked {
		s.planBindings(planned, &sight)
	}
	s.watches = planned
	s.tasks.Keep(ctx, sortedKeys(planned), func(key watchKey) func(context.Context) {
		return s.startFeed(key, planned[key])
	})
	s.work <- func() {
		sight.Workspaces, sight.Bindings = s.sight.Workspaces, s.sight.Bindings
		s.setSight(sight)
	}
}

func (s *Source) setSight(sight event.LifecycleSight) {
	if !reflect.DeepEqual(sight, s.sight) {
		s.sight = sight
		s.Emit(sight)
	}
}

func sortedKeys(watches map[watchKey]watch) []watchKey {
	return slices.SortedFunc(maps.Keys(watches), func(a, b watchKey) int {
		return cmp.Or(cmp.Compare(a.kind, b.kind), cmp.Compare(a.route.URL, b.route.URL))
	})
}

func (s *Source) planBindings(planned map[watchKey]watch, sight *event.LifecycleSight) {
	open := s.open
	sight.AllBindings = len(open) > 0 && len(open) == len(s.shards)
	onUnknownShard := func(e kcp.Export) bool {
		return slices.ContainsFunc(e.Endpoints, func(url string) bool { return s.KCP.ShardAt(url) == "" })
	}
	if !sight.AllBindings && slices.ContainsFunc(s.exports, onUnknownShard) {
		open = nil // that endpoint might show the bindings of an open shard again
	}
	for _, shard := range s.shards {
		if name := shard.Metadata.Name; open[name] {
			sight.Shards = append(sight.Shards, name)
			planned[watchKey{event.BindingKind, kcp.RouteKey{URL: shard.Spec.BaseURL}}] = watch{
				kind: event.BindingKind, name: "all bindings on shard " + name, shard: name,
				reach: func(ctx context.Context) (kube.Endpoint, error) { return s.allWorkspacesOn(ctx, shard) },
			}
		}
	}
	if sight.AllBindings {
		s.spares.add(planned, nil)
		return
	}
	listed, candidates := map[watchKey]watch{}, maps.Clone(s.watches)
	maps.DeleteFunc(candidates, func(_ watchKey, w watch) bool { return !w.ofExport })
	for _, e := range s.exports {
		sight.Exports = append(sight.Exports, e.String())
		for _, url := range e.Endpoints {
			s.planEndpoint(listed, event.BindingKind, e, url)
		}
		unlisted := s.unlistedEndpoints(e)
		e.Complete = false // no route may rely on one of these being the only endpoint
		for _, url := range unlisted {
			s.planEndpoint(candidates, event.BindingKind, e, url)
		}
	}
	for _, watches := range []map[watchKey]watch{listed, candidates} {
		maps.DeleteFunc(watches, func(_ watchKey, w watch) bool { return open[w.shard] })
	}
	maps.Copy(planned, listed)
	s.spares.add(planned, candidates)
	if len(open) == 0 { // a binding does not tell its shard, so it might be one that is seen already
		s.planInvalidBindings(planned)
	}
}

// planInvalidBindings watches each binding to a missing export in its own workspace, unless an endpoint of that export is watched still, or again.
func (s *Source) planInvalidBindings(planned map[watchKey]watch) {
	watched := map[kcp.Ref]bool{}
	for _, w := range planned {
		watched[w.export] = true
	}
	for _, b := range s.InvalidBindings() {
		if watched[b.Export] {
			continue
		}
		name := fmt.Sprintf("binding %s in %s", b.Name, b.Workspace)
		planned[watchKey{event.BindingKind, kcp.RouteKey{URL: name}}] = watch{
			kind: event.BindingKind, name: name, fields: "metadata.name=" + b.Name,
			reach: func(context.Context) (kube.Endpoint, error) { return s.KCP.Workspace(url.PathEscape(b.Workspace)), nil },
		}
	}
}

// unlistedEndpoints returns where an export's endpoints will be, on the shards that have none yet.
func (s *Source) unlistedEndpoints(e kcp.Export) (urls []string) {
	const services = "/services/apiexport/"
	cluster := e.Metadata.Annotations[kube.ClusterAnnotation]
	for _, tenancy := range s.tenancy {
		for _, url := range tenancy.Endpoints {
			base, _, found := strings.Cut(url, services)
			isListed := slices.ContainsFunc(e.Endpoints, func(listed string) bool { return strings.HasPrefix(listed, base+services) })
			// An endpoint under another host might be the same shard's.
			mayBeListed := len(e.Endpoints) > 0 && s.KCP.ShardAt(url) == ""
			if found && cluster != "" && !isListed && !mayBeListed {
				urls = append(urls, base+services+cluster+"/"+e.Name)
			}
		}
	}
	return urls
}

func (s *Source) planEndpoint(planned map[watchKey]watch, kind event.LifecycleKind, e kcp.Export, url string) {
	shard := s.KCP.ShardName(url)
	w := watch{
		kind: kind, name: "workspaces on " + shard, shard: strings.TrimPrefix(shard, "shard "), ofExport: kind == event.BindingKind,
		reach: func(ctx context.Context) (kube.Endpoint, error) { return s.routes.Reach(ctx, e, url) },
	}
	if w.ofExport {
		w.name, w.export = fmt.Sprintf("bindings of %s on %s", e.Ref, shard), e.Ref
	}
	planned[watchKey{kind, s.routes.Update(e, url)}] = w
}
