package source

import (
	"context"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source/task"
)

// warmUp is how long a new source may be throttled before that counts as a failure.
const warmUp = 3 * time.Second

// Reporter emits the health of one thing that a source reads, such as a watch or a scrape target.
// Each is a row of doctor. It is safe for concurrent use.
type Reporter struct {
	env       Env
	announced time.Time

	mu     sync.Mutex
	health event.Health
}

// Announce reports a source as starting.
func (env Env) Announce(health event.Health) *Reporter {
	health.State = event.Starting
	env.Emit(health)
	return &Reporter{env: env, announced: env.Clock.Now(), health: health}
}

// Report says that the source is OK, or why it is not.
func (r *Reporter) Report(err error) {
	if err == nil {
		r.set(time.Time{}, event.OK, "", nil)
		return
	}
	e := Explain(err)
	if e.Code == http.StatusTooManyRequests && r.justStarting() {
		r.Progress(e.Detail) // an API server answers so while it fills its cache for a resource's first reader
		return
	}
	r.set(e.Since, e.State, e.Detail, e.Denied)
}

// ReportScraped says that a target is OK, where it was read, and which program answered.
func (r *Reporter) ReportScraped(address string, program event.Kind) {
	r.mu.Lock()
	r.health.URL, r.health.Program = WithoutLogin(address), program
	r.mu.Unlock()
	r.Report(nil)
}

func (r *Reporter) justStarting() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.health.State == event.Starting && r.env.Clock.Now().Sub(r.announced) < warmUp
}

// ReportFailure ignores nil. It is for a source that decides by what it has read whether it is OK.
func (r *Reporter) ReportFailure(err error) {
	if err != nil {
		r.Report(err)
	}
}

// Measured tells the round trip to the source's server.
func (r *Reporter) Measured(roundTrip, jitter time.Duration) {
	r.env.Emit(event.Delay{Area: r.health.Area, Name: r.health.Name, RoundTrip: roundTrip.Seconds(), Jitter: jitter.Seconds()})
}

// Progress tells how far a starting source has come.
func (r *Reporter) Progress(detail string) { r.set(time.Time{}, event.Starting, detail, nil) }

// Retire says that the source is no longer expected to answer.
func (r *Reporter) Retire() { r.set(time.Time{}, event.Gone, "", nil) }

// Close retires the source if its task was removed, and reports whether it was.
func (r *Reporter) Close(ctx context.Context) bool {
	if task.Removed(ctx) {
		r.Retire()
	}
	return task.Removed(ctx)
}

func (r *Reporter) set(at time.Time, state event.State, detail string, denied *event.Denial) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.health.State == state && r.health.Detail == detail {
		return
	}
	r.health.State, r.health.Detail, r.health.Denied = state, detail, denied
	if at.IsZero() {
		at = r.env.Clock.Now()
	}
	r.env.Sink(at, r.health)
}

// WithoutLogin returns a URL that can be shown and saved: without a user, a password or a query.
func WithoutLogin(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return ""
	}
	u.User, u.RawQuery = nil, ""
	return u.String()
}
