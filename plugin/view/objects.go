package view

import (
	"strings"

	"github.com/kcp-metrics/kubectl-kcp-metrics/format"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/latency"
)

// Objects names what is pending, and what was slowest.
var Objects = define(spec[objectFact, objectRow]{
	View: View{
		Name: "objects", Help: "the objects that are pending, and each workspace's slowest", Areas: []event.Area{event.AreaSync},
		By: []string{"workspace", "resource", "name", "op"},
	},
	facts: objectFacts,
	names: []name[objectFact]{
		{Column: label("workspace", format.Always, "the workspace's path, or its cluster id"), of: func(f objectFact) string { return f.workspace }},
		{Column: label("resource", format.Minor, "the resource, as kcp names it"), of: func(f objectFact) string { return f.Resource }},
		{Column: label("namespace", format.Minor, "the object's namespace in kcp"), of: func(f objectFact) string { return namespaceOf(f.Name) }, with: []string{"name"}},
		{Column: label("name", format.Always, "the object's name in kcp"), of: func(f objectFact) string { return nameOf(f.Name) }},
		{Column: label("op", format.Always, "the kind of change"), of: func(f objectFact) string { return string(f.Op) }},
		{Column: label("service", format.Wide, "the service cluster's context, or the sync target"), of: func(f objectFact) string { return f.Service }, with: []string{"name"}},
		{Column: label("state", format.Always, "pending, or landed"), of: objectFact.state, always: true, tagalong: true},
	},
	add: func(s *scene, r *objectRow, f objectFact) {
		r.changes++
		r.retries += f.Retries
		r.pending, r.fromLogs = f.pending, f.Source == event.FromLogs
		r.age = longer(r.age, ageOf(f.Change, s.Now))
		r.source.add(string(f.Source))
		r.copyResource.add(f.home.CopyResource(f.Scope))
		r.copy = max(r.copy, f.Copy)
		r.lastError = max(r.lastError, f.LastError)
	},
	columns: []column[objectRow]{
		col("age", format.Seconds, format.Always, "how long its oldest change has waited, or the longest that one took", func(r *objectRow) format.Value { return r.age }),
		col("pending", format.Count, format.Minor, "its changes that have not landed", func(r *objectRow) format.Value {
			if r.pending {
				return format.Num(r.changes)
			}
			return format.Num(0)
		}),
		col("source", format.Text, format.Wide, "watch or logs", func(r *objectRow) format.Value { return r.source.value() }),
		col("copy_resource", format.Text, format.Wide, "the resource, as the service cluster names it", func(r *objectRow) format.Value { return r.copyResource.value() }),
		col("copy_namespace", format.Text, format.Wide, "the copy's namespace on the service cluster", func(r *objectRow) format.Value { return format.Str(namespaceOf(r.copy)) }),
		col("copy_name", format.Text, format.Wide, "the copy's name", func(r *objectRow) format.Value { return format.Str(nameOf(r.copy)) }),
		col("retries", format.Count, format.IfNonZero, "passes that tried again (logs only)", func(r *objectRow) format.Value { return format.NumIf(r.retries, r.fromLogs) }),
		col("last_error", format.Text, format.IfAny, "why the last pass failed (logs only)", func(r *objectRow) format.Value { return format.Str(r.lastError) }),
	},
	worst:   []string{"age"},
	noTotal: true,
	remark: func(s *scene, table *format.Table) {
		state := format.Find(table.Columns, "state")
		table.Sort(state, true) // pending first
		if len(table.Rows) == 0 {
			s.explainEmpty(event.AreaSync, "nothing is pending, and no change has been seen", "this input names no objects; they come from a cluster, a recording or a syncer's log")
		}
	},
})

type objectFact struct {
	*latency.Change
	home      *latency.Workspace
	workspace string
	pending   bool
}

func (f objectFact) state() string {
	if f.pending {
		return "pending"
	}
	return "landed"
}

type objectRow struct {
	changes, retries     int
	pending, fromLogs    bool
	age                  format.Value
	source, copyResource same
	copy, lastError      string
}

func objectFacts(s *scene, yield func(objectFact)) {
	for _, w := range s.Sync.Workspaces {
		if !latency.Within(w.Name(), s.Workspace) {
			continue
		}
		name := fold(w.Name(), s.Depth)
		for _, cell := range w.Cells {
			for change := range cell.Pending {
				yield(objectFact{change, w, name, true})
			}
		}
		for _, change := range w.Slowest {
			if !change.Until.Before(s.since) {
				yield(objectFact{change, w, name, false})
			}
		}
	}
}

// namespaceOf and nameOf take "namespace/name" or "name" apart.
func namespaceOf(name string) string { return name[:max(0, strings.IndexByte(name, '/'))] }

func nameOf(name string) string { return name[strings.IndexByte(name, '/')+1:] }
