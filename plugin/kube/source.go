package kube

import (
	"context"
	"math/rand/v2"
	"net/http"
	"sync"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source/clock"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source/task"
)

// warmUp is how long a new source may be throttled before that counts as a failure.
const warmUp = 3 * time.Second

// Env is what every live source needs.
type Env struct {
	Clock *clock.Clock
	Sink  event.Sink
	// Links is shared by the watches that are timed.
	Links *Links
}

// Emit sends an event that happens now.
func (env Env) Emit(e event.Event) { env.Sink(env.Clock.Now(), e) }

// Source reports the health of one source.
//
// A run is ready when no source is starting. So a source that leads to others announces
// them before it reports itself OK.
type Source struct {
	env       Env
	announced time.Time

	mu     sync.Mutex
	health event.Health
}

// Announce reports a source as starting.
func (env Env) Announce(health event.Health) *Source {
	health.State = event.Starting
	env.Emit(health)
	return &Source{env: env, announced: env.Clock.Now(), health: health}
}

// Report says that the source is OK, or why it is not.
func (s *Source) Report(err error) { s.ReportAt("", err) }

// ReportAt is Report for a source that has found the URL at which it is read.
func (s *Source) ReportAt(url string, err error) {
	if err == nil {
		s.set(time.Time{}, event.OK, "", url, nil)
		return
	}
	e := Explain(err)
	if e.Code == http.StatusTooManyRequests && s.justStarting() {
		s.Progress(e.Detail) // an API server answers so while it fills its cache for a resource's first reader
		return
	}
	s.set(e.Since, e.State, e.Detail, url, e.Denied)
}

func (s *Source) justStarting() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.health.State == event.Starting && s.env.Clock.Now().Sub(s.announced) < warmUp
}

// ReportFailure reports errors alone, for a source that decides by what it has read whether it is OK.
func (s *Source) ReportFailure(err error) {
	if err != nil {
		s.Report(err)
	}
}

// Measured tells the round trip to the source's server.
func (s *Source) Measured(roundTrip, jitter time.Duration) {
	s.env.Emit(event.Delay{Area: s.health.Area, Name: s.health.Name, RoundTrip: roundTrip.Seconds(), Jitter: jitter.Seconds()})
}

// Progress tells how far a starting source has come.
func (s *Source) Progress(detail string) { s.set(time.Time{}, event.Starting, detail, "", nil) }

// Retire says that the source is no longer expected to answer.
func (s *Source) Retire() { s.set(time.Time{}, event.Gone, "", "", nil) }

// Close retires the source if its task was removed, and reports whether it was.
func (s *Source) Close(ctx context.Context) bool {
	if task.Removed(ctx) {
		s.Retire()
	}
	return task.Removed(ctx)
}

func (s *Source) set(at time.Time, state event.State, detail, url string, denied *event.Denial) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.health.State == state && s.health.Detail == detail {
		return
	}
	s.health.State, s.health.Detail, s.health.Denied = state, detail, denied
	if url != "" {
		s.health.URL = WithoutLogin(url)
	}
	if at.IsZero() {
		at = s.env.Clock.Now()
	}
	s.env.Sink(at, s.health)
}

// Backoff paces retries. The zero Backoff is ready.
type Backoff struct{ pause time.Duration }

// Wait sleeps twice as long as last time, up to 10 s, and no shorter than the server asked.
// err is nil after a stream that ended cleanly. Wait reports whether ctx is still alive.
func (b *Backoff) Wait(ctx context.Context, err error) bool {
	b.pause = min(max(2*b.pause, 200*time.Millisecond), 10*time.Second)
	pause := b.pause + rand.N(b.pause/4) //nolint:gosec // jitter
	if err != nil {
		pause = max(pause, Explain(err).RetryAfter)
	}
	return clock.Sleep(ctx, pause)
}

// Retry calls try until it works, reporting each failure and backing off. It returns false if ctx ends first.
func Retry(ctx context.Context, report func(error), try func() error) bool {
	var backoff Backoff
	for {
		err := try()
		if err == nil || ctx.Err() != nil {
			return ctx.Err() == nil
		}
		if report(err); !backoff.Wait(ctx, err) {
			return false
		}
	}
}

// Poll calls try every period and reports the result, until ctx ends.
func (s *Source) Poll(ctx context.Context, period time.Duration, try func() error) {
	for Retry(ctx, s.Report, try) {
		if s.Report(nil); !clock.Sleep(ctx, period) {
			return
		}
	}
}
