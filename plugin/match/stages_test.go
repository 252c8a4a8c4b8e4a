package match_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/match"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/latency"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/syncer/syncagent/agenttest"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/view"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/view/gate"
)

// stages tells the rows that hold anything, as "STAGE COUNT×MAX pending N untimed N", with seconds to two digits.
func (r *rig) stages() string {
	var rows []string
	table := view.Stages.Table(r.snapshot, view.Query{})
	for _, row := range table.Rows {
		text := ""
		if count := table.Cell(row, "count").Number; count > 0 {
			text = fmt.Sprintf(" %v×%.2g", count, table.Cell(row, "max").Number)
		}
		for _, column := range []string{"pending", "untimed"} {
			if count := table.Cell(row, column).Number; count > 0 {
				text += fmt.Sprint(" ", column, " ", count)
			}
		}
		if text != "" {
			rows = append(rows, table.Cell(row, "stage").Text+text)
		}
	}
	return strings.Join(rows, "; ")
}

// sized returns the widget of a size, whose provider has answered another size.
func sized(size, ready int) agenttest.Widget {
	w := spec(fmt.Sprint(`"size":`, size))
	w.Generation = size
	if ready > 0 {
		w.Status = fmt.Sprint(`"ready":`, ready)
	}
	return w
}

func TestStages(t *testing.T) {
	unpicked := edited(sized(1, 0), func(w *agenttest.Widget) { w.Unpicked = true })
	observed := func(size, generation int) agenttest.Widget {
		return edited(sized(size, 0), func(w *agenttest.Widget) { w.Status = fmt.Sprint(`"observedGeneration":`, generation) })
	}
	update := func(r *rig, from, to agenttest.Widget) {
		r.synced(from)
		r.kcp(to)
		r.after(100).copy(to)
	}
	for _, c := range []struct {
		name string
		play func(*rig)
		want string
		// fails says whether the gate p99>3s does.
		fails bool
	}{
		{"a create", func(r *rig) {
			r.listEmpty().kcp(unpicked)
			r.after(100).kcp(sized(1, 0))
			r.after(200).copy(sized(1, 0))
			r.after(400).copy(sized(1, 1))
			r.after(800).kcp(sized(1, 1))
		}, "pickup 1×0.1; copy 1×0.2; provider 1×0.4; status 1×0.8; total 1×1.5", false},
		{"a copy seen before the finalizer", func(r *rig) {
			r.listEmpty().kcp(unpicked)
			r.after(100).copy(sized(1, 0))
			r.after(10).kcp(sized(1, 0))
		}, "pickup 1×0.1; copy 1×1e-06", false},
		{"a dead agent", func(r *rig) {
			r.listEmpty().kcp(unpicked)
			r.after(4000)
		}, "pickup pending 1; total pending 1", true},
		{"a refused create", func(r *rig) {
			r.listEmpty().kcp(unpicked)
			r.after(100).kcp(sized(1, 0))
			r.after(4000)
		}, "pickup 1×0.1; copy pending 1; total pending 1", true},
		{"two updates in one write", func(r *rig) {
			r.synced(sized(1, 1))
			r.kcp(sized(2, 1))
			r.after(100).kcp(sized(3, 1))
			r.after(100).copy(sized(3, 1))
			r.after(400).copy(sized(3, 3))
			r.after(100).kcp(sized(3, 3))
		}, "copy 2×0.2; provider 2×0.4; status 1×0.1; total 2×0.7", false},
		{"a status seen before the change that it answers", func(r *rig) {
			r.synced(sized(1, 1))
			r.copy(sized(2, 1))
			r.after(50).copy(sized(2, 2))
			r.after(50).kcp(sized(2, 1))
			r.after(100).kcp(sized(2, 2))
		}, "copy 1×0; provider 1×0.05; status 1×0.15; total 1×0.1", false},
		{"heartbeats", func(r *rig) {
			update(r, sized(1, 1), sized(2, 1))
			for beat := 2; beat < 5; beat++ {
				r.after(500).copy(sized(2, beat))
				r.after(100).kcp(sized(2, beat))
			}
		}, "copy 1×0.1; provider 1×0.5; status 3×0.1; total 1×0.7", false},
		{"a label needs no answer", func(r *rig) {
			labelled := edited(sized(1, 1), func(w *agenttest.Widget) { w.Labels = `"a":"b"` })
			update(r, sized(1, 1), labelled)
			labelled.Status = `"ready":5`
			r.after(20_000).copy(labelled)
			r.after(100).kcp(labelled)
		}, "copy 1×0.1; status 1×0.1", false},
		{"an update that leaves the status as it is", func(r *rig) {
			update(r, sized(1, 1), sized(2, 1))
			r.after(90_000).kcp(sized(3, 1))
			r.after(100).copy(sized(3, 1))
			r.after(200).copy(sized(3, 3))
			r.after(100).kcp(sized(3, 3))
		}, "copy 2×0.1; provider 1×0.2; status 1×0.1; total 1×0.4", false},
		{"a provider that owes a generation", func(r *rig) {
			update(r, observed(1, 1), observed(2, 1))
			r.after(4000)
		}, "copy 1×0.1; provider pending 1; total pending 1", true},
		{"and answers at last", func(r *rig) {
			update(r, observed(1, 1), observed(2, 1))
			r.after(2500).copy(observed(2, 2))
			r.after(100).kcp(observed(2, 2))
		}, "copy 1×0.1; provider 1×2.5; status 1×0.1; total 1×2.7", false},
		{"or until the tenant deletes it", func(r *rig) {
			update(r, observed(1, 1), observed(2, 1))
			r.after(4000).kcp(edited(observed(2, 1), func(w *agenttest.Widget) { w.Deleting = true }))
			r.after(100).copyGone(observed(2, 1))
			r.after(300).kcpGone(observed(2, 1))
		}, "copy 2×0.1; provider untimed 1; cleanup 1×0.3", true},
		{"a status that was not seen as it happened", func(r *rig) {
			update(r, sized(1, 1), sized(2, 1))
			r.after(5000).SawCopy(0, r.observe(0, sized(2, 2).Copy())[0], match.Between(r.now.Add(-time.Second), r.now, event.SeenLate))
			r.after(100).kcp(sized(2, 2))
		}, "copy 1×0.1; provider untimed 1; status untimed 1; total untimed 1", true},
		{"a provider's finalizer", func(r *rig) {
			update(r, size1, deleting)
			r.after(5000)
		}, "copy 1×0.1; cleanup pending 1", true},
		{"an origin seen to go before its copy", func(r *rig) {
			r.synced(size1)
			r.kcp(deleting)
			r.after(100).kcpGone(deleting)
			r.after(100).copyGone(size1)
		}, "copy 1×0.2; cleanup 1×1e-06", false},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := newRig(t, agenttest.PublishedResource(""))
			c.play(r)
			r.take(r.now, event.Tick{})
			if got := r.stages(); got != c.want {
				t.Errorf("got  %s\nwant %s", got, c.want)
			}
			table := view.Stages.Table(r.snapshot, view.Query{})
			g, err := gate.Parse("stages.p99>3s", nil)
			if failures := g.Failures(nil, &table); err != nil || len(failures) > 0 != c.fails {
				t.Errorf("the gate has the failures %q and the error %v", failures, err)
			}
		})
	}
}

func TestStagesOfTwoServiceClusters(t *testing.T) {
	r := newRig(t, agenttest.PublishedResource(""), agenttest.PublishedResource(""))
	r.listKCP(sized(1, 1).Original())
	r.listService(0, sized(1, 1).Copy())
	r.listService(1, sized(1, 1).Copy())
	r.after(10_000).kcp(sized(2, 1))
	r.after(100).copy(sized(2, 1))
	r.after(200).see(1, sized(2, 1).Copy(), false)
	r.after(400).see(1, sized(2, 2).Copy(), false)
	r.after(100).kcp(sized(2, 2))
	if got, want := r.stages(), "copy 2×0.3; provider 1×0.4; status 1×0.1; total 1×0.8"; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestStagesAreTheDelaysThatWerePlayed(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 5))
	r := newRig(t, agenttest.PublishedResource(""))
	r.snapshot = monitor.NewSnapshot(latency.Options{Retain: time.Hour})
	r.listEmpty()
	played := map[string][]float64{}
	var half time.Time
	for i := range 200 {
		if i == 100 {
			half = r.after(1000).now
		}
		named := func(w agenttest.Widget) agenttest.Widget { w.Name = strconv.Itoa(i); return w }
		wait := func(stage string) *rig {
			ms := 1 + random.IntN(1500)
			played[stage] = append(played[stage], float64(ms)/1000)
			return r.after(ms)
		}
		start := r.now
		r.kcp(edited(named(size1), func(w *agenttest.Widget) { w.Unpicked = true }))
		wait("pickup").kcp(named(size1))
		wait("copy").copy(named(size1))
		wait("provider").copy(named(status(`"n":1`)))
		wait("status").kcp(named(status(`"n":1`)))
		played["total"] = append(played["total"], r.now.Sub(start).Seconds())
		r.kcp(named(deleting))
		wait("copy").copyGone(named(size1))
		wait("cleanup").kcpGone(named(size1))
	}
	for window, share := range map[time.Duration]int{0: 1, r.now.Sub(half): 2} {
		table := view.Stages.Table(r.snapshot, view.Query{Window: window})
		for i, stage := range []string{"pickup", "copy", "provider", "status", "cleanup", "total"} {
			all := played[stage]
			want := slices.Sorted(slices.Values(all[len(all)-len(all)/share:]))
			for column, value := range map[string]float64{"count": float64(len(want)), "p50": want[len(want)/2-1], "p99": want[len(want)*99/100-1]} {
				if got := table.Cell(table.Rows[i], column).Number; math.Abs(got-value) > value/100 || column == "count" && got != value {
					t.Errorf("over %s, the %s of %s is %v, want %v", window, column, stage, got, value)
				}
			}
		}
	}
}

func TestObjectsThatGetNoAnswerMakeRoomAfterAMinute(t *testing.T) {
	r := newRig(t, agenttest.PublishedResource("")).listEmpty()
	create := func(name string, answered bool) {
		named := func(w agenttest.Widget) agenttest.Widget { w.Name = name; return w }
		r.kcp(named(size1))
		r.after(1).copy(named(size1))
		if answered {
			r.after(200).copy(named(status(`"n":1`)))
			r.after(100).kcp(named(status(`"n":1`)))
		}
	}
	for i := range 2049 {
		create(strconv.Itoa(i), false)
	}
	if notes := view.Stages.Table(r.snapshot, view.Query{}).Notes; !strings.Contains(strings.Join(notes, " "), "over 2048 of widgets") {
		t.Errorf("the notes are %q", notes)
	}
	r.after(61_000)
	create("late", true)
	if got := r.stages(); !strings.Contains(got, "provider 1×0.2") {
		t.Errorf("got %s", got)
	}
}
