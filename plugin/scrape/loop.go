package scrape

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"strings"
	"time"

	dto "github.com/prometheus/client_model/go"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/scrape/exposition"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source/clock"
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
	// federation is nil unless the target is a Prometheus's /federate.
	federation *federation
}

func (l *loop) run(ctx context.Context) {
	defer l.close(ctx)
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

func (l *loop) close(ctx context.Context) {
	removed := l.source.Close(ctx)
	if removed && l.federation != nil {
		l.federation.retire()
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
		failure := l.explain(err, began)
		l.source.Report(failure)
		if l.federation != nil {
			l.federation.fail(failure)
		}
	}
	return err
}

func (l *loop) explain(err error, began time.Time) error {
	e := *kube.Explain(err)
	e.Since = began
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
func targetAnswered(e kube.Error) bool {
	const podProxyFailure = "error trying to reach service" // an API server's message, with a 503
	return e.Code != 0 && e.Code != http.StatusBadGateway && e.Code != http.StatusGatewayTimeout && !strings.Contains(e.Detail, podProxyFailure)
}

func unusable(route kube.Endpoint, cause error) error {
	return &kube.Error{State: event.Unusable, Code: http.StatusOK, Detail: fmt.Sprintf("the answer of %s is unusable: %v", route.Host(), cause)}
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
	skew := in.Skew(l.Clock.Now())
	text, err := exposition.Read(in, int64(l.size))
	switch {
	case errors.Is(err, exposition.ErrTooLarge):
		return unusable(route, err)
	case errors.Is(err, io.ErrUnexpectedEOF):
		return unusable(route, errors.New("it broke off, and half a scrape is never used; check that server's log"))
	case err != nil:
		return route.Failure(err)
	case len(text) == 0 && isFederateURL(route.URL):
		return unusable(route, errors.New("it is empty, so Prometheus has no such series; check match[] in the URL"))
	}
	l.size = len(text)
	keep, widened := l.Keep, l.widened()
	if widened {
		keep = nil
	}
	if !l.Raw && IsFederated(text) {
		return l.readFederated(route, text, keep, widened, skew)
	}
	families, err := l.parse(text, keep)
	if err != nil {
		return unusable(route, err)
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

func (l *loop) readFederated(route kube.Endpoint, text []byte, keep func(string) bool, widened bool, skew time.Duration) error {
	families, err := l.parse(text, KeepForInstances(keep))
	if err != nil {
		return unusable(route, err)
	}
	if l.federation == nil {
		l.federation = &federation{env: l.Env, skew: skew, instances: map[string]*followedInstance{}}
	}
	l.federation.emit(Instances(l.target.Target, families, keep), widened)
	l.last = l.Clock.Now()
	return nil
}

// parse returns the families of an answer, and refuses one that was cut.
func (l *loop) parse(text []byte, keep func(string) bool) ([]*dto.MetricFamily, error) {
	if len(text) == 0 { // a standby answers with nothing
		return nil, nil
	}
	endsMidLine := exposition.EndsMidLine(text) // before Parse changes the text
	families, err := exposition.Parse(text, exposition.Options{Keep: keep, Infer: !l.Raw})
	switch {
	case err != nil:
		return nil, err
	case endsMidLine:
		return nil, errors.New("its last line has no newline, so it may be cut, and half a scrape is never used; check that server, and any proxy before it")
	case l.Raw:
		return families, nil
	}
	families, cut := exposition.DropCutSeries(families)
	if len(cut) > 0 {
		return nil, fmt.Errorf("a series of %s ends before its +Inf bucket or its _count, and half a scrape is never used; check that server, and any proxy before it", cut[0])
	}
	exposition.MarkMissingSums(families)
	return families, nil
}
