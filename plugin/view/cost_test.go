package view_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/format"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/view"
)

const mebibyte = 1 << 20

// playedShard uses 2 MiB and 20 goroutines for a workspace, and 1 MiB for a binding. Its garbage is collected before each scrape.
type playedShard struct {
	testRun
	pod                              string
	second, started                  int
	workspaces, bindings, goroutines int
	leaked, noise                    float64
	random                           *rand.Rand
}

func playShard(t *testing.T) *playedShard {
	return &playedShard{testRun: newRun(t), pod: "kcp/a", started: -1000, workspaces: 5, bindings: 5, goroutines: 1000, noise: 1000, random: rand.New(rand.NewPCG(1, 2))}
}

// step adds workspaces and bindings some times over, with four scrapes after each time.
func (p *playedShard) step(times, workspaces, bindings int) *playedShard {
	for range times {
		p.workspaces, p.bindings = p.workspaces+workspaces, p.bindings+bindings
		for range 4 {
			p.second++
			heap := float64(200+2*p.workspaces+p.bindings)*mebibyte + p.leaked + p.noise*p.random.Float64()
			p.scrape(p.pod, p.second, fmt.Sprintf("process_start_time_seconds %d\nkcp_logicalcluster_count{shard=\"root\",phase=\"Ready\"} %d\n"+
				"kcp_apibinding_phase{shard=\"root\",phase=\"Bound\"} %d\ngo_gc_heap_live_bytes %f\ngo_goroutines %d\n",
				second(float64(p.started)).Unix(), p.workspaces, p.bindings, heap, p.goroutines+20*p.workspaces))
		}
	}
	return p
}

func (p *playedShard) table() format.Table { return view.Cost.Table(p.Snapshot, view.Query{}) }

func expectNear(t *testing.T, table format.Table, column string, want float64) {
	t.Helper()
	if got := table.Cell(table.Rows[0], column); !got.Known() || math.Abs(got.Number-want) > 0.03*want+0.01 {
		t.Errorf("%s is %+v, want %g; notes: %q", column, got, want, table.Notes)
	}
}

func TestCostTellsWorkspacesFromBindings(t *testing.T) {
	p := playShard(t).step(1, 0, 0).step(30, 1, 2).step(30, 0, 1)
	p.leaked = 30 * mebibyte
	table := p.step(30, -1, -3).table()
	expectRows(t, table, "shard workspaces workspaces_added workspaces_removed bindings_added", "root 5 30 30 90")
	expectNear(t, table, "memory_per_workspace", 2*mebibyte)
	expectNear(t, table, "memory_per_binding", mebibyte)
	expectNear(t, table, "memory_retained", 30*mebibyte)
	expectNear(t, table, "goroutines_per_workspace", 20)
	expectNear(t, table, "goroutines_per_binding", 0)
	expectNear(t, table, "goroutines_retained", 0)
	expectRows(t, view.Cost.Table(p.Snapshot, view.Query{Window: time.Minute}), "workspaces_added memory_per_workspace memory_retained", "0 - -")
}

func TestCostOfBindingsThatRiseInStep(t *testing.T) {
	table := playShard(t).step(2000, 1, 2).table() // more samples than are kept
	expectNear(t, table, "memory_per_workspace", 4*mebibyte)
	expectRows(t, table, "workspaces_added memory_per_binding memory_retained", "1999 - -")
	expectNote(t, table, "in step with workspaces")
}

func TestCostIsNotMadeOfNoise(t *testing.T) {
	table := playShard(t).step(9, 1, 1).table()
	expectRows(t, table, "memory_per_workspace goroutines_per_workspace", "- -")
	expectNote(t, table, "too few changed")

	p := playShard(t)
	p.noise = 2000 * mebibyte
	table = p.step(12, 1, 0).table()
	expectRows(t, table, "memory_per_workspace goroutines_per_workspace", "- 20")
	expectNote(t, table, "varied too much")
}

func TestCostLeavesOutARestart(t *testing.T) {
	p := playShard(t).step(30, 1, 0)
	p.started, p.workspaces = p.second, 0
	expectRows(t, p.step(7, 5, 0).step(20, 0, 0).table(), "workspaces workspaces_added memory_per_workspace", "35 0 -")
}

func TestCostCountsReplicasOnce(t *testing.T) {
	leader := playShard(t).step(20, 1, 0)
	standby := playShard(t)
	standby.testRun, standby.pod, standby.goroutines = leader.testRun, "kcp/b", 100
	expectRows(t, standby.step(20, 1, 0).table(), "shard workspaces goroutines goroutines_per_workspace", "root 25 1500 20")
}
