package exporter

import (
	"testing"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
)

func TestLifecycleIsSummedOverTheSelectedParents(t *testing.T) {
	in := func(parent string) event.LifecycleScope {
		return event.LifecycleScope{Kind: event.WorkspaceKind, Parent: parent}
	}
	made := func(parent string, seconds float64) event.Settled {
		return event.Settled{LifecycleScope: in(parent), Op: event.Create, Outcome: event.Landed, Seconds: seconds}
	}
	e := emit(New("root:a", nil),
		step{0, event.LifecycleSight{Workspaces: true}}, step{1, event.Unsettled{ID: 1, LifecycleScope: in("root:a"), Op: event.Delete}},
		step{5, made("root:a", 1)}, step{6, made("root:a:b", 2)}, step{8, made("root:other", 4)},
	)
	expectLines(t, "the sums", scrape(t, e, `kcpmetrics_lifecycle_duration_seconds_sum{kind="workspace",op=`), `"create"} 3`, `"delete"} 0`)
	expectLines(t, "the ages", scrape(t, e, `kcpmetrics_lifecycle_oldest_pending_seconds{kind=`), `"workspace",op="create"} 0`, `"workspace",op="delete"} 7`)
}
