// Package lifecycle folds the creates and deletes of Workspaces and APIBindings into samples, and keeps those that wait.
package lifecycle

import (
	"cmp"
	"strings"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/latency"
)

// Object is a Workspace or an APIBinding that is being created or deleted, or that fails.
type Object struct {
	event.Unsettled
	Since time.Time
}

// Age returns how long the object has waited.
func (o *Object) Age(now time.Time) time.Duration { return max(0, now.Sub(o.Since)) }

// Failing reports whether the object was usable, and no longer is.
func (o *Object) Failing() bool { return o.Op == "" }

// Path returns PARENT:NAME, which for a Workspace is its own path.
func (o *Object) Path() string { return o.Parent + ":" + o.Name }

// Within reports whether the object is a workspace, or lies in or below it.
func (o *Object) Within(workspace string) bool {
	return latency.Within(o.Parent, workspace) || o.Kind == event.WorkspaceKind && o.Path() == workspace
}

// Store holds the lifecycle events of a run.
type Store struct {
	// Unsettled holds the objects that wait now, by the ids of their events.
	Unsettled map[uint64]*Object
	Sight     event.LifecycleSight

	// whole holds the samples of operations, and phases those of their phases. Neither shares anything with the store of sync.
	whole, phases *latency.Store
	// keepsSamples is false for a run that has no end and no window, in which samples would only pile up.
	keepsSamples bool
}

// NewStore returns an empty store. It does not call the functions in options.
func NewStore(options latency.Options) *Store {
	kept := latency.Options{Retain: options.Retain, Workspace: options.Workspace}
	return &Store{
		Unsettled: map[uint64]*Object{}, whole: latency.NewStore(kept), phases: latency.NewStore(kept),
		keepsSamples: !options.Forget || options.Retain > 0,
	}
}

// Pending returns the number of creates and deletes that have not ended. It is 0 for a run that keeps no samples.
func (s *Store) Pending() int { return s.whole.Pending() }

// Timeline returns latency and backlog over time. A track's direction is a kind and an operation, as in "workspace create".
func (s *Store) Timeline() *latency.Timeline { return &s.whole.Timeline }

// Apply folds in an event. It ignores those of other kinds.
func (s *Store) Apply(at time.Time, e event.Event) {
	switch e := e.(type) {
	case event.LifecycleSight:
		s.Sight = e
	case event.Unsettled:
		s.Unsettled[e.ID] = &Object{e, at}
		if s.keepsSamples && e.Op != "" {
			s.whole.Apply(at, started(e.ID, e.LifecycleScope, string(e.Op)))
		}
	case event.Settled:
		delete(s.Unsettled, e.ID)
		if s.keepsSamples && e.Op != "" {
			s.count(at, e)
		}
	case event.Tick:
		s.whole.Apply(at, e)
		s.phases.Apply(at, e)
	}
}

// BeginSlice forgets the operations that have ended.
func (s *Store) BeginSlice(at time.Time) {
	s.whole.BeginSlice(at)
	s.phases.BeginSlice(at)
}

func (s *Store) count(at time.Time, e event.Settled) {
	add := func(to *latency.Store, step string, seconds float64) {
		to.Apply(at.Add(-duration(seconds)), started(e.ID, e.LifecycleScope, step))
		to.Apply(at, event.Ended{ID: e.ID, Outcome: e.Outcome, Reason: e.Reason, AtLeast: duration(seconds), AtMost: duration(e.AtMost)})
	}
	add(s.whole, string(e.Op), e.Seconds)
	for phase, seconds := range e.Phases {
		add(s.phases, phase, seconds)
	}
}

func duration(seconds float64) time.Duration {
	return time.Duration(seconds * float64(time.Second)).Round(time.Microsecond)
}

// started puts an operation, or a phase, in the terms of a latency.Store. cellsOf reads them back.
func started(id uint64, scope event.LifecycleScope, step string) event.Started {
	return event.Started{ID: id, Op: event.Op(string(scope.Kind) + " " + step), Scope: event.Scope{
		Source: event.FromWatch, Cluster: scope.Parent, Service: scope.Shard, Resource: cmp.Or(scope.Type, scope.Export),
	}}
}

// Cell holds the operations of one scope that have ended, or one phase of them.
type Cell struct {
	event.LifecycleScope
	Op event.Op
	// Phase is empty for whole operations.
	Phase   string
	Changes *latency.Cell
}

// Cells calls yield for the cells of whole operations, and then for those of the phases of creates.
func (s *Store) Cells(yield func(Cell)) {
	cellsOf(s.whole, func(scope event.LifecycleScope, op string, c *latency.Cell) { yield(Cell{scope, event.Op(op), "", c}) })
	cellsOf(s.phases, func(scope event.LifecycleScope, phase string, c *latency.Cell) {
		yield(Cell{scope, event.Create, phase, c})
	})
}

func cellsOf(store *latency.Store, yield func(scope event.LifecycleScope, step string, c *latency.Cell)) {
	for _, w := range store.Workspaces {
		for _, c := range w.Cells {
			if c.Activity(time.Time{}).Ended == 0 {
				continue
			}
			kind, step, _ := strings.Cut(string(c.Op), " ")
			scope := event.LifecycleScope{Kind: event.LifecycleKind(kind), Parent: c.Cluster, Shard: c.Service, Export: c.Resource}
			if scope.Kind == event.WorkspaceKind {
				scope.Type, scope.Export = c.Resource, ""
			}
			yield(scope, step, c)
		}
	}
}
