package view

import (
	"fmt"

	"github.com/kcp-metrics/kubectl-kcp-metrics/format"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
)

// scrapedSync tells of the rows of sync that come from /metrics, which name no objects.
func scrapedSync(s *selection) (findings []finding) {
	if len(s.Histograms) == 0 && !s.ReadsServe(s.targets) {
		return nil
	}
	total := syncTotals(&selection{Snapshot: s.Snapshot, Query: s.Query, since: s.since, targets: s.targets})[event.FromMetrics]
	if total == nil {
		return nil
	}
	add := func(level severity, subject, text string) {
		findings = append(findings, finding{
			severity: level, code: "scraped-sync", subject: subject, text: text,
			evidence: "from a scraped target, which names no objects", next: "find the workspaces with `kubectl kcp-metrics dump sync`",
		})
	}
	switch total.stateName() {
	case "stalled":
		add(severityFail, "stalled", fmt.Sprintf("%d changes are pending, the oldest for %s", total.pending, total.oldest.Display(format.Seconds)))
	case "slow":
		add(severityWarn, "slow", "changes have taken over "+format.Seconds.Format(slowAfter))
	case "unknown":
		add(severityWarn, "unknown", "it is not known how long some changes have waited")
	}
	for _, state := range event.ObjectStates() {
		level := severityWarn
		if state == event.Failing {
			level = severityFail
		}
		if count := total.conditions[state]; count > 0 {
			add(level, string(state), fmt.Sprintf("%s: %s", state, counted(count, "object")))
		}
	}
	return findings
}
