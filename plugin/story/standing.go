package story

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/latency"
)

// standing is a pending change or a condition of an object, as the views have it.
type standing struct {
	// Condition has the state Pending for a change.
	event.Condition
	op  event.Op
	age time.Duration
}

func (s standing) is(state State) bool { return State(s.State) == state }

const (
	failing     = State(event.Failing)
	terminating = State(event.Terminating)
	drifted     = State(event.Drifted)
	orphaned    = State(event.Orphaned)
)

// standingsOf returns what is amiss with an object of a workspace, the worst first.
func standingsOf(w *latency.Workspace, ref Ref, now time.Time) (all []standing) {
	if w == nil {
		return nil
	}
	for _, cell := range w.Cells {
		for c := range cell.Pending {
			if c.Resource == ref.Resource && c.Name == ref.Key() {
				all = append(all, standing{event.Condition{
					Scope: c.Scope, Name: c.Name, Copy: c.Copy, CopyResource: w.CopyResource(c.Scope),
					State: event.ObjectState(Pending), LowerBound: c.LowerBound, Error: c.LastError,
				}, c.Op, c.Age(now)})
			}
		}
	}
	for _, c := range w.Conditions {
		if c.Resource == ref.Resource && c.Name == ref.Key() {
			all = append(all, standing{Condition: c.Condition, age: now.Sub(c.Since)})
		}
	}
	rank := func(s standing) int {
		return slices.Index([]State{failing, Pending, terminating, drifted, orphaned}, State(s.State))
	}
	slices.SortFunc(all, func(a, b standing) int {
		return cmp.Or(rank(a)-rank(b), cmp.Compare(b.age, a.age), cmp.Compare(a.Service, b.Service), cmp.Compare(a.op, b.op))
	})
	return all
}

func find(all []standing, state State) (standing, bool) {
	if i := slices.IndexFunc(all, func(s standing) bool { return s.is(state) }); i >= 0 {
		return all[i], true
	}
	return standing{}, false
}

// summary says what is the case.
func (s standing) summary() string {
	switch State(s.State) {
	case failing:
		return "the agent's attempts to sync it fail"
	case terminating:
		return "its delete has not finished"
	case drifted:
		return "its copy in " + s.Service + " was edited there"
	case orphaned:
		return "it is gone from kcp, and its copy in " + s.Service + " is left"
	}
	switch s.op {
	case event.Create:
		return "it has no copy in " + s.Service + " yet"
	case event.Update, event.Delete:
		return fmt.Sprintf("its %s has not reached its copy in %s", s.op, s.Service)
	case event.RoundTrip:
		return "its provider's controller has not answered its present spec"
	case event.Pickup:
		return "the agent has not picked it up"
	}
	return "its status has not come back from " + s.Service
}

// verdictOn words the worst of some standings. It gives the causes that they hold themselves.
func verdictOn(all []standing) Verdict {
	worst := all[0]
	v := Verdict{State: State(worst.State), Summary: worst.summary()}.aged(worst.age, worst.LowerBound)
	if waits, found := find(all, Pending); found && worst.is(failing) {
		v.Summary = waits.summary() + ", and " + worst.summary()
		if waits.age > worst.age { // as in the findings; a restart of the agent starts its Events anew
			v = v.aged(waits.age, waits.LowerBound)
		}
	}
	for _, s := range all {
		if s.Error != "" && !slices.Contains(v.Causes, s.Error) {
			v.Causes, v.Next = append(v.Causes, s.Error), "remove that cause; the agent tries again by itself, and at once if the object changes"
		}
	}
	switch State(worst.State) {
	case Pending:
		if worst.InPlace() {
			v.Next = providerAdvice(worst.Provider)
		}
	case terminating:
		v.Causes = append(v.Causes, heldBy(strings.Split(worst.Finalizers, ","), "it"))
		v.Next = finalizerAdvice
	case drifted:
		v.Causes = append(v.Causes, cmp.Or(worst.Manager, "someone")+" changed "+worst.Field+" on the copy, and the agent does not undo that")
		v.Next = "if that was not meant, set it back on the copy, or change the field in kcp"
	case orphaned:
		v.Causes = append(v.Causes, "likely the agent's finalizer was taken off in kcp before the agent had deleted the copy")
		v.Next = "delete the copy, if nothing needs it"
	}
	return v
}

const finalizerAdvice = "see why the controller that owns the finalizer has not finished; removing it by hand skips its cleanup"

func heldBy(finalizers []string, what string) string {
	if len(finalizers) > 1 {
		return "the finalizers " + strings.Join(finalizers, ", ") + " hold " + what
	}
	return "the finalizer " + strings.Join(finalizers, "") + " holds " + what
}

// others tells of the standings that the verdict leaves out.
func others(all []standing) (entries []Entry) {
	for i, s := range all {
		if i == 0 || i == 1 && all[0].is(failing) && s.is(Pending) {
			continue
		}
		v := verdictOn(all[i : i+1])
		entry := Entry{Name: string(s.State), Text: strings.Join(append([]string{v.Summary + v.duration()}, v.Causes...), ": ")}
		sameKind := all[i-1].State == s.State && all[i-1].op == s.op && all[i-1].Service == s.Service
		if !sameKind {
			entries = append(entries, entry)
		}
	}
	return entries
}
