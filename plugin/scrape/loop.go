package scrape

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source"
)

// lastScrapeTimeout bounds the scrape at the end of a run.
const lastScrapeTimeout = 2 * time.Second

// refusedEvery is how often a guessed or optional target is asked again while it refuses, or has no /metrics.
const refusedEvery = 30 * time.Second

// loop scrapes one target.
type loop struct {
	*Scraper
	target   Target
	reporter *source.Reporter
	// routes has the one that worked first.
	routes []kube.Endpoint
	// last is the time of the last good scrape, program what gave it, and size its length in bytes.
	last    time.Time
	program event.Kind
	size    int
	// awake is the clock's context at that scrape. The clock has another after the process was suspended.
	awake context.Context
	// federation is nil unless the target is a Prometheus's /federate.
	federation *federation
}

func (l *loop) run(ctx context.Context) {
	defer l.close(ctx)
	for early := !l.Steady; ctx.Err() == nil; {
		began, wanted, pause := l.Clock.Now(), l.Demand.current(), l.Interval
		if early {
			pause = min(time.Second, pause) // so that rates show early
		}
		err := l.scrape(ctx)
		if err != nil && l.target.Guess && l.last.IsZero() {
			l.reporter.Retire() // its first answer brings it back
			if errors.Is(err, errOtherKind) {
				return
			}
		}
		if (l.target.Guess || l.target.Optional) && l.last.IsZero() && (source.Is(err, event.Forbidden) || source.Is(err, event.Absent)) {
			pause = max(pause, refusedEvery)
		}
		pause -= l.Clock.Now().Sub(began)
		if err != nil {
			pause = max(pause, source.Explain(err).RetryAfter)
		}
		early = sleep(ctx, pause, wanted)
	}
	if errors.Is(context.Cause(ctx), ErrFinished) && !l.Steady && !l.last.IsZero() && l.Clock.Now().Sub(l.last) > 100*time.Millisecond {
		lastCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastScrapeTimeout)
		defer cancel()
		_ = l.scrape(lastCtx) // it has reported its failure
	}
}

func (l *loop) close(ctx context.Context) {
	removed := l.reporter.Close(ctx)
	if removed && l.federation != nil {
		l.federation.retire()
	}
}

// sleep waits for the next scrape. It reports whether it was cut short because more families are wanted.
func sleep(ctx context.Context, pause time.Duration, last selection) (woken bool) {
	select {
	case <-last.outdated:
		return true
	case <-ctx.Done():
	case <-time.After(pause):
	}
	return false
}

// scrape emits one whole scrape, or reports why there is none.
func (l *loop) scrape(ctx context.Context) error {
	if l.Slots != nil {
		select {
		case l.Slots <- struct{}{}:
			defer func() { <-l.Slots }()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	began := l.Clock.Now()
	err := l.tryRoutes(ctx)
	switch {
	case ctx.Err() != nil && err != nil:
	case err == nil:
		l.reporter.ReportScraped(l.routes[0].URL, l.program)
	case !l.target.Guess || !l.last.IsZero():
		failure := l.explain(err, began)
		l.reporter.Report(failure)
		if l.federation != nil {
			l.federation.fail(failure)
		}
	}
	return err
}

func (l *loop) explain(err error, began time.Time) error {
	e := *source.Explain(err)
	e.Since = began
	if l.target.Optional && l.last.IsZero() {
		e.State = event.Absent
		return &e
	}
	if e.State == event.Absent {
		e.State = event.Unreachable // a target that was named or found should be there
	}
	if e.State == event.Unreachable && targetAnswered(e) {
		e.State = event.Unusable
	}
	if e.Code == 0 && e.State == event.Unreachable && l.target.Hint != "" {
		e.Detail += "; " + l.target.Hint
	}
	return &e
}

// targetAnswered reports whether a failure's HTTP status came from the target, and not from a proxy that could not reach it.
func targetAnswered(e source.Error) bool {
	const podProxyFailure = "error trying to reach service" // an API server's message, with a 503
	return e.Code != 0 && e.Code != http.StatusBadGateway && e.Code != http.StatusGatewayTimeout && !strings.Contains(e.Detail, podProxyFailure)
}

func (l *loop) tryRoutes(ctx context.Context) (err error) {
	if l.routes == nil {
		l.routes, err = l.target.Routes(ctx)
		if err != nil {
			return err
		}
	}
	var mostUseful error
	for i, route := range l.routes {
		err = l.read(ctx, route)
		if err == nil {
			l.routes[0], l.routes[i] = route, l.routes[0]
			return nil
		}
		// A missing right says more than the failure of a route that was only worth a try.
		if mostUseful == nil || source.Is(err, event.Forbidden) && !source.Is(mostUseful, event.Forbidden) {
			mostUseful = err
		}
		// Once a route has worked, another could lead to another process.
		if !l.last.IsZero() || errors.Is(err, context.DeadlineExceeded) {
			break
		}
	}
	return mostUseful
}
