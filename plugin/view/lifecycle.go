package view

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kcp-metrics/kubectl-kcp-metrics/format"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/latency"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/lifecycle"
)

// Lifecycle is kcp's own latency.
var Lifecycle = define(spec[lifecycleRecord, lifecycleRow]{
	View: View{
		Name: "lifecycle", Help: "how long workspaces and bindings take to become usable, and to go", By: []string{"kind", "op"},
		Areas: []event.Area{event.AreaLifecycle},
	},
	records: lifecycleRecords,
	names: []nameColumn[lifecycleRecord]{
		{Column: textColumn("kind", format.Always, "workspace or binding"), of: func(rec lifecycleRecord) string { return string(rec.Kind) }, splitsRows: true},
		{Column: textColumn("op", format.Always, "create, until Ready or Bound; or delete, until gone"), of: func(rec lifecycleRecord) string { return string(rec.Op) }, splitsRows: true},
		{Column: textColumn("parent", format.Always, "the workspace that it is in"), of: func(rec lifecycleRecord) string { return rec.Parent }},
		{Column: textColumn("type", format.Always, "a workspace's type"), of: func(rec lifecycleRecord) string { return rec.Type }},
		{Column: textColumn("shard", format.Always, "the shard that holds the workspace's content, or the binding"), of: func(rec lifecycleRecord) string { return rec.Shard }},
		{Column: textColumn("export", format.Always, "a binding's export"), of: func(rec lifecycleRecord) string { return rec.Export }},
		{Column: textColumn("phase", format.Always, "a part of a workspace's create, such as Scheduling or Initializing"), of: func(rec lifecycleRecord) string { return rec.Phase }},
	},
	add: addLifecycle,
	columns: []column[lifecycleRow]{
		col("count", format.Count, format.Always, "those that were timed", func(r *lifecycleRow) format.Value { return format.Num(r.samples.Latency.Count()) }),
		lifecycleQuantile("p50", "their median time", 0.5),
		lifecycleQuantile("p99", "their 99th percentile", 0.99),
		lifecycleQuantile("max", "the slowest of them", 1),
		col("pending", format.Count, format.Always, "those that have not ended", func(r *lifecycleRow) format.Value { return format.Num(r.pending) }).current(),
		col("oldest", format.Seconds, format.Always, "the age of the oldest of them", func(r *lifecycleRow) format.Value { return r.oldest }).maxOver("pending").current().lowerBound(),
		col("failing", format.Count, format.IfTrouble, "in a row of creates: workspaces that are Unavailable, and bindings that have become invalid", func(r *lifecycleRow) format.Value {
			return format.Num(r.failing)
		}).current(),
		col("dropped", format.Count, format.IfNonZero, "creates that a delete cut short", func(r *lifecycleRow) format.Value { return format.Num(r.troubles.Dropped) }),
		col("dropped_max", format.Seconds, format.Wide, "the longest that one of them had waited", func(r *lifecycleRow) format.Value {
			return format.NumIf(r.troubles.DroppedMax, r.troubles.Dropped > 0)
		}).maxOver("dropped"),
		col("untimed", format.Count, format.IfNonZero, "those that gave no sample; a note says why", func(r *lifecycleRow) format.Value { return format.Num(r.troubles.Untimed.Total().Count) }),
		col("untimed_max", format.Seconds, format.Wide, "the longest that one is known to have taken", func(r *lifecycleRow) format.Value {
			return format.NumIf(r.troubles.Untimed.Total().AtLeast.Seconds(), len(r.troubles.Untimed) > 0)
		}).maxOver("untimed"),
		col("untimed_at_most", format.Seconds, format.Wide, "the longest that one may have taken", func(r *lifecycleRow) format.Value {
			return format.NumIf(r.troubles.Untimed.Total().AtMost.Seconds(), len(r.troubles.Untimed) > 0)
		}).maxOver("untimed"),
	},
	noTotal:     true,
	postProcess: postProcessLifecycle,
})

func lifecycleQuantile(name, help string, q float64) column[lifecycleRow] {
	c := col(name, format.Seconds, format.Always, help, func(r *lifecycleRow) format.Value { return format.NumIf(r.samples.Latency.Quantile(q)) })
	c.UntimedBound = "untimed_at_most"
	return c.quantileOf(q, "count", "oldest", "dropped_max", "untimed_max")
}

// lifecycleRecord is a cell's operations, or an object that waits. With neither, it says that the kind is watched.
type lifecycleRecord struct {
	lifecycle.Cell
	// withoutSamples says that the cell's samples are shown by phase.
	withoutSamples bool
	waiting        *lifecycle.Object
}

type lifecycleRow struct {
	samples          latency.Samples
	troubles         latency.Troubles
	pending, failing int
	oldest           format.Value
}

func lifecycleRecords(s *selection, yield func(lifecycleRecord)) {
	type row struct {
		kind event.LifecycleKind
		op   event.Op
	}
	hasRecords := map[row]bool{}
	emit := func(rec lifecycleRecord) {
		hasRecords[row{rec.Kind, rec.Op}] = true
		rec.Parent = ancestorAt(rec.Parent, s.Depth)
		yield(rec)
	}
	byPhase := slices.Contains(s.By, "phase") || s.Only["phase"] != ""
	splits := func(c lifecycle.Cell) bool { return byPhase && c.Kind == event.WorkspaceKind && c.Op == event.Create }
	s.Lifecycle.Cells(func(c lifecycle.Cell) {
		activity := c.Changes.Activity(s.since)
		switch {
		case !latency.Within(c.Parent, s.Workspace) || activity.Ended == 0:
		case (c.Phase != "") == splits(c):
			emit(lifecycleRecord{Cell: c})
		case c.Phase == "" && activity.Ended > activity.Landed:
			emit(lifecycleRecord{Cell: c, withoutSamples: true})
		}
	})
	for _, o := range s.Lifecycle.Unsettled {
		rec := lifecycleRecord{Cell: lifecycle.Cell{LifecycleScope: o.LifecycleScope, Op: cmp.Or(o.Op, event.Create)}, waiting: o}
		if splits(rec.Cell) {
			rec.Phase = o.Phase
		}
		if o.Within(s.Workspace) {
			emit(rec)
		}
	}
	for _, kind := range []event.LifecycleKind{event.WorkspaceKind, event.BindingKind} {
		for _, op := range []event.Op{event.Create, event.Delete} {
			if !hasRecords[row{kind, op}] && s.Lifecycle.Sight.Sees(kind) {
				yield(lifecycleRecord{Cell: lifecycle.Cell{LifecycleScope: event.LifecycleScope{Kind: kind}, Op: op}})
			}
		}
	}
}

func addLifecycle(s *selection, r *lifecycleRow, rec lifecycleRecord) {
	switch o := rec.waiting; {
	case o != nil && o.Failing():
		r.failing++
	case o != nil:
		r.pending, r.oldest = r.pending+1, longer(r.oldest, age(o.Age(s.Now), o.LowerBound))
	case rec.withoutSamples:
		rec.Changes.AddTo(nil, &r.troubles, s.since)
	case rec.Changes != nil:
		rec.Changes.AddTo(&r.samples, &r.troubles, s.since)
	}
}

func postProcessLifecycle(s *selection, table *format.Table) {
	// Workspaces come before bindings, and creates before deletes. Within those, the worst rows come first.
	slices.SortStableFunc(table.Rows, func(a, b format.Row) int {
		byText := func(column string) int { return cmp.Compare(table.Cell(a, column).Text, table.Cell(b, column).Text) }
		worse := func(column string) int {
			return cmp.Compare(table.Cell(b, column).Number, table.Cell(a, column).Number)
		}
		return cmp.Or(-byText("kind"), byText("op"), worse("oldest"), worse("failing"), worse("p99"))
	})
	if len(table.Rows) == 0 {
		s.explainEmpty(event.AreaLifecycle, "no workspace or binding has changed yet", "this input holds no workspaces or bindings; they come from a cluster or a recording")
		return
	}
	s.noteBindingsInSight()
	s.noteUnseenLifecycle()
	if slices.Contains(s.By, "phase") {
		s.noteUnsplit()
	}
}

// noteUnsplit tells of the creates that were timed as a whole, and not by phase.
func (s *selection) noteUnsplit() {
	timed, split := map[string]int{}, 0
	s.Lifecycle.Cells(func(c lifecycle.Cell) {
		if c.Kind == event.WorkspaceKind && c.Op == event.Create && latency.Within(c.Parent, s.Workspace) {
			timed[c.Phase] += c.Changes.Activity(s.since).Landed
			if c.Phase != "" {
				split = max(split, timed[c.Phase])
			}
		}
	})
	if unsplit := timed[""] - split; unsplit > 0 {
		s.noteGap("the phases leave out %s, in which a change of phase was seen late", counted(unsplit, "create"))
	}
}

func (s *selection) noteBindingsInSight() {
	sight := s.Lifecycle.Sight
	var parts []string
	if len(sight.Shards) > 0 {
		parts = append(parts, "on shard "+strings.Join(sight.Shards, ", "))
	}
	if len(sight.Exports) > 3 {
		parts = append(parts, "of the "+counted(len(sight.Exports), "export")+" that are followed")
	} else if len(sight.Exports) > 0 {
		parts = append(parts, "of "+strings.Join(sight.Exports, ", "))
	}
	switch {
	case sight.AllBindings:
		s.note("all bindings are seen")
	case len(parts) > 0:
		s.note("only the bindings %s are seen; all of them need system:masters on each shard", strings.Join(parts, ", and those "))
	default:
		s.note("no binding is seen, as no export is followed; name one with --export PATH:NAME")
	}
}

// noteUnseenLifecycle tells what the rows leave out.
func (s *selection) noteUnseenLifecycle() {
	var untimed latency.Untimed
	unplaced := ""
	place := func(parent string) {
		if top, _, _ := strings.Cut(parent, ":"); top != "root" && event.IsClusterID(top) {
			unplaced = max(unplaced, parent)
		}
	}
	s.Lifecycle.Cells(func(c lifecycle.Cell) {
		if latency.Within(c.Parent, s.Workspace) {
			c.Changes.AddUntimedTo(&untimed, s.since)
		} else {
			place(c.Parent)
		}
	})
	for _, o := range s.Lifecycle.Unsettled {
		if !o.Within(s.Workspace) {
			place(o.Parent)
		}
	}
	s.noteUntimed(untimed, s.LifecycleUncertainty())
	if lost := untimed[event.Unwatched].Count; lost > 0 {
		s.noteGap("%d were pending when their export or shard went out of sight, and may wait still", lost)
	}
	if unplaced != "" {
		s.noteGap("the paths of some workspaces, such as %s, are not known, so --workspace leaves them out", unplaced)
	}
}

// HasLifecycle reports whether any workspace or binding was created or deleted during the run.
func HasLifecycle(store *lifecycle.Store) (has bool) {
	store.Cells(func(lifecycle.Cell) { has = true })
	return has
}
