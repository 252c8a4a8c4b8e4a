package view

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kcp-metrics/kubectl-kcp-metrics/format"
)

// stepCharts returns the latency and throughput of benches against the rate that was asked.
func stepCharts(runs []Run) []format.Chart {
	latency := format.Chart{Title: "latency against the rate asked", Unit: format.Seconds, Across: format.PerSecond, Named: true}
	throughput := format.Chart{Title: "writes a second against the rate asked", Unit: format.PerSecond, Across: format.PerSecond, Named: true}
	highest := 0.0
	for _, run := range runs {
		rows := slices.DeleteFunc(stepRows(newSelection(run.Snapshot, Query{})), func(r *stepRow) bool { return r.Prefix == "" })
		slices.SortStableFunc(rows, func(a, b *stepRow) int { return cmp.Compare(a.Rate, b.Rate) })
		line := func(name string) format.Line {
			measure := stepMeasures[slices.IndexFunc(stepMeasures, func(c column[stepRow]) bool { return c.Name == name })]
			l := format.Line{Name: strings.TrimSpace(run.Name + " " + name)}
			for _, row := range rows {
				if value := measure.of(row); value.Known() {
					l.Points, highest = append(l.Points, format.Point{X: row.Rate, Y: value.Number}), max(highest, row.Rate)
				}
			}
			return l
		}
		latency.Lines = append(latency.Lines, line("down_p50"), line("down_p99"))
		throughput.Lines = append(throughput.Lines, line("sent"), line("synced"))
	}
	return withSpan(highest, latency, throughput)
}
