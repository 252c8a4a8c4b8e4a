package watch

import (
	"cmp"
	"context"
	"sync"
	"time"
	"unsafe"

	"github.com/tidwall/gjson"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kcp"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/match"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source"
)

const (
	// catchUp is how long events count as late after a reader had to wait for the queue.
	catchUp = time.Second
	// partLength is how many objects of a list go to the matcher at once.
	partLength = 1024
)

// feed carries one side of one resource to its matcher. It is a kube.Handler.
type feed struct {
	queue  *queue
	links  *kube.Links
	health event.Health
	// locate finds the server, and the resource on it.
	locate func(context.Context) (kube.Endpoint, kube.Resource, error)
	// listing is used by the reader and watching by the queue, as a digester serves one goroutine.
	listing, watching match.Digester

	saw    func(match.Observation, match.Moment)
	listed func(match.List)
	// listedPart, if set, takes a long list as it comes, so that it is never in memory whole.
	listedPart func(match.List)
	lost       func(since time.Time)
	caughtUp   func(now time.Time, skew time.Duration)

	resource kube.Resource
	// schema returns the schema of a service cluster's kind, or nil.
	schema func() match.Schema
	items  []match.Observation
	// spare holds the memory for the next part of a list, unless the queue has yet to take the last.
	spare chan []match.Observation
	// The reader was held up from behindSince, and what it reads before behindUntil may be that old.
	behindSince, behindUntil time.Time
}

// shardFeed is an originsFeed whose matcher gets the Warning Events of its kind too.
func (w *Watcher) shardFeed(m *match.Matcher, title string, e kcp.Export, url string, kind func(context.Context) (kube.Kind, error)) *feed {
	f := w.originsFeed(m, title, e, url, kind)
	f.listedPart = f.listed
	f.listed = func(list match.List) {
		m.ListedOrigins(url, list)
		w.queue.warningsAt(url).subscribe(schema.GroupKind{Group: f.resource.Group, Kind: f.resource.Kind}, m, list.At)
	}
	return f
}

func (w *Watcher) originsFeed(m matcher, title string, e kcp.Export, url string, kind func(context.Context) (kube.Kind, error)) *feed {
	return &feed{
		queue: w.queue, links: &w.links, health: event.Health{Area: event.AreaSync, Name: title, Shard: w.KCP.ShardName(url)},
		locate: func(ctx context.Context) (kube.Endpoint, kube.Resource, error) {
			endpoint, reachErr := w.routes.Reach(ctx, e, url)
			kind, kindErr := kind(ctx)
			if err := cmp.Or(reachErr, kindErr); err != nil {
				return endpoint, kube.Resource{}, err
			}
			located, err := kube.Resolve(ctx, endpoint, kind)
			return endpoint, located, err
		},
		caughtUp: func(now time.Time, skew time.Duration) { m.ShardCaughtUp(url, now, skew) },
		saw:      func(seen match.Observation, now match.Moment) { m.SawOrigin(url, seen, now) },
		listed:   func(list match.List) { m.ListedOrigins(url, list) },
		lost:     func(since time.Time) { m.LostShard(url, since) },
	}
}

func (w *Watcher) serviceFeed(m *match.Matcher, title string, index int, kind kube.Kind) *feed {
	listed := func(list match.List) { m.ListedCopies(index, list) }
	return &feed{
		queue: w.queue, links: &w.links, health: event.Health{Area: event.AreaSync, Name: title, Helper: true}, // copies give no sample without their origins
		locate: func(ctx context.Context) (kube.Endpoint, kube.Resource, error) {
			resource, err := kube.Resolve(ctx, w.Services[index].Server, kind)
			return w.Services[index].Server, resource, err
		},
		caughtUp: func(now time.Time, skew time.Duration) { m.ServiceCaughtUp(index, now, skew) },
		saw:      func(seen match.Observation, now match.Moment) { m.SawCopy(index, seen, now) },
		listed:   listed, listedPart: listed,
		lost: func(since time.Time) { m.LostService(index, since) },
	}
}

// start announces the feed, and returns the function that runs it.
func (f *feed) start(d match.Digester) func(context.Context) {
	reporter := f.queue.Announce(f.health)
	f.spare = make(chan []match.Observation, 1)
	f.spare <- nil
	// A report goes through the queue, so that OK comes after what was listed.
	report := func(err error) {
		err = source.Expected(err) // the export says that the resource exists
		f.queue.do(func(time.Time) { reporter.Report(err) })
	}
	return func(ctx context.Context) {
		defer f.retire(ctx, reporter)
		var c kube.Collection
		var resource kube.Resource
		located := source.Retry(ctx, report, func() (err error) {
			c.Endpoint, resource, err = f.locate(ctx)
			return err
		})
		if !located {
			return
		}
		c.Path, d.StatusGoesDown = resource.Path, !resource.HasStatus
		if d.Copies {
			c.Labels, f.schema = d.Marks.PairingLabel, schemaReader(ctx, c.Endpoint, resource)
		}
		f.listing, f.watching, f.resource = d, d, resource
		(&kube.Stream{Collection: c, Clock: f.queue.Clock, Handler: f, Report: report, Links: f.links, Measured: reporter.Measured}).Run(ctx)
	}
}

// schemaReader returns a function that reads a schema. Its first answer is fetched at once, beside the first list.
func schemaReader(ctx context.Context, e kube.Endpoint, resource kube.Resource) func() match.Schema {
	read := func() match.Schema {
		schema, err := kube.SchemaOf(ctx, e, resource)
		if err != nil {
			return nil // the matcher says so if an object needs it
		}
		return schema
	}
	next := sync.OnceValue(read)
	go next()
	return func() match.Schema {
		schema := next()
		next = read
		return schema
	}
}

// retire waits for the queue: a feed that replaces this one has the same name, so it must be announced afterwards.
func (f *feed) retire(ctx context.Context, reporter *source.Reporter) {
	f.queue.await(func(at time.Time) {
		removed := reporter.Close(ctx)
		if removed {
			f.lost(at)
		}
	})
}

func (f *feed) Item(raw []byte) error {
	// A copy of each object would be most of a list's garbage.
	text := unsafe.String(unsafe.SliceData(raw), len(raw)) //nolint:gosec // an observation keeps no part of the text
	seen, ok := f.listing.Digest(gjson.Parse(text))
	if !ok {
		return nil
	}
	f.items = append(f.items, seen)
	if f.listedPart != nil && len(f.items) == partLength {
		f.handOverPart()
	}
	return nil
}

// handOverPart lets the queue take the items so far, while the next are read. It waits for the part before, whose memory it reuses.
func (f *feed) handOverPart() {
	part := f.items
	f.items = (<-f.spare)[:0]
	f.queue.do(func(at time.Time) {
		f.listedPart(match.List{Objects: part, More: true, At: at, Resource: f.resource.Name()})
		f.spare <- part
	})
}

func (f *feed) Listed(skew time.Duration) {
	list := match.List{Objects: f.items, Skew: skew, Resource: f.resource.Name()}
	if f.schema != nil {
		list.Schema = f.schema()
	}
	f.items = nil
	f.queue.do(func(at time.Time) {
		list.At = at
		f.listed(list)
	})
}

func (f *feed) CaughtUp(skew time.Duration) {
	f.queue.do(func(at time.Time) { f.caughtUp(at, skew) })
}

func (f *feed) Lost(since time.Time) {
	f.items = nil
	f.queue.do(func(time.Time) { f.lost(since) })
}

func (f *feed) Event(a kube.Arrival) {
	now := f.momentOf(a)
	hadRoom := f.queue.offer(func() {
		seen, ok := f.watching.Digest(a.Object())
		if a.Deleted {
			seen = seen.Deleted()
		}
		if ok {
			f.saw(seen, now)
		}
	})
	if !hadRoom {
		if !a.At.Before(f.behindUntil) {
			f.behindSince = a.At
		}
		f.behindUntil = f.queue.Clock.Now().Add(catchUp)
	}
}

func (f *feed) momentOf(a kube.Arrival) match.Moment {
	switch {
	case a.Doubt != "":
		return match.Between(a.NotBefore, a.At, a.Doubt)
	case a.At.Before(f.behindUntil):
		return match.Between(f.behindSince, a.At, event.SeenLate)
	}
	return match.At(a.At)
}
