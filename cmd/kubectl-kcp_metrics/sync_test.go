//go:build unix

package main

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/cmd/internal/harness"
	"github.com/kcp-metrics/kubectl-kcp-metrics/cmd/internal/standin"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/syncer/syncagent/agenttest"
)

func TestLatencyPerWorkspace(t *testing.T) {
	w := newWorld(t, 2, 1)
	run := w.Record(service1, "--label=kcp=test")
	w.sync(widget("a"), 300*time.Millisecond)
	ready := widget("a")
	ready.Status = `"ready":true`
	w.service.Put(standin.Copies, ready.Copy())
	w.kcp.Put(standin.Originals, ready.Original())
	w.Shards[1].Put(standin.Originals, agenttest.Widget{Cluster: "shop", Name: "a"}.Original())
	live := run.Finish().Exits(0, "1 changes were still pending").
		Shows("sync", "workspace cluster source objects down_count up_count pending pickup_count", "root:shop shop watch 1 0 0 1 null", "root:web web watch 1 1 1 0 null").
		Shows("components", "component state workspaces memory_bytes", "kcp/root ok 7 524288000", "kcp/shard1 ok 7 524288000")
	between(t, live.Table("sync").Get(`rows.#(cluster=="web").down_p99_seconds`), 0.1, 2)
	between(t, live.Table("sync").Get(`rows.#(cluster=="shop").oldest_seconds`), 1.5, 30)
	between(t, live.Table("components").Get("rows.0.cpu_cores"), 0.35, 0.65)

	for range 3 {
		if replay := run.SoFar().Exits(0); replay.Stdout != live.Stdout {
			t.Fatalf("the replay differs from the live run:\n%s\n%s", replay.Stdout, live.Stdout)
		}
	}
	if !strings.Contains(live.Stdout, `"kcp": "test"`) || !strings.Contains(live.Stdout, `"version.kcp": "v1.36.0+kcp-standin"`) {
		t.Errorf("labels are missing: %.400s", live.Stdout)
	}
	run.SoFar("sync", "--by=op", "--workspace=root:web").Shows("sync", "op down_count up_count", "create 1 0", "status 0 1")
	run.SoFar("objects", "--workspace=root:web").Shows("objects", "name op state copy_namespace copy_name", "a create landed web copy-of-a", "a status landed web copy-of-a")
	run.SoFar("--fail-if=pending>0").Exits(3, "root:shop", "pending is 1")
	run.SoFar("--fail-if=down_p99>1s").Exits(3, "root:shop", "a pending, dropped or untimed change waited")
	run.SoFar("--fail-if=down_p99>1m", "--fail-if=components.memory>1Gi", "--fail-if=dropped_max>1s").Exits(0)
	run.SoFar("--fail-if=components.memory>100Mi").Exits(3, "kcp/root")
	run.SoFar("--fail-if=pickup_p99>1h").Exits(3, "no data")
}

func TestWithNoFlagsItShowsKCPAlone(t *testing.T) {
	w := newWorld(t, 1, 1)
	run := w.Record()
	fresh := widget("a")
	fresh.Unpicked = true
	w.kcp.Put(standin.Originals, fresh.Original())
	w.kcp.Put(standin.Originals, widget("a").Original())
	run.Finish().Exits(0, "add --service-context").
		Shows("sync", "workspace pickup_count round_trip_count down_count pending", "root:shop 0 0 null 0", "root:web 1 0 null 0")
	if requests := w.service.Requests(); len(requests) > 0 {
		t.Errorf("a context that was not named got %s", requests[0].URI)
	}
}

func TestIdleWorkspacesAreShown(t *testing.T) {
	newWorld(t, 1, 1).look(service1).Exits(0, "no change has been seen yet").
		Shows("sync", "workspace state down_count down_p99_seconds", "root:shop idle 0 null", "root:web idle 0 null")
}

func TestTwoServicesEachTakeAPart(t *testing.T) {
	w := newWorld(t, 1, 2)
	for i, tier := range []string{"gold", "iron"} {
		w.Services[i].Put(standin.Published, agenttest.PublishedResource(`,"filter":{"resource":{"matchLabels":{"tier":"`+tier+`"}}}`))
	}
	run := w.Record(service1, "--service-context=service2", "--by=service")
	for _, tier := range []string{"gold", "iron", "none"} {
		object := widget(tier)
		object.Labels = `"tier":"` + tier + `"`
		if w.kcp.Put(standin.Originals, object.Original()); tier == "gold" {
			w.service.Put(standin.Copies, object.Copy())
		}
	}
	run.Finish().Exits(0).Shows("sync", "service objects down_count pending", "service1 1 1 0", "service2 1 0 1")
}

func TestNamespaceFilter(t *testing.T) {
	w := newWorld(t, 1, 1)
	w.service.Put(standin.Published, agenttest.PublishedResource(`,"filter":{"namespace":{"matchLabels":{"sync":"on"}}}`))
	for _, name := range []string{"on", "off"} {
		w.kcp.Put(standin.Namespaces, fmt.Sprintf(`{"metadata":{"name":%q,"labels":{"sync":%[1]q},"annotations":{"kcp.io/cluster":"web"}}}`, name))
		w.kcp.Put(standin.Originals, agenttest.Widget{Cluster: "web", Namespace: name, Name: "a"}.Original())
	}
	w.look("objects", service1).Exits(0).Shows("objects", "namespace state age_is_lower_bound", "on pending true")
}

func TestThingsComeAndGo(t *testing.T) {
	w := newWorld(t, 2, 1)
	w.Endpoints(w.kcp)
	w.service.Delete(standin.Published, agenttest.PublishedResource(""))
	run := w.Record(service1)
	run.AwaitNote("no service cluster given publishes it")

	w.service.Put(standin.Published, agenttest.PublishedResource(""))
	w.Endpoints(w.Shards...)
	w.kcp.Put(standin.Bindings, standin.Binding("new", "root:new"))
	w.kcp.Put(standin.Originals, widget("a").Original())
	run.AwaitRows("sync", "workspace down_count pending", "root:new 0 0", "root:shop 0 0", "root:web 0 1")

	w.kcp.Delete(standin.Bindings, standin.Binding("new", "root:new"))
	w.Endpoints(w.kcp)
	w.service.Delete(standin.Published, agenttest.PublishedResource(""))
	run.AwaitRows("sync", "workspace state objects pending dropped untimed", "root:web unknown 1 0 0 1")
	run.Finish().Exits(0)
}

func TestOneResourceStallsWhileAnotherIsHealthy(t *testing.T) {
	w := newWorld(t, 1, 1)
	gadgets := strings.NewReplacer("widget", "gadget", "Widget", "Gadget").Replace
	discovery := `{"resources":[{"name":"widgets","kind":"Widget"},{"name":"gadgets","kind":"Gadget"}]}`
	w.kcp.Document(standin.Endpoint+"/clusters/*/apis/example.com/v1", discovery)
	w.service.Document("/apis/example.com/v1", discovery)
	w.kcp.Collection(gadgets(standin.Originals))
	w.service.Collection(gadgets(standin.Copies))
	w.service.Put(standin.Published, gadgets(agenttest.PublishedResource("")))
	w.kcp.Put(standin.Exports, `{"metadata":{"name":"example.com"},"spec":{"latestResourceSchemas":["v0.widgets.example.com","v0.gadgets.example.com"]}}`)
	run := w.Record(service1, "--export", standin.Export, "--by=resource")
	w.kcp.Put(gadgets(standin.Originals), widget("a").Original())
	w.sync(widget("a"), 0)
	run.Finish().Exits(0).Shows("sync", "resource down_count pending", "gadgets.example.com 0 1", "widgets.example.com 1 0")
}

func TestAChangedSchemaKeepsWhatIsPending(t *testing.T) {
	w := newWorld(t, 1, 1)
	run := w.Record(service1, "--workspace=root:web")
	w.kcp.Put(standin.Originals, widget("a").Original())
	run.AwaitRows("sync", "pending", "0", "1")
	w.service.Put(standin.Published, strings.Replace(agenttest.PublishedResource(""), "v0.", "v1.", 1))
	time.Sleep(300 * time.Millisecond)
	w.service.Put(standin.Copies, widget("a").Copy())
	run.Finish().Exits(0).Shows("sync", "down_count pending", "1 0")
}

func TestPathFromTheLogicalCluster(t *testing.T) {
	w := newWorld(t, 1, 1)
	w.kcp.Put(standin.Bindings, standin.Binding("old", ""))
	w.kcp.Put(standin.Bindings, standin.Binding("closed", ""))
	w.kcp.Document("/clusters/old/apis/core.kcp.io/v1alpha1/logicalclusters/cluster", `{"metadata":{"annotations":{"kcp.io/path":"root:old"}}}`)
	w.look("sync").Shows("sync", "workspace", "closed", "root:old", "root:shop", "root:web")
}

func TestRequestsDoNotGrowWithWorkspaces(t *testing.T) {
	w := newWorld(t, 1, 1)
	cost := func() int {
		before := len(w.kcp.Requests())
		w.look("sync", service1, "--export", standin.Export).Exits(0)
		return len(w.kcp.Requests()) - before
	}
	few := cost()
	for i := range 500 {
		w.kcp.Put(standin.Bindings, standin.Binding(fmt.Sprint("c", i), fmt.Sprint("root:c", i)))
	}
	// A run may end before its last watch is opened, or list the shards once more.
	if many := cost(); many > few+4 {
		t.Errorf("%d requests for 2 workspaces, and %d for 502", few, many)
	}
}

func TestSignalsPrintWhatThereIs(t *testing.T) {
	w := newWorld(t, 1, 1)
	for signal, code := range map[syscall.Signal]int{syscall.SIGINT: 0, syscall.SIGTERM: 143} {
		run := w.Record(service1)
		run.Signal(signal)
		run.Wait().Exits(code, "before its planned end").Shows("sync", "workspace", "root:shop", "root:web")
		if replay := run.SoFar("--fail-if=pending>0").Exits(3, "data is missing: the run was cut short by"); strings.Contains(replay.Stderr, "damaged") {
			t.Errorf("%v: %s", signal, replay.Stderr)
		}
		before := len(w.service.Requests())
		dump := w.Start(nil, "dump", "--for=1h", "-o=json", service1)
		harness.Await(t, func() string { return fmt.Sprint(w.service.Requests()[before:]) }, "widgets?allowWatchBookmarks")
		dump.Signal(signal)
		dump.Wait().Exits(code, "before its planned end").Shows("components", "component", "kcp/root")
	}
}
