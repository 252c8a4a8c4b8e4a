package tui

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/kcp-metrics/kubectl-kcp-metrics/format"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/story"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/view"
)

// subject identifies the row whose detail is open, by the values of its naming columns.
type subject struct {
	name string
	only map[string]string
	// fromLogs says that only a syncer's log tells of it.
	fromLogs bool
}

func subjectOf(t *format.Table, row format.Row) subject {
	s := subject{only: map[string]string{}, fromLogs: t.Cell(row, "source").Text == string(event.FromLogs)}
	var names []string
	for i, c := range t.Columns {
		if c.Naming && c.Name != "state" { // the state is left out, so that the page stays on an object whose change lands
			s.only[c.Name] = row[i].Text
			if c.Show != format.Wide && row[i].Known() {
				names = append(names, row[i].Text)
			}
		}
	}
	s.name = strings.Join(names, " ")
	return s
}

// detail draws the page that Enter opens.
type detail struct {
	*monitor.Snapshot
	query view.Query
	subject
	fetched       fetchedStory
	width, height int
}

func (d detail) render(v *view.View) string {
	d.query.Only = d.only
	own := v.Table(d.Snapshot, d.query)
	if ref, isObject := d.object(); isObject && v == view.Objects {
		return d.objectPage(ref, own)
	}
	sections := []string{section(d.name, d.rows(own, 2))}
	if len(own.Rows) == 0 {
		return section(d.name, "It has gone, or has nothing in this window.")
	}
	g := gridOf(d.width, d.height)
	if v.IsAudit() {
		return d.requestsPage(v, sections[0], g)
	}
	switch v {
	case view.Sync:
		objects := d.table(view.Objects)
		sections = append(sections,
			section("Pending and slowest", d.rows(objects, max(3, d.height/6))),
			d.commands(objects, max(1, d.height/20)),
			g.draw(view.WorkspaceCharts(d.Snapshot, d.query, g.slots())),
			section("By operation", d.rows(d.table(view.Sync, "op"), 10)),
			section("By resource", d.rows(d.table(view.Sync, "resource"), 20)))
	case view.Objects:
		sections = append(sections, d.commands(own, 1), d.valueList(own))
	case view.Components:
		controllers := d.table(view.Controllers, "controller")
		controllers.Sort(format.Find(controllers.Columns, "busy"), false)
		var busiest []string
		for _, row := range controllers.Rows[:min(len(controllers.Rows), 4)] {
			busiest = append(busiest, controllers.Cell(row, "controller").Text)
		}
		sections = append(sections, g.draw(view.ComponentCharts(d.Snapshot, d.query, busiest)), section("Busiest controllers", d.rows(controllers, 10)))
	case view.Metrics:
		series := d.table(view.Metrics, "labels")
		for _, name := range []string{"component", "family", "type"} {
			series.Columns[format.Find(series.Columns, name)].Show = format.Wide
		}
		sections = append(sections, hangingIndent("", own.Cell(own.Rows[0], "help").Display(format.Text), d.width),
			grid{1, min(d.width, 120), g.height}.draw(view.FamilyCharts(d.Snapshot, d.query, d.only["family"])), section("Series", d.rows(series, 500)))
	default:
		sections = append(sections, d.valueList(own))
	}
	return strings.Join(slices.DeleteFunc(sections, func(s string) bool { return s == "" }), "\n\n")
}

// objectPage draws an object's story, and its row's values. One whose change has landed has no story unless that was fetched.
func (d detail) objectPage(ref story.Ref, own format.Table) string {
	switch {
	case len(own.Rows) == 0 || d.fetched.story != nil:
		return d.storyOf(ref)
	case own.Cell(own.Rows[0], "state").Text == "landed" && d.fetched.err == nil:
		return strings.Join([]string{section(d.name, d.rows(own, 2)), d.commands(own, 1), d.valueList(own)}, "\n\n")
	}
	return d.storyOf(ref) + "\n\n" + section("Its row", d.valueList(own))
}

// table returns the subject's part of a view.
func (d detail) table(v *view.View, by ...string) format.Table {
	d.query.By = by
	return v.Table(d.Snapshot, d.query)
}

// rows draws the first rows of a table, without the names that the title has.
func (d detail) rows(t format.Table, most int) string {
	if len(t.Rows) == 0 {
		return faint.Render("none")
	}
	rest := len(t.Rows) - most
	t.Rows, t.Totals, t.Columns = t.Rows[:min(len(t.Rows), most)], nil, slices.Clone(t.Columns)
	for i, c := range t.Columns {
		if _, named := d.only[c.Name]; named && c.Naming && !slices.ContainsFunc(t.Rows, func(r format.Row) bool { return r[i].Text != d.only[c.Name] }) {
			t.Columns[i].Show = format.Wide
		} else if c.Name == "copy_name" {
			t.Columns[i].Show = format.Minor
		}
	}
	s := newSheet(t)
	l := s.fit(d.width, -1)
	lines := []string{s.header(l, -1, "")}
	for _, row := range t.Rows {
		lines = append(lines, s.line(l, t.Display(row, l.columns()), true))
	}
	if rest > 0 {
		lines = append(lines, faint.Render(fmt.Sprintf("and %d more", rest)))
	}
	return strings.Join(lines, "\n")
}

// valueList lists the values of a table's first row, without the names that the title has.
func (d detail) valueList(t format.Table) string {
	var lines []string
	for i, c := range t.Columns {
		if value := t.Rows[0][i]; value.Known() && (!c.Naming || c.Show == format.Wide) {
			lines = append(lines, hangingIndent(bold.Render(format.Pad(c.Header(), 17, format.Text)), value.Display(c.Unit), d.width))
		}
	}
	return strings.Join(lines, "\n")
}

// commands gives the kubectl commands that get the first objects on both sides.
func (d detail) commands(objects format.Table, most int) string {
	var lines []string
	seen := map[string]bool{}
	for _, row := range objects.Rows {
		text := func(name string) string { return objects.Cell(row, name).Text }
		name := text("workspace") + " " + text("resource") + " " + path.Join(text("namespace"), text("name"))
		if seen[name] || text("name") == "" || len(seen) == most {
			continue
		}
		seen[name] = true
		ref := story.Ref{Workspace: text("workspace"), Resource: text("resource"), Namespace: text("namespace"), Name: text("name")}
		lines = append(lines, faint.Render("# "+format.Clean(name+", "+text("state"))), story.InKCP(d.Snapshot, ref).Wrapped(d.width))
		if text("copy_name") != "" {
			scope := event.Scope{Source: event.LatencySource(text("source")), Service: text("service")}
			lines = append(lines, story.OfCopy(scope, text("copy_resource"), path.Join(text("copy_namespace"), text("copy_name"))).Wrapped(d.width))
		}
	}
	if len(lines) == 0 {
		return ""
	}
	return section("In kcp, and on the service cluster", strings.Join(lines, "\n"))
}
