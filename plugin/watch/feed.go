package watch

import (
	"context"
	"path"
	"time"

	"github.com/tidwall/gjson"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
)

// catchUp is how long events count as late after a reader had to wait for the queue.
const catchUp = time.Second

// feed carries one side of one resource to its matcher. It is a kube.Handler.
type feed struct {
	queue    *queue
	endpoint func(context.Context) (kube.Endpoint, error)
	kind     kube.Kind
	// listing is used by the reader and watching by the queue, as a digester serves one goroutine.
	listing, watching digester

	saw    func(sighting, moment)
	listed func(resource string, all []sighting, at instant)
	lost   func(instant)

	resource  string
	items     []sighting
	lateUntil time.Time
}

func (w *Watcher) shardFeed(m *matcher, e export, url string, kind kube.Kind) *feed {
	return &feed{
		queue: w.queue, kind: kind,
		endpoint: func(ctx context.Context) (kube.Endpoint, error) { return w.reach(ctx, e, url) },
		saw:      func(s sighting, now moment) { m.sawInKCP(url, s, now) },
		listed:   func(_ string, all []sighting, at instant) { m.listedInKCP(url, all, at) },
		lost:     func(at instant) { m.lostShard(url, at) },
	}
}

func (w *Watcher) serviceFeed(m *matcher, index int, kind kube.Kind) *feed {
	return &feed{
		queue: w.queue, kind: kind,
		endpoint: func(context.Context) (kube.Endpoint, error) { return w.Services[index].Server(), nil },
		saw:      func(s sighting, now moment) { m.sawCopy(index, s, now) },
		listed:   func(resource string, all []sighting, at instant) { m.listedCopies(index, resource, all, at) },
		lost:     func(instant) { m.lostService(index) },
	}
}

// start announces the feed, and returns the function that runs it.
func (f *feed) start(name string, d digester) func(context.Context) {
	source := f.queue.Announce(event.Health{Area: event.AreaSync, Name: name, Helper: d.isCopy}) // copies alone tell nothing
	// A report goes through the queue, so that OK comes after what was listed.
	report := func(err error) {
		err = kube.Expected(err) // it is exported
		f.queue.do(func(instant) { source.Report(err) })
	}
	return func(ctx context.Context) {
		defer f.retire(ctx, source)
		var c kube.Collection
		var resource kube.Resource
		if !kube.Retry(ctx, report, func() (err error) {
			if c.Endpoint, err = f.endpoint(ctx); err == nil {
				resource, err = kube.Resolve(ctx, c.Endpoint, f.kind)
			}
			return err
		}) {
			return
		}
		c.Path, d.statusGoesDown = resource.Path, !resource.HasStatus
		if d.isCopy {
			c.Labels = RemoteCluster
		}
		f.listing, f.watching, f.resource = d, d, path.Base(resource.Path)+"."+f.kind.Group
		(&kube.Stream{Collection: c, Clock: f.queue.Clock, Handler: f, Report: report}).Run(ctx)
	}
}

func (f *feed) retire(ctx context.Context, source *kube.Source) {
	done := make(chan struct{})
	f.queue.do(func(at instant) {
		defer close(done)
		if source.Close(ctx) {
			f.lost(at)
		}
	})
	<-done // its successor has the same name
}

func (f *feed) Item(raw []byte) error {
	if s, ok := f.listing.sight(gjson.ParseBytes(raw)); ok {
		f.items = append(f.items, s)
	}
	return nil
}

func (f *feed) Listed() {
	items := f.items
	f.items = nil
	f.queue.do(func(at instant) { f.listed(f.resource, items, at) })
}

func (f *feed) Broke() {
	f.items = nil
	f.queue.do(f.lost)
}

func (f *feed) Event(a kube.Arrival) {
	now := moment{instantOf(a.At), a.Late || a.At.Before(f.lateUntil)}
	if !f.queue.offer(func() {
		if s, ok := f.watching.sight(a.Object()); ok {
			if a.Deleted {
				s.state = state{}
			}
			f.saw(s, now)
		}
	}) {
		f.lateUntil = f.queue.Clock.Now().Add(catchUp)
	}
}

// followNamespaces tells a matcher which services' filters refuse each namespace of a shard.
func (w *Watcher) followNamespaces(name, url string, e export, m *matcher, filters []labels.Selector) func(context.Context) {
	source := w.Announce(event.Health{Area: event.AreaSync, Name: name, Helper: true})
	return func(ctx context.Context) {
		defer source.Close(ctx)
		followIn(ctx, w, e, url, "/api/v1/namespaces", source, func(u kube.Update[kube.Object]) {
			keyOf := func(o kube.Object) key { return key{o.Metadata.Annotations[kube.ClusterAnnotation], o.Metadata.Name} }
			refusedBy := make(map[key]uint64, len(u.Items))
			for _, namespace := range u.Items {
				refusedBy[keyOf(namespace)] = refusalsOf(filters, namespace.Metadata.Labels)
			}
			var gone []key
			for _, namespace := range u.Removed {
				gone = append(gone, keyOf(namespace))
			}
			w.queue.do(func(at instant) { m.sawNamespaces(refusedBy, gone, at) })
		})
	}
}
