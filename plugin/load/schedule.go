package load

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source/clock"
)

const (
	// MostWrites bounds one step.
	MostWrites = 10_000_000
	// mostUnanswered bounds the writes that are under way, and so the memory. More are left out, and counted.
	mostUnanswered = 4096
	// lateAfter is how long after its planned start a write must have been answered.
	lateAfter = time.Second
)

// Write makes one request.
type Write func() error

// Schedule is a number of writes at a steady rate. It is open: a write starts on time, whether or not earlier ones have been answered.
type Schedule struct {
	Rate  float64
	Count int

	mu   sync.Mutex
	sent event.StepSent
	// took holds the seconds from each write's planned start until its answer.
	took         []float32
	firstFailure error
}

// For returns the schedule of a rate that lasts for at least a time.
func For(length time.Duration, rate float64) *Schedule {
	return &Schedule{Rate: rate, Count: max(1, int(math.Ceil(rate*length.Seconds()-1e-9)))}
}

func (s *Schedule) offset(write int) time.Duration {
	return time.Duration(float64(write) / s.Rate * float64(time.Second))
}

// plannedWrite is a write with its planned start.
type plannedWrite struct {
	Write
	at time.Time
}

// Run sends the writes that next returns, until all are answered. If ctx ends, it starts no more.
func (s *Schedule) Run(ctx context.Context, next func() Write) event.StepSent {
	var senders sync.WaitGroup
	idle, running := make(chan plannedWrite), 0
	began, started, unsent := time.Now(), 0, 0
	for ; started < s.Count && sleepUntil(ctx, began.Add(s.offset(started))); started++ {
		w := plannedWrite{at: began.Add(s.offset(started))}
		if running == mostUnanswered && s.answered()+unsent+running <= started {
			unsent++
			continue
		}
		w.Write = next()
		if running < mostUnanswered && s.answered()+unsent+running <= started { // every sender is busy
			running++
			senders.Go(func() {
				for w := range idle {
					s.send(w)
				}
			})
		}
		idle <- w
	}
	// The last write has its share of the time too.
	seconds := max(s.offset(started), time.Since(began)).Seconds()
	close(idle)
	senders.Wait()
	sleepUntil(ctx, began.Add(s.offset(started)))

	sent := s.sent
	sent.Planned, sent.Unsent, sent.Seconds = s.Count, unsent, seconds
	slices.Sort(s.took)
	sent.RequestP50, sent.RequestP99 = nearestRank(s.took, 0.5), nearestRank(s.took, 0.99)
	return sent
}

func sleepUntil(ctx context.Context, at time.Time) bool {
	wait := time.Until(at)
	return ctx.Err() == nil && (wait <= 0 || clock.Sleep(ctx, wait))
}

func (s *Schedule) send(w plannedWrite) {
	err := w.Write()
	took := time.Since(w.at)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.took = append(s.took, float32(took.Seconds()))
	if err == nil {
		s.sent.Accepted++
		if took > lateAfter {
			s.sent.Late++
		}
		return
	}
	s.sent.Failed++
	if s.firstFailure == nil {
		s.firstFailure, s.sent.Failure = err, "no answer"
		if refusal, ok := errors.AsType[*Refusal](err); ok {
			s.sent.Failure = fmt.Sprint(refusal.Code, " ", http.StatusText(refusal.Code))
		}
	}
}

func (s *Schedule) answered() int {
	accepted, failed := s.Progress()
	return accepted + failed
}

// Progress returns how many writes have been answered so far.
func (s *Schedule) Progress() (accepted, failed int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.sent.Accepted, s.sent.Failed
}

// FirstFailure returns why the first write that failed did so, or nil.
func (s *Schedule) FirstFailure() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.firstFailure
}

func nearestRank(sorted []float32, q float64) float64 {
	if len(sorted) == 0 {
		return 0
	}
	seconds := sorted[max(1, int(math.Ceil(q*float64(len(sorted))-1e-9)))-1]
	return math.Round(float64(seconds)*1e6) / 1e6
}
