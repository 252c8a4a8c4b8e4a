package view

import (
	"cmp"
	"slices"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/latency"
)

// stuckObject is an object with a change that has waited for stalledAfter, or whose passes fail, or both.
type stuckObject struct {
	event.Scope
	workspace *latency.Workspace
	// name is "namespace/name" or "name".
	name string
	// op is that of its oldest pending change, or empty if it has none.
	op         event.Op
	age        time.Duration
	lowerBound bool
	// failing says that the syncer's Warning Events or its log tell of failed passes. lastError is why, if that is known.
	failing   bool
	lastError string
}

// stuckObjects returns those in the selected workspaces that wait for a syncer, oldest first.
func (s *selection) stuckObjects() []*stuckObject {
	if s.stuck == nil {
		s.stuck = s.allStuck(false)
	}
	return s.stuck
}

// allStuck finds either those that are answered in place, or all others.
func (s *selection) allStuck(inPlace bool) []*stuckObject {
	stuck := []*stuckObject{}
	for _, w := range s.Sync.Workspaces {
		if latency.Within(w.Name(), s.Workspace) {
			stuck = append(stuck, stuckIn(w, s.Now, inPlace)...)
		}
	}
	slices.SortFunc(stuck, oldestFirst)
	return stuck
}

func oldestFirst(a, b *stuckObject) int {
	return cmp.Or(cmp.Compare(b.age, a.age), cmp.Compare(a.workspace.Name(), b.workspace.Name()), cmp.Compare(a.name, b.name),
		cmp.Compare(a.Resource, b.Resource), cmp.Compare(a.Service, b.Service), cmp.Compare(a.Source, b.Source), cmp.Compare(a.Provider, b.Provider))
}

func stuckIn(w *latency.Workspace, now time.Time, inPlace bool) (stuck []*stuckObject) {
	type objectKey struct {
		event.Scope
		name string
	}
	byKey := map[objectKey]*stuckObject{}
	object := func(scope event.Scope, name string) *stuckObject {
		key := objectKey{scope, name}
		if byKey[key] == nil {
			byKey[key] = &stuckObject{Scope: scope, workspace: w, name: name}
			stuck = append(stuck, byKey[key])
		}
		return byKey[key]
	}
	for _, c := range w.Conditions {
		if c.State == event.Failing && c.InPlace() == inPlace {
			o := object(c.Scope, c.Name)
			o.age, o.lowerBound, o.failing, o.lastError = now.Sub(c.Since), c.LowerBound, true, c.Error
		}
	}
	for _, cell := range w.Cells {
		if cell.InPlace() != inPlace {
			continue
		}
		for c := range cell.Pending {
			age := c.Age(now)
			if age.Seconds() < stalledAfter && byKey[objectKey{c.Scope, c.Name}] == nil {
				continue
			}
			o := object(c.Scope, c.Name)
			if o.op == "" || age > o.age || age == o.age && c.Op < o.op {
				o.op, o.age, o.lowerBound = c.Op, age, c.LowerBound
			}
			o.failing, o.lastError = o.failing || c.LastError != "", max(o.lastError, c.LastError)
		}
	}
	return stuck
}
