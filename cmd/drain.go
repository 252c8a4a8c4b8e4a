package cmd

import (
	"context"
	"fmt"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/latency"
)

// drained is how long nothing must be pending for a backlog to count as gone: a status follows its spec after a pause.
const drained = time.Second

// backlog selects the changes that a command may have caused: those in a workspace or below it, to objects that were not stuck when it began.
type backlog struct {
	began     time.Time
	workspace string
}

func (b backlog) count(s *monitor.Snapshot) (pending int) {
	type object struct {
		event.Scope
		name string
	}
	stuck := map[object]bool{}
	for c := range s.Sync.Open {
		if !c.Start.After(b.began) {
			stuck[object{c.Scope, c.Name}] = true
		}
	}
	for c := range s.Sync.Open {
		path, _ := s.Sync.PathOf(c.Cluster)
		if !stuck[object{c.Scope, c.Name}] && latency.Within(path, b.workspace) {
			pending += c.Count()
		}
	}
	for _, o := range s.Lifecycle.Unsettled {
		if !o.Failing() && o.Since.After(b.began) && o.Within(b.workspace) {
			pending++
		}
	}
	return pending
}

// drain waits for a backlog to land, and leaves a note if it has not in time.
func (r *run) drain(ctx context.Context, b backlog, patience time.Duration) {
	limited, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var calmSince time.Time
	pending := 0
	r.monitor.Await(limited, func(s *monitor.Snapshot) bool {
		pending = b.count(s)
		if pending > 0 || calmSince.IsZero() {
			calmSince = s.Now
		}
		return s.Now.Sub(calmSince) >= drained
	})
	if pending > 0 && ctx.Err() == nil {
		r.Emit(event.Note{Area: event.AreaAll, Key: "drain", Text: fmt.Sprintf("%d changes were still pending %s after the command; --drain waits longer", pending, patience)})
	}
}
