// Package audit reads the audit logs of kcp and Kubernetes, and emits each finished request once.
package audit

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
)

// area is that of the logs' health and notes.
const area = event.AreaMetrics

const (
	// largestBatch and longestBatch bound the number of requests in a batch, and the time that they span.
	largestBatch = 1024
	longestBatch = time.Second
	// tickEvery is how often time passes, and notes are brought up to date, while a pipe is read.
	tickEvery = 500 * time.Millisecond
	// mostClusters bounds the logical clusters that are remembered. Past it, paths are emitted again.
	mostClusters = 200_000
	// mostCores is about as many as can parse before the one that merges holds them up.
	mostCores = 16
)

// Log is an audit log, decompressed.
type Log struct {
	// Name is what notes call it.
	Name string
	In   io.Reader
	// MayFollow says that its writer may be following a log, and so may be silent for long.
	MayFollow bool
	// IsLive lets the run's time pass while it is silent.
	IsLive bool
}

// reader merges logs by time.
type reader struct {
	sink event.Sink
	// streams are the logs that have not ended.
	streams []*stream
	repeats *repeats
	// clusters holds one copy of the id of each logical cluster, by an entry's workspaceID.
	clusters map[uint64]string
	notes    map[string]string
	tally    tally
	batch    event.Requests
	// now is the run's time, and newest that of the latest event, which arrived at newestArrival by this machine's clock.
	now, newest, newestArrival time.Time
}

// Read emits the requests of some logs, which may overlap, roughly in order of time. It returns when all have ended, or ctx has.
func Read(ctx context.Context, logs []Log, sink event.Sink) error {
	if len(logs) == 0 {
		return nil
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	r := &reader{sink: sink, repeats: newRepeats(), clusters: map[uint64]string{}, notes: map[string]string{}}
	parsers, arrivals := newParsers(2*min(runtime.GOMAXPROCS(0), mostCores)), make(chan struct{}, 1)
	for _, log := range logs {
		s := &stream{Log: log, blocks: make(chan block, 1), lastArrival: time.Now()}
		r.streams = append(r.streams, s)
		go s.run(ctx, parsers, func() {
			select {
			case arrivals <- struct{}{}:
			default:
			}
		})
	}
	all := slices.Clone(r.streams)
	var ticks <-chan time.Time
	mayFollow := slices.ContainsFunc(logs, func(log Log) bool { return log.MayFollow })
	if mayFollow {
		ticks = time.Tick(tickEvery)
	}
	for len(r.streams) > 0 && ctx.Err() == nil {
		if r.mergeNext() {
			continue
		}
		if err := r.removeEnded(); err != nil {
			return err
		}
		if mayFollow {
			r.flush()
		}
		if len(r.streams) == 0 {
			break
		}
		select {
		case <-arrivals:
		case <-ticks:
			r.tick(all)
		case <-ctx.Done():
		}
	}
	return r.finish(all)
}

// mergeNext takes the earliest entry that any log has next. It reports false if that has yet to arrive.
func (r *reader) mergeNext() bool {
	var first *stream
	for _, s := range r.streams {
		s.refill()
		if s.isAwaited() {
			return false
		}
		if len(s.entries) > 0 && (first == nil || s.entries[0].At.Before(first.entries[0].At)) {
			first = s
		}
	}
	if first == nil {
		return false
	}
	r.take(first, first.next())
	return true
}

func (r *reader) take(from *stream, e *entry) {
	if len(r.batch) == largestBatch || len(r.batch) > 0 && e.At.Sub(r.batch[0].At) > longestBatch {
		r.flush()
	}
	if r.now.IsZero() {
		r.sink(e.At, event.Requests{})
	}
	if e.At.After(r.newest) {
		r.newest, r.newestArrival = e.At, from.lastArrival
	}
	if e.At.After(r.now) {
		r.now = e.At
	}
	if from.announced.IsZero() {
		r.announce(from)
	}
	r.takeWorkspace(e)
	if e.stage == unauthenticated && !r.repeats.add(e.id(), e.At) {
		r.tally.unauthenticated++
	}
	if e.stage != completed {
		return
	}
	if r.repeats.add(e.id(), e.At) {
		r.tally.repeated++
		return
	}
	if e.Code == 0 {
		r.tally.withoutCode++
	}
	if !e.Timed && e.Verb != "watch" {
		r.tally.untimed++
	}
	r.batch = append(r.batch, e.Request)
}

// takeWorkspace emits the path of a workspace that is new, and lets the entries of a known one share its id.
func (r *reader) takeWorkspace(e *entry) {
	if cluster, known := r.clusters[e.workspaceID]; known {
		e.Cluster = cluster
		return
	}
	if len(r.clusters) == mostClusters {
		clear(r.clusters)
	}
	r.clusters[e.workspaceID] = e.Cluster
	if e.Cluster != "" && e.path != "" {
		r.sink(r.now, event.Path{Cluster: e.Cluster, Path: e.path})
	}
}

// announce emits a log's health, whose time moves the start of the run back to the log's.
func (r *reader) announce(s *stream) {
	if !s.announced.Equal(s.earliest) {
		s.announced = s.earliest
		r.sink(s.earliest, event.Health{Area: area, Name: s.Name, State: event.OK})
	}
}

func (r *reader) flush() {
	if len(r.batch) > 0 {
		r.sink(r.now, slices.Clone(r.batch))
		r.batch = r.batch[:0]
	}
}

// removeEnded leaves the logs that have ended out of the merge, and returns the first error that one has met.
func (r *reader) removeEnded() error {
	for _, s := range r.streams {
		if s.ended && s.err != nil && !errors.Is(s.err, io.ErrUnexpectedEOF) {
			return fmt.Errorf("%s: %w", s.Name, s.err)
		}
	}
	r.streams = slices.DeleteFunc(r.streams, func(s *stream) bool { return s.ended })
	return nil
}

// tick keeps a reader who follows a pipe up to date. The log's clock may be far from this machine's, so only the silence is measured here.
func (r *reader) tick(all []*stream) {
	if r.now.IsZero() {
		return
	}
	for _, s := range all {
		r.announce(s)
		r.updateNotesOf(s)
	}
	r.updateNotes()
	if slices.ContainsFunc(r.streams, func(s *stream) bool { return s.IsLive }) {
		if now := r.newest.Add(time.Since(r.newestArrival).Truncate(time.Microsecond)); now.After(r.now) {
			r.now = now
		}
	}
	r.sink(r.now, event.Tick{})
}

func (r *reader) finish(all []*stream) error {
	r.flush()
	for _, s := range all {
		r.announce(s)
		switch {
		case s.ended && r.now.IsZero():
			return fmt.Errorf("%s: it has no whole audit event in a form that is read; give JSON with one Event or EventList a line and RFC 3339 times, "+
				"as --audit-log-format=json writes it (for a JSON array, try jq -c '.[]'; for a long EventList, jq -c '.items[]')", s.Name)
		case s.ended:
			r.noteEnd(s)
		case !r.now.IsZero():
			r.updateNotesOf(s)
		}
	}
	r.updateNotes()
	return nil
}
