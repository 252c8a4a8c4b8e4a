//go:build unix

package main

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/cmd/internal/harness"
	"github.com/kcp-metrics/kubectl-kcp-metrics/cmd/internal/standin"
)

const allBindings = "/clusters/*/apis/apis.kcp.io/v1alpha1/apibindings"

// inPhase returns a Workspace or an APIBinding that was made an hour ago.
func inPhase(name, phase string) string {
	return fmt.Sprintf(`{"metadata":{"name":%[1]q,"uid":%[1]q,"creationTimestamp":%q,"annotations":{"kcp.io/cluster":"provider00000000"}},`+
		`"spec":{"reference":{"export":{"path":"root:provider","name":"example.com"}}},"status":{"phase":%q}}`, name, time.Now().Add(-time.Hour).UTC().Format(time.RFC3339), phase)
}

func TestLifecycleNamesOldWaitsAndWatchesNoSyncedObject(t *testing.T) {
	w := newWorld(t, 1, 1)
	w.ServeTree()
	w.kcp.Put(standin.Workspaces, inPhase("held", "Initializing"))
	result := w.look("lifecycle", "--by=parent", "--fail-if=oldest>30m").Exits(3)
	result.Shows("lifecycle", "kind op pending", "binding create 0", "binding delete 0", "workspace create 1", "workspace delete 0")
	if parent := result.Table("lifecycle").Get("rows.0.parent").Str; parent != "root:provider" {
		t.Errorf("the parent is %q", parent)
	}
	if requests := fmt.Sprint(w.kcp.Requests()); strings.Contains(requests, "widgets") {
		t.Error(requests)
	}
}

func TestABindingOnAnOpenShardIsCountedOnce(t *testing.T) {
	w := newWorld(t, 2, 1)
	w.ServeTree()
	w.kcp.Put(allBindings, inPhase("a", "Binding"))
	w.kcp.Put(allBindings, inPhase("of-another-export", "Binding"))
	w.kcp.Put(standin.Bindings, inPhase("a", "Binding"))
	w.Shards[1].Put(standin.Bindings, inPhase("b", "Binding"))
	w.look("lifecycle").Exits(0).Shows("lifecycle", "kind op pending", "binding create 3", "binding delete 0", "workspace create 0", "workspace delete 0")
}

func TestRecordTimesAWorkspaceAndWaitsForIt(t *testing.T) {
	w := newWorld(t, 1, 1)
	w.ServeTree()
	run := w.Record("--views=lifecycle", "--drain=1m")
	w.kcp.Put(standin.Workspaces, inPhase("new", "Scheduling"))
	run.AwaitRows("lifecycle", "pending", "0", "0", "0", "1")
	time.AfterFunc(2*time.Second, func() { w.kcp.Put(standin.Workspaces, inPhase("new", "Ready")) })
	run.Finish().Exits(0).Shows("lifecycle", "count pending", "0 0", "0 0", "0 0", "1 0")
}

func TestWithoutRightsInRootOnlyLifecycleFails(t *testing.T) {
	w := newWorld(t, 1, 1)
	w.ServeTree()
	w.kcp.Refuse("/clusters/root/", http.StatusForbidden)
	file := filepath.Join(t.TempDir(), "run.kcpm")
	w.Run("record", file, service1, "--export", standin.Export, "--for=0", "--fail-if=pending>0").Exits(0)
	w.Run("dump", "objects", "--from", file, "--fail-if=age>5s").Exits(0)
	w.Run("dump", "lifecycle", "--from", file, "--fail-if=pending>0").Exits(3, "data is missing")

	address := "127.0.0.1:" + harness.FreePort(t)
	server := w.Serve("serve", service1, "--export", standin.Export, "--listen", address)
	harness.Await(t, server.Err.String, "for workspaces: forbidden")
	api := harness.API{TB: t, URL: "http://" + address}
	harness.Await(t, func() string { return api.Do(http.MethodGet, "/metrics", "") }, `kcpmetrics_lifecycle_pending{kind="binding",op="create"} 0`)
	if text := api.Do(http.MethodGet, "/metrics", ""); strings.Contains(text, `kind="workspace"`) || strings.Contains(text, `kcpmetrics_source_up{source="exports in root,`) {
		t.Error(text)
	}
}

func TestABindingToADeletedExportIsNamedWithoutSystemMasters(t *testing.T) {
	w := newWorld(t, 1, 1)
	w.ServeTree()
	orphan := `{"metadata":{"name":"brief","uid":"u","annotations":{"kcp.io/cluster":"provider00000000"}},"spec":{"reference":{"export":{"path":"root:gone","name":"brief"}}},` +
		`"status":{"phase":"Bound","conditions":[{"type":"APIExportValid","status":"False","reason":"APIExportNotFound","lastTransitionTime":"2020-01-01T00:00:00Z"}]}}`
	for _, workspace := range []string{"root:provider", "provider00000000"} {
		w.kcp.Put("/clusters/"+workspace+"/apis/apis.kcp.io/v1alpha1/apibindings", orphan)
	}
	w.look("objects", service1).Exits(0, "fail: apibinding brief in root:provider").Shows("objects", "workspace name state", "root:provider brief failing")
}
