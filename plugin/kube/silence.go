package kube

import (
	"cmp"
	"context"
	"net/url"
	"time"

	"github.com/tidwall/gjson"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/clock"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/lines"
)

// guard tells an idle watch from one that went silent without closing. It opens a second,
// short watch from the same place: if that has news and the first has none, the first is stuck.
func (s *Stream) guard(ctx context.Context, broke context.CancelCauseFunc) {
	silence := cmp.Or(s.Silence, Silence)
	for last := s.last.Load(); clock.Sleep(ctx, silence); last = s.last.Load() {
		if s.last.Load() != last || !s.hasNews(ctx) {
			continue
		}
		if clock.Sleep(ctx, time.Second) && s.last.Load() == last {
			broke(&Error{State: event.Unreachable, Detail: "the watch on " + s.Endpoint.Host() + " went silent", Since: last.At})
		}
	}
}

// hasNews reports whether a second watch gets a change, or no answer at all.
func (s *Stream) hasNews(ctx context.Context) bool {
	in, err := s.watch(ctx, url.Values{"timeoutSeconds": {"1"}})
	if err != nil {
		return Explain(err).Code == 0
	}
	defer in.Close()
	defer time.AfterFunc(2*time.Second, func() { in.Close() }).Stop()
	for events := lines.Scan(in, lines.Options{Longest: LargestObject}); events.Scan(); {
		if kind := gjson.GetBytes(events.Bytes(), "type").Str; kind != "BOOKMARK" && kind != "ERROR" {
			return true
		}
	}
	return false
}
