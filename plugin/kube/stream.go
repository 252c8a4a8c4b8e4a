package kube

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/tidwall/gjson"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/clock"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/lines"
)

const (
	// longestSettling bounds the time after a list in which events count as a catch-up.
	longestSettling = time.Second
	// quickResume is how fast a watch that the server ended must be back for nothing to count as missed.
	quickResume = 250 * time.Millisecond
	// Silence is how long a watch may be quiet before it is checked.
	Silence = 15 * time.Second
)

// Arrival is a watch event, stamped before it is decoded.
type Arrival struct {
	At time.Time
	// NotBefore is set if it may have happened well before At, and at any time since then.
	NotBefore time.Time
	Deleted   bool
	Line      string
}

// Object returns the JSON of the event's object.
func (a Arrival) Object() gjson.Result { return gjson.Get(a.Line, "object") }

// Handler takes what a stream sees. Its methods are never called concurrently.
type Handler interface {
	// Item takes one object of a list. It must not keep raw.
	Item(raw []byte) error
	// Listed says that the items since the last Listed or Broke are all there are.
	// skew is how far the server's clock is ahead of the stream's.
	Listed(skew time.Duration)
	Event(Arrival)
	// Broke says that nothing has been seen since a time, and nothing will be until the next Listed.
	Broke(since time.Time)
}

// Stream lists a collection and watches it. After any break it lists again, as events
// that are replayed late could not be timed.
type Stream struct {
	Collection
	Clock   *clock.Clock
	Handler Handler
	// Report takes nil once the watch is in place, and each error.
	Report func(error)
	// Silence overrides the constant of that name.
	Silence time.Duration

	// last is the latest event, or at first a stand-in that holds the list's resourceVersion.
	last atomic.Pointer[Arrival]
}

// Run follows the collection until ctx ends.
func (s *Stream) Run(ctx context.Context) {
	var backoff Backoff
	// Only the first list may come from a stale cache: a later one must not go back in time.
	query := url.Values{"resourceVersion": {"0"}}
	for {
		began := s.Clock.Now()
		err := s.session(ctx, query)
		if ctx.Err() != nil {
			return
		}
		s.Handler.Broke(cmp.Or(Explain(err).Since, s.Clock.Now()))
		s.Report(err)
		if s.last.Load() != nil {
			query = url.Values{}
		}
		if s.Clock.Now().Sub(began) > 30*time.Second {
			backoff = Backoff{}
		}
		if !backoff.Wait(ctx, err) {
			return
		}
	}
}

func (s *Stream) session(ctx context.Context, query url.Values) (err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	asked, awake := s.Clock.Stamp()
	defer context.AfterFunc(awake, func() { cancel(nil) })()
	defer func() {
		if pause, ok := errors.AsType[*clock.PauseError](context.Cause(awake)); ok {
			err = &Error{State: event.Unreachable, Detail: pause.Error(), Since: pause.From}
		} else if cause, ok := errors.AsType[*Error](context.Cause(ctx)); ok {
			err = cause
		}
	}()

	var skew time.Duration
	version, err := s.each(ctx, query, func(list *Body) { skew = list.Skew(s.Clock.Now()) }, s.Handler.Item)
	if err != nil {
		return err
	}
	s.last.Store(&Arrival{At: asked, Line: fmt.Sprintf(`{"object":{"metadata":{"resourceVersion":%q}}}`, version)})
	s.Handler.Listed(skew)
	in, err := s.watch(ctx, url.Values{})
	if err != nil {
		return err
	}
	// What happened while the list was under way comes now, in a burst.
	now := s.Clock.Now()
	settling := min(now.Sub(asked), longestSettling)
	settled := make(chan struct{})
	go func() {
		defer close(settled)
		if clock.Sleep(ctx, settling) {
			s.Report(nil)
			s.guard(ctx, cancel)
		}
	}()
	defer func() {
		cancel(nil)
		<-settled
	}()
	return s.follow(ctx, awake, in, catchUp{asked, now.Add(settling)})
}

// catchUp says that the events which arrive before until may have happened at any time since from.
type catchUp struct{ from, until time.Time }

// follow reads watches until one breaks. Servers end each watch after a while; that is no break.
func (s *Stream) follow(ctx, awake context.Context, in *Body, late catchUp) error {
	for hasty := 0; ; {
		opened := s.Clock.Now()
		if err := s.read(awake, in, late); err != nil {
			return err
		}
		ended := s.Clock.Now()
		if hasty++; ended.Sub(opened) > time.Second {
			hasty = 0
		}
		broke := &Error{State: event.Unreachable, Detail: s.Endpoint.Host() + " closed the watch", Since: ended}
		if hasty > 2 {
			return broke
		}
		var err error
		if in, err = s.watch(ctx, url.Values{}); err != nil {
			return err
		}
		if s.Clock.Now().Sub(ended) > quickResume {
			in.Close()
			return broke
		}
	}
}

func (s *Stream) watch(ctx context.Context, query url.Values) (*Body, error) {
	query.Set("watch", "true")
	query.Set("allowWatchBookmarks", "true")
	query.Set("resourceVersion", s.last.Load().Object().Get("metadata.resourceVersion").Str)
	return s.Endpoint.Open(ctx, s.with(query), "application/json")
}

func (s *Stream) read(awake context.Context, in *Body, late catchUp) error {
	defer in.Close()
	events := lines.Scan(in, lines.Options{Longest: LargestObject})
	for events.Scan() {
		a := &Arrival{At: s.Clock.Now(), Line: events.Text()}
		if awake.Err() != nil {
			return awake.Err()
		}
		kind := gjson.Get(a.Line, "type").Str
		a.Deleted = kind == "DELETED"
		if a.At.Before(late.until) {
			a.NotBefore = late.from
		}
		switch kind {
		case "ADDED", "MODIFIED", "DELETED":
			s.last.Store(a)
			s.Handler.Event(*a)
		case "BOOKMARK":
			s.last.Store(a)
		case "ERROR":
			status := a.Object()
			code := int(status.Get("code").Int())
			return Explain(fmt.Errorf("the watch ended with %d %s: %s", code, http.StatusText(code), status.Get("message").Str))
		}
	}
	if err := events.Err(); errors.Is(err, bufio.ErrTooLong) {
		return errTooLarge
	} else if err != nil {
		return s.Endpoint.Failure(err)
	}
	return nil
}
