package synclog

import (
	"cmp"
	"strings"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
)

const (
	sweepEvery = 5 * time.Second
	// longestPass is how long a pass is waited for before it counts as having ended silently.
	longestPass = 2 * time.Minute
	// unknownWorkspace holds stuck statuses from a namespace that the log has not tied to a workspace.
	unknownWorkspace = "(unknown)"
	longestError     = 500
)

// syncTarget is the state of one sync target's queues.
type syncTarget struct {
	*Matcher
	key, name string
	items     map[itemKey]*item
	// toSweep holds the items that a sweep may have work for. One that only waits, shown as pending, is left out.
	toSweep []*item
	// homes holds each downstream namespace's place in kcp.
	homes                   map[string]home
	now, swept, restartedAt time.Time
	// lastClock is the clock of its last line.
	lastClock *nodeClock
	// verbose says that a queue line was seen; unpaired counts the passes without one.
	verbose  bool
	unpaired int
}

type home struct{ cluster, namespace string }

type itemKey struct {
	op       event.Op
	gvr, key string
}

// item is one key of one queue.
type item struct {
	itemKey
	// queued waits for the next pass, and running is being served by the one that began at began.
	queued, running *change
	began, touched  time.Time
	clock           *nodeClock
	inToSweep       bool
}

type change struct {
	event.Started // its ID is 0 while it is not shown as pending
	start         time.Time
	clock         *nodeClock
	// handedOn says that a pass has left it for the next one, and failed that this was for an error.
	handedOn, failed bool
	// errors and retries have yet to be told, as they came while it was not shown.
	errors, retries int
	lastError       string
}

func (s *syncTarget) take(e *entry) {
	s.lastClock = e.clock
	if e.at.After(s.now) {
		s.now = e.at
	}
	if s.now.Sub(s.swept) > sweepEvery {
		s.sweep(sweepEvery)
	}
	if e.workspace != "" && e.copyNamespace != "" && s.homes[e.copyNamespace].cluster == "" {
		s.homes[strings.Clone(e.copyNamespace)] = home{s.cluster(e.workspace), strings.Clone(e.namespace)}
	}
	if e.step <= restarted || e.op == "" || e.key == "" || e.gvr == "" {
		return
	}
	it := s.items[itemKey{e.op, e.gvr, e.key}]
	if it == nil {
		it = &item{itemKey: itemKey{e.op, s.gvr(e.gvr), strings.Clone(e.key)}}
		s.items[it.itemKey] = it
	}
	it.touched, it.clock = e.at, e.clock
	switch e.step {
	case queued:
		s.verbose = true
		if it.queued == nil {
			it.queued = s.open(it, e.at)
			s.show(it.queued)
		}
	case processing:
		s.begin(it, e.at)
	default:
		s.conclude(it, e)
	}
	if it.queued == nil && it.running == nil {
		delete(s.items, it.itemKey)
	}
	s.sweepLater(it)
}

// sweepLater lists an item for the next sweep, if it is running or is not yet shown.
func (s *syncTarget) sweepLater(it *item) {
	if !it.inToSweep && (it.running != nil || it.queued != nil && it.queued.ID == 0) {
		it.inToSweep = true
		s.toSweep = append(s.toSweep, it)
	}
}

func (s *syncTarget) open(it *item, at time.Time) *change {
	c := &change{start: at, clock: it.clock, Started: event.Started{Op: it.op, Scope: event.Scope{Source: event.FromLogs, Service: s.name, Resource: s.resources[it.gvr]}}}
	if cluster, name, found := strings.Cut(it.key, "|"); found {
		c.Cluster, c.Name = s.cluster(cluster), name
	} else {
		c.Copy = it.key
		s.place(c)
	}
	return c
}

// place finds a status change's object in kcp by its downstream namespace.
func (s *syncTarget) place(c *change) {
	namespace, name, _ := strings.Cut(c.Copy, "/")
	if home, ok := s.homes[namespace]; ok {
		c.Cluster, c.Name = home.cluster, home.namespace+"/"+name
	}
}

func (s *syncTarget) begin(it *item, at time.Time) {
	s.end(it.running, at, event.Withdrawn, 0) // the pass before ended silently
	c := it.queued
	it.queued, it.running, it.began = nil, c, at
	switch {
	case c == nil:
	case c.Op == event.Upsync:
		it.running = nil
		s.end(c, at, event.Landed, 0)
	case c.failed:
		c.retries++
		s.tell(c, at)
	case c.Op == event.Status:
		// Many status passes end without a word, so one that is running is not pending.
		s.end(c, at, event.Withdrawn, 0)
	}
}

// conclude takes a line that ends a pass.
func (s *syncTarget) conclude(it *item, e *entry) {
	c := it.running
	it.running = nil
	switch e.step {
	case finalized, deferred, failed:
		if c == nil { // the log starts in mid-pass
			c = it.queued
			if c == nil {
				c = s.open(it, e.at)
				c.LowerBound = true
			}
			it.queued = nil
		}
		s.handOn(it, c, e)
	case objectGone, needless:
		if c != nil && c.handedOn && e.step == objectGone {
			s.end(c, e.at, event.Dropped, 0)
		} else {
			s.end(c, e.at, event.Withdrawn, 0)
		}
	default:
		if c == nil {
			s.unpaired++
			return
		}
		s.describe(c, e)
		s.end(c, e.at, event.Landed, it.began.Sub(c.start))
	}
}

// handOn gives a change's start to the next pass, which also serves what was queued meanwhile.
func (s *syncTarget) handOn(it *item, c *change, e *entry) {
	s.end(it.queued, e.at, event.Withdrawn, 0)
	it.queued, c.handedOn, c.failed = c, true, e.step != finalized
	s.describe(c, e)
	s.show(c)
	if e.step == failed {
		text := strings.Trim(e.message+": "+e.err, ": ")
		c.errors, c.lastError = c.errors+1, strings.Clone(text[:min(len(text), longestError)])
	}
	s.tell(c, e.at)
}

// tell passes on a change's errors and retries, once it is shown.
func (s *syncTarget) tell(c *change, at time.Time) {
	if c.ID == 0 {
		return
	}
	past := at.Before(s.from)
	for ; c.errors > 0; c.errors-- {
		s.sink(at, event.Failed{ID: c.ID, Error: c.lastError, Past: past})
	}
	for ; c.retries > 0; c.retries-- {
		if !past {
			s.sink(at, event.Retried{ID: c.ID})
		}
	}
}

// describe adds what a line tells of a change, and passes that on if the change is shown.
func (s *syncTarget) describe(c *change, e *entry) {
	was := c.Started
	switch {
	case e.step == finalized:
		c.Op = event.Create
	case e.step == deleted:
		c.Op = event.Delete
	case c.Op == event.Status && e.workspace != "" && c.Cluster != e.workspace:
		c.Cluster, c.Name = s.cluster(e.workspace), strings.Clone(strings.TrimPrefix(e.namespace+"/"+e.name, "/"))
	}
	if c.Copy == "" && e.copyNamespace != "" {
		c.Copy = e.copyNamespace + "/" + cmp.Or(e.copyObjectName, e.name)
	}
	if c.ID != 0 && c.Started != was {
		s.sink(c.start, c.Started)
	}
}

func (s *syncTarget) show(c *change) {
	if c.ID == 0 && c.Cluster != "" {
		c.ID = s.ids.Next()
		s.sink(c.start, c.Started)
	}
}

func (s *syncTarget) end(c *change, at time.Time, outcome event.Outcome, wait time.Duration) {
	if c == nil {
		return
	}
	if at.Before(s.from) {
		outcome = event.Withdrawn
	}
	if outcome != event.Withdrawn {
		s.show(c)
		s.tell(c, at)
	}
	if c.ID != 0 {
		ended := event.Ended{ID: c.ID, Outcome: outcome, Wait: wait}
		if outcome == event.Landed && c.LowerBound {
			waited := at.Sub(c.start)
			ended = event.Ended{ID: c.ID, Outcome: event.Untimed, Reason: event.BeforeStart, AtLeast: waited, AtMost: waited}
		}
		s.sink(at, ended)
		c.ID = 0
	}
}

// sweep lets go of passes that ended silently and of what a restart lost, and shows
// statuses that have waited for this long without a known workspace.
func (s *syncTarget) sweep(waited time.Duration) {
	s.swept = s.now
	if !s.restartedAt.IsZero() && s.now.Sub(s.restartedAt) > longestPass {
		s.dropLostInRestart()
	}
	items := s.toSweep
	s.toSweep = nil
	for _, it := range items {
		it.inToSweep = false
		if it.queued == nil && it.running == nil { // it is gone, and its key may have a new item
			continue
		}
		if over := s.now.Sub(it.began) > longestPass; it.running != nil && (over || it.op == event.Status) {
			s.end(it.running, s.now, event.Withdrawn, 0)
			if over {
				it.running = nil
			}
		}
		if c := it.queued; c != nil && c.ID == 0 && s.now.Sub(c.start) >= waited {
			s.place(c)
			c.Cluster = cmp.Or(c.Cluster, unknownWorkspace)
			s.show(c)
			s.tell(c, s.now)
		}
		if it.queued == nil && it.running == nil {
			delete(s.items, it.itemKey)
		}
		s.sweepLater(it)
	}
}

// dropLostInRestart lets go of what was queued before the syncer's restart, and has not come up since.
func (s *syncTarget) dropLostInRestart() {
	for k, it := range s.items {
		if it.touched.Before(s.restartedAt) {
			s.end(it.running, s.now, event.Withdrawn, 0)
			s.end(it.queued, s.now, event.Withdrawn, 0)
			it.running, it.queued = nil, nil
			delete(s.items, k)
		}
	}
	s.restartedAt = time.Time{}
}
