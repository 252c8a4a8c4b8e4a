package match_test

import (
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/syncer/syncagent/agenttest"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/view"
)

func TestALongOutageKeepsTrueCountsAndAges(t *testing.T) {
	const beats = 5000
	r := newRig(t, agenttest.PublishedResource(""))
	r.synced(status(`"beat":0`))
	for beat := 1; beat <= beats; beat++ {
		r.copy(status(fmt.Sprintf(`"beat":%d`, beat)))
		r.now = r.now.Add(10 * time.Second)
	}
	r.snapshot.Now = r.now
	check := func(column string, want, tolerance float64) {
		t.Helper()
		table := view.Sync.Table(r.snapshot, view.Query{})
		if got := table.Cell(table.Rows[0], column).Number; math.Abs(got-want) > want*tolerance {
			t.Errorf("%s is %v, want %v", column, got, want)
		}
	}
	check("pending", beats, 0)
	check("oldest", 10*beats, 0)
	if len(r.open) > 64 {
		t.Errorf("%d changes are kept one by one", len(r.open))
	}
	r.kcp(status(fmt.Sprintf(`"beat":%d`, beats)))
	check("pending", 0, 0)
	check("up_count", beats, 0)
	check("up_max", 10*beats, 0)
	check("up_p50", 10*beats/2, 0.01)
	check("up_p99", 10*beats*0.99, 0.01)
	if len(r.outcomes) > 1000 {
		t.Errorf("%d batches were kept", len(r.outcomes))
	}
}
