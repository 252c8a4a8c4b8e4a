package view_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/view"
)

func (r *watchedRun) fail(workspace string, at float64, text string) {
	r.start(workspace, event.Create, at)
	r.Apply(second(at), event.Condition{Scope: widgetsIn(workspace), Name: fmt.Sprintf("default/w%d", r.lastID), State: event.Failing, Error: text})
}

// load lands some changes in a workspace, which each take as long.
func (r *watchedRun) load(workspace string, count int, takes float64) {
	for i := range count {
		from := 90 * float64(i) / float64(count)
		r.land(workspace, event.Update, from, from+takes)
	}
}

func TestFindings(t *testing.T) {
	const a, b = "root:a", "root:b"
	condition := func(c event.Condition, since float64) func(*watchedRun) {
		return func(r *watchedRun) {
			c.Scope, c.Name = widgetsIn(a), "default/w"
			r.Apply(second(since), c)
		}
	}
	unaccepted := func(resources ...string) func(*watchedRun) {
		return func(r *watchedRun) {
			r.Apply(second(0), event.Workspace{Cluster: a, Paired: true, Unaccepted: []event.Claims{{Binding: "b", Export: "root:p:e", Resources: resources}}})
		}
	}
	for _, c := range []struct {
		name    string
		trouble func(*watchedRun)
		// want holds each finding's severity and code, and verdict a part of the first line.
		want    []string
		verdict string
	}{
		{"healthy", func(r *watchedRun) { r.load(a, 500, 0.1) }, nil, "ok: all is in sync: 3 objects in 2 workspaces"},
		{"a change on its way", func(r *watchedRun) { r.start(a, event.Update, 99.9) }, nil, "with 1 change on the way"},
		{"one slow change", func(r *watchedRun) { r.land(a, event.Update, 1, 3) }, []string{"info slow"}, "ok: "},
		{"slow changes", func(r *watchedRun) { r.load(a, 5, 2) }, []string{"warn slow"}, "warn: changes in root:a have taken up to 2"},
		{"a stuck update", func(r *watchedRun) { r.start(a, event.Update, 40) }, []string{"fail object-stuck"}, "fail: widgets default/w2 in root:a: its update has waited for 60"},
		{"a refusal", func(r *watchedRun) { r.fail(a, 70, "no\x1b[2J") }, []string{"fail object-failing"}, `its create has failed for 30s; the agent says: no\x1b[2J`},
		{"one error for all", func(r *watchedRun) {
			r.fail(a, 70, `widgets "x" is forbidden: quota`)
			r.fail(b, 80, `widgets "y" is forbidden: quota`)
		}, []string{"fail shared-cause", "fail object-failing", "fail object-failing"}, `all 2 objects that do not sync fail with the same error: widgets "…" is forbidden: quota (and 2 more)`},
		{"two errors", func(r *watchedRun) {
			r.fail(a, 70, "one")
			r.fail(b, 80, "another")
		}, []string{"fail object-failing", "fail object-failing"}, "says: one (and 1 more)"},
		{"one shard of two", func(r *watchedRun) {
			r.Apply(second(0), event.Workspace{Cluster: a, Paired: true, Shard: "shard east"})
			r.Apply(second(0), event.Workspace{Cluster: b, Paired: true, Shard: "shard west"})
			r.start(b, event.Update, 40)
			r.start(b, event.Update, 50)
		}, []string{"fail shared-cause", "fail object-stuck", "fail object-stuck"}, "all 2 objects that do not sync are on shard west"},
		{"an object's own error comes before a shared place", func(r *watchedRun) {
			r.Apply(second(0), event.Objects{Scope: event.Scope{Source: event.FromWatch, Cluster: a, Service: widgetsIn(a).Service, Resource: "gizmos"}, Count: 1})
			r.fail(a, 70, "one")
			r.fail(b, 80, "another")
		}, []string{"fail object-failing", "fail object-failing", "fail shared-cause"}, "says: one (and 2 more)"},
		{"a status that is due", func(r *watchedRun) { r.Apply(second(60), event.Unanswered{Scope: widgetsIn(a), Name: "default/w"}) }, []string{"info provider-working"}, "ok: "},
		{"a status that is barely due", func(r *watchedRun) { r.Apply(second(97), event.Unanswered{Scope: widgetsIn(a), Name: "default/w"}) }, nil, "ok: "},
		{"a noisy neighbour", func(r *watchedRun) {
			r.load(a, 899, 4)
			r.load(b, 100, 3.5)
		}, []string{"warn noisy-workspace", "warn slow"}, "root:a makes 90% of the changes to widgets, while other workspaces wait up to 3."},
		{"a busy neighbour that slows nobody", func(r *watchedRun) {
			r.load(a, 900, 4)
			r.load(b, 100, 0.1)
		}, []string{"warn slow"}, "changes in root:a"},
		{"a queue is not stuck", func(r *watchedRun) {
			r.land(a, event.Update, 90, 98)
			r.start(a, event.Update, 93)
		}, []string{"warn backlog", "info slow"}, "the syncer is behind"},
		{"a usual clean-up", condition(event.Condition{State: event.Terminating, Finalizers: "f"}, 95), []string{"info object-terminating"}, "ok: "},
		{"a held delete", condition(event.Condition{State: event.Terminating, Finalizers: "f"}, 50), []string{"warn object-terminating"}, "held by the finalizer f"},
		{"an edited copy", condition(event.Condition{State: event.Drifted, Manager: "m", Field: "spec.size"}, 50), []string{"warn object-drifted"}, "as m changed spec.size"},
		{"an orphan", condition(event.Condition{State: event.Orphaned, LowerBound: true}, 50), []string{"warn object-orphaned"}, "gone for at least 50"},
		{"an open claim", unaccepted("secrets"), []string{"warn claim-not-accepted"}, "root:a has not accepted the claim of secrets by root:p:e"},
		{"only Events are not claimed", unaccepted("events"), []string{"info claim-not-accepted"}, "ok: "},
		{"a broken watch", func(r *watchedRun) {
			r.Apply(second(50), event.Health{Area: event.AreaSync, Name: "watch", State: event.Unreachable, Detail: "refused"})
		}, []string{"warn out-of-sight"}, "watch: not seen since"},
		{"only kcp", func(r *watchedRun) { r.Apply(second(0), event.Workspace{Cluster: b, KCPOnly: true}) }, []string{"info kcp-only"}, "info: nothing is seen to be stuck, but only kcp's side"},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := newWatchedRun(t, a, b)
			r.Apply(second(0), event.Objects{Scope: widgetsIn(a), Count: 3})
			r.land(a, event.Update, 99, 99.1) // so the agent lives
			c.trouble(r)
			table := r.table(view.Findings, view.Query{})
			var got []string
			for _, row := range table.Rows {
				if code := table.Cell(row, "code").Text; code != "agent-not-scraped" {
					got = append(got, table.Cell(row, "severity").Text+" "+code)
				}
			}
			if !slices.Equal(got, c.want) {
				t.Errorf("got %q, want %q", got, c.want)
			}
			if line := view.Verdict(r.Snapshot, view.Query{}).Line(); !strings.Contains(line, c.verdict) {
				t.Errorf("the verdict %q lacks %q", line, c.verdict)
			}
		})
	}
}

func TestFindingsNameTenObjectsAndCountTheRest(t *testing.T) {
	r := newWatchedRun(t, "root:a")
	for i := range 25 {
		r.fail("root:a", float64(i), fmt.Sprint("error ", i))
	}
	table := r.table(view.Findings, view.Query{})
	var texts []string
	for _, row := range table.Rows {
		if table.Cell(row, "code").Text == "object-failing" {
			texts = append(texts, table.Cell(row, "finding").Text)
		}
	}
	if len(texts) != 11 || !strings.Contains(texts[0], "default/w1 ") || texts[10] != "15 more objects are failing" {
		t.Errorf("got %q", texts)
	}
}
