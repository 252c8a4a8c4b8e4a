package view_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/view"
)

// benchRun is a bench whose steps take ten seconds, and begin every twenty.
type benchRun struct {
	*watchedRun
	began float64
	steps int
}

func (r *benchRun) begin(rate float64, condition string) {
	r.steps++
	r.began = float64(20 * r.steps)
	r.Apply(second(r.began), event.StepBegan{Step: fmt.Sprint(r.steps), Rate: rate, Prefix: "bench-x-", Condition: condition, Searches: true})
}

// change starts one at a second of the step.
func (r *benchRun) change(name string, op event.Op, at float64) {
	r.lastID++
	r.Apply(second(r.began+at), event.Started{ID: r.lastID, Op: op, Scope: widgetsIn("root:a"), Name: "default/" + name})
}

// send lands some changes that each take as long, of the writes that the rate plans.
func (r *benchRun) send(rate float64, landed int, takes float64, edit func(*event.StepSent)) {
	for i := range landed {
		r.change("bench-x-1", event.Update, float64(i)/rate)
		r.end(r.began+float64(i)/rate+takes, event.Ended{Outcome: event.Landed})
	}
	sent := event.StepSent{Planned: int(10 * rate), Accepted: int(10 * rate), Seconds: 10}
	if edit != nil {
		edit(&sent)
	}
	r.Apply(second(r.began+10), sent)
}

func TestWhetherAStepHeld(t *testing.T) {
	ending := func(e event.Ended) func(*benchRun) {
		return func(r *benchRun) {
			r.change("bench-x-2", event.Update, 1)
			r.end(r.began+5, e)
		}
	}
	for _, c := range []struct {
		name, condition string
		landed          int
		takes           float64
		sent            func(*event.StepSent)
		more            func(*benchRun)
		want            string
	}{
		{name: "in time", landed: 10, takes: 0.5, want: "held"},
		{name: "too slow", landed: 10, takes: 1.5, want: "overloaded: down_p99 was 1.5s"},
		{name: "slow, and allowed to be", condition: "down_p99<=2s", landed: 10, takes: 2, want: "held"},
		{name: "another column", condition: "peak_backlog<1", landed: 10, takes: 0.5, want: "overloaded: peak_backlog was 1"},
		{name: "a column without a value", condition: "cpu<1", landed: 10, takes: 0.5, want: "unknown: cpu was not measured"},
		{name: "other objects and statuses are slow", landed: 10, takes: 0.5, more: func(r *benchRun) {
			r.change("theirs", event.Update, 1)
			r.change("bench-x-1", event.Status, 1)
			r.change("bench-x-1", event.Update, -5)
		}, want: "held"},
		{name: "one never lands", landed: 9, takes: 0.5, more: func(r *benchRun) { r.change("bench-x-2", event.Update, 1) }, want: "overloaded: 1 change had not arrived after 9s"},
		{name: "one is dropped", landed: 9, takes: 0.5, more: ending(event.Ended{Outcome: event.Dropped}), want: "overloaded: 1 change never arrived"},
		{name: "one is never seen", landed: 9, takes: 0.5, want: "unknown: only 9 of 10 writes were seen to be synced"},
		{name: "a short gap", landed: 9, takes: 0.5, more: ending(event.Ended{Outcome: event.Untimed, AtMost: time.Second / 2}), want: "held"},
		{name: "a long gap", landed: 9, takes: 0.5, more: ending(event.Ended{Outcome: event.Untimed, AtMost: 3 * time.Second}), want: "unknown: an untimed change may have waited 3s"},
		{name: "a late write", landed: 10, takes: 0.5, sent: func(s *event.StepSent) { s.Late = 1 }, want: "overloaded: 1 of 10 writes were not accepted within a second of their time"},
		{name: "a slow sender", landed: 10, takes: 0.5, sent: func(s *event.StepSent) { s.Seconds = 10.5 }, want: "overloaded: this process could send only 0.952 writes a second"},
		{name: "cut short", landed: 5, takes: 0.5, sent: func(s *event.StepSent) { s.Accepted = 5 }, want: "unknown: it was not sent to its end"},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := &benchRun{watchedRun: newWatchedRun(t, "root:a")}
			if c.condition == "" {
				c.condition = "down_p99<1s"
			}
			r.begin(1, c.condition)
			r.send(1, c.landed, c.takes, c.sent)
			if c.more != nil {
				c.more(r)
			}
			outcome := view.LastStep(r.Snapshot)
			if got := strings.TrimSuffix(outcome.State+": "+outcome.Why, ": "); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
			if gaps := view.Steps.Table(r.Snapshot, view.Query{}).Gaps; (len(gaps) > 0) != strings.HasPrefix(c.want, "unknown") {
				t.Errorf("the gaps are %v", gaps)
			}
		})
	}
}

func TestAVerdictDoesNotDenyARateThatHeld(t *testing.T) {
	r := &benchRun{watchedRun: newWatchedRun(t, "root:a")}
	for _, step := range [][2]float64{{1, 1.5}, {4, 0.1}} {
		r.begin(step[0], "down_p99<1s")
		r.send(step[0], int(10*step[0]), step[1], nil)
	}
	if got := view.BenchVerdict(r.Snapshot).Text; !strings.HasPrefix(got, "down_p99<1s held at 4 a second, and yet at 1, down_p99 was 1.5s") {
		t.Errorf("got %s", got)
	}
}

func TestTheVerdictOfASearch(t *testing.T) {
	r := &benchRun{watchedRun: newWatchedRun(t, "root:a")}
	for _, step := range []struct {
		rate, takes float64
		cause       string
	}{{2, 0.1, "not this"}, {4, 0.2, ""}, {8, 4, "the workers are saturated"}, {5.6, 1.4, ""}, {4.7, 0.5, ""}} {
		r.begin(step.rate, "down_p99<1s")
		r.send(step.rate, int(10*step.rate), step.takes, func(s *event.StepSent) { s.Cause = step.cause })
	}
	const want = "info: the highest rate that held down_p99<1s is 4.7 a second; at 5.6, down_p99 was 1.4s; at 8, the workers are saturated"
	if got := view.BenchVerdict(r.Snapshot).Line(); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	// The last of 80 changes lands 13.875 s after the step began.
	if synced := view.Steps.Table(r.Snapshot, view.Query{}); fmt.Sprintf("%.2f", synced.Cell(synced.Rows[2], "synced").Number) != "5.77" {
		t.Errorf("the overloaded step synced %v a second", synced.Cell(synced.Rows[2], "synced").Number)
	}
}
