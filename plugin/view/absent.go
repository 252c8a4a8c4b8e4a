package view

import (
	"slices"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor"
)

// IsAbsent reports whether a run has nothing for the view, so that top can put its tab aside.
// In a live run, a view whose sources have not been started may yet have something.
func (v *View) IsAbsent(s *monitor.Snapshot, isLive bool) bool {
	switch {
	case v == Steps:
		return len(s.Steps) == 0
	case v == Findings, v.For(s, nil).IsAudit():
		return false
	case len(v.selection(s, Query{}).targets) > 0:
		return false
	}
	sources := slices.DeleteFunc(s.Sources(), func(source *monitor.SourceHealth) bool {
		isAuditLog := source.Area == event.AreaMetrics && !isLive // a file with scrapes has targets
		return !slices.Contains(v.Areas, source.Area) || isAuditLog
	})
	if len(sources) == 0 {
		return !isLive
	}
	return !slices.ContainsFunc(sources, func(source *monitor.SourceHealth) bool { return source.State != event.Absent })
}
