package workload

import (
	"context"
	"slices"
	"sync"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source"
)

// podWatch is the one list and watch of a cluster's unfinished pods. The areas that need them share it,
// and may join it at any time.
type podWatch struct {
	// mu guards the rest, and is held during the calls to readers.
	mu      sync.Mutex
	started bool
	readers []*podReader
	// withClaims holds the pods that mount a claim. It is nil until the first list.
	withClaims kube.Store[event.Pod]
	// failure is why the watch is down, or nil.
	failure error
}

// podReader is one area's use of the watch.
type podReader struct {
	reporter *source.Reporter
	// claimsMoved, if set, is told the pods with claims whenever their nodes may have changed.
	claimsMoved func(kube.Store[event.Pod])
}

// allPods announces an area's need for pods, and returns the function that meets it.
func (c *Cluster) allPods(area event.Area, optional bool) func(context.Context) {
	reader := &podReader{reporter: c.announce(area, "pods", optional)}
	return func(ctx context.Context) { c.readPods(ctx, reader) }
}

// readPods serves a reader until ctx ends. The first reader runs the watch for all, as all have the run's context.
func (c *Cluster) readPods(ctx context.Context, reader *podReader) {
	isFirst := c.pods.join(reader)
	defer c.pods.leave(reader)
	if !isFirst {
		<-ctx.Done()
		return
	}
	unfinished := c.Pods("")
	unfinished.Fields = "status.phase!=Succeeded,status.phase!=Failed"
	kube.Follow(ctx, c.Scraper.Env, unfinished, c.pods.reportFailure, func(decoded kube.Update[pod]) {
		u := kube.Convert(decoded, pod.summary)
		e := inventory(c.Name(), u)
		e.Namespace = c.Namespace
		c.Scraper.Emit(e)
		c.pods.apply(u)
	})
}

// join adds a reader and tells it how the watch stands. It reports whether the watch has yet to be started.
func (w *podWatch) join(reader *podReader) (isFirst bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.readers = append(w.readers, reader)
	listed := w.withClaims != nil
	if listed && reader.claimsMoved != nil {
		reader.claimsMoved(w.withClaims)
	}
	if listed || w.failure != nil {
		reader.reporter.Report(w.failure)
	}
	isFirst, w.started = !w.started, true
	return isFirst
}

func (w *podWatch) leave(reader *podReader) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.readers = slices.DeleteFunc(w.readers, func(other *podReader) bool { return other == reader })
}

// reportFailure ignores nil: the readers are OK once they have had an update.
func (w *podWatch) reportFailure(err error) {
	if err == nil {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.failure = err
	for _, reader := range w.readers {
		reader.reporter.Report(err)
	}
}

func (w *podWatch) apply(u kube.Update[event.Pod]) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.withClaims == nil {
		w.withClaims = kube.Store[event.Pod]{}
	}
	u = u.Select(func(p event.Pod) bool { return len(p.Claims) > 0 })
	scheduled := slices.ContainsFunc(u.Items, func(p event.Pod) bool { return p.Node != w.withClaims[p.Key()].Node })
	gone := w.withClaims.Apply(u)
	w.failure = nil
	for _, reader := range w.readers {
		if reader.claimsMoved != nil && (u.Whole || scheduled || len(gone) > 0) {
			reader.claimsMoved(w.withClaims)
		}
		reader.reporter.Report(nil)
	}
}
