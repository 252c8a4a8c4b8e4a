//go:build unix

package main

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/cmd/internal/standin"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/syncer/syncagent/agenttest"
)

// stuckFor puts an object in kcp that has had no copy for some time.
func (w world) stuckFor(age time.Duration) {
	object := widget("stuck")
	object.At = time.Now().Add(-age)
	w.kcp.Put(standin.Originals, object.Original())
}

func TestOneLookKnowsHowOldTroubleIs(t *testing.T) {
	w := newWorld(t, 1, 1)
	w.stuckFor(10 * time.Minute)
	look := w.look("sync", service1, "--workspace=root:web", "--fail-if=oldest>60s").Exits(3, "oldest is").Shows("sync", "state", "stalled")
	between(t, look.Table("sync").Get("rows.0.oldest_seconds"), 598, 660)
	w.look(service1, "--fail-if=oldest>1h", "--fail-if=state==slow").Exits(0)
	w.look(service1, "--fail-if=state==stalled").Exits(3, "root:web watch: state is stalled")
}

func TestAgesAreCorrectedForTheServersClock(t *testing.T) {
	w := newWorld(t, 1, 1)
	w.kcp.Intercept(func(rw http.ResponseWriter, _ *http.Request) bool {
		rw.Header().Set("Date", time.Now().Add(time.Hour).UTC().Format(http.TimeFormat))
		return false
	})
	w.stuckFor(10*time.Minute - time.Hour)
	between(t, w.look("objects", service1).Exits(0).Table("objects").Get("rows.0.age_seconds"), 598, 660)
}

func TestALowerBoundPassesNoGate(t *testing.T) {
	w := newWorld(t, 1, 1)
	w.kcp.Put(standin.Originals, widget("a").Original())
	w.service.Put(standin.Copies, agenttest.Widget{Cluster: "web", Name: "a", Spec: `"size":1,"color":"red"`}.Copy())
	for _, gate := range []string{"oldest>1h", "down_p99>1h", "objects.age>1h", "state==stalled"} {
		w.look(service1, "--fail-if", gate).Exits(3, "may be")
	}
}

func TestAHealthySystemPasses(t *testing.T) {
	w := newWorld(t, 1, 1)
	w.kcp.Put(standin.Originals, widget("a").Original())
	w.service.Put(standin.Copies, agenttest.Widget{Cluster: "web", Name: "a", Spec: `"size":1,"color":"blue"`}.Copy()) // the CRD's default
	w.look("objects", service1, "--fail-if=pending>0", "--fail-if=age>1s", "--fail-if=state==drifted", "--fail-if=sync.orphaned>0", "--fail-if=components.state!=ok").
		Exits(0).Shows("objects", "name")
	w.look("objects", service1, "--workspace=root:typo", "--fail-if=pending>0").Exits(3, "no data")
	w.look("--fail-if=state==staled").Exits(1, "is never staled")
	w.look("--fail-if=state>ok").Exits(1, "use == or !=")
}

func TestAPublishedResourceThatGoesTakesNoEvidenceAlong(t *testing.T) {
	w := newWorld(t, 1, 1)
	w.stuckFor(time.Minute)
	run := w.Record(service1, "--workspace=root:web", "--fail-if=pending>0")
	w.service.Put(standin.Published, agenttest.PublishedResource(`,"synchronization":{"enabled":false}`))
	run.AwaitNote("synchronization is disabled")
	w.look(service1, "--fail-if=pending>0").Exits(3, "pending is 1")

	w.service.Delete(standin.Published, agenttest.PublishedResource(""))
	run.AwaitNote("may wait still")
	run.Finish().Exits(3, "data is missing: 1 changes were pending").Shows("sync", "state untimed", "slow 1")
	w.look("sync", service1, "--workspace=root:web", "--fail-if=pending>0").Exits(3, "are not compared with their copies").Shows("sync", "state", "unknown")
}

func TestAFailingShardThatLeavesKeepsItsGap(t *testing.T) {
	w := newWorld(t, 2, 1)
	run := w.Record(service1, "--fail-if=pending>0")
	w.Shards[1].Refuse("/widgets", http.StatusServiceUnavailable)
	w.Shards[1].Break(standin.Gone)
	run.AwaitRows("sync", "workspace state", "root:shop unknown", "root:web idle")
	w.Endpoints(w.kcp)
	run.AwaitRows("sync", "workspace", "root:web")
	run.Finish().Exits(3, "on shard shard1: not seen from", "until it was taken away")
}

func TestAPathLookupIsTriedAgain(t *testing.T) {
	w := newWorld(t, 1, 1)
	w.kcp.Put(standin.Bindings, standin.Binding("old", ""))
	w.kcp.Put(standin.Originals, agenttest.Widget{Cluster: "old", Name: "a"}.Original())
	w.kcp.Document("/clusters/old/apis/core.kcp.io/v1alpha1/logicalclusters/cluster", `{"metadata":{"annotations":{"kcp.io/path":"root:web:old"}}}`)
	var failed atomic.Bool
	w.kcp.Intercept(func(rw http.ResponseWriter, r *http.Request) bool {
		fails := strings.Contains(r.URL.Path, "/logicalclusters/") && !failed.Swap(true)
		if fails {
			rw.WriteHeader(http.StatusServiceUnavailable)
		}
		return fails
	})
	w.look(service1, "--workspace=root:web", "--fail-if=pending>0").Exits(3, "root:web:old watch: pending is 1")
	w.kcp.Refuse("/logicalclusters/", http.StatusForbidden)
	w.look(service1, "--workspace=root:web", "--fail-if=pending>0").Exits(3, "data is missing: the paths of 1 workspaces")
}

func TestWorkspacesThatRefuseTheSearchFailGates(t *testing.T) {
	w := newWorld(t, 1, 1)
	w.kcp.Put("/clusters/root/apis/tenancy.kcp.io/v1alpha1/workspaces", `{"metadata":{"name":"closed"},"spec":{"cluster":"closed"},"status":{"phase":"Ready"}}`)
	w.kcp.Refuse("root:closed", http.StatusForbidden)
	w.look(service1, "--fail-if=pending>0").Exits(3, "such as root:closed, refused the search")
	w.look(service1, "--fail-if=pending>0", "--export", standin.Export).Exits(0)
}

func TestOnlyKCPAndThePublishedResourceNameAWorkspace(t *testing.T) {
	w := newWorld(t, 1, 1)
	w.kcp.Put(standin.Bindings, standin.Binding("old", ""))
	for _, cluster := range []string{"web", "old"} {
		object := agenttest.Widget{Cluster: cluster, Name: "a", Labels: `"` + agenttest.PathKey + `":"label"`}
		w.kcp.Put(standin.Originals, object.Original())
		w.service.Put(standin.Copies, strings.Replace(object.Copy(), `"annotations":{`, `"annotations":{"`+agenttest.PathKey+`":"root:from-copy",`, 1))
	}
	w.look("sync", service1).Shows("sync", "workspace pending", "old 0", "root:shop 0", "root:web 0")
	w.service.Put(standin.Published, agenttest.PublishedResource(`,"enableWorkspacePaths":true`))
	w.look("sync", service1).Shows("sync", "workspace pending", "root:from-copy 0", "root:shop 0", "root:web 0")
}
