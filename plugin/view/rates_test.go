package view_test

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/format"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/latency"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/scrape/exposition"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/view"
)

const epoch = 1_800_000_000

// testRun is a snapshot that a test adds events to. Its seconds count from epoch.
type testRun struct {
	*monitor.Snapshot
	t *testing.T
}

func newRun(t *testing.T) testRun {
	t.Helper()
	return testRun{monitor.NewSnapshot(latency.Options{Retain: time.Hour}), t}
}

// scrape adds a scrape of a pod, whose group is its name up to the slash.
func (r testRun) scrape(pod string, atSecond int, text string) {
	families, err := exposition.Parse([]byte(text), exposition.Options{Infer: true})
	if err != nil {
		r.t.Fatal(err)
	}
	at := second(float64(atSecond))
	group, _, _ := strings.Cut(pod, "/")
	r.Apply(at, event.Health{Area: event.AreaMetrics, Name: pod, State: event.OK})
	r.Apply(at, event.Scrape{Target: event.Target{Area: event.AreaMetrics, Name: pod, Group: group}, Families: families})
}

// work adds two scrapes of a pod that started at a second. All of its counters gain the same between them.
func (r testRun) work(pod string, started, from, to, gain int) {
	for i, at := range []int{from, to} {
		r.scrape(pod, at, fmt.Sprintf(`process_start_time_seconds %d
process_cpu_seconds_total %[2]d
apiserver_request_total{code="500",verb="GET"} %[2]d
workqueue_adds_total{name="q"} %[2]d
karmada_work_sync_workload_duration_seconds_bucket{le="+Inf"} %[2]d
`, epoch+started, i*gain))
	}
}

func (r testRun) remove(pod string) {
	r.Apply(r.Now, event.Health{Area: event.AreaMetrics, Name: pod, State: event.Gone})
}

func (r testRun) expect(table format.Table, row format.Row, key string, want float64) {
	r.t.Helper()
	if got := table.Cell(row, key).Number; math.Abs(got-want) > 1e-6 {
		r.t.Errorf("%s: %s is %v, want %v", table.View, key, got, want)
	}
}

// In each run the pods together do 100 a second, all the time.
func TestRatesOfPodsThatComeAndGo(t *testing.T) {
	for name, play := range map[string]func(testRun){
		"replaced": func(r testRun) {
			r.work("a/old", -99, 0, 10, 1000)
			r.remove("a/old")
			r.work("a/new", 12, 15, 45, 3000)
		},
		"replaced, on a node whose clock is behind": func(r testRun) {
			r.work("a/old", -99, 0, 10, 1000)
			r.remove("a/old")
			r.work("a/new", -18, 15, 45, 3000)
		},
		"replaced just now": func(r testRun) {
			r.work("a/old", -99, 0, 10, 1000)
			r.remove("a/old")
			r.scrape("a/new", 15, "process_cpu_seconds_total 1")
		},
		"scaled up": func(r testRun) {
			r.work("a/1", -99, 0, 40, 3000)
			r.work("a/2", 19, 20, 40, 1000)
		},
		"a shard hands over to another": func(r testRun) {
			r.work("a/1", -99, 0, 20, 2000)
			r.remove("a/1")
			r.work("b/1", 19, 20, 40, 2000)
		},
		"scraped at different times": func(r testRun) {
			r.work("a/1", -99, 0, 10, 500)
			r.work("a/2", -99, 3, 13, 500)
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRun(t)
			play(r)
			for _, window := range []time.Duration{0, time.Minute} {
				api := view.API.Table(r.Snapshot, view.Query{Window: window, By: []string{"verb"}})
				r.expect(api, api.Rows[0], "requests_per_second", 100)
				r.expect(api, api.Rows[0], "errors_per_second", 100)
				controllers := view.Controllers.Table(r.Snapshot, view.Query{Window: window, By: []string{"controller"}})
				r.expect(controllers, controllers.Rows[0], "adds_per_second", 100)
				karmada := view.Karmada.Table(r.Snapshot, view.Query{Window: window})
				r.expect(karmada, karmada.Rows[0], "rate_per_second", 100)
				components := view.Components.Table(r.Snapshot, view.Query{Window: window})
				r.expect(components, components.Totals[0], "requests_per_second", 100)
				r.expect(components, components.Totals[0], "cpu_cores", 100)
			}
		})
	}
}

func TestAPodsOwnRowHasItsOwnRate(t *testing.T) {
	r := newRun(t)
	r.work("a/old", -99, 0, 10, 1000)
	r.remove("a/old")
	r.work("a/new", 12, 15, 45, 3000)
	table := view.Components.Table(r.Snapshot, view.Query{})
	r.expect(table, table.Rows[0], "requests_per_second", 100)
	r.expect(table, table.Rows[1], "requests_per_second", 100)
}

func TestRestartsAreToldFromDrift(t *testing.T) {
	for name, c := range map[string]struct {
		starts, counts [4]float64
		count          float64
		note           string
	}{
		"drift":                    {[4]float64{100.37, 101.37, 100.37, 99.37}, [4]float64{10, 20, 30, 40}, 30, ""},
		"a reset alone":            {[4]float64{100, 100, 100, 100}, [4]float64{10, 20, 5, 15}, 25, "apiserver_request_total fell at 08:00:10Z"},
		"replicas started at once": {[4]float64{100.37, 100.81, 100.37, 100.81}, [4]float64{10, 900, 20, 910}, 20, "alternates between 2"},
		"replicas a second apart":  {[4]float64{100, 101, 100, 101}, [4]float64{900, 10, 910, 20}, 20, "alternates between 2"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRun(t)
			for i, start := range c.starts {
				r.scrape("a", 5*i, fmt.Sprintf("process_start_time_seconds %f\napiserver_request_total %f\n", epoch-1000+start, c.counts[i]))
			}
			table := view.Components.Table(r.Snapshot, view.Query{})
			r.expect(table, table.Rows[0], "count", c.count)
			if notes := strings.Join(table.Notes, "; "); !strings.Contains(notes, c.note) || c.note == "" && notes != "" {
				t.Errorf("the notes are %q, want %q", notes, c.note)
			}
		})
	}
}

func TestTheFrontProxysLatencyLeavesOutWatches(t *testing.T) {
	r := newRun(t)
	r.scrape("front-proxy", 0, `proxy_request_duration_seconds_bucket{code="200",method="get",le="0.05"} 50
proxy_request_duration_seconds_bucket{code="200",method="get",le="60"} 50
proxy_request_duration_seconds_bucket{code="200",method="get",le="+Inf"} 60
proxy_request_duration_seconds_bucket{code="201",method="post",le="0.05"} 40
proxy_request_duration_seconds_bucket{code="201",method="post",le="60"} 40
proxy_request_duration_seconds_bucket{code="201",method="post",le="+Inf"} 40
`)
	table := view.Components.Table(r.Snapshot, view.Query{})
	r.expect(table, table.Rows[0], "count", 100)
	r.expect(table, table.Rows[0], "p99_seconds", 0.99*0.05)
}
