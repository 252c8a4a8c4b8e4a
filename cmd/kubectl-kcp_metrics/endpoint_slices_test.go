//go:build unix

package main

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/kcp-metrics/kubectl-kcp-metrics/cmd/internal/harness"
	"github.com/kcp-metrics/kubectl-kcp-metrics/cmd/internal/standin"
)

const (
	agentsSlices = "/clusters/root:agents/apis/apis.kcp.io/v1alpha1/apiexportendpointslices"
	notFound     = "no APIExportEndpointSlice was found"
)

// slice returns a slice for the lab's export. With a partition, it selects the shards of that region.
func slice(name, partition, url string) string {
	return fmt.Sprintf(`{"metadata":{"name":%q},"spec":{"export":{"name":"example.com","path":"root:provider"},"partition":%q},`+
		`"status":{"shardSelector":"region=%[2]s","endpoints":[{"url":%q}]}}`, name, partition, url)
}

// withoutASlice returns a world whose export has no slice, and which has the empty workspace root:agents.
func withoutASlice(t *testing.T, shards int) world {
	t.Helper()
	w := newWorld(t, shards, 1)
	w.kcp.Delete(standin.Slices, `{"metadata":{"name":"example.com"}}`)
	w.kcp.Put("/clusters/root/apis/tenancy.kcp.io/v1alpha1/workspaces", `{"metadata":{"name":"agents"},"spec":{"cluster":"agents0000000000"},"status":{"phase":"Ready"}}`)
	w.kcp.Collection(agentsSlices, "/clusters/root/apis/apis.kcp.io/v1alpha1/apiexportendpointslices")
	return w
}

func TestASliceInAnotherWorkspaceIsFollowed(t *testing.T) {
	w := withoutASlice(t, 1)
	w.kcp.Put(agentsSlices, slice("a", "", w.kcp.URL+standin.Endpoint))
	w.look("sync", service1, nonePending).Exits(0).Shows("sync", "workspace", "root:shop", "root:web")
	w.look("sync", service1, nonePending, namedExport).Exits(0).Shows("sync", "workspace", "root:shop", "root:web")

	w.kcp.Refuse("/clusters/root/", http.StatusForbidden)
	w.look("sync", service1, namedExport).Exits(1, notFound, "the search was refused in root")
	w.Context("agents", w.kcp, "/clusters/root:agents", standin.Token)
	w.Save()
	w.look("sync", service1, nonePending, "--context=agents").Exits(0).Shows("sync", "workspace", "root:shop", "root:web")
}

func TestAnExportWithoutASlicePassesNoGate(t *testing.T) {
	w := withoutASlice(t, 1)
	w.kcp.Put(agentsSlices, slice("of-another-export", "", w.kcp.URL+"/services/apiexport/other/other.example.com"))
	w.kcp.Put(agentsSlices, `{"metadata":{"name":"namesake"},"spec":{"export":{"name":"example.com"}}}`)
	result := w.look("objects", "components", service1, "--fail-if=objects.state==pending").Exits(3, notFound, "create one in root:provider")
	if strings.Contains(result.Stderr, "no workspace is bound") {
		t.Errorf("workspaces are bound, yet it says:\n%s", result.Stderr)
	}
}

func TestAnEmptySliceMeansThatNoWorkspaceIsBound(t *testing.T) {
	w := newWorld(t, 1, 1)
	w.Endpoints()
	w.look("sync", "components", service1).Exits(0, "no workspace is bound to "+standin.Export)
}

func TestASliceThatGoesIsMissed(t *testing.T) {
	w := withoutASlice(t, 1)
	found := slice("a", "", w.kcp.URL+standin.Endpoint)
	w.kcp.Put(agentsSlices, found)
	run := w.Record(service1)
	run.AwaitRows("sync", "workspace", "root:shop", "root:web")
	w.kcp.Delete(agentsSlices, found)
	harness.Await(t, func() string { return w.Run("dump", "sync", "--from", run.File).Stderr }, notFound)
	w.Endpoints(w.kcp)
	run.AwaitRows("sync", "workspace state", "root:shop idle", "root:web idle")
	run.Finish().Exits(0)
}

func TestSlicesForPartitionsMustCoverEveryShard(t *testing.T) {
	w := withoutASlice(t, 2)
	const shard = `{"metadata":{"name":%q,"labels":{"region":%q}},"spec":{"baseURL":%q}}`
	w.kcp.Put(standin.Shards, fmt.Sprintf(shard, "root", "east", w.kcp.URL))
	w.kcp.Put(standin.Shards, fmt.Sprintf(shard, "shard1", "west", w.Shards[1].URL))
	w.kcp.Put(standin.Slices, slice("east", "east", w.kcp.URL+standin.Endpoint))
	w.look("sync", service1, nonePending).Exits(3, "only slices for partitions were found").Shows("sync", "workspace", "root:web")
	w.kcp.Put(agentsSlices, slice("west", "west", w.Shards[1].URL+standin.Endpoint))
	w.look("sync", service1, nonePending).Exits(0).Shows("sync", "workspace", "root:shop", "root:web")
}
