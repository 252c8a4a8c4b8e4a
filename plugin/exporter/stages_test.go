package exporter

import (
	"testing"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
)

func TestStagesAreSummedOverWorkspaces(t *testing.T) {
	const prefix = `kcpmetrics_stage_duration_seconds_sum{resource="widgets",service="east",stage=`
	inB := widgets
	inB.Cluster = "b"
	e := emit(New("", nil),
		step{0, starts(1, event.Update, widgets)}, step{2, ends(1, event.Landed)},
		step{0, starts(2, event.Update, inB)}, step{3, ends(2, event.Landed)},
		step{6, starts(3, event.Status, widgets)},
		step{7, event.Ended{ID: 3, Outcome: event.Landed, Stages: event.StageTimes{Provider: 4 * time.Second, Total: 7 * time.Second}}},
		step{8, event.Staged{Scope: inB, Stage: event.StageCleanup, Took: time.Second, Untimed: true}},
	)
	expectLines(t, "the sums", scrape(t, e, prefix), `"cleanup"} 0`, `"copy"} 5`, `"pickup"} 0`, `"provider"} 4`, `"status"} 1`, `"total"} 7`)
	emit(e, step{9, event.Workspace{Cluster: "a", Gone: true}}, step{9, event.Workspace{Cluster: "b", Gone: true}})
	expectLines(t, "after the last workspace", scrape(t, e, prefix))
}

func TestFailingHasASeriesOnlyWhereEventsAreWatched(t *testing.T) {
	const failing = `kcpmetrics_sync_objects{service="east",state="failing",workspace="a"}`
	e := emit(New("", nil), step{0, event.Workspace{Cluster: "a", Paired: true, SeesEvents: true}}, step{0, event.Objects{Scope: widgets, Count: 1}})
	expectLines(t, "without a watch", scrape(t, e, failing))
	emit(e, step{1, event.Health{Name: "events", Warnings: true, State: event.OK}})
	expectLines(t, "with one", scrape(t, e, failing), " 0")
}
