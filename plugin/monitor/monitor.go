// Package monitor folds the events of all sources into one snapshot, which views and the exporter read under a lock.
package monitor

import (
	"context"
	"sync"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/latency"
)

// Monitor folds events from many goroutines into one snapshot.
type Monitor struct {
	options latency.Options
	tee     event.Sink

	mu       sync.Mutex
	snapshot *Snapshot
}

// New returns a monitor. If tee is not nil, it gets every event, in the order in which they are folded.
func New(options latency.Options, tee event.Sink) *Monitor {
	return &Monitor{options: options, tee: tee, snapshot: NewSnapshot(options)}
}

// Emit is the monitor's event.Sink.
func (m *Monitor) Emit(at time.Time, e event.Event) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.snapshot.Apply(at, e)
	if m.tee != nil {
		m.tee(at, e)
	}
}

// Read calls f with the snapshot, which f must not keep. Emit blocks meanwhile.
// That skews no latency, because an event gets its time before it is emitted.
func (m *Monitor) Read(f func(*Snapshot)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	f(m.snapshot)
}

// Reset forgets every event, to start a replay again.
func (m *Monitor) Reset() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.snapshot = NewSnapshot(m.options)
}

// Await returns once done holds, or ctx ends.
func (m *Monitor) Await(ctx context.Context, done func(*Snapshot) bool) {
	for pause := time.Millisecond; ; pause = min(2*pause, 20*time.Millisecond) {
		var holds bool
		m.Read(func(s *Snapshot) { holds = done(s) })
		if holds {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}
