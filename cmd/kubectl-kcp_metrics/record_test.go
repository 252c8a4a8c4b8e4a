//go:build unix

package main

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/cmd/internal/harness"
	"github.com/kcp-metrics/kubectl-kcp-metrics/cmd/internal/standin"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/syncer/syncagent/agenttest"
)

func TestAHangUpIsIgnoredUnderNohup(t *testing.T) {
	harness.Need(t, "nohup")
	w := newWorld(t, 1, 1)
	nohup := w.Plugin
	nohup.Path = "nohup"
	run := nohup.Start(nil, w.Path, "record", filepath.Join(t.TempDir(), "run.kcpm"), service1, "--for=2s", "--fail-if=pending>0")
	harness.Await(t, func() string { return fmt.Sprint(w.service.Requests()) }, "widgets?allowWatchBookmarks")
	run.Signal(syscall.SIGHUP)
	run.Wait().Exits(0)
}

func TestARecordingWithNoPlannedEndIsWholeAfterASignal(t *testing.T) {
	w := newWorld(t, 1, 1)
	file := filepath.Join(t.TempDir(), "run.kcpm")
	run := w.Start(nil, "record", file, service1)
	harness.Await(t, func() string { return w.Run("dump", "sync", "--from", file).Stdout }, "root:web   no-changes")
	run.Signal(syscall.SIGTERM)
	run.Wait().Exits(0)
	w.Run("dump", "--from", file, "--fail-if=pending>0").Exits(0)
}

func TestForceKeepsTheOldRecordingUntilTheNewRunBegins(t *testing.T) {
	w := newWorld(t, 1, 1)
	old := strings.Repeat("an old recording ", 10_000)
	file := harness.WriteFile(t, "run.kcpm", old)
	w.Run("record", file, "--force", "--for=0", "--service-context=misspelt").Exits(1, "no context")
	w.kcp.Refuse("/", 403)
	w.Run("record", file, "--force", "--for=0").Exits(1, "403")
	if harness.ReadFile(t, file) != old {
		t.Fatal("the old recording is lost")
	}
	w.Run("record", file+".new", "--for=0").Exits(1, "403")
	if _, err := os.Stat(file + ".new"); err == nil {
		t.Error("a run that never began left a file")
	}
	w.kcp.Intercept(nil)
	w.Run("record", file, "--force", "--for=0").Exits(0)
	w.Run("dump", "--from", file, "--fail-if=pending>0").Exits(0)
}

func TestTheDrainWaitsOnlyForTheCommandsOwnChanges(t *testing.T) {
	w := newWorld(t, 1, 1)
	w.stuckFor(time.Hour)
	run := w.Record(service1, "--workspace=root:web")
	changed := widget("stuck")
	changed.Spec = `"size":2`
	w.kcp.Put(standin.Originals, changed.Original())
	w.kcp.Put(standin.Originals, agenttest.Widget{Cluster: "shop", Name: "elsewhere"}.Original())
	run.AwaitRows("sync", "pending", "1", "2")
	if result := run.Finish().Exits(0); strings.Contains(result.Stderr, "--drain") {
		t.Error(result.Stderr)
	}
}

func TestAProcessesCPUIsDividedByAllOfItsChanges(t *testing.T) {
	t.Parallel()
	cost := func(args ...string) float64 {
		summary := plugin(t).Run(append([]string{"dump", "summary", "--demo", "-o=json"}, args...)...).Exits(0).Table("summary")
		return summary.Get(`rows.#(subject=="all components").cpu_per_1000_changes_seconds`).Num
	}
	if all, one := cost(), cost("--workspace=root:acme:billing"); all == 0 || one != all {
		t.Errorf("%v s for all workspaces, and %v s with one", all, one)
	}
}

func TestAServeIsReadOnceBesideAKubeconfig(t *testing.T) {
	w := newWorld(t, 1, 1)
	w.kcp.Put(standin.Originals, widget("a").Original())
	target := endpoint(t, serving("# TYPE kcpmetrics_sync_pending gauge\n"+`kcpmetrics_sync_pending{direction="down",service="service1",workspace="root:web"} 1`+"\n"))
	w.look("sync", "--target", target).Exits(0).Shows("sync", "workspace source pending", "root:web metrics 1")
	w.look("sync", "--target", target, service1).Exits(0).Shows("sync", "workspace source pending", "root:shop watch 0", "root:web watch 1")
}

func TestServeSaysNothingOfUnboundWorkspacesWhileItsSlicesAreSlow(t *testing.T) {
	w := newWorld(t, 1, 1)
	w.kcp.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if r.URL.Path == standin.Slices {
			time.Sleep(500 * time.Millisecond)
		}
		return false
	})
	server := w.Start(nil, "serve", service1, "--listen=127.0.0.1:0")
	harness.Await(t, server.Err.String, "widgets.example.com on shard root: ok")
	if log := server.Err.String(); strings.Contains(log, "no workspace is bound") {
		t.Error(log)
	}
}

func TestTopsSummaryKeepsToTheWorkspace(t *testing.T) {
	w := newWorld(t, 1, 1)
	for _, object := range []agenttest.Widget{widget("a"), {Cluster: "shop", Name: "a"}, {Cluster: "shop", Name: "b"}} {
		w.kcp.Put(standin.Originals, object.Original())
	}
	top := w.Terminal(250, 30, "top", "summary", service1, "--workspace=root:web")
	harness.Await(t, top.Text, "PEAK-BACKLOG", "are for all workspaces")
	harness.Eventually(t, func() error {
		if !regexp.MustCompile(`(?m)^sync .* 1 +\S+ +0 +(0 +)*1 `).MatchString(top.Text()) {
			return fmt.Errorf("pending and the peak backlog are not 1:\n%s", top.Text())
		}
		return nil
	})
}
