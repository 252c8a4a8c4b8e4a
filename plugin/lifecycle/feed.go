package lifecycle

import (
	"cmp"
	"context"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kcp"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source"
)

const (
	// queueLength is how many stamped events may wait to be decoded.
	queueLength = 1 << 14
	// catchUp is how long events count as late after a reader had to wait for the queue.
	catchUp = time.Second
	// sparePatience is how long a spare that has worked may fail before it is given up.
	sparePatience = 30 * time.Second
)

// feed carries one watch to its tracker. It is a kube.Handler.
type feed struct {
	*Source
	watch
	// tracker belongs to the goroutine that works off the queue.
	tracker *tracker

	key watchKey
	// startedLate says that the run was under way when the watch was started.
	startedLate bool

	// The rest belongs to the reader.
	items []Object
	// upAt is when the watch was last known to work. It is zero until it first does.
	upAt time.Time
	isUp bool
	// The reader was held up from behindSince, and what it reads before behindUntil may be that old.
	behindSince, behindUntil time.Time
}

// startFeed announces a watch, and returns the function that runs it.
func (s *Source) startFeed(key watchKey, w watch) func(context.Context) {
	f := &feed{Source: s, watch: w, key: key, tracker: &tracker{sink: s.Sink, nextID: s.IDs.Next, pathOf: s.pathOf, unseenSince: s.began}}
	f.startedLate = s.Clock.Now().Sub(s.began) > 2*timestampStep
	if f.startedLate {
		// What this watch finds may have been made just before it, in the second that a timestamp leaves open.
		f.tracker.unseenSince = s.began.Add(-timestampStep)
	}
	health, c := event.Health{Area: event.AreaLifecycle, Name: w.name}, kube.Collection{Path: BindingsPath, Fields: w.fields}
	if w.kind == event.WorkspaceKind {
		health.Role, c.Path = event.WorkspaceWatch, kcp.WorkspacesPath
	}
	reporter := s.Announce(health)
	// A report goes through the queue, so that OK comes after what was listed.
	report := func(err error) {
		if f.matters(err) {
			s.work <- func() { reporter.Report(source.Expected(err)) }
		}
	}
	return func(ctx context.Context) {
		s.work <- func() {
			s.trackers[f.tracker] = true
			f.tracker.unseenSince = cmp.Or(s.watchedUntil[w.name], f.tracker.unseenSince)
		}
		defer f.retire(ctx, reporter)
		reached := source.Retry(ctx, report, func() (err error) {
			c.Endpoint, err = w.reach(ctx)
			return err
		})
		if reached {
			(&kube.Stream{Collection: c, Clock: s.Clock, Handler: f, Report: report, Links: &s.links, Measured: reporter.Measured}).Run(ctx)
		}
	}
}

// matters reports whether the result of an attempt should be reported. A spare's failures are not: it is given up if they last.
func (f *feed) matters(err error) bool {
	now := f.Clock.Now()
	if f.isUp || err == nil {
		f.upAt = now
	}
	f.isUp = err == nil
	if err == nil || !f.spares.has(f.key) {
		return true
	}
	if now.Sub(f.upAt) > sparePatience {
		f.spares.fail(f.key)
		signal(f.spareFailed)
	}
	return false
}

// retire waits for the queue: a feed that replaces this one has the same name, so it must be announced afterwards.
func (f *feed) retire(ctx context.Context, reporter *source.Reporter) {
	done := make(chan struct{})
	f.work <- func() {
		defer close(done)
		delete(f.trackers, f.tracker)
		if reporter.Close(ctx) && f.tracker.listed {
			f.watchedUntil[f.name] = f.Clock.Now()
			f.tracker.close(f.Clock.Now())
		}
	}
	<-done
}

func (f *feed) decode(raw []byte) (Object, error) {
	o, err := Decode(f.kind, raw)
	if f.kind == event.BindingKind {
		o.Shard = f.shard
	}
	return o, err
}

func (f *feed) Item(raw []byte) error {
	o, err := f.decode(raw)
	f.items = append(f.items, o)
	return err
}

func (f *feed) Listed(skew time.Duration) {
	items, now := f.items, f.Clock.Now()
	f.items = nil
	f.work <- func() {
		for _, o := range items {
			f.tree.Add(o.workspace())
		}
		f.tracker.skew = skew
		f.tracker.list(items, now)
		sight := f.sight
		if f.kind == event.WorkspaceKind {
			sight.Workspaces = true
			for t := range f.trackers {
				t.rename()
			}
		} else {
			sight.Bindings = true
		}
		f.setSight(sight)
	}
}

func (f *feed) CaughtUp(skew time.Duration) { f.work <- func() { f.tracker.skew = skew } }

func (f *feed) Lost(since time.Time) {
	f.items = nil
	f.work <- func() {
		if f.tracker.listed {
			f.tracker.unseenSince = since
		}
	}
}

func (f *feed) Event(a kube.Arrival) {
	now := exactly(a.At)
	switch {
	case a.Doubt == event.BeforeStart && f.startedLate:
		now = moment{a.NotBefore, a.At, event.InGap}
	case a.Doubt != "":
		now = moment{a.NotBefore, a.At, a.Doubt}
	case a.At.Before(f.behindUntil):
		now = moment{f.behindSince, a.At, event.SeenLate}
	}
	work := func() { f.take(a, now) }
	select {
	case f.work <- work:
	default:
		f.work <- work
		if !a.At.Before(f.behindUntil) {
			f.behindSince = a.At
		}
		f.behindUntil = f.Clock.Now().Add(catchUp)
	}
}

func (f *feed) take(a kube.Arrival, now moment) {
	switch o, err := f.decode([]byte(a.Object().Raw)); {
	case err != nil:
		f.Emit(event.Note{Area: event.AreaLifecycle, Key: f.name, Gap: true, Passing: true, Text: f.name + ": an object could not be read: " + err.Error()})
	case a.Deleted:
		f.tracker.gone(o.UID, now)
		f.tree.Remove(o.workspace())
	default:
		f.tree.Add(o.workspace())
		f.tracker.saw(o, now)
	}
}

// pathOf names a logical cluster as well as the tree can. It leaves a path as it is.
func (s *Source) pathOf(cluster string) string {
	path, _ := s.tree.Path(cluster)
	return path
}
