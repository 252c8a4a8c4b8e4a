package cmd

import (
	"fmt"
	"sync/atomic"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/format"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/load"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/view"
)

// activity tells what a bench is doing. It is safe for concurrent use.
type activity struct {
	describe atomic.Pointer[func(*monitor.Snapshot) string]
}

func (a *activity) set(describe func(*monitor.Snapshot) string) { a.describe.Store(&describe) }

func (a *activity) line(s *monitor.Snapshot) string {
	if describe := a.describe.Load(); describe != nil {
		return (*describe)(s)
	}
	return ""
}

// backlogOf returns how many of a step's writes have yet to have their effect, given how many were accepted.
type backlogOf func(s *monitor.Snapshot, accepted int) int

// step sends a schedule's writes, and waits for their effect. It reports whether that came, so that another step can be judged on its own.
func (b *bench) step(began event.StepBegan, schedule *load.Schedule, next func() load.Write, backlog backlogOf) (drained bool) {
	title := fmt.Sprintf("step %s, %s a second", began.Step, format.PerSecond.Format(began.Rate))
	b.Emit(began)
	b.activity.set(func(s *monitor.Snapshot) string {
		accepted, failed := schedule.Progress()
		return fmt.Sprintf("%s: %d of %d sent, %d failed, %d waiting", title, accepted+failed, schedule.Count, failed, backlog(s, accepted))
	})
	sent := schedule.Run(b.ctx, next)
	if began.Prefix != "" {
		// A queue takes a while to build up, so the cause shows in the step's second half.
		b.monitor.Read(func(s *monitor.Snapshot) {
			sent.Cause = view.CauseOfOverload(s, time.Duration(sent.Seconds*float64(time.Second))/2)
		})
	}
	b.Emit(sent)
	if err := schedule.FirstFailure(); err != nil {
		b.say(fmt.Sprintf("note: step %s: %d writes failed, the first with: %v", began.Step, sent.Failed, err))
	}
	left := b.awaitBacklog(title, func(s *monitor.Snapshot) int { return backlog(s, sent.Accepted) })
	if left > 0 && b.ctx.Err() == nil {
		b.Emit(event.Note{Area: event.AreaAll, Key: "drain", Gap: began.Prefix == "", Text: fmt.Sprintf(
			"after step %s, %d changes made no progress for %s, so the bench stopped; --drain waits longer", began.Step, left, b.options.drain)})
	}
	return left == 0 && b.ctx.Err() == nil
}

// awaitBacklog waits until a backlog has been empty for a moment, and returns what is left of one that has stopped shrinking.
func (b *bench) awaitBacklog(title string, backlog func(*monitor.Snapshot) int) (left int) {
	b.activity.set(func(s *monitor.Snapshot) string { return fmt.Sprintf("%s: waiting for %d changes", title, backlog(s)) })
	var calmSince, shrank time.Time
	least := 0
	b.monitor.Await(b.ctx, func(s *monitor.Snapshot) bool {
		left = backlog(s)
		if left > 0 || calmSince.IsZero() {
			calmSince = s.Now
		}
		if left < least || shrank.IsZero() {
			least, shrank = left, s.Now
		}
		return s.Now.Sub(calmSince) >= drained || s.Now.Sub(shrank) >= b.options.drain+drained
	})
	return left
}

// say prints a line on stderr, above the line of progress.
func (b *bench) say(line string) {
	b.hideProgress()
	fmt.Fprintln(b.options.ErrOut, format.Clean(line))
	b.showLine(b.options.ErrOut, b.activity.line)
}
