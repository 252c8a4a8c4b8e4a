package view_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/latency"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/view"
)

// lifecycleRun is 100 s in which two workspaces are made, the delete of a third is held, and bindings cannot be read.
func lifecycleRun() *monitor.Snapshot {
	s := monitor.NewSnapshot(latency.Options{Retain: time.Hour})
	apply := func(second int64, e event.Event) { s.Apply(time.Unix(1_800_000_000+second, 0), e) }
	in := func(parent string) event.LifecycleScope {
		return event.LifecycleScope{Kind: event.WorkspaceKind, Parent: parent, Type: "root:universal"}
	}
	apply(0, event.Tick{})
	apply(0, event.Health{Area: event.AreaLifecycle, Name: "workspaces", State: event.OK})
	apply(0, event.Health{Area: event.AreaLifecycle, Name: "bindings", State: event.Forbidden, Detail: "no right"})
	apply(0, event.LifecycleSight{Workspaces: true})
	apply(-50, event.Unsettled{ID: 1, LifecycleScope: in("root"), Name: "held", Op: event.Delete})
	apply(10, event.Settled{ID: 2, LifecycleScope: in("root"), Op: event.Create, Outcome: event.Landed, Seconds: 3, Phases: map[string]float64{"Scheduling": 1, "Initializing": 2}})
	apply(90, event.Settled{ID: 3, LifecycleScope: in("root:a"), Op: event.Create, Outcome: event.Landed, Seconds: 1, Phases: map[string]float64{"Scheduling": 0.25, "Initializing": 0.75}})
	apply(100, event.Tick{})
	return s
}

func TestLifecycleRows(t *testing.T) {
	const held = "delete  0 0 150"
	for _, c := range []struct {
		query view.Query
		want  []string
	}{
		{view.Query{}, []string{"create  2 3 0", held}},
		{view.Query{Window: time.Minute}, []string{"create  1 1 0", held}},
		{view.Query{By: []string{"phase"}}, []string{"create Initializing 2 2 0", "create Scheduling 2 1 0", held}},
		{view.Query{Workspace: "root:a"}, []string{"create  1 1 0", "delete  0 0 0"}},
		{view.Query{Workspace: "root:held"}, []string{"create  0 0 0", held}},
	} {
		table := view.Lifecycle.Table(lifecycleRun(), c.query)
		var got []string
		for _, row := range table.Rows {
			got = append(got, fmt.Sprint(table.Cell(row, "op").Text, " ", table.Cell(row, "phase").Text, " ",
				table.Cell(row, "count").Number, table.Cell(row, "max").Number, table.Cell(row, "oldest").Number))
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%+v: got %q, want %q", c.query, got, c.want)
		}
	}
}

func TestLifecycleStaysOutOfSync(t *testing.T) {
	s := lifecycleRun()
	if rows := len(view.Sync.Table(s, view.Query{}).Rows) + len(view.Summary.Table(s, view.Query{}).Rows); rows > 0 || s.Sync.Pending() > 0 {
		t.Errorf("sync and summary have %d rows, and %d pending", rows, s.Sync.Pending())
	}
	if gaps := view.Lifecycle.Table(s, view.Query{}).Gaps; len(gaps) != 1 {
		t.Errorf("lifecycle has the gaps %v, want that of the bindings", gaps)
	}
	if _, gaps := s.Notes(time.Time{}, []event.Area{event.AreaSync, event.AreaLifecycle}, nil); len(gaps) > 0 {
		t.Errorf("a view of sync that reads both areas has the gaps %v", gaps)
	}
}
