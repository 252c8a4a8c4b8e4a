//go:build unix

package main

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/kcp-metrics/kubectl-kcp-metrics/cmd/internal/standin"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/syncer/syncagent/agenttest"
)

const (
	allExports = "/clusters/*/apis/apis.kcp.io/v1alpha1/apiexports"
	stillWalks = "the search for exports has covered"
)

// withTree returns a world whose shards list their workspaces: root:provider and some tenants.
func withTree(t *testing.T, shards, tenants int) world {
	t.Helper()
	w := newWorld(t, shards, 1)
	w.ServeTree()
	for i := range tenants {
		w.Shards[i%shards].Put(standin.Workspaces, standin.ReadyWorkspace("root", fmt.Sprint("t", i), fmt.Sprint("c", i)))
	}
	return w
}

// unboundExport returns the export gadgets of a workspace.
func unboundExport(cluster, path string) string {
	return fmt.Sprintf(`{"metadata":{"name":"gadgets","annotations":{%q:"other","kcp.io/cluster":%q,"kcp.io/path":%q}}}`, agenttest.AgentName, cluster, path)
}

// provide gives a workspace an export that nothing binds, so that a note names it if it is followed.
func (w world) provide(cluster, path string) {
	prefix := "/clusters/" + path + "/apis/apis.kcp.io/v1alpha1/"
	w.kcp.Put(prefix+"apiexports", unboundExport(cluster, path))
	w.kcp.Put(prefix+"apiexportendpointslices", `{"metadata":{"name":"gadgets"},"spec":{"export":{"name":"gadgets"}}}`)
}

func (w world) requestsWith(part string) int {
	return len(slices.DeleteFunc(w.kcp.Requests(), func(r standin.Request) bool { return !strings.Contains(r.URI, part) }))
}

func TestASmallKCPIsSearchedInFull(t *testing.T) {
	w := withTree(t, 2, 60)
	w.provide("c59", "root:t59")
	w.Shards[1].Put(standin.Workspaces, standin.ReadyWorkspace("home", "tools", "tools"))
	w.kcp.Document("/clusters/home/apis/core.kcp.io/v1alpha1/logicalclusters/cluster", `{"metadata":{"annotations":{"kcp.io/path":"user:alice"}}}`)
	w.provide("tools", "tools")
	w.kcp.Put(standin.Bindings, standin.Binding("tools", ""))
	w.look("sync", service1, nonePending).Exits(0, "no workspace is bound to root:t59:gadgets, tools:gadgets yet").
		Shows("sync", "workspace", "root:shop", "root:web", "user:alice:tools")
	if asked := w.requestsWith("/workspaces"); asked != 1 {
		t.Errorf("the root shard was asked for workspaces %d times", asked)
	}
}

func TestALongWalkFailsGatesUntilThePublishedResourcesHaveTheirExports(t *testing.T) {
	w := withTree(t, 1, 5000)
	w.look("sync", service1, nonePending).Exits(0, stillWalks, "of 5002 workspaces").Shows("sync", "workspace", "root:shop", "root:web")
	w.look("sync", nonePending).Exits(3, stillWalks, "some may be missing")
	w.service.Put(standin.Published, strings.NewReplacer("widget", "gadget", "Widget", "Gadget").Replace(agenttest.PublishedResource("")))
	w.look("sync", service1, nonePending).Exits(3, stillWalks, "some may be missing")
}

func TestACopyLeadsToItsExport(t *testing.T) {
	w := withTree(t, 1, 0)
	w.kcp.Delete(standin.Workspaces, standin.ReadyWorkspace("root", "provider", "provider00000000"))
	w.look("sync", service1).Exits(1, "no export that")
	w.sync(widget("a"), 0)
	w.BindIn("web", "root:provider")
	w.look("sync", service1, nonePending).Exits(0).Shows("sync", "workspace objects", "root:shop 0", "root:web 1")
}

func TestBindingsLeadToProvidersAndADanglingOneFailsNothing(t *testing.T) {
	w := withTree(t, 1, 1)
	w.provide("bob", "user:bob")
	w.kcp.Collection("/clusters/root:t0/apis/apis.kcp.io/v1alpha1/apiexports")
	w.BindIn("root:t0", "user:bob")
	w.BindIn("root:t0", "root:deleted")
	w.kcp.Refuse("root:deleted", http.StatusForbidden)
	w.look("sync", service1, nonePending).Exits(0, "no workspace is bound to user:bob:gadgets")
}

func TestAContextAtAProviderMeansItsExportsAlone(t *testing.T) {
	w := withTree(t, 1, 1)
	w.Context("provider", w.kcp, "/clusters/root:provider", standin.Token)
	w.Save()
	w.look("sync", service1, nonePending, "--context=provider").Exits(0).Shows("sync", "workspace", "root:shop", "root:web")
	if asked := w.requestsWith("/workspaces") + w.requestsWith("root:t0"); asked > 0 {
		t.Errorf("%d requests went to other workspaces", asked)
	}
}

func TestAnExportInRootEndsTheSearchOnlyForWhoMayListNoWorkspace(t *testing.T) {
	w := newWorld(t, 1, 1)
	w.provide("root", "root")
	w.look("sync", service1, nonePending).Exits(0, "no workspace is bound to root:gadgets").Shows("sync", "workspace", "root:shop", "root:web")
	w.kcp.Refuse("/workspaces", http.StatusForbidden)
	if result := w.look("sync", "components", service1).Exits(0, "root:gadgets"); strings.Contains(result.Stderr, "refused the search") {
		t.Errorf("it says:\n%s", result.Stderr)
	}
}

func TestAListAcrossWorkspacesNeedsNoWalkAndShowsLaterProviders(t *testing.T) {
	w := withTree(t, 1, 500)
	w.kcp.Put(allExports, strings.Replace(unboundExport("provider00000000", "root:provider"), "gadgets", "example.com", 1))
	run := w.Record(service1)
	run.AwaitRows("sync", "workspace", "root:shop", "root:web")
	w.provide("c7", "root:t7")
	w.kcp.Put(allExports, unboundExport("c7", "root:t7"))
	run.AwaitNote("no workspace is bound to root:t7:gadgets")
	run.Finish().Exits(0)
	if asked := w.requestsWith("root:t8"); asked > 0 {
		t.Errorf("%d requests went to workspaces without exports", asked)
	}
}

func TestOnlySoManyProvidersAreFollowed(t *testing.T) {
	w := withTree(t, 1, 70)
	for i := range 70 {
		w.provide(fmt.Sprint("c", i), fmt.Sprint("root:t", i))
	}
	w.look("sync", nonePending).Exits(3, "the exports of only 50 workspaces are followed, and not those of 21 more", "--export")
	if watches := w.requestsWith("apiexports?allowWatchBookmarks"); watches > 50 {
		t.Errorf("%d watches of exports", watches)
	}
}

func TestOnlySoManyExportsAreFollowed(t *testing.T) {
	w := newWorld(t, 1, 1)
	for i := range 200 {
		w.kcp.Put(standin.Exports, strings.Replace(unboundExport("provider00000000", "root:provider"), "gadgets", fmt.Sprint("g", i), 1))
		w.kcp.Put(standin.Slices, fmt.Sprintf(`{"metadata":{"name":"g%d"},"spec":{"export":{"name":"g%[1]d"}}}`, i))
	}
	w.look("sync", service1, nonePending).Exits(3, "only the first 200 exports", "--export")
}

func TestManyPathsComeFromTheTree(t *testing.T) {
	w := withTree(t, 1, 300)
	for i := range 300 {
		cluster := fmt.Sprint("c", i)
		w.kcp.Put(standin.Bindings, standin.Binding(cluster, ""))
		w.kcp.Document("/clusters/"+cluster+"/apis/core.kcp.io/v1alpha1/logicalclusters/cluster", fmt.Sprintf(`{"metadata":{"annotations":{"kcp.io/path":"root:t%d"}}}`, i))
	}
	rows := w.look("sync", namedExport).Exits(0).Table("sync").Get(`rows.#(workspace%"root:t*")#`).Array()
	if asked := w.requestsWith("/logicalclusters/"); len(rows) != 300 || asked > 150 {
		t.Errorf("%d of 300 workspaces have their paths, after %d requests for single ones", len(rows), asked)
	}
}
