package view_test

import (
	"strings"
	"testing"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/format"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/latency"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/view"
)

func TestStagesThatASourceCannotTellAreUnknown(t *testing.T) {
	for _, c := range []struct {
		first      event.Event
		scope      event.Scope
		op         event.Op
		want, note string
	}{
		{event.WithoutStages{}, event.Scope{Source: event.FromWatch, Service: "east"}, event.Create, "- 1 - 0 - -", "older release"},
		{event.Tick{}, event.Scope{Source: event.FromLogs, Service: "east"}, event.Status, "- 0 - 1 - -", "a syncer's log"},
		{event.Tick{}, event.Scope{Source: event.FromWatch}, event.Pickup, "1 - - - - 0", "only kcp"},
		{event.Tick{}, event.Scope{Source: event.FromWatch}, event.RoundTrip, "0 - - - - 1", "only kcp"},
	} {
		snapshot, start := monitor.NewSnapshot(latency.Options{}), time.Unix(1e9, 0)
		snapshot.Apply(start, c.first)
		snapshot.Apply(start, event.Started{ID: 1, Op: c.op, Scope: c.scope})
		snapshot.Apply(start.Add(time.Second), event.Ended{ID: 1, Outcome: event.Landed})
		table := view.Stages.Table(snapshot, view.Query{})
		var counts []string
		for _, row := range table.Rows {
			counts = append(counts, table.Cell(row, "count").Display(format.Count))
		}
		if got := strings.Join(counts, " "); got != c.want || len(table.Gaps) != 1 || !strings.Contains(table.Gaps[0].Text, c.note) {
			t.Errorf("%s: the counts are %q and the gaps %v, want %q and one with %q", c.op, got, table.Gaps, c.want, c.note)
		}
	}
}
