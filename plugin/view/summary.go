package view

import (
	"cmp"
	"slices"

	"github.com/kcp-metrics/kubectl-kcp-metrics/format"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/series"
)

// Summary is a run in a few lines.
var Summary = define(spec[summaryRow, summaryRow]{
	View: View{
		Name: "summary", Help: "the run in a few lines: latency, throughput, and what each component cost",
		Areas: []event.Area{event.AreaSync, event.AreaMetrics}, Reads: oneOf(series.StartTime, series.CPU, series.Memory), By: []string{"subject"},
	},
	records: summaryRecords,
	names: []nameColumn[summaryRow]{
		{Column: textColumn("subject", format.Always, "sync, with its source unless that is watch; a component, with all its replicas; or all components, which leaves out the service clusters' API servers"), of: func(rec summaryRow) string { return rec.subject }},
	},
	add: func(_ *selection, r *summaryRow, rec summaryRow) { *r = rec },
	columns: append(fromSync("down_count", "down_p50", "down_p99", "up_count", "up_p50", "up_p99",
		"pickup_count", "pickup_p50", "pickup_p99", "round_trip_count", "round_trip_p50", "round_trip_p99", "pending", "oldest", "dropped", "dropped_max",
		"failing", "terminating", "drifted", "orphaned", "untimed", "untimed_max", "untimed_at_most", "syncer_wait"),
		col("synced", format.PerSecond, format.Minor, "changes that arrived, a second of the whole run", func(r *summaryRow) format.Value { return r.synced }),
		col("peak_backlog", format.Count, format.Minor, "the most changes that were pending at once", func(r *summaryRow) format.Value { return r.backlog }),
		col("cpu", format.Cores, format.IfAny, "the mean CPU use", func(r *summaryRow) format.Value { return known(r.cpu.Rate) }),
		col("peak_memory", format.Bytes, format.IfAny, "the most resident memory", func(r *summaryRow) format.Value { return known(r.peak) }),
		col("cpu_per_1000_changes", format.Seconds, format.Minor, "the CPU time used, idle work too, for each 1,000 changes that arrived", func(r *summaryRow) format.Value {
			return format.NumIf(1000*r.cpu.Increase.Value/r.changes, r.cpu.Rate.Known && r.changes > 0)
		}).header("CPU/1K"),
	),
	noTotal: true,
	sortBy:  []string{"synced", "cpu"},
})

type summaryRow struct {
	subject         string
	sync            *syncRow
	synced, backlog format.Value
	cpu             series.Reading
	peak            series.Sum
	changes         float64
}

// fromSync returns columns of the sync view, for a row that holds its total.
func fromSync(names ...string) []column[summaryRow] {
	var columns []column[summaryRow]
	for _, c := range syncColumns {
		if slices.Contains(names, c.Name) {
			c.Show = max(c.Show, format.IfAny)
			if c.Show == format.IfTrouble {
				c.Show = format.IfNonZero // on a narrow screen, the components' columns come first
			}
			columns = append(columns, column[summaryRow]{c.Column, func(r *summaryRow) format.Value {
				if r.sync == nil {
					return format.Value{}
				}
				return c.of(r.sync)
			}})
		}
	}
	return columns
}

func summaryRecords(s *selection, yield func(summaryRow)) {
	totals := syncTotals(s)
	seconds := s.observed()
	for source, total := range totals {
		row := summaryRow{subject: "sync", sync: total, synced: format.NumIf(total.landed()/seconds, seconds > 0)}
		if source != event.FromWatch {
			row.subject += " (" + string(source) + ")"
		}
		if source != event.FromMetrics && (totals[event.FromWatch] == nil || totals[event.FromLogs] == nil) {
			row.backlog = format.Num(s.Sync.Timeline.Peak(s.since))
		}
		yield(row)
	}
	// A process works for all workspaces, so its CPU is divided by all of their changes.
	if s.Workspace != "" {
		everywhere := *s
		everywhere.Workspace = ""
		totals = syncTotals(&everywhere)
		s.note("the CPU and memory of components are for all workspaces, and not only %s", s.Workspace)
	}
	// A histogram may count the same changes again.
	componentSummaries(s, cmp.Or(totals[event.FromWatch].landed()+totals[event.FromLogs].landed(), totals[event.FromMetrics].landed()), yield)
}

func syncTotals(s *selection) map[event.LatencySource]*syncRow {
	totals := map[event.LatencySource]*syncRow{}
	syncRecords(s, func(rec syncRecord) {
		totals[rec.Source] = cmp.Or(totals[rec.Source], &syncRow{})
		addSync(s, totals[rec.Source], rec)
	})
	return totals
}

// landed returns the number of changes that gave a sample. A nil row has none.
func (r *syncRow) landed() float64 {
	if r == nil {
		return 0
	}
	return r.count(down).Number + r.count(up).Number + r.count(roundTrip).Number
}

func componentSummaries(s *selection, changes float64, yield func(summaryRow)) {
	const everything = "all components"
	groups := map[string][]*series.Target{}
	for _, t := range s.targets {
		if t.Families[series.CPU] != nil || t.Families[series.Memory] != nil {
			groups[t.Group] = append(groups[t.Group], t)
			// A service cluster has other work too, and the sum must not depend on who may read its /metrics.
			if t.Kind != event.ServiceAPIServer {
				groups[everything] = append(groups[everything], t)
			}
		}
	}
	if slices.ContainsFunc(s.targets, func(t *series.Target) bool { return t.Kind == event.ServiceAPIServer }) {
		s.note("%s leaves out the service clusters' API servers, which have other work too", everything)
	}
	for subject, targets := range groups {
		yield(summaryRow{subject: subject, changes: changes, cpu: s.cpuOf(targets), peak: series.PeakMemory(targets, s.since)})
	}
}
