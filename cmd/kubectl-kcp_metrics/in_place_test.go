//go:build unix

package main

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/cmd/internal/standin"
)

const (
	storeEndpoint = "/services/apiexport/provider00000000/store"
	buckets       = storeEndpoint + "/clusters/*/apis/store.io/v1/buckets"
)

// withStore adds an export of buckets that no syncer claims, and binds root:web and root:media to it.
func (w world) withStore() world {
	w.kcp.Put(standin.Exports, `{"metadata":{"name":"store"},"spec":{"latestResourceSchemas":["v0.buckets.store.io","v0.secrets.core"]}}`)
	w.kcp.Put(standin.Slices, fmt.Sprintf(`{"metadata":{"name":"store"},"spec":{"export":{"name":"store"}},"status":{"endpoints":[{"url":%q}]}}`, w.kcp.URL+storeEndpoint))
	w.kcp.Document(storeEndpoint+"/clusters/*/apis/store.io", `{"versions":[{"version":"v1"}]}`)
	w.kcp.Document(storeEndpoint+"/clusters/*/apis/store.io/v1", `{"resources":[{"name":"buckets","kind":"Bucket"},{"name":"buckets/status"}]}`)
	w.kcp.Collection(buckets)
	for _, name := range []string{"web", "media"} {
		w.kcp.Put(strings.Replace(standin.Bindings, standin.Endpoint, storeEndpoint, 1), standin.Binding(name, "root:"+name))
	}
	return w
}

// bucket puts one that was made two minutes ago into root:web.
func (w world) bucket(name, status string) {
	w.kcp.Put(buckets, fmt.Sprintf(`{"metadata":{"name":%q,"annotations":{"kcp.io/cluster":"web"},"generation":1,"creationTimestamp":%q},"status":{%s}}`,
		name, time.Now().Add(-2*time.Minute).UTC().Format(time.RFC3339), status))
}

func TestAnExportInPlaceAddsNothingWhileItHasNoObjects(t *testing.T) {
	w := newWorld(t, 1, 1).withStore()
	w.look("sync", service1).Exits(0).Shows("sync", "workspace state down_count pickup_count round_trip_count terminating drifted",
		"root:media idle null null 0 0 null", "root:shop idle 0 null null 0 0", "root:web idle 0 null null 0 0")
	w.look("stages", service1, "--fail-if=pending>0").Exits(0)
	w.look("sync", service1, "--workspace=root:media", "--fail-if=failing>0").Exits(3, "no data") // and not for want of Events
	if asked := fmt.Sprint(w.kcp.Requests()); strings.Contains(asked, "secrets") {
		t.Errorf("Secrets were asked for: %s", asked)
	}
}

func TestAStuckRoundTripIsTheProvidersAndFailsNoGateOnTheAgent(t *testing.T) {
	w := newWorld(t, 1, 1).withStore()
	w.bucket("done", `"observedGeneration":1`)
	w.bucket("a", `"beat":1`)
	w.bucket("b", "")
	run := w.Record(service1)
	w.sync(widget("a"), 50*time.Millisecond)
	run.Finish().Exits(0)
	const inWeb = "--workspace=root:web"
	run.SoFar("sync", inWeb).Shows("sync", "state objects pending down_count round_trip_count", "stalled 4 2 1 0")
	run.SoFar("findings").Shows("findings", "code subject", "provider-not-answering root:provider:store")
	run.SoFar("sync", "--fail-if=down_p99>1m").Exits(0)
	run.SoFar("sync", "--fail-if=round_trip_p99>1m").Exits(3, "waited")
}

func TestAProviderThatHasAnsweredNothingIsNotCalledHealthy(t *testing.T) {
	w := newWorld(t, 1, 1).withStore()
	w.bucket("a", "")
	w.bucket("b", "")
	w.look("sync", "findings", "--export=root:provider:store", "--workspace=root:web").Exits(0).
		Shows("sync", "state pending", "unknown 0").Shows("findings", "severity code", "warn provider-silent")
}

func TestAClosedExportFailsGatesOnlyIfItWasAskedAbout(t *testing.T) {
	w := newWorld(t, 1, 1).withStore()
	w.kcp.Refuse(storeEndpoint, http.StatusForbidden)
	w.kcp.Put(standin.Exports, `{"metadata":{"name":"sliceless"},"spec":{"latestResourceSchemas":["v0.cups.store.io"]}}`)
	w.look("sync", service1, "--fail-if=pending>0").Exits(0, "buckets.store.io in place")
	w.look("sync", service1, "--fail-if=round_trip_p99>1s").Exits(3, "data is missing: buckets.store.io in place")
	w.look("sync", service1, "--export="+standin.Export, "--export=root:provider:store", "--fail-if=pending>0").Exits(3, "data is missing")
}

func TestAnExportThatItsAgentHasNotMarkedIsStillTheAgents(t *testing.T) {
	w := newWorld(t, 1, 1)
	w.kcp.Put(standin.Exports, `{"metadata":{"name":"example.com"},"spec":{"latestResourceSchemas":["v0.widgets.example.com"]}}`)
	w.kcp.Put(standin.Originals, widget("a").Original()) // it has the finalizer
	const keys = "objects down_count pickup_count"
	w.look("sync", "--export="+standin.Export, "--workspace=root:web", service1).Exits(0).Shows("sync", keys, "1 0 null")
	w.look("sync", "--export="+standin.Export, "--workspace=root:web").Exits(0).Shows("sync", keys, "1 null 0")
}
