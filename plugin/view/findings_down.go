package view

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kcp-metrics/kubectl-kcp-metrics/format"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor"
)

// componentsDown finds the scrape targets that fail now.
func componentsDown(s *selection) (found []finding) {
	all := s.components()
	for _, c := range all {
		if c.State.Failing() && (c.Answered || !c.Optional) {
			found = append(found, componentDown(s, c, all))
		}
	}
	return found
}

func componentDown(s *selection, c component, all []component) finding {
	f := finding{
		severity: severityWarn, code: "component-down", subject: c.Name, evidence: c.Detail,
		text: c.Name + " has not answered since this run began",
		next: "check that it runs, and that its address can be reached from here",
	}
	if c.Answered {
		f.text = fmt.Sprintf("%s has not answered for %s", c.Name, format.Seconds.Format(s.Now.Sub(c.Since).Seconds()))
	}
	switch {
	case c.State == event.Forbidden:
		f.severity, f.text = severityInfo, c.Name+" refuses to show its /metrics, so its load is unknown"
		f.next = "run `kubectl kcp-metrics doctor` with the same flags for the right to grant"
	case c.State == event.Unusable:
		f.text, f.next = c.Name+" answers, but not with usable /metrics", "check its log, and that the address is that of its /metrics"
	case c.kind == event.Shard && s.watchesShardOf(c):
		f.text = c.Name + " gives no /metrics, though the watches on that shard work"
		if !c.Answered { // a shard's own address is often not public
			f.severity, f.next = severityInfo, "reach it with --host-context or --shard-context"
		}
	case c.kind == event.APISyncAgent && !c.Answered && s.changesOf(serviceOfAgent(c)).landed() > 0:
		f.severity, f.text = severityInfo, c.Name+" gives no /metrics, though changes arrive"
		f.next = "check its --metrics-address, or give its /metrics with --target"
	case c.kind == event.APISyncAgent && c.target != nil && roleOf(c.target) == "standby":
		f.text += "; it was a standby"
	case c.kind == event.Shard, c.kind == event.APISyncAgent, c.kind == "" && !c.Answered && !isInstance(c, all):
		f.severity = severityFail
	}
	return f
}

// watchesShardOf reports whether a watch works on the shard of a component named kcp/SHARD or kcp/SHARD/POD.
func (s *selection) watchesShardOf(c component) bool {
	return slices.ContainsFunc(s.Sources(), func(source *monitor.SourceHealth) bool {
		return source.Area == event.AreaSync && source.State == event.OK && source.Shard != "" &&
			strings.HasPrefix(c.Name+"/", string(event.Shard)+"/"+source.Shard+"/")
	})
}

// serviceOfAgent returns the context in a name such as api-syncagent/CONTEXT/POD, or "".
func serviceOfAgent(c component) string {
	_, rest, _ := strings.Cut(c.Name, "/")
	return rest[:max(0, strings.LastIndex(rest, "/"))]
}

// isInstance reports whether a component is one of a Prometheus's targets, whose names start with that of the Prometheus.
func isInstance(c component, all []component) bool {
	return slices.ContainsFunc(all, func(other component) bool { return strings.HasPrefix(c.Name, other.Name+"/") })
}
