package story

import (
	"slices"
	"sync"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
)

// mostLines bounds a Log. Past it, the older half is forgotten.
const mostLines = 20_000

// LoggedError is a line of the agent's log.
type LoggedError struct {
	At time.Time
	event.AgentError
}

// Log keeps the agent's errors line by line, as tying one to an object needs. A snapshot merges those that are alike.
// It is safe for concurrent use.
type Log struct {
	mu    sync.Mutex
	lines []LoggedError
}

// Take is an event.Sink.
func (l *Log) Take(at time.Time, e event.Event) {
	line, isError := e.(event.AgentError)
	if !isError {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.lines) == mostLines {
		l.lines = slices.Delete(l.lines, 0, mostLines/2)
	}
	l.lines = append(l.lines, LoggedError{at, line})
}

// Lines returns the errors, the oldest first.
func (l *Log) Lines() []LoggedError {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.SortedStableFunc(slices.Values(l.lines), byTime)
}

func byTime(a, b LoggedError) int { return a.At.Compare(b.At) }
