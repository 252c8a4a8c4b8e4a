package view_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/format"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/view"
)

func second(n float64) time.Time {
	return time.Unix(epoch, 0).Add(time.Duration(n * float64(time.Second)))
}

// watchedRun is a run in which both sides of some workspaces are watched.
type watchedRun struct {
	testRun
	lastID uint64
}

// newWatchedRun starts a run at second 0. A workspace's path also serves as its cluster id.
func newWatchedRun(t *testing.T, workspaces ...string) *watchedRun {
	t.Helper()
	r := &watchedRun{testRun: newRun(t)}
	r.Apply(second(0), event.Health{Area: event.AreaSync, Name: "watch", State: event.OK})
	for _, w := range workspaces {
		r.Apply(second(0), event.Workspace{Cluster: w, Path: w, Paired: true})
	}
	return r
}

func widgetsIn(workspace string) event.Scope {
	return event.Scope{Source: event.FromWatch, Cluster: workspace, Service: "east", Resource: "widgets"}
}

// start opens a change to a new object, which is named w1, w2 and so on.
func (r *watchedRun) start(workspace string, op event.Op, at float64) {
	r.lastID++
	r.Apply(second(at), event.Started{ID: r.lastID, Op: op, Scope: widgetsIn(workspace), Name: fmt.Sprintf("default/w%d", r.lastID)})
}

// end closes the change that was started last.
func (r *watchedRun) end(at float64, e event.Ended) {
	e.ID = r.lastID
	r.Apply(second(at), e)
}

func (r *watchedRun) land(workspace string, op event.Op, from, to float64) {
	r.start(workspace, op, from)
	r.end(to, event.Ended{Outcome: event.Landed})
}

// table returns a view as it stands at second 100.
func (r *watchedRun) table(v *view.View, q view.Query) format.Table {
	r.Apply(second(100), event.Tick{})
	return v.Table(r.Snapshot, q)
}

// The bounds of the states are in docs/views.md: stalled from a wait of 5s, and slow above 1s.
func TestSyncStates(t *testing.T) {
	const w = "root:a"
	untimed := func(reason event.Reason, atLeast, atMost time.Duration) func(*watchedRun) {
		return func(r *watchedRun) {
			r.start(w, event.Update, 10)
			r.end(20, event.Ended{Outcome: event.Untimed, Reason: reason, AtLeast: atLeast, AtMost: atMost})
		}
	}
	for _, c := range []struct {
		name string
		play func(*watchedRun)
		// want is: state down_count down_p99 pending oldest dropped untimed
		want string
	}{
		{"nothing changed", func(*watchedRun) {}, "no-changes 0 - 0 - 0 0"},
		{"landed in 1s", func(r *watchedRun) { r.land(w, event.Update, 10, 11) }, "ok 1 1s 0 - 0 0"},
		{"landed in 9s", func(r *watchedRun) { r.land(w, event.Update, 10, 19) }, "slow 1 9s 0 - 0 0"},
		{"a slow status", func(r *watchedRun) { r.land(w, event.Status, 10, 19) }, "slow 0 - 0 - 0 0"},
		{"pending for 1s", func(r *watchedRun) { r.start(w, event.Update, 99) }, "ok 0 - 1 1s 0 0"},
		{"pending for 4s", func(r *watchedRun) { r.start(w, event.Update, 96) }, "slow 0 - 1 4s 0 0"},
		{"pending for 5s", func(r *watchedRun) { r.start(w, event.Update, 95); r.start(w, event.Create, 99) }, "stalled 0 - 2 5s 0 0"},
		{"pending since an unknown time", func(r *watchedRun) {
			r.Apply(second(99), event.Started{ID: 1, Op: event.Update, Scope: widgetsIn(w), LowerBound: true})
		}, "unknown 0 - 1 >1s 0 0"},
		{"dropped after 9s", func(r *watchedRun) {
			r.start(w, event.Update, 10)
			r.end(19, event.Ended{Outcome: event.Dropped})
		}, "slow 0 - 0 - 1 0"},
		{"untimed, and quick", untimed(event.InGap, 0, time.Second), "ok 0 - 0 - 0 1"},
		{"untimed, and perhaps slow", untimed(event.InGap, 0, 2*time.Second), "unknown 0 - 0 - 0 1"},
		{"untimed, and certainly slow", untimed(event.InGap, 2*time.Second, 3*time.Second), "slow 0 - 0 - 0 1"},
		{"no longer watched", untimed(event.Unwatched, 0, 0), "unknown 0 - 0 - 0 1"},
		{"the watch is down", func(r *watchedRun) {
			r.Apply(second(50), event.Health{Area: event.AreaSync, Name: "watch", State: event.Unreachable})
		}, "unknown 0 - 0 - 0 0"},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := newWatchedRun(t, w)
			c.play(r)
			expectRows(t, r.table(view.Sync, view.Query{}), "state down_count down_p99 pending oldest dropped untimed", c.want)
		})
	}
}

func TestSyncQueries(t *testing.T) {
	r := newWatchedRun(t, "root:a:dev", "root:a:prod", "root:ab")
	r.land("root:a:dev", event.Create, 10, 10.5)
	r.land("root:a:prod", event.Update, 20, 23)
	r.land("root:a:prod", event.Status, 80, 82)
	r.start("root:ab", event.Update, 90)
	for _, c := range []struct {
		name  string
		query view.Query
		first string
		rows  []string
		total string
	}{
		{"worst first", view.Query{}, "workspace", []string{"root:ab 0 - 0 1", "root:a:prod 1 3s 1 0", "root:a:dev 1 500ms 0 0"}, "2 1 1"},
		{"by operation", by("op"), "op", []string{"update 1 3s 0 1", "status 0 - 1 0", "create 1 500ms 0 0"}, "2 1 1"},
		{"below a workspace", view.Query{Workspace: "root:a"}, "workspace", []string{"root:a:prod 1 3s 1 0", "root:a:dev 1 500ms 0 0"}, "2 1 0"},
		{"folded", view.Query{Depth: 2}, "workspace", []string{"root:ab 0 - 0 1", "root:a 2 3s 1 0"}, "2 1 1"},
		{"a window", view.Query{Window: 30 * time.Second}, "workspace", []string{"root:ab 0 - 0 1", "root:a:prod 0 - 1 0", "root:a:dev 0 - 0 0"}, "0 1 1"},
		{"one row", view.Query{Only: map[string]string{"workspace": "root:a:dev"}}, "workspace", []string{"root:a:dev 1 500ms 0 0"}, "1 0 0"},
	} {
		t.Run(c.name, func(t *testing.T) {
			table := r.table(view.Sync, c.query)
			expectRows(t, table, c.first+" down_count down_max up_count pending", c.rows...)
			expectTotals(t, table, "down_count up_count pending", c.total)
		})
	}
}

func TestWhatWasNotSeenIsAGap(t *testing.T) {
	for want, play := range map[string]func(*watchedRun){
		"1 changes were pending when": func(r *watchedRun) {
			r.start("root:a", event.Update, 10)
			r.end(20, event.Ended{Outcome: event.Untimed, Reason: event.Unwatched})
		},
		"the paths of 1 workspaces, such as c2, could not be read": func(r *watchedRun) {
			r.Apply(second(0), event.Workspace{Cluster: "c2", Paired: true})
		},
		"watch: not seen since": func(r *watchedRun) {
			r.Apply(second(50), event.Health{Area: event.AreaSync, Name: "watch", State: event.Unreachable})
		},
	} {
		r := newWatchedRun(t, "root:a")
		play(r)
		table := r.table(view.Sync, view.Query{Workspace: "root:a"})
		if len(table.Gaps) != 1 || !strings.HasPrefix(table.Gaps[0].Text, want) || table.Gaps[0].Longest != 0 {
			t.Errorf("the gaps are %+v, want an open one with %q", table.Gaps, want)
		}
	}
}

func TestObjectsAreListedByStateAndThenAge(t *testing.T) {
	r := newWatchedRun(t, "root:a")
	if empty := view.Objects.Table(r.Snapshot, view.Query{}); !empty.Exhaustive {
		t.Error("an empty list of a watched workspace must be an answer")
	}
	if empty := view.Objects.Table(r.Snapshot, view.Query{Workspace: "root:typo"}); empty.Exhaustive {
		t.Error("an empty list of a workspace that is not watched must not be an answer")
	}
	r.land("root:a", event.Create, 10, 70)
	r.Apply(second(80), event.Condition{Scope: widgetsIn("root:a"), Name: "default/edited", State: event.Drifted, Manager: "helm"})
	r.start("root:a", event.Update, 97)
	r.start("root:a", event.Delete, 98)
	expectRows(t, r.table(view.Objects, view.Query{}), "namespace name op state age manager",
		"default w2 update pending 3s -", "default w3 delete pending 2s -", "default edited - drifted 20s helm", "default w1 create synced 60s -")
	expectRows(t, r.table(view.Sync, view.Query{}), "terminating drifted orphaned", "0 1 0")
}

// Two changes land in 100s, while the agent uses 10s of CPU in 50s.
func TestSummary(t *testing.T) {
	r := newWatchedRun(t, "root:a")
	r.scrape("agent", 0, "process_cpu_seconds_total 5")
	r.land("root:a", event.Create, 10, 12)
	r.land("root:a", event.Status, 20, 21)
	r.scrape("agent", 50, "process_cpu_seconds_total 15")
	expectRows(t, r.table(view.Summary, view.Query{}), "subject down_p99 up_p99 synced cpu cpu_per_1000_changes",
		"sync 2s 1s 0.02 - -", "agent - - - 0.2 1h23m", "all components - - - 0.2 1h23m")
}

// served is what `serve` exports for one workspace.
const served = `kcpmetrics_sync_duration_seconds_bucket{workspace="root:a",service="east",direction="down",le="1"} 100
kcpmetrics_sync_duration_seconds_bucket{workspace="root:a",service="east",direction="down",le="+Inf"} 100
kcpmetrics_sync_pending{workspace="root:a",service="east",direction="down"} 2
kcpmetrics_sync_oldest_pending_seconds{workspace="root:a",service="east",direction="down"} 7
kcpmetrics_sync_dropped_total{workspace="root:a",service="east",direction="down"} 3
kcpmetrics_sync_untimed_total{workspace="root:a",service="east",direction="down"} 4
kcpmetrics_sync_objects{workspace="root:a",service="east",state="drifted"} 5
`

func TestSyncFromServe(t *testing.T) {
	r := newRun(t)
	r.scrape("serve", 0, served)
	expectRows(t, view.Sync.Table(r.Snapshot, view.Query{}), "workspace source state down_count down_p50 down_max up_count pending oldest dropped untimed drifted",
		"root:a metrics stalled 100 500ms - - 2 7s 3 4 5")
}

func TestServeDoesNotTellHowLongAChangeWithoutASampleWaited(t *testing.T) {
	fast, _, _ := strings.Cut(served, "kcpmetrics_sync_pending")
	for series, want := range map[string]string{
		`dropped_total{workspace="root:a",service="east"} 0`:                   "ok - -",
		`dropped_total{workspace="root:a",service="east"} 1`:                   "unknown >0s -",
		`untimed_total{workspace="root:a",service="east",reason="gap"} 1`:      "unknown - >0s",
		`untimed_total{workspace="root:a",service="east",reason="needless"} 1`: "ok - -",
	} {
		r := newRun(t)
		r.scrape("serve", 0, fast+"kcpmetrics_sync_"+series+"\n")
		expectRows(t, view.Sync.Table(r.Snapshot, view.Query{}), "state dropped_max untimed_max", want)
	}
}

func TestAServiceThatIsWatchedAndServedCountsOnce(t *testing.T) {
	r := newWatchedRun(t, "root:a")
	r.land("root:a", event.Create, 10, 11)
	r.scrape("serve", 20, served)
	expectRows(t, r.table(view.Sync, view.Query{}), "source down_count", "watch 1")
}

func TestSyncFromASyncersHistogram(t *testing.T) {
	for _, c := range []struct {
		name                string
		upTo500ms, observed int
		want                string
	}{
		{"inside the buckets", 100, 100, "ok 100 495ms -"},
		{"past the last bucket, which is too low to tell ok from slow", 50, 100, "unknown 100 >500ms -"},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := newRun(t)
			r.Apply(second(0), event.Histogram{Family: "lag_ms", WorkspaceLabel: "tenant"})
			r.scrape("syncer", 0, fmt.Sprintf(`lag_ms_bucket{tenant="root:a",le="500"} %d
lag_ms_bucket{tenant="root:a",le="+Inf"} %d
lag_ms_bucket{le="+Inf"} 1
`, c.upTo500ms, c.observed))
			table := view.Sync.Table(r.Snapshot, view.Query{})
			expectRows(t, table, "state down_count down_p99 pending", c.want)
			expectNote(t, table, `1 series of lag_ms have no label "tenant"`)
		})
	}
}
