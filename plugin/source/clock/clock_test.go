package clock_test

import (
	"context"
	"testing"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source/clock"
)

func TestJumpsAndPauses(t *testing.T) {
	for name, c := range map[string]struct {
		wall, elapsed time.Duration
		pauses        bool
	}{
		"time passes":                           {time.Second, time.Second, false},
		"the wall clock jumps back":             {-time.Hour, time.Second, false},
		"it jumps ahead, or the machine sleeps": {time.Hour, time.Second, true},
		"the process is stopped for a minute":   {time.Minute, time.Minute, true},
	} {
		wall, elapsed := time.Unix(1e9, 0), time.Duration(0)
		timer := clock.From(func() (time.Time, time.Duration) { return wall, elapsed })
		before, awake := timer.Stamp()
		wall, elapsed = wall.Add(c.wall), c.elapsed
		if passed := timer.Now().Sub(before); passed != c.elapsed || awake.Err() != nil != c.pauses {
			t.Errorf("%s: %s passed, and the pause is %v", name, passed, context.Cause(awake))
		}
	}
}
