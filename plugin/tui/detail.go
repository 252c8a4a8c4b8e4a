package tui

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/kcp-metrics/kubectl-kcp-metrics/format"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/view"
)

// subject identifies the row whose detail is open, by the values of its naming columns.
type subject struct {
	name string
	only map[string]string
}

func subjectOf(t *format.Table, row format.Row) subject {
	s := subject{only: map[string]string{}}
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
	width, height int
}

func (d detail) render(v *view.View) string {
	d.query.Only = d.only
	own := v.Table(d.Snapshot, d.query)
	sections := []string{section(d.name, d.rows(own, 2))}
	if len(own.Rows) == 0 {
		return section(d.name, "It has gone, or has nothing in this window.")
	}
	g := gridOf(d.width, d.height)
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
		server := cmp.Or(d.Labels[event.ServerLabel], "https://KCP") + "/clusters/" + text("workspace")
		lines = append(lines, faint.Render("# "+format.Clean(name+", "+text("state"))),
			d.get(text("resource"), text("name"), "-n", text("namespace"), "--context", d.Labels[event.ContextLabel], "--server", server))
		context := text("service")
		if text("copy_name") != "" {
			if text("source") == string(event.FromLogs) {
				context = "" // a sync target's name is no context
			}
			lines = append(lines, d.get(text("copy_resource"), text("copy_name"), "-n", text("copy_namespace"), "--context", context))
		}
	}
	if len(lines) == 0 {
		return ""
	}
	return section("In kcp, and on the service cluster", strings.Join(lines, "\n"))
}

// get returns a kubectl command with those flags that have a value, wrapped as a shell reads it.
func (d detail) get(resource, name string, flags ...string) string {
	object := []string{format.ShellWord(resource), format.ShellWord(name)}
	var words []string
	for pair := range slices.Chunk(flags, 2) {
		if pair[1] != "" {
			words = append(words, pair[0]+" "+format.ShellWord(pair[1]))
		}
	}
	if strings.HasPrefix(resource, "-") || strings.HasPrefix(name, "-") { // it would be read as a flag
		words = slices.Concat(words, []string{"--"}, object)
	} else {
		words = slices.Concat(object, words)
	}
	lines := []string{"kubectl get"}
	for _, word := range words {
		if last := len(lines) - 1; format.Width(lines[last]+word)+3 > d.width {
			lines[last] += ` \`
			lines = append(lines, " ")
		}
		lines[len(lines)-1] += " " + word
	}
	return strings.Join(lines, "\n")
}
