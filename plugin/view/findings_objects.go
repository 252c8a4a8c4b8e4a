package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/format"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/latency"
)

// This file has a finding for each object that is amiss.

const (
	// mostObjectsNamed bounds the objects that get a finding of one code. One more finding counts the rest.
	mostObjectsNamed = 10
	// usualCleanup is how long finalizers may hold an object before that is a warning.
	usualCleanup = 30 * time.Second
)

// objectFindings describes the first of some objects, and counts the rest, which are what.
func objectFindings[O any](objects []O, what string, describe func(O) finding) (findings []finding) {
	for _, o := range objects[:min(len(objects), mostObjectsNamed)] {
		findings = append(findings, describe(o))
	}
	if len(objects) > mostObjectsNamed {
		next := describe(objects[mostObjectsNamed])
		findings = append(findings, finding{
			severity: next.severity, code: next.code, subject: subjectOfRest(what),
			text:     fmt.Sprintf("%d more objects are %s", len(objects)-mostObjectsNamed, what),
			evidence: fmt.Sprintf("%d in all; the oldest are named", len(objects)), next: "list them with `kubectl kcp-metrics dump objects`",
		})
	}
	return findings
}

// subjectOfRest keeps apart the two findings of the code object-stuck that count further objects.
func subjectOfRest(what string) string {
	if what == waitingForProvider {
		return "other objects " + what
	}
	return "other objects"
}

// aboutObject returns a finding whose text is a clause about an object, and whose next step is the object's story.
func aboutObject(w *latency.Workspace, scope event.Scope, name, clause string) finding {
	plural, _, _ := strings.Cut(scope.Resource, ".")
	f := finding{
		workspace: w.Name(), subject: scope.Resource + " " + name,
		text: fmt.Sprintf("%s %s in %s: %s", plural, name, w.Name(), clause), next: "read the syncer's log",
	}
	if scope.Service != "" {
		f.subject += " in " + scope.Service
	}
	if scope.Source == event.FromWatch {
		f.next = whyCommand(w.Name(), scope, name)
	}
	return f
}

func whyCommand(workspace string, scope event.Scope, name string) string {
	command := "kubectl kcp-metrics why " + format.ShellWord(scope.Resource+"/"+nameOf(name))
	for _, flag := range [][2]string{{"-n", namespaceOf(name)}, {"--workspace", workspace}, {"--service-context", scope.Service}} {
		if flag[1] != "" {
			command += " " + flag[0] + " " + format.ShellWord(flag[1])
		}
	}
	return command
}

// lasted returns a duration in words, such as "3m10s" or "at least 12s".
func lasted(d time.Duration, lowerBound bool) string {
	if lowerBound {
		return "at least " + format.Seconds.Format(max(0, d).Seconds())
	}
	return format.Seconds.Format(max(0, d).Seconds())
}

func failingObjects(s *selection) []finding {
	failing := slices.DeleteFunc(slices.Clone(s.stuckObjects()), func(o *stuckObject) bool { return !o.failing })
	return objectFindings(failing, "failing", func(o *stuckObject) finding {
		clause := "its sync has failed for " + lasted(o.age, o.lowerBound)
		if o.op != "" {
			clause = fmt.Sprintf("its %s has failed for %s", o.op, lasted(o.age, o.lowerBound))
		}
		claims := neededClaims(o.workspace)
		if claims != "" && (o.lastError == "" && o.op == "" || strings.Contains(o.lastError, "related resource")) {
			clause += ", likely as its binding has not accepted the claim of " + claims
		}
		if o.lastError != "" {
			clause += "; the agent says: " + o.lastError
		}
		f := aboutObject(o.workspace, o.Scope, o.name, clause)
		f.severity, f.code = severityFail, "object-failing"
		f.evidence = "the syncer's passes over it have failed since " + event.TimeOfDay(s.Now.Add(-o.age))
		if o.lastError == "" {
			f.evidence += "; only the syncer's log tells why, and no line of one is known to be about this object"
			f.next += " --agent-log FILE"
		}
		return f
	})
}

func waitingObjects(s *selection) []finding {
	waiting := slices.DeleteFunc(slices.Clone(s.stuckObjects()), func(o *stuckObject) bool { return o.failing || s.isQueued(o) })
	seesFailures := s.SeesFailures()
	return objectFindings(waiting, "stuck", func(o *stuckObject) finding {
		clause := fmt.Sprintf("its %s has waited for %s", o.op, lasted(o.age, o.lowerBound))
		if s.agentIsSilent(o.Service) {
			clause += ", as the agent syncs nothing"
		}
		f := aboutObject(o.workspace, o.Scope, o.name, clause)
		f.severity, f.code = severityFail, "object-stuck"
		f.evidence = "pending since " + event.TimeOfDay(s.Now.Add(-o.age))
		switch {
		case o.Source != event.FromWatch:
		case seesFailures(o.workspace):
			f.evidence += "; no Warning Event says that a pass over it fails now"
		default:
			f.evidence += "; the workspace's Events are not in sight, so its passes may be failing"
		}
		return f
	})
}

// conditionIn is an object's condition, with its workspace.
type conditionIn struct {
	*latency.Condition
	workspace *latency.Workspace
}

// conditions returns the selected objects that are in a state, oldest first.
func (s *selection) conditions(state event.ObjectState) (found []conditionIn) {
	for _, w := range s.Sync.Workspaces {
		if len(w.Conditions) == 0 || !latency.Within(w.Name(), s.Workspace) {
			continue
		}
		for _, c := range w.Conditions {
			if c.State == state {
				found = append(found, conditionIn{c, w})
			}
		}
	}
	slices.SortFunc(found, func(a, b conditionIn) int {
		return cmp.Or(a.Since.Compare(b.Since), cmp.Compare(a.workspace.Name(), b.workspace.Name()), cmp.Compare(a.Name, b.Name),
			cmp.Compare(a.Resource, b.Resource), cmp.Compare(a.Service, b.Service))
	})
	return found
}

// finding returns a warning about the object. clause has a %s for the condition's age.
func (c conditionIn) finding(now time.Time, clause string, args ...any) finding {
	f := aboutObject(c.workspace, c.Scope, c.Name, fmt.Sprintf(clause, append([]any{lasted(now.Sub(c.Since), c.LowerBound)}, args...)...))
	f.severity, f.code = severityWarn, "object-"+string(c.State)
	f.evidence = fmt.Sprintf("%s since %s", c.State, event.TimeOfDay(c.Since))
	if c.Copy != "" {
		f.evidence += fmt.Sprintf("; its copy is %s %s in %s", cmp.Or(c.CopyResource, c.Resource), c.Copy, c.Service)
	}
	return f
}

func terminatingObjects(s *selection) []finding {
	return objectFindings(s.conditions(event.Terminating), "terminating", func(c conditionIn) finding {
		f := c.finding(s.Now, "it has been terminating for %s, held by the finalizer %s", strings.ReplaceAll(c.Finalizers, ",", " and "))
		if s.Now.Sub(c.Since) < usualCleanup && !c.LowerBound {
			f.severity = severityInfo
		}
		return f
	})
}

func driftedObjects(s *selection) []finding {
	return objectFindings(s.conditions(event.Drifted), "drifted", func(c conditionIn) finding {
		const differed = "it has differed from its copy for %s, "
		if c.Manager == "" {
			return c.finding(s.Now, differed+"as someone removed %s there", c.Field)
		}
		return c.finding(s.Now, differed+"as %s changed %s there", c.Manager, c.Field)
	})
}

func orphanedObjects(s *selection) []finding {
	return objectFindings(s.conditions(event.Orphaned), "orphaned", func(c conditionIn) finding {
		return c.finding(s.Now, "it has been gone for %s, and its copy is still there")
	})
}
