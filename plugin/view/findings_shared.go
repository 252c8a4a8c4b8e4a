package view

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/latency"
)

// This file finds what all stuck objects have in common.

// quotedName is the name in an API server's refusal, which differs from object to object.
var quotedName = regexp.MustCompile(`"[^"]*" (is|not|already)\b`)

// sharedTrait is something that every stuck object may have in common.
type sharedTrait struct {
	name string
	of   func(*stuckObject) string
	// all, if set, yields its values among all objects. Sharing the only one that there is means nothing.
	all func(w *latency.Workspace, yield func(string))
	// predicate has a %s for the value.
	predicate, next string
}

var sharedError = sharedTrait{
	name: "error", of: func(o *stuckObject) string { return quotedName.ReplaceAllString(o.lastError, `"…" $1`) },
	predicate: "fail with the same error: %s", next: "mend what the error names; the syncer then tries each again, within 17 minutes or when it restarts",
}

// sharedPlaces tell less than an object's own error does.
var sharedPlaces = []sharedTrait{
	{
		name: "shard", of: func(o *stuckObject) string { return o.workspace.Shard },
		all:       func(w *latency.Workspace, yield func(string)) { yield(w.Shard) },
		predicate: "are on %s", next: "check that an agent serves the export's endpoint on that shard; api-syncagent v0.5 takes only the first in its slice",
	},
	{
		name: "service cluster", of: func(o *stuckObject) string { return o.Service },
		all: func(w *latency.Workspace, yield func(string)) {
			for _, objects := range w.Objects {
				yield(objects.Service)
			}
		},
		predicate: "are for the service cluster %s", next: "check that cluster's agent and API server",
	},
	{
		name: "resource", of: func(o *stuckObject) string { return o.Resource },
		all: func(w *latency.Workspace, yield func(string)) {
			for _, objects := range w.Objects {
				yield(objects.Resource)
			}
		},
		predicate: "are %s", next: "check that resource's PublishedResource, CRD and admission rules",
	},
}

// sharedCause returns the rule that looks for some traits.
func sharedCause(traits ...sharedTrait) rule {
	return func(s *selection) []finding { return s.sharedAmongStuck(traits) }
}

func (s *selection) sharedAmongStuck(traits []sharedTrait) (findings []finding) {
	stuck := slices.DeleteFunc(slices.Clone(s.stuckObjects()), s.isQueued)
	if len(stuck) < 2 {
		return nil
	}
	for _, trait := range traits {
		value := trait.of(stuck[0])
		if value == "" || slices.ContainsFunc(stuck, func(o *stuckObject) bool { return trait.of(o) != value }) {
			continue
		}
		evidence := "the oldest has waited " + lasted(stuck[0].age, stuck[0].lowerBound)
		if trait.all != nil {
			others := s.valuesOtherThan(value, trait)
			if others == 0 {
				continue
			}
			evidence += "; nothing is stuck for the " + counted(others, "other "+trait.name) + " in use"
		}
		findings = append(findings, finding{
			severity: severityFail, code: "shared-cause", subject: trait.name,
			text:     fmt.Sprintf("all %d objects that do not sync ", len(stuck)) + fmt.Sprintf(trait.predicate, value),
			evidence: evidence, next: trait.next,
		})
	}
	return findings
}

// valuesOtherThan counts a trait's other values among the selected workspaces.
func (s *selection) valuesOtherThan(value string, trait sharedTrait) int {
	others := map[string]bool{}
	for _, w := range s.Sync.Workspaces {
		if latency.Within(w.Name(), s.Workspace) {
			trait.all(w, func(other string) { others[other] = true })
		}
	}
	delete(others, value)
	delete(others, "")
	return len(others)
}
