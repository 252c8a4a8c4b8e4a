package scrape

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"time"

	dto "github.com/prometheus/client_model/go"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/scrape/exposition"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source"
)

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
	wanted := l.Demand.current()
	if !l.Raw && IsFederated(text) {
		return l.readFederated(route, text, wanted, skew)
	}
	families, err := l.parse(text, wanted.keep)
	if err != nil {
		return unusable(route, err)
	}
	l.Clock.Now() // reading the clock makes it notice a suspend during the scrape
	if awake.Err() != nil {
		return context.Cause(awake)
	}
	target, err := identify(l.target, text)
	if err != nil {
		return err
	}
	l.Sink(at, event.Scrape{Target: target, Families: families, Widened: wanted.widened, Fresh: l.awake != nil && l.awake != awake})
	l.last, l.awake, l.program = at, awake, target.Kind
	return nil
}

func (l *loop) readFederated(route kube.Endpoint, text []byte, wanted selection, skew time.Duration) error {
	families, err := l.parse(text, KeepForInstances(wanted.keep))
	if err != nil {
		return unusable(route, err)
	}
	if l.federation == nil {
		l.federation = &federation{env: l.Env, skew: skew, instances: map[string]*followedInstance{}}
	}
	l.federation.emit(Instances(l.target.Target, families, wanted.keep), wanted.widened)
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

func unusable(route kube.Endpoint, cause error) error {
	return &source.Error{State: event.Unusable, Code: http.StatusOK, Detail: fmt.Sprintf("the answer of %s is unusable: %v", route.Host(), cause)}
}
