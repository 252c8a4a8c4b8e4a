package view

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kcp-metrics/kubectl-kcp-metrics/format"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/latency"
)

// neededClaims lists the claims that a workspace has not accepted, and that a sync may need.
func neededClaims(w *latency.Workspace) string {
	var resources []string
	for _, claims := range w.Unaccepted {
		resources = append(resources, claims.Resources...)
	}
	slices.Sort(resources)
	return strings.Join(slices.DeleteFunc(slices.Compact(resources), func(r string) bool { return r == event.EventsClaim }), " and ")
}

// unacceptedClaims has a finding for each export and set of claims that some bindings have not accepted.
func unacceptedClaims(s *selection) (findings []finding) {
	type binding struct {
		workspace string
		event.Claims
	}
	bySubject := map[string][]binding{}
	for _, w := range s.Sync.Workspaces {
		if len(w.Unaccepted) == 0 || !latency.Within(w.Name(), s.Workspace) {
			continue
		}
		for _, claims := range w.Unaccepted {
			subject := claims.Export + " " + strings.Join(claims.Resources, ",")
			bySubject[subject] = append(bySubject[subject], binding{w.Name(), claims})
		}
	}
	for _, subject := range slices.Sorted(maps.Keys(bySubject)) {
		all := bySubject[subject]
		first := slices.MinFunc(all, func(a, b binding) int { return strings.Compare(a.workspace, b.workspace) })
		f := finding{
			severity: severityWarn, code: "claim-not-accepted", workspace: first.workspace, subject: subject,
			evidence: "the export claims them, and the binding's spec.permissionClaims does not accept them; a pass that needs one fails",
			next:     fmt.Sprintf("accept them with `kubectl edit apibinding %s` in the workspace %s", format.ShellWord(first.Binding), first.workspace),
		}
		who := first.workspace + " has"
		if len(all) > 1 {
			who, f.workspace = fmt.Sprintf("%s and %d more workspaces have", first.workspace, len(all)-1), ""
		}
		f.text = fmt.Sprintf("%s not accepted the claim of %s by %s", who, strings.Join(first.Resources, " and "), first.Export)
		if slices.Equal(first.Resources, []string{event.EventsClaim}) {
			f.severity, f.evidence = severityInfo, "sync works without it, but no Event can tell of a pass that fails"
		}
		findings = append(findings, f)
	}
	return findings
}
