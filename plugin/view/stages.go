package view

import (
	"cmp"
	"maps"
	"slices"

	"github.com/kcp-metrics/kubectl-kcp-metrics/format"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/latency"
)

// Stages splits the time that a tenant waits into the agent's share and the provider's.
var Stages = define(spec[stageRecord, stageRow]{
	View: View{
		Name: "stages", Help: "where the time of a change goes: to the agent, or to the provider", By: []string{"stage"},
		Areas: []event.Area{event.AreaSync},
	},
	records: stageRecords,
	names: []nameColumn[stageRecord]{
		{Column: textColumn("workspace", format.Always, "the workspace's path, or its cluster id where the path is not known"), of: func(rec stageRecord) string { return rec.workspace }},
		{Column: textColumn("resource", format.Always, "the resource, as kcp names it"), of: func(rec stageRecord) string { return rec.Resource }, required: true},
		{Column: textColumn("service", format.Always, "the service cluster's context, or the sync target"), of: func(rec stageRecord) string { return rec.Service }, required: true},
		{Column: textColumn("source", format.Wide, "watch or logs; their samples are never merged"), of: func(rec stageRecord) string { return string(rec.Source) }, splitsRows: true, notGroupable: true},
		{Column: textColumn("stage", format.Always, "pickup, copy, provider, status, cleanup or total"), of: func(rec stageRecord) string { return rec.stage.String() }, splitsRows: true},
	},
	add: addStage,
	columns: []column[stageRow]{
		col("count", format.Count, format.Always, "changes that were seen to pass the stage", func(r *stageRow) format.Value { return format.NumIf(r.samples.Latency.Count(), r.seen) }),
		stageQuantile("p50", "their median time in it", 0.5, format.Always),
		stageQuantile("p99", "their 99th percentile", 0.99, format.Always),
		stageQuantile("max", "the slowest of them", 1, format.Wide),
		col("pending", format.Count, format.Always, "changes that wait in it", func(r *stageRow) format.Value { return format.NumIf(r.pending, r.seen) }).current(),
		col("oldest", format.Seconds, format.Always, "the age of the oldest of them", func(r *stageRow) format.Value { return r.oldest }).maxOver("pending").current().lowerBound(),
		col("dropped", format.Count, format.IfNonZero, "changes that could no longer arrive", func(r *stageRow) format.Value { return format.NumIf(r.troubles.Dropped, r.seen) }),
		col("dropped_max", format.Seconds, format.Wide, "the longest that a dropped change had waited", func(r *stageRow) format.Value {
			return format.NumIf(r.troubles.DroppedMax, r.troubles.Dropped > 0)
		}).maxOver("dropped"),
		col("untimed", format.Count, format.IfNonZero, "changes that gave no sample", func(r *stageRow) format.Value { return format.NumIf(r.untimed(), r.seen && !r.changesOnly) }),
		col("untimed_max", format.Seconds, format.Wide, "the longest that one is known to have waited", func(r *stageRow) format.Value {
			return format.NumIf(max(r.troubles.Untimed.Total().AtLeast.Seconds(), r.samples.UntimedMax), r.untimed() > 0)
		}).maxOver("untimed"),
		col("untimed_at_most", format.Seconds, format.Wide, "the longest that one may have waited during the run", func(r *stageRow) format.Value {
			return format.NumIf(max(r.troubles.Untimed.Total().AtMost.Seconds(), r.samples.UntimedMax), r.untimed() > 0)
		}).maxOver("untimed"),
	},
	noTotal:     true,
	postProcess: postProcessStages,
})

func stageQuantile(name, help string, q float64, show format.Visibility) column[stageRow] {
	c := col(name, format.Seconds, show, help, func(r *stageRow) format.Value { return format.NumIf(r.samples.Latency.Quantile(q)) })
	c.UntimedBound = "untimed_at_most"
	return c.quantileOf(q, "count", "oldest", "dropped_max", "untimed_max")
}

// stageRecord is one thing that is known of a stage in a workspace: that it is synced, a cell's changes, or an object that waits.
type stageRecord struct {
	event.Scope
	workspace string
	stage     event.Stage
	// seen says that the source can tell the stage.
	seen bool
	cell *latency.Cell
	// waited is known if the record is an object that waits.
	waited format.Value
}

type stageRow struct {
	seen, changesOnly bool
	samples           latency.StageSamples
	troubles          latency.Troubles
	pending           int
	oldest            format.Value
}

func (r *stageRow) untimed() int { return r.troubles.Untimed.Total().Count + r.samples.Untimed }

// stageSight is which stages a source can tell, and what to say if that is not all of them.
type stageSight struct {
	stages []event.Stage
	note   string
}

var (
	fullSight    = &stageSight{stages: []event.Stage{event.StagePickup, event.StageCopy, event.StageProvider, event.StageStatus, event.StageCleanup, event.StageTotal}}
	kcpOnlySight = &stageSight{[]event.Stage{event.StagePickup, event.StageTotal}, "where only kcp is seen, only pickup and total are known; add the service cluster with --service-context"}
	logSight     = &stageSight{[]event.Stage{event.StageCopy, event.StageStatus}, "a syncer's log tells only copy and status"}
	olderSight   = &stageSight{[]event.Stage{event.StageCopy, event.StageStatus}, "this recording is of an older release, and tells only copy, with the pickup in it, and status; record it again"}
)

// inPlaceStages are the only ones that a change has if it is answered in place.
var inPlaceStages = []event.Stage{event.StageProvider, event.StageTotal}

func (s *selection) stageSightOf(source event.LatencySource, kcpOnly bool) *stageSight {
	switch {
	case source == event.FromLogs:
		return logSight
	case kcpOnly:
		return kcpOnlySight
	case s.Sync.WithoutStages:
		return olderSight
	}
	return fullSight
}

func stageRecords(s *selection, yield func(stageRecord)) {
	notes := map[string]bool{}
	// emit yields a record for each of some stages, or for all.
	emit := func(w *latency.Workspace, rec stageRecord, kcpOnly bool, stages []event.Stage) {
		if w == nil || !latency.Within(w.Name(), s.Workspace) {
			return
		}
		sight := s.stageSightOf(rec.Source, kcpOnly)
		if sight.note != "" {
			notes[sight.note] = true
		}
		rec.workspace = ancestorAt(w.Name(), s.Depth)
		for _, rec.stage = range stages {
			rec.seen = slices.Contains(sight.stages, rec.stage)
			yield(rec)
		}
	}
	for _, w := range s.Sync.Workspaces {
		workspaceRecords(w, func(rec syncRecord) {
			switch {
			case rec.cell != nil || rec.condition != "":
			case rec.inPlace || rec.InPlace():
				emit(w, stageRecord{Scope: rec.Scope}, false, inPlaceStages)
			default:
				emit(w, stageRecord{Scope: rec.Scope}, slices.Contains(rec.watched, pickup), fullSight.stages)
			}
		})
		for _, cell := range w.Cells {
			if cell.InPlace() {
				emit(w, stageRecord{Scope: cell.Scope, cell: cell}, false, inPlaceStages)
			} else if cell.Op != event.Upsync {
				emit(w, stageRecord{Scope: cell.Scope, cell: cell}, cell.Service == "", fullSight.stages)
			}
		}
		for _, c := range w.Conditions {
			if c.State == event.Terminating && !c.InPlace() {
				emit(w, stageRecord{Scope: c.Scope, waited: age(s.Now.Sub(c.Since), c.LowerBound)}, false, []event.Stage{event.StageCleanup})
			}
		}
	}
	for key, since := range s.Sync.Unanswered {
		if key.InPlace() { // it is not known to be owed a status
			continue
		}
		emit(s.Sync.Workspaces[key.Cluster], stageRecord{Scope: key.Scope, waited: age(s.Now.Sub(since), false)}, false, []event.Stage{event.StageProvider, event.StageTotal})
	}
	for _, note := range slices.Sorted(maps.Keys(notes)) {
		s.noteGap("%s", note)
	}
}

func addStage(s *selection, r *stageRow, rec stageRecord) {
	if !rec.seen {
		return
	}
	r.seen, r.changesOnly = true, s.Sync.ChangesOnly
	if rec.waited.Known() {
		r.pending, r.oldest = r.pending+1, longer(r.oldest, rec.waited)
	}
	cell := rec.cell
	if cell == nil {
		return
	}
	cell.AddStageTo(&r.samples, rec.stage, s.since)
	stage, whole := s.Sync.WholeStage(cell)
	if cell.InPlace() { // a round trip is the whole of both its stages
		stage = rec.stage
	}
	inTotal := rec.stage == event.StageTotal && cell.Op != event.Delete
	// A create that gave no sample may have waited in either of its stages.
	if stage != rec.stage && !inTotal && (whole || rec.stage != event.StagePickup) {
		return
	}
	if whole && stage == rec.stage {
		samples := latency.Samples{Latency: r.samples.Latency}
		cell.AddTo(&samples, &r.troubles, s.since)
		r.samples.Latency = samples.Latency
	} else if cell.Op != event.Status { // a status that gave no sample has made untimed the totals that it ends
		cell.AddTo(nil, &r.troubles, s.since)
	}
	for c := range cell.Pending {
		if inTotal || cell.InPlace() || s.Sync.StageOf(c) == rec.stage {
			r.pending, r.oldest = r.pending+c.Count(), longer(r.oldest, age(c.Age(s.Now), c.LowerBound))
		}
	}
}

func postProcessStages(s *selection, table *format.Table) {
	// The stage is the last of the naming columns. Ranks sort from the highest, so the first stage gets that.
	stageAt, sourceAt := format.Find(table.Columns, "stage"), format.Find(table.Columns, "source")
	var counted [event.StageCount]bool
	for _, row := range table.Rows {
		stage, _ := event.StageNamed(row[stageAt].Text)
		row[stageAt] = format.Ranked(stage.String(), -float64(stage))
		counted[stage] = counted[stage] || table.Cell(row, "count").Number > 0
		if row[sourceAt].Text != table.Rows[0][sourceAt].Text {
			table.Columns[sourceAt].Show = format.Always
		}
	}
	slices.SortStableFunc(table.Rows, func(a, b format.Row) int {
		byNames := slices.CompareFunc(a[:stageAt], b[:stageAt], func(a, b format.Value) int { return cmp.Compare(a.Text, b.Text) })
		return cmp.Or(byNames, cmp.Compare(b[stageAt].Number, a[stageAt].Number))
	})
	switch {
	case counted[event.StageCopy] && !counted[event.StageProvider] && len(s.gaps) == 0:
		s.note("no status has followed a change yet, so provider and total have no samples")
	case len(table.Rows) > 0:
	case s.Workspace != "":
		s.note("no workspace at or below %s is synced; check --workspace", s.Workspace)
	default:
		s.explainEmpty(event.AreaSync, "no change has been seen yet", "this input holds no stages; they come from a cluster, a recording or a syncer's log")
	}
}
