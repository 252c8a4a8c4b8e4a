//go:build unix

package main

import (
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/cmd/internal/harness"
	"github.com/kcp-metrics/kubectl-kcp-metrics/cmd/internal/standin"
)

const widgetManifest = "apiVersion: example.com/v1\nkind: Widget\nmetadata: {name: mine}\nspec: {size: 1, color: red}\n"

// benchWorld has the workspaces root:test:a and root:test:b below the one to bench, and root:other beside it.
// Their widgets are not the bench's, although two look as if they were.
type benchWorld struct {
	world
	*standin.Tenants
	t        *testing.T
	manifest string
	before   []string
}

func newBenchWorld(t *testing.T) benchWorld {
	t.Helper()
	w := benchWorld{world: newWorld(t, 1, 1), t: t, manifest: harness.WriteFile(t, "widget.yaml", widgetManifest)}
	w.Tenants = standin.NewTenants(w.Lab)
	for _, path := range []string{"root:test:a", "root:test:b", "root:other"} {
		w.Bind(w.kcp, strings.ReplaceAll(path, ":", ""), path)
	}
	w.kcp.Collection("/clusters/root:test/apis/apis.kcp.io/v1alpha1/apibindings")
	for _, name := range []string{"a", "b"} {
		w.kcp.Put("/clusters/root:test/apis/tenancy.kcp.io/v1alpha1/workspaces", `{"metadata":{"name":"`+name+`"},"status":{"phase":"Ready"}}`)
	}
	w.Add("root:test:a", "mine", "")
	w.Add("root:test:a", "copied-from-a-bench", `"kcp-metrics/bench":"abc"`)
	w.Add("root:other", "bench-abc-1", `"kcp-metrics/bench":"abc"`)
	w.before = w.Widgets()
	return w
}

func (w benchWorld) args(more ...string) []string {
	return append([]string{"bench", "sync", "-f", w.manifest, "--workspace=root:test", service1, "--export", standin.Export, "--objects=2"}, more...)
}

func (w benchWorld) bench(more ...string) harness.Result {
	return w.Run(w.args(append(more, "--yes")...)...)
}

func (w benchWorld) isAsBefore() {
	w.t.Helper()
	if got := w.Widgets(); !slices.Equal(got, w.before) {
		w.t.Errorf("the widgets are %q, and were %q", got, w.before)
	}
	for _, write := range w.Writes() {
		if !regexp.MustCompile(`^\w+ root:test:[ab]/bench-\w{6}-\d+ `).MatchString(write) {
			w.t.Errorf("it wrote what is not its own: %s", write)
		}
	}
}

// count returns the number of writes that begin with a text.
func (w benchWorld) count(start string) int {
	return len(slices.DeleteFunc(w.Writes(), func(write string) bool { return !strings.HasPrefix(write, start) }))
}

func (w benchWorld) awaitPatches() {
	w.t.Helper()
	harness.Await(w.t, func() string { return strings.Join(w.Writes(), "\n") }, "PATCH")
}

func TestABenchSendsWhatWasAskedAndCleansUp(t *testing.T) {
	w := newBenchWorld(t)
	path := t.TempDir() + "/bench.kcpm"
	live := w.bench("--rate=4,8", "--for=1s", "--weight=root:test:b=3", "--record", path, "-o=json").Exits(0, "in each of 2 workspaces").
		Shows("steps", "step asked_per_second writes failed unsent pending dropped", "1 4 4 0 0 0 0", "2 8 8 0 0 0 0")
	for _, step := range live.Table("steps").Get("rows").Array() {
		if step.Get("down_count").Num+step.Get("untimed").Num != step.Get("writes").Num {
			t.Errorf("a step does not hold just its own changes: %s", step.Raw)
		}
	}
	if a, b := w.count("PATCH root:test:a/"), w.count("PATCH root:test:b/"); a != 3 || b != 9 {
		t.Errorf("the workspaces got %d and %d writes, want 3 and 9", a, b)
	}
	w.isAsBefore()
	if replay := w.Run("dump", "steps", "--from", path, "-o=json").Exits(0); replay.Stdout != live.Stdout {
		t.Errorf("the replay differs from the live run:\n%s\n%s", replay.Stdout, live.Stdout)
	}
	if page := w.Run("compare", path, path, "-o=html").Exits(0).Stdout; !strings.Contains(page, "latency against the rate asked") || !strings.Contains(page, "B synced") {
		t.Error("the comparison has no charts against the rate")
	}
	if rows := w.Run("compare", path, path, "-o=json").Exits(0).Rows("steps", "step", "measure", "a", "b"); !slices.Contains(rows, "2 asked_per_second 8 8") {
		t.Errorf("the comparison is not by step: %q", rows)
	}
}

func TestAStepThatTheAgentCannotTakeIsOverloaded(t *testing.T) {
	w := newBenchWorld(t)
	w.SetAgent(standin.Agent{Pass: 200 * time.Millisecond})
	w.bench("--rate=16", "--for=1s", "--objects=1", "-o=json", "--fail-if=state!=held").Exits(3, "fail: no rate held down_p99<1s; at 16 a second, down_p99 was").
		Shows("steps", "writes pending state", "16 0 overloaded")
	w.isAsBefore()
}

func TestRefusedWritesAreReported(t *testing.T) {
	w := newBenchWorld(t)
	w.Refuse(func(r *http.Request) int {
		if r.Method == http.MethodPatch && strings.Contains(r.URL.Path, "root:test:b") {
			return http.StatusTooManyRequests
		}
		return 0
	})
	w.bench("--rate=4", "--for=1s", "-o=json").Exits(0, "the stand-in refuses", "2 of 4 writes failed (429 Too Many Requests)").
		Shows("steps", "asked_per_second writes failed state", "4 2 2 overloaded")
}

func TestChurnKeepsTheNumberOfObjects(t *testing.T) {
	w := newBenchWorld(t)
	w.bench("--churn", "--rate=8", "--for=1s", "--keep").Exits(0, "bench clean --workspace root:test --id")
	if creates, deletes, left := w.count("POST"), w.count("DELETE"), len(w.Widgets())-len(w.before); creates != 8 || deletes != 4 || left != 4 {
		t.Errorf("%d creates and %d deletes left %d objects, want 8, 4 and 4", creates, deletes, left)
	}
}

func TestNothingIsWrittenWithoutConsentOrOnAMistake(t *testing.T) {
	w := newBenchWorld(t)
	other := func(text string) string { return harness.WriteFile(t, "other.yaml", text) }
	w.Run(w.args()...).Exits(1, "no terminal to ask on")
	if plan := w.Run(w.args("--dry-run")...).Exits(0).Stdout; !strings.Contains(plan, "make 2 widgets.example.com") || !strings.Contains(plan, "root:test:a, root:test:b") {
		t.Errorf("the plan is:\n%s", plan)
	}
	w.bench("-f", other("kind: [")).Exits(1, "is not YAML or JSON")
	w.bench("-f", other(strings.Replace(widgetManifest, "Widget", "Gadget", 1))).Exits(1, "is bound to an export of the kind Gadget")
	w.bench("--field=spec.weight").Exits(1, "the manifest has no such field")
	w.bench("--weight=root:other=2").Exits(1, "none of the workspaces that get objects")
	w.Run("bench", "sync", "-f", w.manifest, "--workspace=root:test", "--export", standin.Export, "--yes").Exits(1, "are not in sight", "--service-context")

	record := t.TempDir() + "/unused.kcpm"
	refuseInB := func(part string) {
		w.Refuse(func(r *http.Request) int {
			if strings.Contains(r.URL.Path, "root:test:b") && strings.Contains(r.URL.Path, part) {
				return http.StatusForbidden
			}
			return 0
		})
	}
	refuseInB("reviews")
	w.bench("--record", record).Exits(1, "may not create widgets in root:test:b")
	refuseInB("widgets")
	w.bench().Exits(1, "root:test:b would refuse the manifest")

	w.Refuse(nil)
	terminal := w.Terminal(120, 30, w.args()...)
	harness.Await(t, terminal.Text, "Go ahead? [y/N]")
	terminal.Type("\r")
	harness.Await(t, terminal.Text, "nothing was written")
	if writes := w.Writes(); len(writes) > 0 {
		t.Errorf("it wrote %q", writes)
	}
	if _, err := os.Stat(record); err == nil {
		t.Error("a bench that never began left a recording")
	}
}

func TestCtrlCCleansUpAndPassesNoGate(t *testing.T) {
	w := newBenchWorld(t)
	p := w.Start(nil, w.args("--yes", "--rate=10", "--for=1h", "-o=json", "--fail-if=down_p99>1h")...)
	w.awaitPatches()
	p.Signal(syscall.SIGINT)
	p.Wait().Exits(3, "cut short by Ctrl-C").Shows("steps", "state", "unknown")
	w.isAsBefore()
}

func TestCleanDeletesWhatAKilledBenchLeft(t *testing.T) {
	w := newBenchWorld(t)
	p := w.Start(nil, w.args("--yes", "--rate=10", "--for=1h")...)
	w.awaitPatches()
	p.Signal(syscall.SIGKILL)
	p.Wait()
	clean := []string{"bench", "clean", "--workspace=root:test"}
	w.Run(clean...).Exits(1, "no terminal to ask on")
	w.Run(append(clean, "--yes", "--id=another")...).Exits(0)
	if plan := w.Run(append(clean, "--dry-run")...).Exits(0).Stdout; !strings.Contains(plan, "delete 4 widgets.example.com of bench") || w.count("DELETE") > 0 {
		t.Errorf("after %d deletes, the plan is:\n%s", w.count("DELETE"), plan)
	}
	w.Run(append(clean, "--yes")...).Exits(0)
	w.isAsBefore()
}

func TestADeadAgentFailsTheBenchAndWhatIsLeftIsNamed(t *testing.T) {
	w := newBenchWorld(t)
	w.SetAgent(standin.Agent{Dead: true})
	w.bench("--objects=1", "--drain=500ms").Exits(1, "sync does not work now", "left: widgets.example.com default/bench-", "held by syncagent.kcp.io/cleanup", "2 objects are left")
	if w.count("PATCH") > 0 {
		t.Errorf("it changed objects that had not landed, or took a finalizer off: %q", w.Writes())
	}
}

func TestOnlyBenchWrites(t *testing.T) {
	w := newWorld(t, 1, 1)
	w.kcp.Put(standin.Originals, widget("a").Original())
	for _, command := range [][]string{{"dump", "--for=0", "sync", "lifecycle", "findings", "pods"}, {"doctor"}, {"why", "widget/a", "--workspace=root:web"}} {
		w.Run(append(command, service1)...)
	}
	for _, request := range slices.Concat(w.kcp.Requests(), w.service.Requests()) {
		if request.Method != http.MethodGet {
			t.Errorf("%s %s", request.Method, request.URI)
		}
	}
}
