package scrape

import (
	"context"
	"errors"
	"fmt"
	"net/http/httptrace"
	"time"

	dto "github.com/prometheus/client_model/go"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/clock"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/exposition"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
)

// lastScrapeTimeout bounds the scrape at the end of a run.
const lastScrapeTimeout = 2 * time.Second

// refusedGuessEvery is how often a guessed target is asked again while it refuses, or has no /metrics.
const refusedGuessEvery = 30 * time.Second

// loop scrapes one target.
type loop struct {
	*Scraper
	target Target
	source *kube.Source
	// routes has the one that worked first.
	routes []kube.Endpoint
	last   time.Time
	awake  context.Context
	size   int
}

func (l *loop) run(ctx context.Context) {
	defer l.source.Close(ctx)
	for early := !l.Steady; ctx.Err() == nil; {
		began, widened, pause := l.Clock.Now(), l.widened(), l.Interval
		if early {
			pause = min(time.Second, pause) // so that rates show early
		}
		err := l.scrape(ctx)
		if err != nil && l.target.Guess && l.last.IsZero() {
			l.source.Retire() // its first answer brings it back
			if errors.Is(err, errOtherKind) {
				return
			}
			if kube.Is(err, event.Forbidden) || kube.Is(err, event.Absent) {
				pause = max(pause, refusedGuessEvery)
			}
		}
		if pause -= l.Clock.Now().Sub(began); err != nil {
			pause = max(pause, kube.Explain(err).RetryAfter)
		}
		early = l.sleep(ctx, pause, widened)
	}
	if errors.Is(context.Cause(ctx), ErrFinished) && !l.Steady && !l.last.IsZero() && l.Clock.Now().Sub(l.last) > 100*time.Millisecond {
		lastCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastScrapeTimeout)
		defer cancel()
		_ = l.scrape(lastCtx) // it has reported its failure
	}
}

// sleep waits for the next scrape. It is woken, and returns true, when every family comes to be wanted.
func (l *loop) sleep(ctx context.Context, pause time.Duration, widened bool) bool {
	ctx, wake := context.WithCancel(ctx)
	defer wake()
	if l.Widen != nil && !widened {
		defer context.AfterFunc(l.Widen, wake)()
	}
	return !clock.Sleep(ctx, pause)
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
		l.source.ReportAt(l.routes[0].URL, nil)
	case !l.target.Guess || !l.last.IsZero():
		l.source.Report(l.explain(err, began))
	}
	return err
}

func (l *loop) explain(err error, began time.Time) error {
	e := *kube.Explain(err)
	e.Since = began
	if e.State == event.Absent {
		e.State = event.Unreachable // a target that was named or found should be there
	}
	if e.Code == 0 && e.State == event.Unreachable && l.target.Hint != "" {
		e.Detail += "; " + l.target.Hint
	}
	return &e
}

func (l *loop) tryRoutes(ctx context.Context) (err error) {
	if l.routes == nil {
		if l.routes, err = l.target.Routes(ctx); err != nil {
			return err
		}
	}
	var telling error
	for i, route := range l.routes {
		if err = l.read(ctx, route); err == nil {
			l.routes[0], l.routes[i] = route, l.routes[0]
			return nil
		}
		// A missing right says more than the failure of a route that was only worth a try.
		if telling == nil || kube.Is(err, event.Forbidden) && !kube.Is(telling, event.Forbidden) {
			telling = err
		}
		// Once a route has worked, another could lead to another process.
		if !l.last.IsZero() || errors.Is(err, context.DeadlineExceeded) {
			break
		}
	}
	return telling
}

func (l *loop) read(ctx context.Context, route kube.Endpoint) error {
	ctx, cancel := context.WithTimeout(ctx, route.Timeout())
	defer cancel()
	// A server gathers its figures as it gets the request: after connecting, and long before the answer is through.
	at, awake := l.Clock.Stamp()
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { at = l.Clock.Now() }})
	in, err := route.Open(ctx, "", "text/plain;version=0.0.4")
	if err != nil {
		return err
	}
	defer in.Close()
	text, err := exposition.Read(in, int64(l.size))
	if err != nil && !errors.Is(err, exposition.ErrTooLarge) {
		return route.Failure(err)
	}
	l.size = len(text)
	var families []*dto.MetricFamily
	options, widened := exposition.Options{Keep: l.Keep, Infer: !l.Raw}, l.widened()
	if widened {
		options.Keep = nil
	}
	if len(text) > 0 { // a standby answers with nothing
		families, err = exposition.Parse(text, options)
	}
	if err != nil {
		return &kube.Error{State: event.Unreachable, Code: 200, Detail: fmt.Sprintf("the answer of %s is unusable: %v", route.Host(), err)}
	}
	if l.Clock.Now(); awake.Err() != nil {
		return context.Cause(awake)
	}
	target, err := identify(l.target, text)
	if err != nil {
		return err
	}
	l.Sink(at, event.Scrape{Target: target, Families: families, Widened: widened, Fresh: l.awake != nil && l.awake != awake})
	l.last, l.awake = at, awake
	return nil
}
