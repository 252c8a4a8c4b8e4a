package watch

import (
	"context"
	"fmt"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kcp"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/match"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source/clock"
)

const (
	// queueLength is how many stamped events may wait to be decoded.
	queueLength = 1 << 15
	tickEvery   = 250 * time.Millisecond
)

// matcher is what match.Matcher and match.InPlaceMatcher have in common.
type matcher interface {
	Arrange(l match.Layout, now time.Time)
	SawOrigin(shard string, seen match.Observation, now match.Moment)
	ListedOrigins(shard string, list match.List)
	LostShard(shard string, since time.Time)
	ShardCaughtUp(shard string, now time.Time, skew time.Duration)
	Tick(now time.Time)
	Finish(now time.Time)
}

// queue runs all the work on the matchers, in order, on one goroutine. Readers only stamp and hand over.
type queue struct {
	source.Env
	work   chan func()
	unread *unreadErrors
	// The rest belongs to that goroutine.
	matchers map[matcher]bool
	// shards holds the virtual workspace through which each workspace is bound to an export.
	shards map[boundWorkspace]string
	// warnings holds the Warning Events of each virtual workspace, and errors the lines of the syncers' logs.
	warnings map[string]*endpointWarnings
	errors   match.ErrorLog
}

func newQueue(env source.Env, unread *unreadErrors) *queue {
	return &queue{
		Env: env, work: make(chan func(), queueLength), unread: unread,
		matchers: map[matcher]bool{}, shards: map[boundWorkspace]string{}, warnings: map[string]*endpointWarnings{},
	}
}

type boundWorkspace struct {
	export  kcp.Ref
	cluster string
}

// bind notes that a workspace is bound through the virtual workspace at url, or that it no longer is.
func (q *queue) bind(w boundWorkspace, url string, bound bool) {
	q.do(func(at time.Time) {
		q.shards[w] = url
		if !bound {
			delete(q.shards, w)
		}
		for m := range q.matchers {
			if pairs, ok := m.(*match.Matcher); ok {
				pairs.SawBinding(w.cluster, at)
			}
		}
	})
}

// run works until the queue is closed.
func (q *queue) run() {
	for work := range q.work {
		work()
	}
	q.readErrors()
	for m := range q.matchers {
		m.Finish(q.Clock.Now())
	}
}

// do hands over work, with the time at which it was handed over.
func (q *queue) do(work func(at time.Time)) {
	at := q.Clock.Now()
	q.work <- func() { work(at) }
}

// await is do, and returns once the work is done.
func (q *queue) await(work func(at time.Time)) {
	done := make(chan struct{})
	q.do(func(at time.Time) {
		defer close(done)
		work(at)
	})
	<-done
}

// offer hands over work, and reports whether there was room without waiting.
func (q *queue) offer(work func()) bool {
	select {
	case q.work <- work:
		return true
	default:
	}
	q.Emit(event.Note{Area: event.AreaSync, Key: "behind", Passing: true, Text: fmt.Sprintf(
		"this process fell behind the watches at %s, and what it saw late gives no sample; give it more CPU, or follow fewer exports with --export",
		event.TimeOfDay(q.Clock.Now()))})
	q.work <- work
	return false
}

func (q *queue) ticks(ctx context.Context) {
	for clock.Sleep(ctx, tickEvery) {
		q.do(q.tick)
	}
}

func (q *queue) tick(at time.Time) {
	q.readErrors()
	for m := range q.matchers {
		m.Tick(at)
	}
}
