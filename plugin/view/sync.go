package view

import (
	"slices"
	"strings"

	"github.com/kcp-metrics/kubectl-kcp-metrics/format"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/latency"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/series"
)

// Sync is the latency of changes, per workspace.
var Sync = define(spec[syncRecord, syncRow]{
	View: View{
		Name: "sync", Help: "how long changes take to sync, and what is waiting", By: []string{"workspace"},
		Areas: []event.Area{event.AreaSync},
		Reads: monitor.IsServeFamily,
	},
	records:     syncRecords,
	names:       syncNames,
	add:         addSync,
	columns:     syncColumns,
	sortBy:      []string{"state", "oldest", "failing", "terminating", "drifted", "orphaned", "down_p99", "round_trip_p99"},
	postProcess: postProcessSync,
})

var syncNames = []nameColumn[syncRecord]{
	{Column: textColumn("workspace", format.Always, "the workspace's path, or its cluster id where the path is not known"), of: func(rec syncRecord) string { return rec.workspace }},
	{
		Column: format.Column{Name: "cluster", Show: format.Wide, Volatile: true, Help: "the logical cluster's id"},
		of:     func(rec syncRecord) string { return rec.Cluster }, impliedBy: []string{"workspace"}, notGroupable: true,
	},
	{Column: textColumn("op", format.Always, "create, update, delete or status; round_trip in place; that and pickup on kcp's side alone"), of: func(rec syncRecord) string { return rec.op }, required: true},
	{Column: textColumn("resource", format.Always, "the resource, as kcp names it"), of: func(rec syncRecord) string { return rec.Resource }, required: true},
	{Column: textColumn("service", format.Always, "the service cluster's context, or the sync target"), of: func(rec syncRecord) string { return rec.Service }, required: true},
	{Column: textColumn("source", format.Wide, "watch, logs or metrics; their samples are never merged"), of: func(rec syncRecord) string { return string(rec.Source) }, splitsTotals: true, notGroupable: true},
}

var syncColumns = slices.Concat(
	[]column[syncRow]{
		stateColumn(),
		col("objects", format.Count, format.Minor, "objects that are synced", func(r *syncRow) format.Value { return format.NumIf(r.objects, r.reportsObjects) }).current(),
	},
	latencyColumns(down, "down", latencyWords{"CHANGES", "DOWN", "kcp to service cluster"}, "creates, updates and deletes that reached the service cluster"),
	latencyColumns(up, "up", latencyWords{"STATUSES", "UP", "status back to kcp"}, "status changes that reached kcp"),
	latencyColumns(pickup, "pickup", latencyWords{"CREATES", "NOTICED", "create until the agent has seen it"}, "creates that got the agent's finalizer, where only kcp is seen"),
	latencyColumns(roundTrip, "round_trip", latencyWords{"ANSWERS", "ANSWER", "spec change until its status"},
		"spec changes that a controller answered in place, or that a status change followed where only kcp is seen"),
	[]column[syncRow]{
		col("pending", format.Count, format.Always, "changes that have not arrived", func(r *syncRow) format.Value { return format.NumIf(r.pending, r.reportsPending) }).current(),
		col("oldest", format.Seconds, format.Always, "the age of the oldest pending change", func(r *syncRow) format.Value { return r.oldest }).maxOver("pending").current().lowerBound(),
		failingColumn(),
		conditionColumn(event.Terminating, "objects that are being deleted, and that finalizers hold"),
		conditionColumn(event.Drifted, "copies on which someone other than the syncer changed a synced field"),
		conditionColumn(event.Orphaned, "copies whose origin has gone"),
		col("dropped", format.Count, format.IfNonZero, "changes that could no longer arrive", func(r *syncRow) format.Value { return format.NumIf(r.troubles.Dropped, r.reportsPending) }),
		col("dropped_max", format.Seconds, format.Minor, "the longest that a dropped change had waited", func(r *syncRow) format.Value {
			if r.hidesDroppedWait {
				return age(0, true)
			}
			return format.NumIf(r.troubles.DroppedMax, r.troubles.DroppedMax > 0 || r.troubles.Dropped > 0)
		}).maxOver("dropped"),
		col("untimed", format.Count, format.IfNonZero, "changes that gave no sample; a note says why", func(r *syncRow) format.Value {
			return format.NumIf(r.troubles.Untimed.Total().Count+r.untimed, r.reportsUntimed)
		}),
		col("untimed_max", format.Seconds, format.Wide, "the longest that an untimed change is known to have waited", func(r *syncRow) format.Value {
			if r.hidesUntimedWait {
				return age(0, true)
			}
			return format.NumIf(r.troubles.Untimed.Total().AtLeast.Seconds(), len(r.troubles.Untimed) > 0)
		}).maxOver("untimed"),
		col("untimed_at_most", format.Seconds, format.Wide, "the longest that one may have waited during the run", func(r *syncRow) format.Value {
			return format.NumIf(r.troubles.Untimed.Total().AtMost.Seconds(), len(r.troubles.Untimed) > 0)
		}).maxOver("untimed"),
		col("syncer_wait", format.Seconds, format.Wide, "beside round trips in place, the longest that another pending, dropped or untimed change may have waited", func(r *syncRow) format.Value {
			if !r.hasInPlaceChanges {
				return format.Value{}
			}
			return r.syncers.longest()
		}).lowerBound(),
		col("errors", format.Count, format.IfNonZero, "passes that failed, as a log or Warning Events tell; Events leave out repeats after the 25th", func(r *syncRow) format.Value {
			return format.NumIf(r.troubles.Errors, r.source == event.FromLogs || r.knowsFailures() || r.troubles.Errors > 0)
		}),
		col("retries", format.Count, format.IfNonZero, "passes that tried again (logs only)", func(r *syncRow) format.Value { return format.NumIf(r.troubles.Retries, r.source == event.FromLogs) }),
	},
	splitColumns(down, "down"), splitColumns(up, "up"),
	[]column[syncRow]{
		col("upsync_count", format.Count, format.IfNonZero, "upsync passes, which log no end and so have no latency (logs only)", func(r *syncRow) format.Value { return r.count(upsync) }).header("UPSYNCS"),
		col("upsync_wait_p99", format.Seconds, format.Minor, "their wait in the queue", func(r *syncRow) format.Value { return r.quantile(upsync, 0.99) }).quantileOf(0.99, "upsync_count"),
		col("trend", format.Text, format.OnScreen, "the p99 over the window, in top", (*syncRow).trend).header("P99-TREND"),
	},
)

func stateColumn() column[syncRow] {
	c := col("state", format.Text, format.Always,
		"stalled (a change has waited 5 s), slow (a p99 or a wait over 1 s), unknown (evidence is missing), ok, or idle (shown as no-changes: nothing has tried sync)", (*syncRow).state)
	c.Waits, c.Words = []string{"oldest"}, map[string]string{"idle": "no-changes"}
	return c.withValues(syncStates...).current()
}

func failingColumn() column[syncRow] {
	c := col(string(event.Failing), format.Count, format.IfTrouble, "objects whose passes fail now, as the syncer's Warning Events tell", func(r *syncRow) format.Value {
		failing := format.NumIf(r.conditions[event.Failing], r.knowsFailures() || r.conditions[event.Failing] > 0)
		failing.AtLeast = failing.Known() && r.missesFailures
		failing.Inapplicable = r.inPlace && !r.seesFailures && !r.missesFailures
		return failing
	})
	c.Needs = "the workspace's Events; its binding must accept the export's claim of them"
	return c.current().lowerBound()
}

func conditionColumn(state event.ObjectState, help string) column[syncRow] {
	return col(string(state), format.Count, format.IfTrouble, help, func(r *syncRow) format.Value {
		knownInPlace := state == event.Terminating && r.inPlace && !r.watched[pickup] // with only kcp in sight, those of a syncer are not counted
		return format.NumIf(r.conditions[state], r.reportsConditions || knownInPlace || r.conditions[state] > 0)
	}).current()
}

// latencyWords are what a person is shown of one direction: the header of its count, how those of its quantiles start, and what they time.
type latencyWords struct{ count, quantiles, meaning string }

func latencyColumns(d direction, prefix string, words latencyWords, help string) []column[syncRow] {
	quantile := func(suffix, help string, q float64, show format.Visibility) column[syncRow] {
		c := col(prefix+"_"+suffix, format.Seconds, show, help, func(r *syncRow) format.Value { return r.quantile(d, q) })
		c.Follows, c.UntimedBound = prefix+"_count", "untimed_at_most"
		c.Legend = words.quantiles + ": " + words.meaning
		if d != roundTrip {
			c.OwnWait = "syncer_wait"
		}
		return c.header(words.quantiles+"-"+strings.ToUpper(suffix)).quantileOf(q, prefix+"_count", "oldest", "dropped_max", "untimed_max")
	}
	return []column[syncRow]{
		col(prefix+"_count", format.Count, format.Minor, help, func(r *syncRow) format.Value { return r.count(d) }).header(words.count),
		quantile("p50", "their median latency", 0.5, format.Minor),
		quantile("p99", "their 99th percentile", 0.99, format.IfAny),
		quantile("max", "the slowest of them", 1, format.Wide),
	}
}

func splitColumns(d direction, prefix string) []column[syncRow] {
	part := func(name, help string, q float64, of func(*latency.Samples) *latency.Dist) column[syncRow] {
		return col(prefix+"_"+name, format.Seconds, format.Wide, help+" (logs only)", func(r *syncRow) format.Value {
			if r.stats[d] == nil {
				return format.Value{}
			}
			return format.NumIf(of(r.stats[d]).Quantile(q))
		}).quantileOf(q, prefix+"_count")
	}
	wait := func(s *latency.Samples) *latency.Dist { return &s.Wait }
	work := func(s *latency.Samples) *latency.Dist { return &s.Work }
	return []column[syncRow]{
		part("wait_p50", "the median time before the pass that synced a change", 0.5, wait),
		part("wait_p99", "its 99th percentile", 0.99, wait),
		part("work_p50", "the median length of that pass", 0.5, work),
		part("work_p99", "its 99th percentile", 0.99, work),
	}
}

// trySync tells how to learn whether sync works, when nothing changes by itself.
const trySync = "to try sync now, run `kubectl kcp-metrics bench sync -f FILE --workspace PATH --objects 1 --for 5s`"

func postProcessSync(s *selection, table *format.Table) {
	if len(table.Totals) > 1 {
		table.Columns[format.Find(table.Columns, "source")].Show = format.Always
	}
	for _, h := range s.Histograms {
		if !slices.ContainsFunc(s.targets, func(t *series.Target) bool { return t.Families[h.Family] != nil }) {
			s.note("no target has the histogram %s yet; `kubectl kcp-metrics dump metrics` lists the families", h.Family)
		}
	}
	switch {
	case len(table.Totals) == 0 && s.Workspace != "":
		s.note("no workspace at or below %s is synced; check --workspace", s.Workspace)
	case len(table.Totals) == 0:
		s.explainEmpty(event.AreaSync, "no change has been seen yet", "this input holds no sync latency; that comes from a cluster, a recording, a syncer's log or --latency-metric")
	case slices.ContainsFunc(table.Totals, func(total format.Row) bool { return table.Cell(total, "state").Text != "idle" }):
	case s.Window > 0 && s.Now.Sub(s.Start) > s.Window:
		s.note("no change has been seen in the last %s; %s", format.Seconds.Format(s.Window.Seconds()), trySync)
	default:
		s.note("no change has been seen yet; %s", trySync)
	}
}
