package synclog

import (
	"bufio"
	"context"
	"errors"
	"iter"
	"maps"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source/task"
)

const (
	podPrefix = "kcp-syncer-"
	container = "kcp-syncer"
	// lookBack is how much of the log from before the run is read, to know what is stuck already.
	// It is longer than the longest pause between a work queue's retries.
	lookBack = 20 * time.Minute
)

// Follower is the source that follows the logs of syncer pods.
type Follower struct {
	env      source.Env
	services []*kube.Cluster

	mu      sync.Mutex
	matcher *Matcher
}

// NewFollower returns a follower that tells found of each logical cluster that it meets.
func NewFollower(env source.Env, services []*kube.Cluster, found func(cluster string)) *Follower {
	m := NewMatcher(env.Sink, env.IDs)
	m.from, m.found = env.Clock.Now(), found
	return &Follower{env: env, services: services, matcher: m}
}

// Start implements source.Source.
func (f *Follower) Start() func(context.Context) {
	var runs []func(context.Context)
	for _, service := range f.services {
		runs = append(runs, f.search(service))
	}
	return task.All(runs...)
}

func isRunningSyncer(pod kube.Pod) bool {
	return strings.HasPrefix(pod.Metadata.Name, podPrefix) && pod.Running()
}

// search announces the search in a service cluster, and returns the function that follows its syncers.
func (f *Follower) search(in *kube.Cluster) func(context.Context) {
	search := f.env.Announce(event.Health{Area: event.AreaSync, Name: "kcp-syncer pods in " + in.Name(), Helper: true, Optional: true})
	return func(ctx context.Context) {
		var streams task.Set[string]
		defer streams.Wait()
		pods := kube.Store[kube.Pod]{}
		kube.Follow(ctx, f.env, in.Pods("app"), search.ReportFailure, func(u kube.Update[kube.Pod]) {
			pods.Apply(u.Select(isRunningSyncer))
			streams.Keep(ctx, slices.Sorted(maps.Keys(pods)), func(key string) func(context.Context) { return f.stream(in, pods[key].Metadata) })
			if len(pods) == 0 {
				search.Report(source.Absent("none was found; only kcp up to v0.11 has them"))
			} else {
				search.Report(nil)
			}
		})
	}
}

// stream is one pod's log, across broken connections and restarts of its container.
type stream struct {
	*Follower
	log    *kube.PodLog
	parser parser
	clock  nodeClock
}

func (f *Follower) stream(in *kube.Cluster, pod kube.Meta) func(context.Context) {
	reporter := f.env.Announce(event.Health{Area: event.AreaSync, Name: "log of " + pod.Name + " in " + in.Name()})
	s := &stream{Follower: f, log: in.PodLog(pod, container)}
	s.parser.calendar.now = f.matcher.from
	return func(ctx context.Context) {
		defer reporter.Close(ctx)
		var backoff source.Backoff
		s.measureClock(ctx)
		for {
			before := s.log.Last
			opened, err := s.read(ctx, "follow", func() { reporter.Report(nil) })
			if ctx.Err() != nil {
				return
			}
			// A stream that breaks loses nothing, as the next one takes up from its last line.
			if !opened || errors.Is(err, errLongLine) {
				reporter.Report(err)
			}
			if s.log.Last.After(before) {
				backoff = source.Backoff{}
			}
			if !backoff.Wait(ctx, err) {
				return
			}
			s.measureClock(ctx)
			_, _ = s.read(ctx, "previous", func() {}) // fails unless the container has restarted
		}
	}
}

// read takes the lines that are new. mode is "follow" or "previous".
func (s *stream) read(ctx context.Context, mode string, opened func()) (bool, error) {
	// The node's clock may be far from the plugin's, so the time is given as an age.
	age := s.env.Clock.Now().Sub(s.matcher.from) + lookBack
	wasOpened, err := s.log.Read(ctx, url.Values{mode: {"true"}}, age, opened, func(lines iter.Seq2[time.Time, string]) {
		s.mu.Lock()
		defer s.mu.Unlock()
		arrived := s.env.Clock.Now()
		for at, line := range lines {
			s.take(at, line, arrived)
		}
		s.matcher.noteQuiet(s.env.Clock.Now())
	})
	if errors.Is(err, bufio.ErrTooLong) {
		err = errLongLine
	}
	return wasOpened, err
}

// take pairs a line that the kubelet stamped at a time.
func (s *stream) take(at time.Time, line string, arrived time.Time) {
	s.correctClock(at, arrived)
	var e entry
	if s.parser.parse(line, &e) {
		// klog writes local time. The kubelet's stamp tells the zone.
		e.at = e.at.Add(at.Sub(e.at).Round(15 * time.Minute))
		if e.at.After(at) { // it cannot have been written after the kubelet read it
			e.at = at.Truncate(time.Microsecond)
		}
		e.at, e.clock = e.at.Add(-s.clock.offset), &s.clock
		s.matcher.take(&e)
	}
}
