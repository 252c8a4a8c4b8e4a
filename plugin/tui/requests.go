package tui

import (
	"slices"
	"strings"

	"github.com/kcp-metrics/kubectl-kcp-metrics/format"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/view"
)

// requestsPage draws a row of an audit log: its busiest users, verbs and resources, each with its trend, and then its charts.
func (d detail) requestsPage(v *view.View, head string, g grid) string {
	d.query.Trend = true
	groupings := []string{"user", "verb", "resource"}
	if _, isWorkspace := d.only["workspace"]; !isWorkspace && d.Requests.HasWorkspaces {
		groupings = append([]string{"workspace"}, groupings...)
	}
	sections := []string{head}
	var notes []string
	for _, name := range groupings {
		if _, named := d.only[name]; named {
			continue
		}
		table := d.table(v, name)
		// On a narrow screen the trend matters more than the origins.
		table.Columns[format.Find(table.Columns, "trend")].Show = format.IfAny
		table.Columns[format.Find(table.Columns, "system")].Show = format.Minor
		sections = append(sections, d.rows(table, max(3, (d.height-15)/3)))
		for _, gap := range table.Gaps {
			if note := hangingIndent(warning.Render("note "), format.Clean(gap.Text), d.width); !slices.Contains(notes, note) {
				notes = append(notes, note)
			}
		}
	}
	sections = append(sections, g.draw(view.RequestCharts(d.Snapshot, d.query)))
	return strings.Join(slices.Insert(sections, 1, notes...), "\n\n")
}
