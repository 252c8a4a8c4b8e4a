package kube

import (
	"context"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"sync"
	"time"

	utilnet "k8s.io/apimachinery/pkg/util/net"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source/clock"
)

// This file probes the connections that carry timed watches. A probe is `OPTIONS *`, which Go's HTTP server
// answers by itself: it needs no credentials, and shows in no audit log or metric. With HTTP/2 it travels
// on the watches' own connection, and so waits behind whatever holds their events up.

const (
	probeEvery = 100 * time.Millisecond
	// mostProbes bounds those that are under way at once.
	mostProbes = 16
	// deadAfter is how long a connection may carry nothing, with probes unanswered, before it is given up.
	deadAfter = 4 * time.Second
	// mostFailures in a row slow the probes down. If none was ever answered, they end.
	mostFailures = 3
)

// Links holds one link for each server that has timed watches. The zero Links is ready.
type Links struct {
	mu   sync.Mutex
	open map[route]*link
}

type route struct {
	transport    http.RoundTripper
	scheme, host string
}

// link is the way to one server, as its probes show it.
type link struct {
	route
	clock *clock.Clock
	// users and stop are guarded by the mutex of Links.
	users int
	stop  context.CancelFunc

	mu sync.Mutex
	roundTrips
	// heard is when anything last arrived, and conn the connection that the last probe took.
	heard time.Time
	conn  net.Conn
	// underWay counts the probes without an answer yet, and dialing those of them without a connection.
	underWay, dialing int
	// failures counts the probes in a row that failed, and rejections those of them that had been sent.
	failures, rejections int
}

// use returns the link to an endpoint, and probes it until every user's context has ended.
func (all *Links) use(ctx context.Context, c *clock.Clock, e Endpoint) *link {
	address, _ := url.Parse(e.URL) // a request for it has been made before
	r := route{e.transport, address.Scheme, address.Host}
	for {
		wrapper, wraps := r.transport.(utilnet.RoundTripperWrapper)
		if !wraps {
			break
		}
		r.transport = wrapper.WrappedRoundTripper() // below the credentials
	}
	all.mu.Lock()
	defer all.mu.Unlock()
	l := all.open[r]
	if l == nil {
		if all.open == nil {
			all.open = map[route]*link{}
		}
		probing, stop := context.WithCancel(context.WithoutCancel(ctx))
		l = &link{route: r, clock: c, stop: stop}
		all.open[r] = l
		go l.run(probing)
	}
	l.users++
	context.AfterFunc(ctx, func() {
		all.mu.Lock()
		defer all.mu.Unlock()
		l.users--
		if l.users == 0 {
			l.stop()
			delete(all.open, r)
		}
	})
	return l
}

func (l *link) run(ctx context.Context) {
	for pause := time.Duration(0); clock.Sleep(ctx, pause); {
		l.mu.Lock()
		rejected := l.rejections >= mostFailures && !l.measured()
		if l.dialing == 0 && l.underWay < mostProbes && !rejected {
			l.underWay++
			l.dialing++
			go l.probe(ctx)
		}
		l.closeIfDead()
		pause = probeEvery
		if l.failures >= mostFailures {
			pause = time.Second
		}
		l.mu.Unlock()
	}
}

// closeIfDead breaks a connection that something on the way swallows, so that its watches are opened again.
func (l *link) closeIfDead() {
	if l.conn != nil && l.measured() && l.underWay == mostProbes && l.clock.Now().Sub(l.heard) > deadAfter {
		go l.conn.Close() // it may wait to say goodbye
		l.conn = nil
	}
}

func (l *link) probe(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, defaultTimeout)
	defer cancel()
	var sent time.Time
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(got httptrace.GotConnInfo) {
		l.mu.Lock()
		defer l.mu.Unlock()
		if sent.IsZero() {
			l.dialing--
		}
		sent = l.clock.Now()
		if got.Conn != l.conn {
			l.conn, l.heard = got.Conn, sent
		}
	}})
	request := &http.Request{Method: http.MethodOptions, URL: &url.URL{Scheme: l.scheme, Host: l.host, Path: "*"}, Header: http.Header{"User-Agent": {userAgent}}}
	response, err := l.transport.RoundTrip(request.WithContext(ctx))
	now := l.clock.Now()
	if err == nil {
		response.Body.Close() // any status will do
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.underWay--
	switch {
	case err == nil:
		l.heard, l.failures, l.rejections = now, 0, 0
		l.add(sent, now)
	case sent.IsZero():
		l.dialing--
		l.failures++
	default:
		l.failures++
		l.rejections++
	}
}

// hear notes that bytes have arrived.
func (l *link) hear() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.heard = l.clock.Now()
}

// carries reports whether the probes take a connection, and so would tell if it were dead.
func (l *link) carries(conn net.Conn) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.measured() && conn == l.conn
}

// status returns how the link stands. A nil link has no delay.
func (l *link) status(now time.Time) linkStatus {
	if l == nil {
		return linkStatus{}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.roundTrips.status(now)
}
