//go:build unix

package main

import (
	"bytes"
	"errors"
	"io"
	"math"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/cmd/internal/harness"
	"github.com/kcp-metrics/kubectl-kcp-metrics/cmd/internal/standin"
	"github.com/kcp-metrics/kubectl-kcp-metrics/format"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/input/recording"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
)

// recordingOf writes a recording in which each workspace has 100 updates that take the given time.
func recordingOf(t *testing.T, cluster string, latencies map[string]time.Duration, stuck time.Duration) string {
	t.Helper()
	var file bytes.Buffer
	w := recording.NewWriter(&file, func(err error) { t.Error(err) })
	start, id := time.Unix(1.8e9, 0), uint64(0)
	w.Write(start, event.Health{Area: event.AreaSync, Name: "watch", State: event.OK})
	for path, takes := range latencies {
		w.Write(start, event.Workspace{Cluster: cluster + path, Path: path, Paired: true})
		started := event.Started{Op: event.Update, Name: "a", Scope: event.Scope{Source: event.FromWatch, Cluster: cluster + path, Service: "s"}}
		for range 100 {
			id++
			started.ID = id
			w.Write(start, started)
			w.Write(start.Add(takes), event.Ended{ID: id, Outcome: event.Landed})
		}
		if id++; stuck > 0 {
			started.ID = id
			w.Write(start.Add(10*time.Second-stuck), started)
		}
	}
	w.Write(start.Add(10*time.Second), event.End{})
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return harness.WriteFile(t, "run.kcpm", file.String())
}

func TestCompare(t *testing.T) {
	t.Parallel()
	const ms = time.Millisecond
	a := recordingOf(t, "a", map[string]time.Duration{"root:both": 100 * ms, "root:old": 100 * ms}, 0)
	b := recordingOf(t, "b", map[string]time.Duration{"root:both": 150 * ms, "root:new": 50 * ms}, 0)
	stalled := recordingOf(t, "c", map[string]time.Duration{"root:both": 100 * ms}, 5*time.Second)
	p := plugin(t)

	result := p.Run("compare", a, b, "-o=json").Exits(0)
	rows := slices.Concat(result.Rows("sync", "workspace", "measure", "a", "b", "change_percent", "samples_a", "pending_b"), result.Rows("summary", "subject", "measure", "a", "b"))
	for _, want := range []string{
		"root:both down_max_seconds 0.1 0.15 50 100 0", "root:old down_max_seconds 0.1 null null 100 null", "root:new down_max_seconds null 0.05 null null 0",
		"sync synced_per_second 20 20", "sync peak_backlog 1 1",
	} {
		if !slices.Contains(rows, want) {
			t.Errorf("%q is not in %q", want, rows)
		}
	}
	between(t, result.Table("sync").Get(`totals.#(measure=="down_p99_seconds").change_percent`), 48, 52)

	p.Run("compare", a, b, "--fail-if=down_p99>+20%").Exits(3, "root:both", "total")
	p.Run("compare", a, b, "--fail-if=down_p99>+60%").Exits(0)
	p.Run("compare", a, b, "--fail-if=down_p99>120ms").Exits(3, "root:both")
	p.Run("compare", a, stalled, "--fail-if=down_p99>+20%").Exits(3, "waited 5s")
	for _, file := range []string{stalled, "testdata/retry.log.gz"} {
		for _, change := range p.Run("compare", file, file, "-o=json", "--fail-if=down_p99>+1%").Exits(0).Rows("sync", "change_percent") {
			if change != "0" && change != "null" {
				t.Errorf("%s differs from itself by %s%%", file, change)
			}
		}
	}
	p.Run("compare", "testdata/text.log.gz", "testdata/json.log.gz").Exits(0, "too few samples")
	// The agent used 1.03 s of CPU between the two scrapes.
	cpu := p.Run("compare", "testdata/agent-before.prom.gz", "testdata/agent-after.prom.gz", "-o=json").Exits(0).Table("components").Get(`rows.#(measure=="cpu_time_seconds")`)
	if gained := cpu.Get("b").Num - cpu.Get("a").Num; math.Abs(gained-1.03) > 1e-9 {
		t.Errorf("CPU time is %s", cpu.Raw)
	}
}

func TestNamesStayText(t *testing.T) {
	t.Parallel()
	file := recordingOf(t, "", map[string]time.Duration{"<script>alert(1)</script>": time.Second, "=1+1": time.Second, "a|b\x1b[2J\u009b": time.Second}, 0)
	for _, output := range format.Outputs() {
		for _, command := range [][]string{{"dump", "--from", file}, {"compare", file, file}} {
			text := plugin(t).Run(append(command, "-o", output)...).Exits(0).Stdout
			unsafe := map[string][]string{"html": {"<script>alert"}, "markdown": {"<script>", "a|b"}, "csv": {"\n=1", ",=1"}}[output]
			if !strings.Contains(text, "alert(1)") || slices.ContainsFunc(append(unsafe, "\x1b", "\u009b"), func(s string) bool { return strings.Contains(text, s) }) {
				t.Errorf("%s -o %s gives %.1000q", command[0], output, text)
			}
		}
	}
}

func TestRecordPassesOnTheCommandsFailure(t *testing.T) {
	w := newWorld(t, 1, 1)
	file := filepath.Join(t.TempDir(), "run.kcpm")
	w.Run("record", file, "--context=service1").Exits(1, "not kcp")
	if result := w.Run("record", file, "--", "sh", "-c", "exit 7").Exits(7, "sh failed"); !strings.Contains(result.Stdout, "root:web") {
		t.Errorf("there is no summary in %q", result.Stdout)
	}
	w.Run("record", file, "--force", "--for=1s", "--", "sleep", "600").Exits(0)
}

// Every later release must open this file whole: it was written in format version 1.
func TestRecordingOfVersion1(t *testing.T) {
	t.Parallel()
	got := plugin(t).Run("dump", "sync", "components", "pods", "nodes", "--from=testdata/version1.kcpm", "-o=json").Exits(0)
	got.Shows("sync", "workspace source down_count down_max_seconds pending dropped errors retries", "root:a watch 1 0.25 1 1 null null", "root:b logs 1 2 0 0 1 1").
		Shows("sync", "untimed drifted", "null null", "null null").
		Shows("components", "component cpu_cores", "kcp/root 0.5").Shows("pods", "workspace cpu_request_cores", "root:a 0.5").Shows("nodes", "pool ready", "main 1")
}

// And this one, in format version 2.
func TestRecordingOfVersion2(t *testing.T) {
	t.Parallel()
	plugin(t).Run("dump", "sync", "objects", "--from=testdata/version2.kcpm", "-o=json").Exits(0, `skips: 2 of "hologram"`, "1 fell into a gap").
		Shows("sync", "workspace down_count down_max_seconds pending oldest_seconds untimed untimed_max_seconds untimed_at_most_seconds drifted", "root:a 3 0.25 40 600 1 1 3 1").
		Shows("objects", "name state age_seconds manager field", "edited drifted 60 kubectl-edit spec.size", "quick landed 0.25 null null", "stuck pending 600 null null")
}

func TestServe(t *testing.T) {
	w := newWorld(t, 1, 1)
	server := w.Start(nil, "serve", service1, "--listen=127.0.0.1:0")
	harness.Await(t, server.Err.String, "widgets.example.com in service1: ok", "widgets.example.com on shard root: ok", "on shard root: ok")
	base := regexp.MustCompile(`http://[^/]+`).FindString(server.Err.String())
	get := func(path string) func() string {
		return func() string {
			in, err := kube.Anonymous(base, 0).Open(t.Context(), path, "text/plain")
			if err != nil {
				return err.Error()
			}
			defer in.Close()
			text, _ := io.ReadAll(in)
			return string(text)
		}
	}
	harness.Await(t, get("/readyz"), "ok")
	harness.Await(t, get("/healthz"), "ok")
	harness.Await(t, get("/metrics"), `kcpmetrics_source_up{source="workspaces of root:provider:example.com on shard root"} 1`)
	w.sync(widget("a"), 0)
	w.kcp.Put(standin.Originals, widget("stuck").Original())
	const labels = `{direction="down",service="service1",workspace="root:web"}`
	harness.Await(t, get("/metrics"), "kcpmetrics_sync_duration_seconds_count"+labels+" 1", "kcpmetrics_sync_pending"+labels+" 1",
		`kcpmetrics_sync_duration_seconds_count{direction="up",service="service1",workspace="root:web"} 0`)
	w.service.Put(standin.Copies, widget("orphan").Copy())
	harness.Await(t, get("/metrics"), `kcpmetrics_sync_objects{service="service1",state="orphaned",workspace="root:web"} 1`,
		`kcpmetrics_sync_objects{service="service1",state="drifted",workspace="root:web"} 0`, `kcpmetrics_sync_oldest_object_seconds{service="service1",state="orphaned"`)
	plugin(t).Run("dump", "sync", "--for=0", "-o=json", "--target", base).Exits(0).Shows("sync", "workspace source down_count pending orphaned drifted", "root:web metrics 1 1 1 0")

	w.kcp.Delete(standin.Bindings, standin.Binding("web", "root:web"))
	harness.Eventually(t, func() error {
		if text := get("/metrics")(); strings.Contains(text, "root:web") {
			return errors.New("the series of a deleted workspace stay")
		}
		return nil
	})
	server.Signal(syscall.SIGTERM)
	server.Wait().Exits(0)
}
