// Package view turns a snapshot into tables. Each view is one file, and declares its columns once:
// the screen, every output format, sorting, gates and compare all work from them.
package view

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/format"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/requests"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/series"
)

// All returns the views in the order of top's tabs, the most used first.
func All() []*View {
	return []*View{Sync, Findings, Objects, Summary, Stages, Lifecycle, API, Components, Controllers, Metrics, Cost, Steps, Pods, Volumes, Nodes, Karmada}
}

// Named returns the view of that name.
func Named(name string) (*View, error) {
	var names []string
	for _, v := range All() {
		names = append(names, v.Name)
		if v.Name == name {
			return v, nil
		}
	}
	return nil, fmt.Errorf("there is no view %q: use one of %s", name, strings.Join(names, ", "))
}

// View is one kind of table.
type View struct {
	Name, Help string
	// Areas are the sources that it needs, and Reads selects the metric families. Reads may be nil.
	Areas []event.Area
	Reads func(family string) bool
	// State says that it shows no rates or latencies, so one list or scrape is enough to fill it.
	State bool
	// By is the grouping when none is asked for.
	By []string

	// Columns holds every column, and Groupings the names that can be grouped by. Both come from the view's spec.
	Columns   []format.Column
	Groupings []string

	// fromAuditLog is for the variants of API that read no scrapes.
	fromAuditLog bool
	build        func(*selection) format.Table
}

// Query selects and groups what a view shows.
type Query struct {
	// Window is how far back to look. 0 is the whole run.
	Window time.Duration
	// By is used by the views that have all of its names.
	By []string
	// Workspace keeps a workspace and those below it, and Namespace one namespace.
	Workspace, Namespace string
	// Only keeps the records with these values in their naming columns. It is how top drills down into one row.
	Only map[string]string
	// Match selects the families of the metrics view.
	Match *regexp.Regexp
	// Depth folds workspaces into their ancestors with this many parts to their path. 0 folds none.
	Depth int
	// Trend asks for sparklines.
	Trend bool
	// Pack lets a view of metrics return its rows in Table.Packed, for a caller that only sorts and prints them.
	Pack bool
}

// CanGroupBy reports whether the view can be grouped by all of the names.
func (v *View) CanGroupBy(by []string) bool {
	return len(by) > 0 && !slices.ContainsFunc(by, func(name string) bool { return !slices.Contains(v.Groupings, name) })
}

// FiltersWorkspaces reports whether Query.Workspace selects the view's rows.
func (v *View) FiltersWorkspaces() bool {
	return slices.ContainsFunc(v.Areas, event.Area.Watched) || v.FiltersNamespaces() || v.IsAudit()
}

// FiltersNamespaces reports whether Query.Namespace selects the view's rows.
func (v *View) FiltersNamespaces() bool {
	return slices.Contains(v.Areas, event.AreaPods) || slices.Contains(v.Areas, event.AreaVolumes)
}

// Table builds the view, worst rows first.
func (v *View) Table(snapshot *monitor.Snapshot, q Query) format.Table {
	v = v.For(snapshot, q.By)
	if !v.CanGroupBy(q.By) {
		q.By = v.By
	}
	s := v.selection(snapshot, q)
	table := v.build(s)
	table.View = v.Name
	if slices.Contains(v.Areas, event.AreaSync) {
		s.noteUnseen()
		if q.Namespace != "" {
			s.note("-n does not select what is synced: these rows cover every namespace")
		}
	}
	if q.Workspace != "" && !v.FiltersWorkspaces() {
		s.note("%s covers all workspaces, and not only %s: /metrics does not tell them apart", v.Name, q.Workspace)
	}
	notes, gaps := snapshot.Notes(s.since, v.Areas, s.targets)
	table.Notes = append(notes, s.notes...) //nolint:gocritic // notes is not used again
	for _, gap := range append(gaps, s.gaps...) {
		table.Gaps = append(table.Gaps, format.Gap(gap))
	}
	if !v.State {
		table.Notes = append(table.Notes, s.caveats()...)
	}
	return table
}

// selection returns what a query reads of a snapshot, with the targets that have something for the view.
func (v *View) selection(snapshot *monitor.Snapshot, q Query) *selection {
	s := newSelection(snapshot, q)
	for _, t := range snapshot.Targets() {
		if !v.fromAuditLog && slices.Contains(v.Areas, t.Area) || v.reads(snapshot, t) {
			s.targets = append(s.targets, t)
		}
	}
	s.shares = s.sharesOf(s.targets)
	return s
}

// reads reports whether a target of another area, such as a file or a --target, has something for the view.
func (v *View) reads(s *monitor.Snapshot, t *series.Target) bool {
	if slices.Contains(v.Areas, event.AreaSync) && slices.ContainsFunc(s.Histograms, func(h event.Histogram) bool { return t.Families[h.Family] != nil }) {
		return true
	}
	for family := range t.Families {
		if t.Area == event.AreaMetrics && v.Reads != nil && v.Reads(family) {
			return true
		}
	}
	return false
}

// selection is the part of a snapshot that one query reads. It also collects the notes and gaps of the table being built.
type selection struct {
	*monitor.Snapshot
	Query
	// since is the start of the window, or zero for the whole run.
	since   time.Time
	targets []*series.Target
	shares  series.Shares
	notes   []string
	gaps    []monitor.Gap
	// requests is nil until the audit view has read them.
	requests *requests.Result
	// The rest is shared by the rules of findings. Each is nil until stuckObjects, loads or inSight is called.
	stuck     []*stuckObject
	poolLoads map[pool]*poolLoad
	sight     *sight
}

func newSelection(snapshot *monitor.Snapshot, q Query) *selection {
	s := &selection{Snapshot: snapshot, Query: q}
	if q.Window > 0 {
		s.since = s.Now.Add(-q.Window)
	}
	return s
}

func (s *selection) note(format string, args ...any) {
	s.notes = append(s.notes, fmt.Sprintf(format, args...))
}

// noteGap adds a note about missing data, which makes gates fail.
func (s *selection) noteGap(format string, args ...any) {
	s.note(format, args...)
	s.gaps = append(s.gaps, monitor.Gap{Text: s.notes[len(s.notes)-1]})
}

// isRecent reports whether a time lies in the window and in the slice of the run, if there are any.
func (s *selection) isRecent(at time.Time) bool {
	return !at.IsZero() && !at.Before(s.since) && !at.Before(s.SliceStart)
}

// retainedFrom returns where charts start: at the latest of the run's start, the window's start and the oldest retained sample.
func (s *selection) retainedFrom() time.Time {
	return slices.MaxFunc([]time.Time{s.Start, s.since, s.Now.Add(-s.Retain)}, time.Time.Compare)
}

// explainEmpty says why a table has no rows: empty if a source answered, and unread if the input has no source for the area.
// A source that failed has a note of its own.
func (s *selection) explainEmpty(area event.Area, empty, unread string) {
	switch {
	case s.Answered(area) || len(s.targets) > 0:
		s.note("%s", empty)
	case !slices.ContainsFunc(s.Sources(), func(source *monitor.SourceHealth) bool { return source.Area == area }):
		s.note("%s", unread)
	}
}

// caveats tells where a target's numbers do not mean what they usually do.
func (s *selection) caveats() []string {
	var notes []string
	for _, t := range s.targets {
		switch {
		case t.Saved:
			notes = append(notes, t.Name+": saved /metrics carries no time, so counts and quantiles are since the process started, and there are no rates")
		case t.SinceStart(s.since):
			notes = append(notes, t.Name+": scraped once, so counts and quantiles are since the process started, and there are no rates")
		case t.Alternates:
			notes = append(notes, fmt.Sprintf("%s: its address alternates between %d processes, and rates are their mean; scrape each replica with --host-context", t.Name, t.Restarts+1))
		case t.Restarts > 0:
			notes = append(notes, t.Name+": it restarted, or another replica answered; only scrapes of one process were subtracted")
		}
		if t.LastReset.At.After(s.since) {
			notes = append(notes, fmt.Sprintf("%s: %s fell at %s, as after a restart; it was counted from 0, so what it gained just before is missing",
				t.Name, t.LastReset.Family, event.TimeOfDay(t.LastReset.At)))
		}
	}
	return notes
}

// oneOf selects families by their exact names.
func oneOf(families ...string) func(string) bool {
	return func(family string) bool { return slices.Contains(families, family) }
}
