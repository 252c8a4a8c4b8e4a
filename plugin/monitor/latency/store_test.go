package latency

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
)

// step is an event at a second of the run.
type step struct {
	second float64
	event  event.Event
}

var (
	watched  = event.Scope{Source: event.FromWatch, Cluster: "a", Service: "east", Resource: "widgets"}
	logged   = event.Scope{Source: event.FromLogs, Cluster: "a", Service: "east", Resource: "widgets"}
	wholeRun time.Time
)

func at(second float64) time.Time { return start.Add(time.Duration(second * float64(time.Second))) }

func update(id uint64) event.Started { return event.Started{ID: id, Op: event.Update, Scope: watched} }

func lands(id uint64) event.Ended { return event.Ended{ID: id, Outcome: event.Landed} }

func drops(id uint64) event.Ended { return event.Ended{ID: id, Outcome: event.Dropped} }

func storeOf(options Options, steps ...step) *Store {
	s := NewStore(options)
	for _, step := range steps {
		s.Apply(at(step.second), step.event)
	}
	return s
}

func expect[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// describe prints what is not 0 in a workspace since a time. A distribution is its count and its largest sample.
func describe(w *Workspace, since time.Time) string {
	var samples Samples
	var troubles Troubles
	for _, cell := range w.Cells {
		cell.AddTo(&samples, &troubles, since)
	}
	var parts []string
	add := func(name string, count int, detail string) {
		if count != 0 {
			parts = append(parts, fmt.Sprintf("%s=%d%s", name, count, detail))
		}
	}
	for i, d := range []*Dist{&samples.Latency, &samples.Wait, &samples.Work} {
		largest, _ := d.Quantile(1)
		add([]string{"landed", "wait", "work"}[i], d.Count(), fmt.Sprintf("/%gs", largest))
	}
	add("dropped", troubles.Dropped, fmt.Sprintf("/%gs", troubles.DroppedMax))
	add("errors", troubles.Errors, "")
	add("retries", troubles.Retries, "")
	untimed := troubles.Untimed.Total()
	add("untimed", untimed.Count, fmt.Sprintf("/%s-%s", untimed.AtLeast, untimed.AtMost))
	return strings.Join(parts, " ")
}

func TestWhatAChangeCounts(t *testing.T) {
	standsFor := func(count int) event.Started {
		return event.Started{ID: 1, Op: event.Update, Scope: watched, More: count - 1}
	}
	fromLog := func(op event.Op) event.Started { return event.Started{ID: 1, Op: op, Scope: logged} }
	queued := func(wait time.Duration) event.Ended { return event.Ended{ID: 1, Outcome: event.Landed, Wait: wait} }
	withdrawn := event.Ended{ID: 1, Outcome: event.Withdrawn}
	for _, c := range []struct {
		name    string
		steps   []step
		want    string
		pending int
	}{
		{"pending", []step{{1, standsFor(3)}}, "", 3},
		{"landed", []step{{1, update(1)}, {3.5, lands(1)}}, "landed=1/2.5s", 0},
		{"seen to land before it started", []step{{3, update(1)}, {2, lands(1)}}, "landed=1/0s", 0},
		{"several in one", []step{{1, standsFor(3)}, {3, lands(1)}}, "landed=3/2s", 0},
		{"more than one record holds", []step{{1, standsFor(70000)}, {3, lands(1)}}, "landed=70000/2s", 0},
		{"started again", []step{{2, standsFor(3)}, {1, update(1)}, {5, lands(1)}}, "landed=1/4s", 0},
		{"ended twice", []step{{1, update(1)}, {2, lands(1)}, {3, lands(1)}}, "landed=1/1s", 0},
		{"a lower bound is no sample", []step{{1, event.Started{ID: 1, Scope: watched, LowerBound: true}}, {2, lands(1)}}, "", 0},
		{"withdrawn", []step{{1, update(1)}, {2, withdrawn}}, "", 0},
		{"dropped", []step{{1, standsFor(2)}, {4, update(2)}, {5, drops(1)}, {6, drops(2)}}, "dropped=3/4s", 0},
		{"untimed", []step{
			{1, standsFor(2)}, {1, update(2)},
			{5, event.Ended{ID: 1, Outcome: event.Untimed, Reason: event.InGap, AtLeast: time.Second, AtMost: 9 * time.Second}},
			{6, event.Ended{ID: 2, Outcome: event.Untimed, Reason: event.SeenLate, AtLeast: 2 * time.Second, AtMost: 3 * time.Second}},
		}, "untimed=3/2s-9s", 0},
		{"failed", []step{{1, update(1)}, {2, event.Failed{ID: 1}}, {3, withdrawn}}, "errors=1", 0},
		{"retried", []step{{1, update(1)}, {2, event.Retried{ID: 1}}, {3, withdrawn}}, "retries=1", 0},
		{"failed, and still pending", []step{{1, update(1)}, {2, event.Failed{ID: 1}}}, "errors=1", 1},
		{"retried, and still pending", []step{{1, update(1)}, {2, event.Retried{ID: 1}}}, "retries=1", 1},
		{"one of two lands", []step{{1, update(1)}, {1, update(2)}, {2, lands(1)}}, "landed=1/1s", 1},
		{"one of two is dropped", []step{{1, update(1)}, {1, update(2)}, {2, drops(1)}}, "dropped=1/1s", 1},
		{"one of two is untimed", []step{{1, update(1)}, {1, update(2)}, {2, event.Ended{ID: 1, Outcome: event.Untimed}}}, "untimed=1/0s-0s", 1},
		{"failed before the run", []step{{1, update(1)}, {2, event.Failed{ID: 1, Past: true}}}, "", 1},
		{"attempts at an unknown change", []step{{1, update(1)}, {2, event.Failed{ID: 2}}, {2, event.Retried{ID: 2}}}, "", 1},
		{"a log splits the latency", []step{{1, fromLog(event.Update)}, {2, queued(250 * time.Millisecond)}}, "landed=1/1s wait=1/0.25s work=1/0.75s", 0},
		{"the wait is at most the latency", []step{{1, fromLog(event.Update)}, {2, queued(time.Minute)}}, "landed=1/1s wait=1/1s work=1/0s", 0},
		{"an upsync is not split", []step{{1, fromLog(event.Upsync)}, {2, queued(time.Second)}}, "landed=1/1s", 0},
	} {
		s := storeOf(Options{Retain: time.Hour}, c.steps...)
		w := s.Workspaces["a"]
		expect(t, c.name+": the whole run", describe(w, wholeRun), c.want)
		expect(t, c.name+": a window over all of it", describe(w, at(0)), c.want)
		expect(t, c.name+": a later window", describe(w, at(7)), "")
		expect(t, c.name+": pending", s.Pending(), c.pending)
		expect(t, c.name+": empty", w.Cells[0].Empty(), c.want == "" && c.pending == 0)

		w = storeOf(Options{}, c.steps...).Workspaces["a"]
		expect(t, c.name+": the whole run with nothing retained", describe(w, wholeRun), c.want)
		expect(t, c.name+": a window with nothing retained", describe(w, at(0)), "")
	}
}

func TestAWindowTakesChangesByTheirEnd(t *testing.T) {
	untimed := func(id uint64) event.Ended { return event.Ended{ID: id, Outcome: event.Untimed} }
	steps := []step{
		{0, update(1)}, {0, update(2)}, {0, update(3)}, {0, update(4)}, {0, update(5)},
		{6, lands(1)}, {2, lands(2)}, {4, lands(3)}, // out of order
		{3, untimed(4)}, {4, untimed(5)},
	}
	w := storeOf(Options{Retain: time.Minute}, steps...).Workspaces["a"]
	for since, want := range map[float64]string{2: "landed=3/6s untimed=2/0s-0s", 4: "landed=2/6s untimed=1/0s-0s", 5: "landed=1/6s"} {
		expect(t, fmt.Sprint("since second ", since), describe(w, at(since)), want)
	}
	w = storeOf(Options{Retain: time.Minute}, append(steps, step{64, event.Tick{}})...).Workspaces["a"]
	expect(t, "what is retained a minute after second 4", describe(w, at(0)), "landed=2/6s untimed=1/0s-0s")
}

func TestBacklog(t *testing.T) {
	for _, c := range []struct {
		name        string
		steps       []step
		want        Backlog
		stillAgeing int
	}{
		{"none", []step{{1, update(1)}, {2, lands(1)}}, Backlog{}, 0},
		{"the oldest counts", []step{{1, update(1)}, {2, update(2)}, {4, update(3)}, {5, lands(1)}}, Backlog{2, 8 * time.Second, false}, 2},
		{"a lower bound", []step{{1, update(1)}, {2, event.Started{ID: 2, Op: event.Update, Scope: watched, LowerBound: true, More: 2}}}, Backlog{4, 9 * time.Second, true}, 4},
		{"the run ends", []step{{1, update(1)}, {4, event.End{}}}, Backlog{1, 3 * time.Second, false}, 0},
		{"its log ends", []step{{1, update(1)}, {4, event.End{Service: "east"}}}, Backlog{1, 3 * time.Second, false}, 0},
		{"another log ends", []step{{1, update(1)}, {4, event.End{Service: "west"}}}, Backlog{1, 9 * time.Second, false}, 1},
	} {
		s := storeOf(Options{}, c.steps...)
		expect(t, c.name, s.Workspaces["a"].Cells[0].Backlog(at(10)), c.want)
		expect(t, c.name+": still ageing", s.Pending(), c.stillAgeing)
	}
}

func TestAChangeKeepsItsDetails(t *testing.T) {
	started := update(1)
	started.Copy = "first/name"
	s := storeOf(Options{}, step{1, started}, step{1, update(2)}, step{2, event.Failed{ID: 1, Error: "denied"}}, step{3, event.Retried{ID: 1}})
	w := s.Workspaces["a"]
	expect(t, "open in the store", len(slices.Collect(s.Open)), 2)
	expect(t, "pending in the cell", len(slices.Collect(w.Cells[0].Pending)), 2)
	s.Apply(at(4), lands(1))
	s.Apply(at(4), event.Ended{ID: 2, Outcome: event.Landed, Copy: "second/name"})
	first, second := w.Slowest[0], w.Slowest[1]
	expect(t, "retries", first.Retries, 1)
	expect(t, "the error", first.LastError, "denied")
	expect(t, "a copy named at the start", first.Copy, "first/name")
	expect(t, "a copy named at the end", second.Copy, "second/name")
}

func TestOnLandedGetsOnlySamples(t *testing.T) {
	var got []string
	onLanded := func(w *Workspace, c *Change) { got = append(got, fmt.Sprint(w.Name(), " ", c.Age(at(99)))) }
	storeOf(Options{OnLanded: onLanded},
		step{0, update(1)}, step{0, update(2)}, step{0, event.Started{ID: 3, Op: event.Upsync, Scope: logged}},
		step{1, lands(1)}, step{2, drops(2)}, step{3, lands(3)})
	expect(t, "calls", fmt.Sprint(got), "[a 1s]")
}

func TestSlowChangesGiveWayAfterAThirdOfTheRetention(t *testing.T) {
	for _, c := range []struct {
		name           string
		retain         time.Duration
		landsAt, takes float64
		want           string
	}{
		{"a fast one is left out", time.Minute, 30, 1, "[10s 11s 12s 13s 14s]"},
		{"a slow one replaces the fastest", time.Minute, 30, 20, "[20s 11s 12s 13s 14s]"},
		{"a fast one replaces a stale one", time.Minute, 31, 1, "[1s 11s 12s 13s 14s]"},
		{"nothing goes stale without windows", 0, 900, 1, "[10s 11s 12s 13s 14s]"},
	} {
		s := NewStore(Options{Retain: c.retain})
		for id := range uint64(5) {
			s.Apply(at(0), update(id))
			s.Apply(at(10+float64(id)), lands(id))
		}
		s.Apply(at(c.landsAt-c.takes), update(9))
		s.Apply(at(c.landsAt), lands(9))
		var got []time.Duration
		for _, change := range s.Workspaces["a"].Slowest {
			got = append(got, change.Age(change.Until))
		}
		expect(t, c.name, fmt.Sprint(got), c.want)
	}
}

func TestPathOf(t *testing.T) {
	fromKCP, fromCopy := event.Path{Cluster: "a", Path: "root:kcp"}, event.Path{Cluster: "a", Path: "root:copy", FromCopy: true}
	for _, c := range []struct {
		name   string
		events []event.Event
		want   string
	}{
		{"unknown", nil, ""},
		{"the id stands in", []event.Event{update(1)}, "a"},
		{"a path alone", []event.Event{fromKCP}, "root:kcp"},
		{"a path before the workspace", []event.Event{fromKCP, update(1)}, "root:kcp"},
		{"a path from a copy", []event.Event{update(1), fromCopy}, "root:copy"},
		{"kcp's replaces a copy's", []event.Event{fromCopy, fromKCP}, "root:kcp"},
		{"a copy's does not replace kcp's", []event.Event{fromKCP, fromCopy}, "root:kcp"},
		{"nor the workspace's own", []event.Event{event.Workspace{Cluster: "a", Path: "root:own"}, fromCopy}, "root:own"},
		{"an empty path replaces none", []event.Event{fromKCP, event.Workspace{Cluster: "a"}}, "root:kcp"},
	} {
		s := NewStore(Options{})
		for _, e := range c.events {
			s.Apply(start, e)
		}
		path, known := s.PathOf("a")
		expect(t, c.name, path, c.want)
		expect(t, c.name+": known", known, c.want != "")
	}
}

func TestObjectsAndConditionsReplaceEarlierOnes(t *testing.T) {
	gadgets := watched
	gadgets.Resource = "gadgets"
	w := storeOf(Options{},
		step{0, event.Objects{Scope: watched, Count: 1}},
		step{0, event.Objects{Scope: gadgets, Count: 2}},
		step{0, event.Objects{Scope: watched, Count: 3, CopyResource: "things"}},
		step{1, event.Condition{Scope: watched, Name: "x", State: event.Drifted}},
		step{2, event.Condition{Scope: watched, Name: "y", State: event.Drifted}},
		step{3, event.Condition{Scope: watched, Name: "x", State: event.Orphaned}},
		step{4, event.Condition{Scope: watched, Name: "y"}},
	).Workspaces["a"]
	counts := map[string]int{}
	for _, objects := range w.Objects {
		counts[objects.Resource] += objects.Count
	}
	expect(t, "objects", fmt.Sprint(counts), "map[gadgets:2 widgets:3]")
	expect(t, "a renamed resource", w.CopyResource(watched), "things")
	expect(t, "a resource that keeps its name", w.CopyResource(gadgets), "gadgets")
	var conditions []string
	for _, c := range w.Conditions {
		conditions = append(conditions, fmt.Sprint(c.Name, " ", c.State, " ", c.Since.Sub(start)))
	}
	expect(t, "conditions", fmt.Sprint(conditions), "[x orphaned 3s]")
}

func TestWhichWorkspacesAreKept(t *testing.T) {
	deleted := step{0, event.Workspace{Cluster: "a", Gone: true}}
	drifted := event.Condition{Scope: watched, State: event.Drifted}
	logStarts, logLands := step{0, event.Started{ID: 1, Scope: logged}}, step{100, lands(1)}
	forget, forgetLogs := Options{Forget: true}, Options{ForgetIdleLogs: time.Hour}
	tick := func(second float64) step { return step{second, event.Tick{}} }
	for _, c := range []struct {
		name    string
		options Options
		steps   []step
		kept    bool
	}{
		{"no objects make no workspace", Options{}, []step{{0, event.Objects{Scope: watched}}}, false},
		{"a cleared condition makes none", Options{}, []step{{0, event.Condition{Scope: watched}}}, false},
		{"a condition makes one", Options{}, []step{{0, drifted}}, true},
		{"deleted and empty, for a minute", Options{}, []step{deleted, tick(60)}, true},
		{"deleted and empty, for longer", Options{}, []step{deleted, tick(61)}, false},
		{"deleted, with a sample", Options{}, []step{{0, update(1)}, {0, lands(1)}, deleted, tick(61)}, true},
		{"deleted, with a condition", Options{}, []step{{0, drifted}, deleted, tick(61)}, true},
		{"Forget drops it at once", forget, []step{{0, update(1)}, deleted, {1, lands(1)}}, false},
		{"a late event does not bring it back", forget, []step{deleted, tick(60), {60, drifted}}, false},
		{"a watch does", forget, []step{deleted, {1, event.Workspace{Cluster: "a"}}}, true},
		{"a log idle for an hour", forgetLogs, []step{logStarts, logLands, tick(3700)}, true},
		{"a log idle for longer", forgetLogs, []step{logStarts, logLands, tick(3701)}, false},
		{"an idle log without the option", Options{Retain: time.Minute}, []step{logStarts, logLands, tick(9000)}, true},
		{"an idle log with a pending change", forgetLogs, []step{logStarts, tick(9000)}, true},
		{"an idle log with objects", forgetLogs, []step{logStarts, logLands, {100, event.Objects{Scope: logged, Count: 1}}, tick(9000)}, true},
		{"an idle log of a watched workspace", forgetLogs, []step{{0, event.Workspace{Cluster: "a"}}, logStarts, logLands, tick(9000)}, true},
		{"an idle watch", forgetLogs, []step{{0, update(1)}, logLands, tick(9000)}, true},
	} {
		expect(t, c.name, storeOf(c.options, c.steps...).Workspaces["a"] != nil, c.kept)
	}
}

func TestDirection(t *testing.T) {
	for op, want := range map[event.Op]string{event.Create: "down", event.Update: "down", event.Delete: "down", event.Status: "up", event.Pickup: "pickup"} {
		expect(t, string(op), Direction(op), want)
	}
}
