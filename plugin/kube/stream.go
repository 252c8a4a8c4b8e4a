package kube

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source/clock"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source/lines"
)

// noticeable is how long a stream may be out of sight before that is reported as a failure.
const noticeable = 2 * time.Second

// Arrival is a watch event, stamped before it is decoded.
type Arrival struct {
	// At is when the server sent it: its arrival, less the network's delay.
	At time.Time
	// Doubt is set if it may have happened well before At, and at any time since NotBefore.
	Doubt     event.Reason
	NotBefore time.Time
	Deleted   bool
	Line      string
}

// Object returns the JSON of the event's object.
func (a Arrival) Object() gjson.Result { return gjson.Get(a.Line, "object") }

// Handler takes what a stream sees. Its methods are never called concurrently.
// Each skew is how far the server's clock is ahead of the stream's.
type Handler interface {
	// Item takes one object of a list. It must not keep raw.
	Item(raw []byte) error
	// Listed says that the items since the last Listed or Lost are all there are.
	Listed(skew time.Duration)
	Event(Arrival)
	// Lost says that events since a time are missing or late, until the next Listed or CaughtUp.
	Lost(since time.Time)
	// CaughtUp says that all of those have been delivered.
	CaughtUp(skew time.Duration)
}

// Stream lists a collection and watches it. After a break it resumes from the last resourceVersion,
// and it lists again only if the server no longer has that.
type Stream struct {
	Collection
	Clock   *clock.Clock
	Handler Handler
	// Report takes nil once the watch is in place, and each error.
	Report func(error)
	// Links is set for a stream whose events are timed. Measured is then told the round trip to its server, and its jitter.
	Links    *Links
	Measured func(roundTrip, jitter time.Duration)
	// Silence overrides how long a watch may be quiet before it is checked.
	Silence time.Duration

	link *link
	// mu guards the rest, and the calls to Handler and Report.
	mu sync.Mutex
	// last is the latest event, or a stand-in that holds a list's resourceVersion. It is nil while a list is needed.
	last  *Arrival
	lists int
	// lostSince is set while the handler has been told Lost.
	lostSince time.Time
	replay    replay
	// isUp says that the last report was nil.
	isUp bool
}

// Run follows the collection until ctx ends.
func (s *Stream) Run(ctx context.Context) {
	if s.Links != nil {
		s.link = s.Links.use(ctx, s.Clock, s.Endpoint)
	}
	var backoff source.Backoff
	var broke error
	for shortAttempts := 0; ; {
		opened, err := s.attempt(ctx, broke)
		if ctx.Err() != nil {
			return
		}
		broke = err
		shortAttempts++
		if !opened.IsZero() && s.Clock.Now().Sub(opened) > time.Second {
			shortAttempts, backoff = 0, source.Backoff{}
		}
		// Servers end each watch after a while, and proxies cut connections. One that is back at once has lost nothing.
		atOnce := !opened.IsZero() && shortAttempts <= 2
		s.noteBreak(err, atOnce)
		if !atOnce && !backoff.Wait(ctx, err) {
			return
		}
	}
}

// noteBreak tells the handler since when events are missing. It reports a failure only if the break may lose some.
func (s *Stream) noteBreak(err error, resumesAtOnce bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now, e := s.Clock.Now(), source.Explain(err)
	status := s.link.status(now)
	if needsList(e) && s.lostSince.IsZero() && s.last != nil {
		s.lose(s.last.At) // the server could not keep this watch up to date, and does not say since when
	}
	s.lose(cmp.Or(e.Since, status.heldSince, now.Add(-status.roundTrip)))
	if s.replay.includes(now) {
		s.lose(s.replay.from)
	}
	if needsList(e) {
		s.last = nil
	}
	if !resumesAtOnce || s.last == nil || !e.Since.IsZero() {
		s.reportFailure(err)
	}
}

// needsList reports whether a server has said that it cannot resume from the resourceVersion given.
func needsList(e *source.Error) bool {
	return e.Code == http.StatusGone || strings.Contains(e.Detail, "Too large resource version") // as after a restore from a backup
}

func (s *Stream) lose(since time.Time) {
	if s.lostSince.IsZero() || since.Before(s.lostSince) {
		s.lostSince = since
	}
	s.Handler.Lost(s.lostSince)
}

func (s *Stream) reportFailure(err error) {
	dated := *source.Explain(err)
	if s.lists > 0 {
		dated.Since = s.lostSince
	}
	s.isUp = false
	s.Report(&dated)
}

// attempt lists if that is needed, and watches until the watch ends. It returns when the watch was opened, if it was.
// broke is what ended the attempt before.
func (s *Stream) attempt(ctx context.Context, broke error) (opened time.Time, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	_, awake := s.Clock.Stamp()
	defer context.AfterFunc(awake, func() { cancel(nil) })()
	defer func() {
		if pause, ok := errors.AsType[*clock.PauseError](context.Cause(awake)); ok {
			err = &source.Error{State: event.Unreachable, Detail: pause.Error(), Since: pause.From}
		} else if cause, ok := errors.AsType[*source.Error](context.Cause(ctx)); ok {
			err = cause
		}
	}()

	in, err := s.open(ctx, broke)
	if err != nil {
		return time.Time{}, err
	}
	defer in.Close()
	opened = s.Clock.Now()
	var supervisors sync.WaitGroup
	defer supervisors.Wait()
	defer cancel(nil)
	supervisors.Go(func() { s.supervise(ctx, awake, opened, in.Skew(opened)) })
	supervisors.Go(func() { s.detectSilence(ctx, in.conn, cancel) })
	return opened, s.read(awake, in)
}

// open returns a watch, after a list if one is needed. What it sends first is a replay of what happened meanwhile.
func (s *Stream) open(ctx context.Context, broke error) (*Body, error) {
	defer s.reportIfSlow(broke)()
	asked, listing := s.Clock.Now(), s.last == nil
	if listing {
		if err := s.list(ctx, asked); err != nil {
			return nil, err
		}
	}
	in, err := s.watch(ctx, url.Values{})
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch now := s.Clock.Now(); {
	case listing && s.lists == 1:
		s.replay = afterList(asked, now, event.BeforeStart)
	case listing:
		s.replay = afterList(asked, now, event.InGap)
	default:
		s.replay = afterBreak(s.lostSince, now)
	}
	return in, nil
}

// reportIfSlow reports a break that was kept quiet, unless the returned function is called soon.
func (s *Stream) reportIfSlow(broke error) (done func()) {
	isDone := false
	timer := time.AfterFunc(noticeable, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.isUp && !isDone {
			s.reportFailure(broke)
		}
	})
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		isDone = true
		timer.Stop()
	}
}

func (s *Stream) list(ctx context.Context, asked time.Time) error {
	query := url.Values{}
	if s.lists == 0 {
		query.Set("resourceVersion", "0") // only the first may come from a stale cache: a later one must not go back in time
	}
	var skew time.Duration
	version, err := s.each(ctx, query, func(list *Body) {
		skew = list.Skew(s.Clock.Now())
		s.listen(list)
	}, s.Handler.Item)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.last = &Arrival{At: asked, Line: fmt.Sprintf(`{"object":{"metadata":{"resourceVersion":%q}}}`, version)}
	s.lists++
	s.lostSince = time.Time{}
	s.Handler.Listed(skew)
	return nil
}

// listen lets the link know whenever a body has bytes, so that a slow connection is not taken for a dead one.
func (s *Stream) listen(body *Body) {
	if s.link != nil {
		body.onRead = s.link.hear
	}
}

func (s *Stream) latest() *Arrival {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.last
}

func (s *Stream) watch(ctx context.Context, query url.Values) (*Body, error) {
	query.Set("watch", "true")
	query.Set("allowWatchBookmarks", "true")
	query.Set("resourceVersion", s.latest().Object().Get("metadata.resourceVersion").Str)
	return s.Endpoint.Open(ctx, s.with(query), "application/json")
}

// read hands over events until the watch ends, and returns why it did.
func (s *Stream) read(awake context.Context, in *Body) error {
	s.listen(in)
	events := lines.Scan(in, lines.Options{Longest: LargestObject})
	for events.Scan() {
		now, line := s.Clock.Now(), events.Text()
		if awake.Err() != nil {
			return awake.Err()
		}
		kind := gjson.Get(line, "type").Str
		if kind == "ERROR" {
			status := gjson.Get(line, "object")
			code := int(status.Get("code").Int())
			return &source.Error{State: event.Unreachable, Code: code, Detail: fmt.Sprintf("the watch ended with %d %s: %s", code, http.StatusText(code), status.Get("message").Str)}
		}
		s.take(kind, line, now)
	}
	switch err := events.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return errTooLarge
	case err != nil:
		return s.Endpoint.Failure(err)
	}
	return source.Explain(fmt.Errorf("%s closed the watch", s.Endpoint.Host()))
}

func (s *Stream) take(kind, line string, now time.Time) {
	status := s.link.status(now)
	a := &Arrival{At: now.Add(-status.roundTrip / 2).Truncate(time.Microsecond), Line: line, Deleted: kind == "DELETED"}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.replay.includes(now):
		s.replay.extend(now)
		a.Doubt, a.NotBefore = s.replay.reason, s.replay.from
	case !status.heldSince.IsZero():
		a.Doubt, a.NotBefore = event.SeenLate, status.heldSince
	}
	switch kind {
	case "ADDED", "MODIFIED", "DELETED":
		s.last = a
		s.Handler.Event(*a)
	case "BOOKMARK":
		s.last = a
	}
}
