package kcp

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
)

// mostTopsNamed bounds the trees outside root whose paths are asked for. Workspaces in the others go by their ids.
const mostTopsNamed = 50

// listedWorkspace is a logical cluster that is ready. Its path is empty if that is not known.
type listedWorkspace struct{ cluster, path string }

// address returns what to put after /clusters/. kcp does not resolve every path outside root, but always an id.
func (w listedWorkspace) address() string {
	if strings.HasPrefix(w.path, RootWorkspace+":") {
		return w.path
	}
	return w.cluster
}

// treeList holds the last answer of listTree.
type treeList struct {
	mu  sync.Mutex
	all []listedWorkspace
	err error
	at  time.Time
}

// listTree returns all workspaces but root, from one list on each shard. Those that are likeliest to have
// an export come first. An answer is reused for a few seconds, and must not be changed.
func (k *KCP) listTree(ctx context.Context) ([]listedWorkspace, error) {
	k.tree.mu.Lock()
	defer k.tree.mu.Unlock()
	if time.Since(k.tree.at) < reuseFor {
		return k.tree.all, k.tree.err
	}
	workspaces, err := k.listWorkspaces(ctx)
	var all []listedWorkspace
	if err == nil {
		all = k.withPaths(ctx, workspaces)
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	k.tree.all, k.tree.err, k.tree.at = all, err, time.Now()
	return all, err
}

// listWorkspaces lists the Workspace objects at each endpoint of kcp's own export. It fails unless it gets them all.
func (k *KCP) listWorkspaces(ctx context.Context) ([]Workspace, error) {
	root, p := k.Workspace(RootWorkspace), provider{named: []string{TenancyExport.Name}}
	var err error
	if p.exports, err = kube.List[apiExport](ctx, kube.Collection{Endpoint: root, Path: exportsPath}); err != nil {
		return nil, err
	}
	p.slices, _ = kube.List[endpointSlice](ctx, kube.Collection{Endpoint: root, Path: slicesPath}) // the export's status may do without
	found := p.followed(RootWorkspace, nil)
	if len(found) == 0 || !found[0].Complete || len(found[0].Endpoints) == 0 {
		return nil, errors.New("the endpoints of " + TenancyExport.String() + " are not known")
	}
	tenancy, routes := found[0], &Routes{KCP: k}
	return fromEach(tenancy.Endpoints, func(address string) ([]Workspace, error) {
		routes.Update(tenancy, address)
		endpoint, err := routes.Reach(ctx, tenancy, address)
		if err != nil {
			return nil, err
		}
		return kube.List[Workspace](ctx, kube.Collection{Endpoint: endpoint, Path: WorkspacesPath})
	})
}

// fromEach lists something in several places at once. It returns all that it got, and the first failure.
func fromEach[Place, T any](places []Place, list func(Place) ([]T, error)) ([]T, error) {
	lists, errs := make([][]T, len(places)), make([]error, len(places))
	var requests sync.WaitGroup
	for i, place := range places {
		requests.Go(func() { lists[i], errs[i] = list(place) })
	}
	requests.Wait()
	return slices.Concat(lists...), cmp.Or(errs...)
}

// withPaths returns the workspaces that are ready, and then the tops of the trees outside root.
func (k *KCP) withPaths(ctx context.Context, workspaces []Workspace) []listedWorkspace {
	var tree Tree
	for _, w := range workspaces {
		tree.Add(w)
	}
	tops := tree.Tops()
	named, _ := fromEach(tops[:min(len(tops), mostTopsNamed)], func(cluster string) ([]listedWorkspace, error) {
		path, err := k.pathOf(ctx, cluster)
		return []listedWorkspace{{cluster, path}}, err // one that is closed to the user keeps its id
	})
	for _, top := range named {
		if top.path != "" {
			tree.NameTop(top.cluster, top.path)
		}
	}
	var all []listedWorkspace
	for _, cluster := range append(likeliestFirst(workspaces), tops...) {
		path, whole := tree.Path(cluster)
		if !whole {
			path = ""
		}
		all = append(all, listedWorkspace{cluster, path})
	}
	return all
}

var providerName = regexp.MustCompile(`provider|export|service|platform|system`)

// likeliestFirst returns the ids of the workspaces that can be searched. Providers are few and tenants many, so
// it takes one from each group of like siblings in turn: a lone provider comes early, and so does a tenant of each
// kind, whose bindings name its providers. Names such as "provider" get a head start.
func likeliestFirst(workspaces []Workspace) []string {
	type group struct {
		parent, kind          string
		isParent, isSuggested bool
	}
	type ranked struct {
		cluster string
		turn    int
	}
	isParent := map[string]bool{}
	for _, w := range workspaces {
		isParent[w.Parent()] = true
	}
	sizes := map[group]int{}
	var all []ranked
	for _, w := range workspaces {
		if !w.isSearchable() {
			continue
		}
		g := group{w.Parent(), w.Type(), isParent[w.Spec.Cluster], providerName.MatchString(w.Metadata.Name)}
		turn := sizes[g]
		if g.isSuggested {
			turn -= smallKCP
		}
		sizes[g]++
		all = append(all, ranked{w.Spec.Cluster, turn})
	}
	slices.SortFunc(all, func(a, b ranked) int {
		return cmp.Or(cmp.Compare(a.turn, b.turn), strings.Compare(a.cluster, b.cluster))
	})
	clusters := make([]string, len(all))
	for i, each := range all {
		clusters[i] = each.cluster
	}
	return clusters
}

func (w Workspace) isSearchable() bool {
	return w.Status.Phase == WorkspaceReady && w.Spec.Mount == nil && w.Spec.Cluster != ""
}
