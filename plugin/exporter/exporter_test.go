package exporter

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
)

// step is an event at a second of the run.
type step struct {
	second int
	event  event.Event
}

var (
	widgets = event.Scope{Source: event.FromWatch, Cluster: "a", Service: "east", Resource: "widgets"}
	gadgets = event.Scope{Source: event.FromWatch, Cluster: "a", Service: "east", Resource: "gadgets"}
	kcpOnly = event.Scope{Source: event.FromWatch, Cluster: "a", Resource: "widgets"}
)

// The labels of the changes in widgets and gadgets.
const (
	downward = `{direction="down",service="east",workspace="a"}`
	upward   = `{direction="up",service="east",workspace="a"}`
)

func starts(id uint64, op event.Op, scope event.Scope) event.Started {
	return event.Started{ID: id, Op: op, Scope: scope}
}

func ends(id uint64, outcome event.Outcome) event.Ended { return event.Ended{ID: id, Outcome: outcome} }

func emit(e *Exporter, steps ...step) *Exporter {
	for _, s := range steps {
		e.Monitor.Emit(time.Unix(1e9+int64(s.second), 0), s.event)
	}
	return e
}

func get(t *testing.T, e *Exporter, path string) (status int, body string) {
	t.Helper()
	response := httptest.NewRecorder()
	e.Handler().ServeHTTP(response, httptest.NewRequestWithContext(t.Context(), http.MethodGet, path, nil))
	return response.Code, strings.TrimSpace(response.Body.String())
}

// scrape returns the lines of /metrics that start with a prefix, without the prefix.
func scrape(t *testing.T, e *Exporter, prefix string) (lines []string) {
	t.Helper()
	status, body := get(t, e, "/metrics")
	if status != http.StatusOK {
		t.Fatalf("status %d: %s", status, body)
	}
	for line := range strings.SplitSeq(body, "\n") {
		if rest, ok := strings.CutPrefix(line, prefix); ok {
			lines = append(lines, rest)
		}
	}
	return lines
}

func expectLines(t *testing.T, what string, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("%s: got\n\t%s\nwant\n\t%s", what, strings.Join(got, "\n\t"), strings.Join(want, "\n\t"))
	}
}

func TestChanges(t *testing.T) {
	inGap := func(id uint64) event.Ended { return event.Ended{ID: id, Outcome: event.Untimed, Reason: event.InGap} }
	e := emit(New("", nil),
		// Three changes land, after 2 s, 2 s and 7 s.
		step{0, event.Started{ID: 1, Op: event.Create, Scope: widgets, More: 1}}, step{2, ends(1, event.Landed)},
		step{0, starts(2, event.Delete, gadgets)}, step{7, ends(2, event.Landed)},
		// Two are dropped and two are untimed.
		step{10, starts(3, event.Update, widgets)}, step{11, ends(3, event.Dropped)},
		step{10, starts(4, event.Update, gadgets)}, step{11, ends(4, event.Dropped)},
		step{10, starts(5, event.Status, widgets)}, step{11, inGap(5)},
		step{10, starts(6, event.Status, gadgets)}, step{11, inGap(6)},
		// Three are pending at second 60. An upsync is not exported.
		step{18, starts(7, event.Update, widgets)}, step{50, starts(8, event.Update, gadgets)}, step{55, starts(9, event.Status, widgets)},
		step{1, starts(10, event.Upsync, widgets)},
		step{60, event.Tick{}},
	)
	for family, want := range map[string][]string{
		"pending":                {downward + " 2", upward + " 1"},
		"oldest_pending_seconds": {downward + " 42", upward + " 5"},
		"dropped_total":          {downward + " 2", upward + " 0"},
		"untimed_total":          {`{direction="up",reason="gap",service="east",workspace="a"} 2`},
		"duration_seconds_count": {downward + " 3", upward + " 0"},
		"duration_seconds_sum":   {downward + " 11", upward + " 0"},
	} {
		expectLines(t, family, scrape(t, e, "kcpmetrics_sync_"+family), want...)
	}
	expectLines(t, "buckets", scrape(t, e, `kcpmetrics_sync_duration_seconds_bucket{direction="down",service="east",workspace="a",le=`),
		`"0.005"} 0`, `"0.01"} 0`, `"0.025"} 0`, `"0.05"} 0`, `"0.1"} 0`, `"0.25"} 0`, `"0.5"} 0`, `"1"} 0`,
		`"2.5"} 2`, `"5"} 2`, `"10"} 3`, `"30"} 3`, `"60"} 3`, `"300"} 3`, `"+Inf"} 3`)
	expectLines(t, "types", scrape(t, e, "# TYPE kcpmetrics_sync_"),
		"dropped_total counter", "duration_seconds histogram", "oldest_pending_seconds gauge", "pending gauge", "untimed_total counter")
}

func TestWhichSeriesExist(t *testing.T) {
	objectsIn := func(scope event.Scope) step { return step{0, event.Objects{Scope: scope, Count: 1}} }
	path := func(path string) step { return step{0, event.Path{Cluster: "a", Path: path}} }
	idle := func(workspace string) []string {
		return []string{
			`{direction="down",service="east",workspace="` + workspace + `"} 0`,
			`{direction="up",service="east",workspace="` + workspace + `"} 0`,
		}
	}
	logged := event.Scope{Source: event.FromLogs, Cluster: "a", Service: "east"}
	logLands := []step{{0, starts(1, event.Update, logged)}, {0, ends(1, event.Landed)}}
	for _, c := range []struct {
		name, within string
		steps        []step
		want         []string
	}{
		{"no objects", "", []step{{0, event.Workspace{Cluster: "a"}}}, nil},
		{"the first object", "", []step{objectsIn(widgets)}, idle("a")},
		{"only kcp is seen", "", []step{objectsIn(kcpOnly)}, []string{
			`{direction="pickup",service="",workspace="a"} 0`, `{direction="round_trip",service="",workspace="a"} 0`,
		}},
		{"a withdrawn change", "", []step{{0, starts(1, event.Update, widgets)}, {0, ends(1, event.Withdrawn)}}, nil},
		{"within the workspace", "root:x", []step{objectsIn(widgets), path("root:x:y")}, idle("root:x:y")},
		{"outside the workspace", "root:x", []step{objectsIn(widgets), path("root:xy")}, nil},
		{"a path that is not UTF-8", "", []step{objectsIn(widgets), path("root:\xff")}, idle("root:\uFFFD")},
		{"deleted", "", []step{objectsIn(widgets), {1, event.Workspace{Cluster: "a", Gone: true}}}, nil},
		{"a log idle for under an hour", "", append(logLands, step{3599, event.Tick{}}), idle("a")},
		{"a log idle for over an hour", "", append(logLands, step{3601, event.Tick{}}), nil},
	} {
		expectLines(t, c.name, scrape(t, emit(New(c.within, nil), c.steps...), "kcpmetrics_sync_pending"), c.want...)
	}
}

func TestAWorkspaceHasTheDocumented43Series(t *testing.T) {
	e := emit(New("", nil), step{0, event.Objects{Scope: widgets, Count: 1}})
	if lines := scrape(t, e, "kcpmetrics_sync_"); len(lines) != 43 {
		t.Errorf("got %d:\n%s", len(lines), strings.Join(lines, "\n"))
	}
}

func TestAHistogramLastsAsLongAsItsWorkspace(t *testing.T) {
	const count = "kcpmetrics_sync_duration_seconds_count" + downward
	e := New("", nil)
	land := func() { emit(e, step{0, starts(1, event.Update, widgets)}, step{1, ends(1, event.Landed)}) }
	land()
	expectLines(t, "the first change", scrape(t, e, count), " 1")
	land()
	expectLines(t, "the second change", scrape(t, e, count), " 2")
	emit(e, step{2, event.Workspace{Cluster: "a", Gone: true}})
	expectLines(t, "deleted", scrape(t, e, count))
	emit(e, step{3, event.Workspace{Cluster: "a"}})
	land()
	expectLines(t, "created again", scrape(t, e, count), " 1")
}

func TestObjectStates(t *testing.T) {
	e := emit(New("", nil),
		step{0, event.Objects{Scope: widgets, Count: 3}},
		step{0, event.Objects{Scope: kcpOnly, Count: 1}},
		step{10, event.Condition{Scope: widgets, Name: "x", State: event.Drifted}},
		step{40, event.Condition{Scope: gadgets, Name: "y", State: event.Drifted}},
		step{55, event.Condition{Scope: widgets, Name: "z", State: event.Terminating}},
		step{60, event.Tick{}},
	)
	line := func(state string, value int) string {
		return fmt.Sprintf(`{service="east",state=%q,workspace="a"} %d`, state, value)
	}
	expectLines(t, "counts", scrape(t, e, "kcpmetrics_sync_objects"), line("drifted", 2), line("orphaned", 0), line("terminating", 1))
	expectLines(t, "ages", scrape(t, e, "kcpmetrics_sync_oldest_object_seconds"), line("drifted", 50), line("terminating", 5))
}

func TestSourcesAndReadiness(t *testing.T) {
	for _, c := range []struct {
		name     string
		optional bool
		states   []event.State
		up       []string
		ready    string
	}{
		{"starting", false, []event.State{event.Starting}, []string{"0"}, "503 starting"},
		{"answering", false, []event.State{event.Starting, event.OK}, []string{"1"}, "200 ok"},
		{"never reached", false, []event.State{event.Unreachable}, []string{"0"}, "503 kcp: the cause"},
		{"failing after an answer", false, []event.State{event.OK, event.Unreachable}, []string{"0"}, "200 ok"},
		{"starting again", false, []event.State{event.OK, event.Starting}, []string{"0"}, "200 ok"},
		{"gone", false, []event.State{event.OK, event.Gone}, nil, "200 ok"},
		{"optional, and never reached", true, []event.State{event.Forbidden}, nil, "503 kcp: the cause"},
		{"optional, and failing after an answer", true, []event.State{event.OK, event.Forbidden}, []string{"0"}, "200 ok"},
	} {
		e := New("", nil)
		for _, state := range c.states {
			emit(e, step{0, event.Health{Area: event.AreaSync, Name: "kcp", State: state, Detail: "the cause", Optional: c.optional}})
		}
		expectLines(t, c.name, scrape(t, e, `kcpmetrics_source_up{source="kcp"} `), c.up...)
		for path, want := range map[string]string{"/readyz": c.ready, "/healthz": "200 ok"} {
			status, body := get(t, e, path)
			if got := fmt.Sprint(status, " ", body); got != want {
				t.Errorf("%s: %s answers %q, want %q", c.name, path, got, want)
			}
		}
	}
}

func TestAChangeOfANamelessServiceIsExported(t *testing.T) {
	nameless := widgets
	nameless.Service = ""
	e := emit(New("", nil), step{0, starts(1, event.Update, nameless)})
	expectLines(t, "pending", scrape(t, e, `kcpmetrics_sync_pending{direction="down"`), `,service="",workspace="a"} 1`)
}
