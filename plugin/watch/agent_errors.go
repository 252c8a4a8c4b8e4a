package watch

import (
	"slices"
	"sync"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
)

// unreadErrors holds the lines of syncers' logs until the queue takes them. They come from a source that may outlive the queue.
type unreadErrors struct {
	mu     sync.Mutex
	errors []agentError
}

// mostUnreadErrors bounds the lines that wait for the queue.
const mostUnreadErrors = 100_000

type agentError struct {
	at time.Time
	event.AgentError
}

// SawAgentError takes a failed pass from a syncer's log, with its time on the syncer's clock. It may be called at any time.
func (w *Watcher) SawAgentError(at time.Time, e event.AgentError) {
	w.unread.mu.Lock()
	defer w.unread.mu.Unlock()
	if len(w.unread.errors) >= mostUnreadErrors {
		w.unread.errors = slices.Delete(w.unread.errors, 0, mostUnreadErrors/2)
	}
	w.unread.errors = append(w.unread.errors, agentError{at, e})
}

// readErrors moves the lines that have come into the matchers' log.
func (q *queue) readErrors() {
	q.unread.mu.Lock()
	defer q.unread.mu.Unlock()
	for _, line := range q.unread.errors {
		q.errors.Add(line.at, line.AgentError)
	}
	q.unread.errors = nil
}
