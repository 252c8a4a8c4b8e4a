package source

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source/clock"
)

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
		report(err)
		if !backoff.Wait(ctx, err) {
			return false
		}
	}
}

// Poll calls try every period and reports the result, until ctx ends.
func (r *Reporter) Poll(ctx context.Context, period time.Duration, try func() error) {
	for Retry(ctx, r.Report, try) {
		r.Report(nil)
		if !clock.Sleep(ctx, period) {
			return
		}
	}
}
