package story

import (
	"cmp"
	"fmt"
	"iter"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/latency"
)

// Recall returns the story that a run's snapshot holds of an object. That has no field's value.
func Recall(snapshot *monitor.Snapshot, ref Ref) Story {
	s := Story{Subject: ref, At: snapshot.Now.UTC(), Verdict: Verdict{State: Unknown, Summary: "nothing of it is seen to be pending or amiss"}}
	var all []standing
	seesWarnings := false
	for _, w := range snapshot.Sync.Workspaces {
		if w.Name() == ref.Workspace {
			all, seesWarnings = standingsOf(w, ref, snapshot.Now), snapshot.SeesFailures()(w)
		}
	}
	entries := []Entry{{Name: "kcp", Text: "the object", Command: InKCP(snapshot, ref)}}
	var copyNames []string
	for _, each := range all {
		if name := path.Base(each.Copy); each.Copy != "" && !slices.ContainsFunc(entries[1:], func(e Entry) bool { return e.Name == each.Service }) {
			copyNames = append(copyNames, name)
			entries = append(entries, Entry{Name: each.Service, Text: "its copy", Command: OfCopy(each.Scope, cmp.Or(each.CopyResource, each.Resource), each.Copy)})
		}
	}
	agent := AgentIn(snapshot, "").during(all, snapshot.Now)
	if len(snapshot.Agents.All) > 1 {
		agent.Troubles = nil // they may be another agent's
	}
	if isInPlace(all) {
		agent = Agent{}
	}
	if len(all) > 0 {
		s.Verdict = verdictOn(all)
		switch worst := all[0]; {
		case worst.Source != event.FromWatch || worst.InPlace():
		case worst.is(failing):
			agent.explainFailure(&s.Verdict, copyNames)
		case worst.is(Pending) && len(s.Verdict.Causes) == 0:
			agent.explainWait(&s.Verdict, worst.age < underWay && !worst.LowerBound, seesWarnings, copyNames)
		}
	}
	s.add("also", "Also", others(all))
	s.add("sides", "Where it is", entries)
	s.add("agent", "The agent", agent.entries(copyNames, s.Verdict, snapshot.Now))
	return s
}

// InKCP returns the command that gets an object of a run.
func InKCP(snapshot *monitor.Snapshot, ref Ref) Command {
	server := cmp.Or(snapshot.Labels[event.ServerLabel], "https://KCP") + "/clusters/" + ref.Workspace
	return Get(ref.Resource, ref.Name, "-n", ref.Namespace, "--context", snapshot.Labels[event.ContextLabel], "--server", server)
}

// OfCopy returns the command that gets a copy, whose name is "namespace/name" or "name".
func OfCopy(scope event.Scope, resource, name string) Command {
	if scope.Source == event.FromLogs {
		scope.Service = "" // a sync target's name is no context
	}
	namespace, name := path.Split(name)
	return Get(resource, name, "-n", strings.TrimSuffix(namespace, "/"), "--context", scope.Service)
}

// Among finds an object among those that a snapshot names. The resource may be singular, and lack its group.
// An empty workspace or namespace stands for any.
func Among(snapshot *monitor.Snapshot, wanted Ref) (Ref, error) {
	var found []Ref
	for _, w := range snapshot.Sync.Workspaces {
		if wanted.Workspace != "" && wanted.Workspace != w.Name() && wanted.Workspace != w.Cluster {
			continue
		}
		for ref := range namedIn(w) {
			if ref.Name == wanted.Name && cmp.Or(wanted.Namespace, ref.Namespace) == ref.Namespace && isCalled(ref.Resource, wanted.Resource) && !slices.Contains(found, ref) {
				found = append(found, ref)
			}
		}
	}
	slices.SortFunc(found, func(a, b Ref) int { return strings.Compare(a.String(), b.String()) })
	switch len(found) {
	case 0:
		return wanted, fmt.Errorf("no %s %s is pending or amiss at the end of this input; `dump objects` lists those that are", wanted.Resource, wanted.Name)
	case 1:
		return found[0], nil
	}
	return wanted, fmt.Errorf("%d objects have that name, such as %s and %s; add --workspace or -n", len(found), found[0], found[1])
}

// namedIn yields the objects of a workspace that are pending or amiss.
func namedIn(w *latency.Workspace) iter.Seq[Ref] {
	refOf := func(resource, key string) Ref {
		namespace, name := path.Split(key)
		return Ref{w.Name(), resource, strings.TrimSuffix(namespace, "/"), name}
	}
	return func(yield func(Ref) bool) {
		for _, cell := range w.Cells {
			for c := range cell.Pending {
				if !yield(refOf(c.Resource, c.Name)) {
					return
				}
			}
		}
		for _, c := range w.Conditions {
			if !yield(refOf(c.Resource, c.Name)) {
				return
			}
		}
	}
}

// isCalled reports whether what was typed may stand for PLURAL.GROUP, where no discovery can tell.
func isCalled(resource, typed string) bool {
	plural, group, _ := strings.Cut(resource, ".")
	name, qualifier, _ := strings.Cut(strings.ToLower(typed), ".")
	guessed, _ := meta.UnsafeGuessKindToResource(schema.GroupVersionKind{Kind: name})
	return (plural == name || plural == guessed.Resource) && strings.HasPrefix(group, qualifier)
}
