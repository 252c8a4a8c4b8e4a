package view

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kcp-metrics/kubectl-kcp-metrics/format"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/latency"
)

// Objects names what is pending or otherwise amiss, and what was slowest.
var Objects = define(spec[objectRecord, objectRow]{
	View: View{
		Name: "objects", Help: "the objects that are pending, failing, terminating, drifted or orphaned, stuck workspaces and bindings, and each workspace's slowest",
		Areas: []event.Area{event.AreaSync, event.AreaLifecycle}, By: []string{"workspace", "resource", "name", "op"},
	},
	records: objectRecords,
	names: []nameColumn[objectRecord]{
		{Column: textColumn("workspace", format.Always, "the workspace's path, or its cluster id"), of: func(rec objectRecord) string { return rec.workspace }},
		{Column: textColumn("resource", format.Minor, "the resource, as kcp names it"), of: func(rec objectRecord) string { return rec.Resource }},
		{Column: textColumn("namespace", format.Minor, "the object's namespace in kcp"), of: func(rec objectRecord) string { return namespaceOf(rec.name) }, impliedBy: []string{"name"}},
		{Column: textColumn("name", format.Always, "the object's name in kcp"), of: func(rec objectRecord) string { return nameOf(rec.name) }},
		{Column: textColumn("op", format.Always, "the kind of change"), of: func(rec objectRecord) string { return string(rec.op) }},
		{Column: textColumn("service", format.Wide, "the service cluster's context, or the sync target"), of: func(rec objectRecord) string { return rec.Service }, impliedBy: []string{"name"}},
		{
			Column: format.Column{Name: "state", Help: "pending, failing, terminating, drifted, orphaned, or landed (shown as synced)", Values: objectStates, Words: map[string]string{"landed": "synced"}, Present: true},
			of:     func(rec objectRecord) string { return rec.state }, splitsRows: true, notGroupable: true,
		},
	},
	add: func(_ *selection, r *objectRow, rec objectRecord) {
		r.pending += rec.pending
		r.retries += rec.retries
		r.fromLogs = rec.Source == event.FromLogs
		r.age = longer(r.age, rec.age)
		r.source.add(string(rec.Source))
		r.copyResource.add(rec.copyResource)
		r.copy, r.lastError = max(r.copy, rec.copy), max(r.lastError, rec.lastError)
		r.cause = max(r.cause, rec.cause)
		r.finalizers, r.manager, r.field = max(r.finalizers, rec.finalizers), max(r.manager, rec.manager), max(r.field, rec.field)
	},
	columns: []column[objectRow]{
		col("age", format.Seconds, format.Always, "how long it has been in its state; for a synced one, the longest that a change took", func(r *objectRow) format.Value { return r.age }),
		col("pending", format.Count, format.Minor, "its changes that have not arrived", func(r *objectRow) format.Value { return format.Num(r.pending) }).current(),
		col("cause", format.Text, format.Wide, "what holds up a workspace or a binding", func(r *objectRow) format.Value { return format.Str(r.cause) }).current(),
		col("finalizers", format.Text, format.Wide, "the finalizers that hold a terminating object", func(r *objectRow) format.Value { return format.Str(r.finalizers) }).current(),
		col("manager", format.Text, format.Wide, "the field managers that changed a drifted copy; none for a removed field", func(r *objectRow) format.Value { return format.Str(r.manager) }).current(),
		col("field", format.Text, format.Wide, "the fields that they changed", func(r *objectRow) format.Value { return format.Str(r.field) }).current(),
		col("source", format.Text, format.Wide, "watch or logs", func(r *objectRow) format.Value { return r.source.value() }),
		col("copy_resource", format.Text, format.Wide, "the resource, as the service cluster names it", func(r *objectRow) format.Value { return r.copyResource.value() }),
		col("copy_namespace", format.Text, format.Wide, "the copy's namespace on the service cluster", func(r *objectRow) format.Value { return format.Str(namespaceOf(r.copy)) }),
		col("copy_name", format.Text, format.Wide, "the copy's name", func(r *objectRow) format.Value { return format.Str(nameOf(r.copy)) }),
		col("retries", format.Count, format.IfNonZero, "passes that tried again (logs only)", func(r *objectRow) format.Value { return format.NumIf(r.retries, r.fromLogs) }),
		col("last_error", format.Text, format.Wide, "why the last pass failed, if the syncer's log can be read and ties it to the object", func(r *objectRow) format.Value { return format.Str(r.lastError) }),
		col("detail", format.Text, format.IfAny, "the most telling of last_error, cause, finalizers, and manager with field", (*objectRow).detail).message(),
	},
	sortBy:      []string{"age"},
	noTotal:     true,
	postProcess: postProcessObjects,
})

// objectStates holds the states of an object, in the order in which they are listed.
var objectStates = []string{"pending", string(event.Failing), string(event.Terminating), string(event.Drifted), string(event.Orphaned), "landed"}

// objectRecord is a change or a condition of one object.
type objectRecord struct {
	event.Scope
	workspace, name, state     string
	op                         event.Op
	age                        format.Value
	pending, retries           int
	copy, copyResource         string
	lastError, cause           string
	finalizers, manager, field string
}

type objectRow struct {
	pending, retries           int
	fromLogs                   bool
	age                        format.Value
	source, copyResource       commonText
	copy, lastError, cause     string
	finalizers, manager, field string
}

func (r *objectRow) detail() format.Value {
	switch {
	case r.lastError != "" || r.cause != "":
		return format.Str(cmp.Or(r.lastError, r.cause))
	case r.finalizers != "":
		return format.Str("held by " + r.finalizers)
	case r.field != "":
		return format.Str(cmp.Or(r.manager, "someone") + " changed " + r.field)
	}
	return format.Value{}
}

func objectRecords(s *selection, yield func(objectRecord)) {
	for _, h := range s.held(func(h Held) bool { return h.IsStuck(s.Now) }) {
		rec := objectRecord{
			Scope: event.Scope{Source: event.FromWatch, Resource: h.Resource()}, workspace: ancestorAt(h.Parent, s.Depth), name: h.Name,
			state: h.State(), op: h.Op, age: age(h.Age(s.Now), h.LowerBound), cause: strings.Join(h.Causes(), "; "), finalizers: h.Finalizers,
		}
		if h.Op == event.Create {
			rec.pending = 1
		}
		yield(rec)
	}
	for _, w := range s.Sync.Workspaces {
		if !latency.Within(w.Name(), s.Workspace) {
			continue
		}
		name := ancestorAt(w.Name(), s.Depth)
		change := func(c *latency.Change, state string, pending int) objectRecord {
			return objectRecord{
				Scope: c.Scope, workspace: name, name: c.Name, state: state, op: c.Op, age: age(c.Age(s.Now), c.LowerBound),
				pending: pending, retries: c.Retries, copy: c.Copy, copyResource: w.CopyResource(c.Scope), lastError: c.LastError,
			}
		}
		for _, cell := range w.Cells {
			for c := range cell.Pending {
				yield(change(c, "pending", c.Count()))
			}
		}
		for _, c := range w.Slowest {
			if !c.Until.Before(s.since) {
				yield(change(c, "landed", 0))
			}
		}
		for _, c := range w.Conditions {
			yield(objectRecord{
				Scope: c.Scope, workspace: name, name: c.Name, state: string(c.State), age: age(s.Now.Sub(c.Since), c.LowerBound),
				copy: c.Copy, copyResource: cmp.Or(c.CopyResource, c.Resource), finalizers: c.Finalizers, manager: c.Manager, field: c.Field, lastError: c.Error,
			})
		}
	}
}

func postProcessObjects(s *selection, table *format.Table) {
	state := format.Find(table.Columns, "state")
	slices.SortStableFunc(table.Rows, func(a, b format.Row) int {
		return slices.Index(objectStates, a[state].Text) - slices.Index(objectStates, b[state].Text)
	})
	watched := false
	for _, w := range s.Sync.Workspaces {
		watched = watched || latency.Within(w.Name(), s.Workspace)
	}
	table.Exhaustive = watched
	switch {
	case len(table.Rows) > 0:
	case !watched && s.Workspace != "":
		s.note("no workspace at or below %s is synced; check --workspace", s.Workspace)
	default:
		s.explainEmpty(event.AreaSync, "nothing is pending, and no change has been timed", "this input names no objects; they come from a cluster, a recording or a syncer's log")
	}
}

// namespaceOf and nameOf take "namespace/name" or "name" apart.
func namespaceOf(name string) string { return name[:max(0, strings.IndexByte(name, '/'))] }

func nameOf(name string) string { return name[strings.IndexByte(name, '/')+1:] }
