package kube

import (
	"cmp"
	"context"
	"net"
	"net/url"
	"time"

	"github.com/tidwall/gjson"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source/clock"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source/lines"
)

const (
	// usualSilence is how long a watch may be quiet before it is checked.
	usualSilence = 15 * time.Second
	// unprobedSilence is the same for a timed watch on a connection that no probe takes, as with HTTP/1.1.
	unprobedSilence = 2 * time.Second
)

// detectSilence tells an idle watch from one that went silent without closing. It opens a second,
// short watch from the same place: if that has news and the first has none, the first is stuck.
func (s *Stream) detectSilence(ctx context.Context, conn net.Conn, broke context.CancelCauseFunc) {
	// idleAt is when the watch was last known to have missed nothing.
	for idleAt := s.Clock.Now(); ; {
		last, silence := s.latest(), cmp.Or(s.Silence, usualSilence)
		if s.link != nil && !s.link.carries(conn) {
			silence = unprobedSilence
		}
		if !clock.Sleep(ctx, silence) {
			return
		}
		now := s.Clock.Now()
		switch heldUp := !s.link.status(now).heldSince.IsZero(); {
		case s.latest() != last:
			idleAt = s.latest().At
		case heldUp && s.link.carries(conn): // a large event may be on its way, and the link tells a dead connection itself
		case !s.hasNews(ctx):
			idleAt = now
		case clock.Sleep(ctx, time.Second) && s.latest() == last:
			broke(&source.Error{State: event.Unreachable, Detail: "the watch on " + s.Endpoint.Host() + " went silent", Since: idleAt})
		}
	}
}

// hasNews reports whether a second watch gets a change, or no answer at all.
func (s *Stream) hasNews(ctx context.Context) bool {
	in, err := s.watch(ctx, url.Values{"timeoutSeconds": {"1"}})
	if err != nil {
		return source.Explain(err).Code == 0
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
