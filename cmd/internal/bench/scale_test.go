//go:build bench

package bench

import (
	"fmt"
	"math"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/cmd/internal/harness"
	"github.com/kcp-metrics/kubectl-kcp-metrics/cmd/internal/standin"
	"github.com/kcp-metrics/kubectl-kcp-metrics/format"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/input"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/syncer/syncagent/agenttest"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/tui"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/view"
)

const (
	shards     = 3
	workspaces = 10_000
	objects    = 100_000
)

// fleet is a stand-in kcp of the size that the plugin is built for, with everything in sync.
type fleet struct {
	*standin.Lab
	harness.Plugin
	changes int
}

func (f *fleet) shardOf(workspace int) *standin.Server { return f.Shards[workspace%shards] }

func clusterOf(workspace int) string {
	return fmt.Sprintf("%016x", uint64(workspace+1)*0x9e3779b97f4a7c15)
}

func binding(workspace int) string {
	return standin.Binding(clusterOf(workspace), fmt.Sprintf("root:org-%d:team-%d", workspace/100, workspace))
}

func object(i, size int) agenttest.Widget { return objectIn(i%workspaces, i, size) }

func objectIn(workspace, i, size int) agenttest.Widget {
	return agenttest.Widget{
		Cluster: clusterOf(workspace), Name: fmt.Sprintf("widget-%x", uint32(i)*2654435761), Labels: `"app":"shop"`,
		Spec: fmt.Sprintf(`"size":%d,"color":"blue","ports":[{"name":"http","port":80}]`, size), Status: `"phase":"Ready","readySize":1`, At: time.Unix(1.8e9, 0),
	}
}

func newFleet(b *testing.B) *fleet {
	b.Helper()
	return newFleetOf(b, workspaces, objects)
}

// newFleetOf makes objects of which no two have the same spec, so that the plugin cannot share what it keeps of them.
func newFleetOf(b *testing.B, workspaces, objects int) *fleet {
	b.Helper()
	lab := standin.NewLab(b, shards, 1)
	f := &fleet{Lab: lab, Plugin: harness.Built(b).With("KUBECONFIG=" + lab.Kubeconfig)}
	for i := range workspaces {
		f.shardOf(i).Put(standin.Bindings, binding(i))
	}
	for i := range objects {
		w := objectIn(i%workspaces, i, -i)
		f.shardOf(i%workspaces).Put(standin.Originals, w.Original())
		f.Services[0].Put(standin.Copies, w.Copy())
	}
	return f
}

// addTree has the shards list some of the workspaces, a hundred to a parent.
func (f *fleet) addTree(from, to int) {
	for i := from; i < to; i++ {
		org := fmt.Sprint("org-", i/100)
		f.Shards[0].Put(standin.Workspaces, standin.ReadyWorkspace("root", org, org))
		f.shardOf(i/100).Put(standin.Workspaces, standin.ReadyWorkspace(org, fmt.Sprint("team-", i), clusterOf(i)))
	}
}

// kcpRequests counts the requests that the shards have had since a time: watches, those of the walk, and others.
func (f *fleet) kcpRequests(since time.Time) (watches, walk, others float64) {
	for _, shard := range f.Shards {
		for _, r := range shard.Requests() {
			switch {
			case r.At.Before(since):
			case strings.Contains(r.URI, "watch=true"):
				watches++
			case strings.HasPrefix(r.URI, "/clusters/root:org-"):
				walk++
			default:
				others++
			}
		}
	}
	return watches, walk, others
}

// BenchmarkSearch takes one look with only --service-context, at a tree of 1,000 workspaces and then of all.
// The requests are those of one look. The walk goes on at a fixed pace, so its share follows the time that the look takes.
func BenchmarkSearch(b *testing.B) {
	f, listed := newFleet(b), 0
	f.ServeTree()
	for i := range workspaces {
		f.BindIn(clusterOf(i), "root:provider")
	}
	for _, size := range []int{workspaces / 10, workspaces} {
		f.addTree(listed, size)
		listed = size
		b.Run(fmt.Sprint(size, " workspaces"), func(b *testing.B) {
			args := []string{"dump", "sync", "--for=0", "--service-context=service1", "--fail-if=pending>0"}
			began := time.Now()
			if total := f.Run(append(args, "-o=json")...).Exits(0).Table("sync").Get("[rows.#,totals.0.objects]").Raw; total != "[10000,100000]" {
				b.Fatalf("workspaces and objects are %s", total)
			}
			watches, walk, others := f.kcpRequests(began)
			c := measure(b, 3, command(f.Plugin, args...))[0]
			report(b, map[string]float64{"s": c.seconds, "cpu-s": c.cpuSeconds, "MB": c.megabytes, "kcp-watches": watches, "kcp-requests": others, "walk-requests": walk})
		})
	}
}

var watching = []string{"--export", standin.Export, "--service-context=service1"}

// load makes updates at a steady rate, and copies each about 100 ms later. It returns each one's true latency, in order.
func (f *fleet) load(eventsPerSecond int, length time.Duration) []time.Duration {
	const step, lag = 2 * time.Millisecond, 50
	each, steps := eventsPerSecond/2/int(time.Second/step), int(length/step)
	starts, latencies := make([]time.Time, each*steps), make([]time.Duration, each*steps)
	changed := func(n int) (int, agenttest.Widget) {
		i := (f.changes + n) * 7919 % objects
		return i % workspaces, object(i, f.changes+n+1)
	}
	for began, s := time.Now(), 0; s < steps+lag; s++ {
		time.Sleep(time.Until(began.Add(time.Duration(s) * step)))
		for n := s * each; n < (s+1)*each; n++ {
			if s < steps {
				workspace, w := changed(n)
				f.shardOf(workspace).Put(standin.Originals, w.Original())
				starts[n] = time.Now()
			}
			if earlier := n - lag*each; earlier >= 0 {
				_, w := changed(earlier)
				f.Services[0].Put(standin.Copies, w.Copy())
				latencies[earlier] = time.Since(starts[earlier])
			}
		}
	}
	f.changes += len(starts)
	return latencies
}

// measured returns the latency of each object's change in a recording. No object may have changed twice.
func measured(b *testing.B, path string) map[string]time.Duration {
	b.Helper()
	files, err := input.OpenAll([]string{path}, nil)
	if err != nil {
		b.Fatal(err)
	}
	defer files.Close()
	names, starts, latencies := map[uint64]string{}, map[uint64]time.Time{}, map[string]time.Duration{}
	if err := files.Read(b.Context(), nil, func(at time.Time, e event.Event) {
		if started, ok := e.(event.Started); ok {
			names[started.ID], starts[started.ID] = started.Name, at
		} else if ended, ok := e.(event.Ended); ok && ended.Outcome == event.Landed {
			latencies[names[ended.ID]] = at.Sub(starts[ended.ID])
		}
	}); err != nil {
		b.Fatal(err)
	}
	return latencies
}

func BenchmarkScale(b *testing.B) {
	f := newFleet(b)
	b.Run("first table", func(b *testing.B) {
		args := append([]string{"dump", "sync", "--for=0"}, watching...)
		if total := f.Run(append(args, "-o=json")...).Exits(0).Table("sync").Get("[rows.#,totals.0.objects,totals.0.pending]").Raw; total != "[10000,100000,0]" {
			b.Fatalf("workspaces, objects and pending are %s", total)
		}
		requests, connections := 0, 0
		for _, shard := range f.Shards {
			requests, connections = requests+len(shard.Requests()), connections+shard.Connections()
		}
		c := measure(b, 3, command(f.Plugin, args...))[0]
		report(b, map[string]float64{"s": c.seconds, "cpu-s": c.cpuSeconds, "MB": c.megabytes, "kcp-requests": float64(requests), "kcp-connections": float64(connections)})
	})
	b.Run("5000 events a second", func(b *testing.B) {
		run, first := f.Record(watching...), f.changes
		truth := f.load(5000, 30*time.Second)
		_, _, peak := usage(b, run.Process.Process)
		run.Finish().Exits(0)
		got, errs := measured(b, run.File), make([]float64, len(truth))
		for n, want := range truth {
			errs[n] = math.Abs(float64(got["default/"+object((first+n)*7919%objects, 0).Name]-want)) / 1e6
		}
		slices.Sort(errs)
		report(b, map[string]float64{"error-p50-ms": errs[len(errs)/2], "error-p99-ms": errs[len(errs)*99/100], "lost": float64(len(truth) - len(got)), "MB": peak})
	})
	b.Run("20000 events a second", func(b *testing.B) {
		run := f.Record(watching...)
		before, _, _ := usage(b, run.Process.Process)
		changes := float64(len(f.load(20_000, 50*time.Second)))
		after, _, peak := usage(b, run.Process.Process)
		total := run.Finish().Exits(0).Table("sync").Get("totals.0")
		replay := measure(b, 3, command(f.Plugin, "dump", "--from", run.File))[0]
		report(b, map[string]float64{
			"events/cpu-s": 2 * changes / (after - before), "MB": peak,
			"untimed": total.Get("untimed").Num, "lost": changes - total.Get("down_count").Num - total.Get("untimed").Num,
			"recorded-B/change": float64(len(harness.ReadFile(b, run.File))) / changes, "replayed-changes/s": changes / replay.seconds,
		})
		everyCommand(b, f.Plugin, run.File)
	})
}

// BenchmarkTenTimesTheScale takes one look at 100,000 workspaces with a million objects on each side. The stand-ins take 4 GB.
func BenchmarkTenTimesTheScale(b *testing.B) {
	f := newFleetOf(b, 10*workspaces, 10*objects)
	args := append([]string{"dump", "sync", "--for=0"}, watching...)
	if total := f.Run(append(args, "-o=json", "--fail-if=pending>0")...).Exits(0).Table("sync").Get("[rows.#,totals.0.objects]").Raw; total != "[100000,1000000]" {
		b.Fatalf("workspaces and objects are %s", total)
	}
	c := measure(b, 3, command(f.Plugin, args...))[0]
	report(b, map[string]float64{"s": c.seconds, "cpu-s": c.cpuSeconds, "MB": c.megabytes})
}

// BenchmarkTopUnderLoad has top watch 2,000 changes a second for longer than it retains them, and reports its memory each minute.
func BenchmarkTopUnderLoad(b *testing.B) {
	f := newFleet(b)
	top := f.Terminal(200, 60, append([]string{"top"}, watching...)...)
	harness.Await(b, top.Text, "[10000]")
	var megabytes []string
	before, _, _ := usage(b, top.Process())
	began := time.Now()
	for time.Since(began) < tui.LongestWindow+time.Minute {
		f.load(4000, time.Minute)
		_, resident, _ := usage(b, top.Process())
		megabytes = append(megabytes, fmt.Sprintf("%.0f", resident))
	}
	after, _, peak := usage(b, top.Process())
	b.Logf("MB: %v; %s", megabytes, regexp.MustCompile(`TOTAL.*`).FindString(top.Text()))
	report(b, map[string]float64{"MB": peak, "cores": (after - before) / time.Since(began).Seconds()})
}

// everyCommand logs the time of each command, view and output format on a recording.
func everyCommand(b *testing.B, plugin harness.Plugin, file string) {
	b.Helper()
	var log []string
	lines := []string{
		"why --from FILE", "dump sync --from FILE --since 20s --until 30s",
		"dump sync --from FILE --every 10s -o json", "dump sync --from FILE --every 1s -o json", "dump sync --from FILE --every 1s -o csv",
	}
	for _, v := range view.All() {
		lines = append(lines, "dump "+v.Name+" --from FILE")
	}
	for _, output := range format.Outputs() {
		lines = append(lines, "dump --from FILE -o "+output, "compare FILE FILE -o "+output)
	}
	for _, line := range lines {
		c := measure(b, 1, command(plugin, strings.Fields(strings.ReplaceAll(line, "FILE", file))...))[0]
		log = append(log, fmt.Sprintf("%s: %.2f s, %.0f MB", line, c.seconds, c.megabytes))
	}
	b.Log(strings.Join(log, "; "))
}

// BenchmarkSoak has objects, workspaces and series come and go under top and serve, and reports their memory in each tenth of the run.
func BenchmarkSoak(b *testing.B) {
	length, err := time.ParseDuration(os.Getenv("SOAK"))
	if err != nil {
		b.Skip("it is long; give its length, as in SOAK=30m")
	}
	f := newFleet(b)
	var turn atomic.Int64
	f.Shards[0].Dynamic("/metrics", func() string {
		text := "# TYPE workqueue_adds_total counter\n"
		for i := range int64(1000) {
			text += fmt.Sprintf("workqueue_adds_total{name=\"quota-%016x\"} %d\n", turn.Load()+i, 1000-i)
		}
		return text
	})
	top := f.Terminal(200, 60, append([]string{"top"}, watching...)...)
	address := "127.0.0.1:" + harness.FreePort(b)
	serve := f.Serve(append([]string{"serve", "--listen", address}, watching...)...)
	harness.Await(b, top.Text, "[10000]")
	memory := map[string][]string{}
	for began := time.Now(); len(memory["top"]) < 10; time.Sleep(100 * time.Millisecond) {
		// Ten times a second, the oldest workspace goes with its objects, and a new one comes.
		old := int(turn.Add(1)) - 1
		f.shardOf(old+workspaces).Put(standin.Bindings, binding(old+workspaces))
		for i := range objects / workspaces {
			leaving, coming := object(old%workspaces+i*workspaces, 0), object(old%workspaces+i*workspaces, 0)
			leaving.Cluster, coming.Cluster = clusterOf(old), clusterOf(old+workspaces)
			f.shardOf(old).Delete(standin.Originals, leaving.Original())
			f.Services[0].Delete(standin.Copies, leaving.Copy())
			f.shardOf(old+workspaces).Put(standin.Originals, coming.Original())
			f.Services[0].Put(standin.Copies, coming.Copy())
		}
		if f.shardOf(old).Delete(standin.Bindings, binding(old)); old%300 == 0 {
			harness.API{TB: b, URL: "http://" + address}.Do(http.MethodGet, "/metrics", "")
		}
		if time.Since(began) > length*time.Duration(len(memory["top"])+1)/10 {
			for name, process := range map[string]*os.Process{"top": top.Process(), "serve": serve.Process} {
				_, resident, _ := usage(b, process)
				memory[name] = append(memory[name], fmt.Sprintf("%.0f", resident))
			}
		}
	}
	b.Logf("MB: %v", memory)
	_, _, peak := usage(b, top.Process())
	_, _, servePeak := usage(b, serve.Process)
	report(b, map[string]float64{"workspaces-replaced": float64(turn.Load()), "top-peak-MB": peak, "serve-peak-MB": servePeak})
}

// BenchmarkIdleTop watches a kcp in which nothing happens, and whose /metrics is a whole real capture.
func BenchmarkIdleTop(b *testing.B) {
	lab := standin.NewLab(b, 1, 1)
	lab.Shards[0].Put(standin.Bindings, binding(0))
	lab.Shards[0].Document("/metrics", harness.ReadFile(b, "testdata/kcp-v0.11.prom.gz"))
	top := harness.Built(b).With("KUBECONFIG="+lab.Kubeconfig).Terminal(200, 60, "top", "--service-context=service1")
	time.Sleep(3 * time.Second)
	before, _, _ := usage(b, top.Process())
	time.Sleep(30 * time.Second)
	after, _, _ := usage(b, top.Process())
	report(b, map[string]float64{"percent-of-a-core": 100 * (after - before) / 30})
}
