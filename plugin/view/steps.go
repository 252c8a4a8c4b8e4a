package view

import (
	"slices"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/format"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/series"
)

// Steps is a bench, with a row for each rate.
var Steps = define(spec[*stepRow, stepRow]{
	View: View{
		Name: "steps", Help: "each rate of a bench, and whether it held", By: []string{"step"},
		Areas: []event.Area{event.AreaSync}, Reads: oneOf(series.StartTime, series.CPU),
	},
	records: func(s *selection, yield func(*stepRow)) {
		for _, row := range stepRows(s) {
			yield(row)
		}
	},
	names: []nameColumn[*stepRow]{
		{Column: textColumn("step", format.Always, "its number; for workspaces, create, bind or delete"), of: func(r *stepRow) string { return r.Step.Step }},
	},
	add: func(_ *selection, row *stepRow, rec *stepRow) { *row = *rec },
	columns: append(slices.Clone(stepMeasures),
		col("state", format.Text, format.Always, "held; overloaded (it was not sent as asked, or its changes did not arrive within the condition); or unknown (evidence is missing)",
			func(r *stepRow) format.Value {
				state, _ := r.outcome()
				return format.Ranked(state, float64(slices.Index(stepStates, state)))
			}).withValues(stepStates...),
	),
	noTotal:     true,
	postProcess: postProcessSteps,
})

// stepMeasures are the columns that a condition can name.
var stepMeasures = []column[stepRow]{
	col("asked", format.PerSecond, format.Always, "the writes a second that were asked for", func(r *stepRow) format.Value { return format.Num(r.Rate) }),
	sentColumn("sent", format.PerSecond, format.Always, "those that kcp accepted", func(s *event.StepSent) float64 { return float64(s.Accepted) / s.Seconds }),
	sentColumn("writes", format.Count, format.Wide, "those in all", func(s *event.StepSent) float64 { return float64(s.Accepted) }),
	sentColumn("failed", format.Count, format.IfTrouble, "writes that were refused, or got no answer", func(s *event.StepSent) float64 { return float64(s.Failed) }),
	sentColumn("late", format.Count, format.IfTrouble, "writes that were accepted over 1 s after their planned start", func(s *event.StepSent) float64 { return float64(s.Late) }),
	sentColumn("unsent", format.Count, format.IfTrouble, "writes that were left out, as 4,096 others were unanswered", func(s *event.StepSent) float64 { return float64(s.Unsent) }),
	sentColumn("request_p50", format.Seconds, format.Wide, "the median time from a write's planned start until its answer", func(s *event.StepSent) float64 { return s.RequestP50 }),
	sentColumn("request_p99", format.Seconds, format.Always, "its 99th percentile", func(s *event.StepSent) float64 { return s.RequestP99 }).header("REQ-P99"),
	col("synced", format.PerSecond, format.IfAny, "the step's changes that arrived, a second from its start until the last one did", (*stepRow).synced),
	col("down_count", format.Count, format.Wide, "those that gave a sample", func(r *stepRow) format.Value { return r.sync.count(down) }).header("CHANGES"),
	stepQuantile("down_p50", format.IfAny, "their median latency; for a provider that answers in kcp, the round trip", 0.5),
	stepQuantile("down_p99", format.IfAny, "their 99th percentile", 0.99),
	stepQuantile("down_max", format.Wide, "the slowest of them", 1),
	col("peak_backlog", format.Count, format.IfAny, "the most of them that were pending at once", func(r *stepRow) format.Value {
		return format.NumIf(r.Changes.Timeline.Peak(time.Time{}), r.Prefix != "")
	}).header("BACKLOG"),
	stepOfSync("pending", format.IfTrouble), stepOfSync("oldest", format.IfAny), stepOfSync("dropped", format.IfTrouble), stepOfSync("dropped_max", format.Wide),
	stepOfSync("untimed", format.IfNonZero), stepOfSync("untimed_max", format.Wide), stepOfSync("untimed_at_most", format.Wide),
	col("cpu", format.Cores, format.IfAny, "the CPU use of kcp and the agents that are scraped, while the writes were sent", func(r *stepRow) format.Value { return known(r.cpu) }),
}

type stepRow struct {
	*monitor.Step
	// sync holds its changes, all as going down.
	sync syncRow
	// seen is their number.
	seen int
	cpu  series.Sum
}

// stepRows returns the steps that were measured, in order.
func stepRows(s *selection) (rows []*stepRow) {
	whole := newSelection(s.Snapshot, Query{})
	for _, step := range s.Steps {
		if step.Rate == 0 {
			continue
		}
		row := &stepRow{Step: step, seen: step.Seen(s.Now), cpu: step.CPU(s.Targets())}
		rec := syncRecord{Scope: event.Scope{Source: event.FromWatch}, direction: down, watched: []direction{down}}
		if step.Prefix != "" {
			addSync(whole, &row.sync, rec)
		}
		for _, w := range step.Changes.Workspaces {
			for _, rec.cell = range w.Cells {
				addSync(whole, &row.sync, rec)
			}
		}
		rows = append(rows, row)
	}
	return rows
}

func sentColumn(name string, unit format.Unit, show format.Visibility, help string, of func(*event.StepSent) float64) column[stepRow] {
	return col(name, unit, show, help, func(r *stepRow) format.Value {
		if r.Sent == nil || r.Sent.Accepted+r.Sent.Failed == 0 {
			return format.Value{}
		}
		return format.Num(of(r.Sent))
	})
}

func stepQuantile(name string, show format.Visibility, help string, q float64) column[stepRow] {
	c := col(name, format.Seconds, show, help, func(r *stepRow) format.Value { return r.sync.quantile(down, q) })
	c.UntimedBound = "untimed_at_most"
	return c.quantileOf(q, "down_count", "oldest", "dropped_max", "untimed_max")
}

// stepOfSync returns a column of the sync view, for a step's changes.
func stepOfSync(name string, show format.Visibility) column[stepRow] {
	c := syncColumns[slices.IndexFunc(syncColumns, func(c column[syncRow]) bool { return c.Name == name })]
	c.Show = show
	return column[stepRow]{c.Column, func(r *stepRow) format.Value { return c.of(&r.sync) }}
}

func (r *stepRow) synced() format.Value {
	if r.Sent == nil || r.Prefix == "" || r.Sent.Seconds == 0 {
		return format.Value{}
	}
	landed := r.seen - r.sync.pending - r.sync.troubles.Dropped
	return format.Num(float64(landed) / max(r.Sent.Seconds, r.LastLanding.Sub(r.Start).Seconds()))
}

func postProcessSteps(s *selection, table *format.Table) {
	rows, order := stepRows(s), map[string]int{}
	for i, row := range rows {
		order[row.Step.Step] = i
		if state, why := row.outcome(); state == stepUnknown {
			s.noteGap("step %s: %s", row.Step.Step, why)
		}
	}
	slices.SortFunc(table.Rows, func(a, b format.Row) int { return order[a[0].Text] - order[b[0].Text] })
	if len(rows) == 0 {
		s.note("this input holds no steps; they come from `kubectl kcp-metrics bench`, or its --record")
	}
}
