//go:build unix

package main

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/kcp-metrics/kubectl-kcp-metrics/cmd/internal/harness"
	"github.com/kcp-metrics/kubectl-kcp-metrics/cmd/internal/standin"
)

// sums adds up some keys of each view's rows, over the documents that were printed.
func sums(stdout string, keys map[string][]string) map[string]float64 {
	all := map[string]float64{}
	gjson.ForEachLine(stdout, func(document gjson.Result) bool {
		for view, names := range keys {
			table := document.Get(fmt.Sprintf(`tables.#(view==%q)`, view))
			for _, row := range table.Get("rows").Array() {
				for _, name := range names {
					all[view+"."+name] += row.Get(name).Num
				}
			}
		}
		return true
	})
	return all
}

func TestSlicesAddUpToTheWhole(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(21, 21))
	for source, keys := range map[string]map[string][]string{
		"--demo":                        {"sync": {"down_count", "up_count", "dropped", "errors"}, "stages": {"count"}, "components": {"count", "cpu_time_seconds"}},
		"--from=testdata/version1.kcpm": {"sync": {"down_count", "up_count"}},
		"--from=testdata/retry.log.gz":  {"sync": {"down_count", "up_count", "errors", "retries"}},
		"--from=../../plugin/input/audit/testdata/kcp.log.gz": {"api": {"count", "server_time_seconds"}},
	} {
		dump := func(flags ...string) string {
			args := []string{"dump", source, "-o=json"}
			for view := range keys {
				args = append(args, view)
			}
			return plugin(t).Run(append(args, flags...)...).Exits(0).Stdout
		}
		whole := dump()
		want, length := sums(whole, keys), gjson.Get(whole, "end").Time().Sub(gjson.Get(whole, "start").Time())
		cut := time.Duration(random.Int64N(int64(length)*8/10)) + length/10
		every := "--every=" + (time.Second + time.Duration(random.Int64N(int64(length)/4))).String()
		before, after := "--until="+cut.String(), "--since="+cut.String()
		for name, parts := range map[string]string{every: dump(every), before: dump(before) + dump(after), before + every: dump(before, every) + dump(after, every)} {
			if got := sums(parts, keys); len(want) == 0 || !maps.EqualFunc(got, want, func(a, b float64) bool { return math.Abs(a-b) < 1e-6 }) {
				t.Errorf("%s %s adds up to %v, and the whole is %v", source, name, got, want)
			}
		}
	}
}

var noon = time.Date(2026, 8, 30, 12, 0, 0, 0, time.UTC)

// auditLogAt has a request at each of some seconds after noon.
func auditLogAt(t *testing.T, seconds ...int) string {
	t.Helper()
	var log strings.Builder
	for id, second := range seconds {
		log.WriteString(harness.AuditLine(id, noon.Add(time.Duration(second)*time.Second), "root:a", "alice"))
	}
	return "--from=" + harness.WriteFile(t, "audit.log", log.String())
}

func TestASliceOfAnAuditLog(t *testing.T) {
	t.Parallel()
	log := auditLogAt(t, 0, 5, 10, 11, 12, 19, 20, 45)
	for _, since := range []string{"10s", "12:00:10Z", "14:00:10+02:00", "2026-08-30T12:00:10Z"} {
		plugin(t).Run("dump", log, "-o=json", "--since", since, "--until=20s").Exits(0).Shows("api", "count requests_per_second", "4 0.4")
	}
	var got []string
	for line := range strings.Lines(plugin(t).Run("dump", log, "--every=10s", "-o=csv").Exits(0).Stdout) {
		got = append(got, strings.Join(strings.Split(line, ",")[:3], " "))
	}
	if want := []string{
		"start end workspace", "2026-08-30T12:00:00Z 2026-08-30T12:00:10Z root:a", "2026-08-30T12:00:10Z 2026-08-30T12:00:20Z root:a",
		"2026-08-30T12:00:20Z 2026-08-30T12:00:30Z root:a", "2026-08-30T12:00:40Z 2026-08-30T12:00:45Z root:a",
	}; !slices.Equal(got, want) {
		t.Errorf("the rows start with %q", got)
	}
	// An empty slice breaks no gate, and a broken one is named.
	plugin(t).Run("dump", log, "--every=10s", "--fail-if=p99>1s").Exits(0)
	plugin(t).Run("dump", log, "--every=10s", "--fail-if=count>3").Exits(3, "failed count>3 from 12:00:10Z to 12:00:20Z")
	plugin(t).Run("dump", log, "--every=2s", "--since=30s", "--until=40s", "--fail-if=p99>1s").Exits(3, "no data")

	newerFirst := auditLogAt(t, 0, 30, 31, 10, 11)
	plugin(t).Run("dump", newerFirst, "-o=json", "--since=5s", "--until=20s").Exits(0).Shows("api", "count", "2")
	plugin(t).Run("dump", newerFirst, "--every=10s", "--fail-if=p99>1s").Exits(3, "2 requests count in a later slice")
	plugin(t).Run("dump", auditLogAt(t, 0, 1e6), "--every=1s").Exits(1, "over 100000 slices")
	plugin(t).Run("dump", auditLogAt(t, 43190, 43200, 43210), "-o=json", "--since=00:00:05Z").Exits(0).Shows("api", "count", "1") // it runs past midnight
}

// In the demo, an update is refused from second 30 on.
func TestASliceKeepsWhatIsStuck(t *testing.T) {
	t.Parallel()
	billing := func(flags ...string) harness.Result {
		return plugin(t).Run(append([]string{"dump", "sync", "--demo", "-o=json", "--workspace=root:acme:billing"}, flags...)...).Exits(0)
	}
	billing("--until=25s").Shows("sync", "failing", "0")
	between(t, billing("--since=100s", "--until=110s").Table("sync").Get("rows.0.oldest_seconds"), 79.5, 80.5)
	plugin(t).Run("why", "widget/invoices", "--demo", "--until=20s").Exits(1, "at the end of this input")
}

func TestSlicesThatAreRefused(t *testing.T) {
	t.Parallel()
	for line, want := range map[string]string{
		"--demo --since=12:00":                      "a time with its zone",
		"--demo --since=-5s":                        "an offset from the start",
		"--demo --since=9s --until=8s":              "is not after --since",
		"--demo --every=10ms":                       "below a second",
		"--demo --every=9s -o=csv sync api":         "CSV is one table",
		"--until=9s --from=testdata/scheduler.prom": "carries no time",
		"--until=9s --from=testdata/json.log.gz --from=testdata/version2.kcpm": "one recording, one syncer log",
	} {
		plugin(t).Run(append([]string{"dump"}, strings.Fields(line)...)...).Exits(1, want)
	}
}

func TestEveryOnACluster(t *testing.T) {
	w := newWorld(t, 1, 1)
	run := w.Start(nil, "dump", "sync", "components", service1, "--every=1s", "-o=json")
	slicesPrinted := func() int { return strings.Count(run.Out.String(), "\n") }
	awaitNext := func() {
		printed := slicesPrinted()
		harness.Await(t, func() string { return fmt.Sprint(slicesPrinted() > printed) }, "true")
	}
	for _, name := range []string{"a", "b"} {
		awaitNext()
		w.sync(widget(name), 20*time.Millisecond)
	}
	w.kcp.Put(standin.Originals, widget("stuck").Original())
	awaitNext()
	awaitNext()
	run.Signal(os.Interrupt)
	stdout := run.Wait().Exits(0).Stdout
	if got := sums(stdout, map[string][]string{"sync": {"down_count", "untimed"}}); got["sync.down_count"]+got["sync.untimed"] != 2 {
		t.Errorf("two changes add up to %v", got)
	}
	documents := gjson.Get(stdout, "..#.[start,end,tables.0.totals.0.pending]").Array()
	for i, document := range documents[1:] {
		if document.Get("0").Str != documents[i].Get("1").Str {
			t.Errorf("%s does not follow %s", document, documents[i])
		}
	}
	between(t, documents[len(documents)-1].Get("2"), 1, 1)

	// The end of the pipe ends the run.
	harness.Program(t, "sh").With(w.Env...).Run("-c", `"$0" dump sync --every=1s | head -n 1`, w.Path).Exits(0)
}
