package view

import (
	"fmt"
	"strings"

	"github.com/kcp-metrics/kubectl-kcp-metrics/format"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
)

// This file has the findings about Workspaces and APIBindings.

const bindingConditions = "kcp_apibinding_condition_status"

// heldObjects has a finding for each one that is stuck. One that has waited for a few seconds only is worth knowing, and no more.
func heldObjects(s *selection) (findings []finding) {
	for _, kind := range []event.LifecycleKind{event.WorkspaceKind, event.BindingKind} {
		for _, rule := range []struct {
			op       event.Op
			state    string
			severity severity
		}{{"", "failing", severityFail}, {event.Create, "stuck", severityFail}, {event.Delete, "terminating", severityWarn}} {
			held := s.held(func(h Held) bool {
				return h.Kind == kind && h.Op == rule.op && (h.IsStuck(s.Now) || h.Age(s.Now).Seconds() >= stalledAfter)
			})
			findings = append(findings, objectFindings(held, fmt.Sprintf("%s %ss", rule.state, kind), func(h Held) finding {
				f := aboutHeld(s, h)
				f.severity, f.code = rule.severity, fmt.Sprintf("%s-%s", kind, rule.state)
				if !h.IsStuck(s.Now) {
					f.severity = severityInfo
				}
				return f
			})...)
		}
	}
	return findings
}

func aboutHeld(s *selection, h Held) finding {
	who, why := "workspace "+h.Path(), format.ShellWord("workspace/"+h.Name)
	if h.Kind == event.BindingKind {
		who, why = fmt.Sprintf("apibinding %s in %s", h.Name, h.Parent), format.ShellWord("apibinding/"+h.Name)
	}
	f := finding{
		workspace: h.Parent, subject: h.Resource() + " " + h.Name,
		text:     fmt.Sprintf("%s %s for %s", who, h.Trouble(), lasted(h.Age(s.Now), h.LowerBound)),
		evidence: fmt.Sprintf("%s since %s", h.State(), event.TimeOfDay(h.Since)),
		next:     fmt.Sprintf("%s; see `kubectl kcp-metrics why %s --workspace %s`", h.Advice(), why, format.ShellWord(h.Parent)),
	}
	if causes := h.Causes(); len(causes) > 0 {
		f.text += ": " + strings.Join(causes, "; ")
	}
	if h.Phase != "" {
		f.evidence += "; its phase is " + h.Phase
	}
	return f
}

// unnamedInvalidBindings finds, in the shards' gauges, the invalid bindings that are not watched. One whose export has gone is in no export's endpoint.
func unnamedInvalidBindings(s *selection) []finding {
	if s.Lifecycle.Sight.AllBindings || s.Workspace != "" {
		return nil
	}
	var invalid replicatedGauge
	for _, t := range s.targets {
		for r := range t.Read(bindingConditions, s.since) {
			if r.Labels.Get("condition") == "APIExportValid" && r.Labels.Get("status") == "False" {
				invalid.add(r.Labels.Get("shard"), t, r.Value)
			}
		}
	}
	unnamed := int(invalid.value().Number) - len(s.held(func(h Held) bool { return h.Condition == "APIExportValid" }))
	if unnamed <= 0 {
		return nil
	}
	return []finding{{
		severity: severityWarn, code: "bindings-invalid", subject: BindingResource,
		text:     "kcp counts " + counted(unnamed, "binding") + " whose export is missing or invalid, beside any that are named",
		evidence: bindingConditions + " has APIExportValid False; only system:masters can list the bindings of all workspaces",
		next:     "to name them, run `kubectl kcp-metrics why` as system:masters on the shard; for one, `kubectl kcp-metrics why apibinding/NAME --workspace PATH`",
	}}
}

// verdictWithoutSync is for a run with no trouble and no synced workspace. It is empty unless Workspaces are in sight.
func (s *selection) verdictWithoutSync() format.Verdict {
	_, gaps := s.Notes(s.Now, []event.Area{event.AreaLifecycle}, nil)
	if !s.Lifecycle.Sight.Workspaces || !s.Answered(event.AreaLifecycle) || len(gaps) > 0 {
		return format.Verdict{}
	}
	return format.Verdict{Level: "ok", Text: "no workspace is stuck; nothing that is synced is in sight"}
}
