package view

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/kcp-metrics/kubectl-kcp-metrics/format"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/series"
)

const (
	queueDepth   = "workqueue_depth"
	queueAdds    = "workqueue_adds_total"
	queueRetries = "workqueue_retries_total"
	queueWait    = "workqueue_queue_duration_seconds"
	queueWork    = "workqueue_work_duration_seconds"
)

// controllerFamilies starts with those that can count a controller's passes, best first.
var controllerFamilies = []string{reconcileTime, queueWork, reconciles, queueDepth, queueAdds, queueRetries, queueWait}

// Controllers is the work queues and their controllers.
var Controllers = define(spec[controllerRecord, controllerRow]{
	View: View{
		Name: "controllers", Help: "work queues and controllers", Areas: []event.Area{event.AreaMetrics}, By: []string{"component", "controller"},
		Reads: oneOf(append([]string{series.StartTime}, controllerFamilies...)...),
	},
	records: controllerRecords,
	names: []nameColumn[controllerRecord]{
		componentName(format.Minor, func(rec controllerRecord) string { return rec.target.Name }),
		{Column: textColumn("controller", format.Always, "the queue or controller; those of single workspaces are folded into quota-* and gc-*"), of: func(rec controllerRecord) string { return rec.controller }},
	},
	add: addController,
	columns: []column[controllerRow]{
		col("queues", format.Count, format.Wide, "the queues in this row", func(r *controllerRow) format.Value { return format.NumIf(r.queues, r.queues > 0) }),
		col("depth", format.Count, format.Always, "items waiting; replicas count once; a lower bound where a component exports no queue", (*controllerRow).knownDepth).lowerBound(),
		col("passes", format.PerSecond, format.IfAny, "reconciles, or items worked on, a second", func(r *controllerRow) format.Value { return known(r.passes.Rate) }),
		col("count", format.Count, format.Minor, "those in all", func(r *controllerRow) format.Value { return known(r.passes.Increase) }),
		col("busy", format.Seconds, format.Always, "the time spent on them", func(r *controllerRow) format.Value { return known(r.work.Total) }),
		col("adds", format.PerSecond, format.Wide, "items queued a second", func(r *controllerRow) format.Value { return known(r.adds.Rate) }),
		col("wait_p50", format.Seconds, format.Wide, "the median wait in the queue", func(r *controllerRow) format.Value { return bucketQuantile(r.wait, 0.5) }).quantileOf(0.5, "count"),
		col("wait_p99", format.Seconds, format.Always, "its 99th percentile; a queue's buckets grow tenfold, so this is rough", func(r *controllerRow) format.Value { return bucketQuantile(r.wait, 0.99) }).quantileOf(0.99, "count"),
		col("work_p50", format.Seconds, format.Wide, "the median time of a pass", func(r *controllerRow) format.Value { return r.workQuantile(0.5) }).quantileOf(0.5, "count"),
		col("work_p99", format.Seconds, format.Always, "its 99th percentile", func(r *controllerRow) format.Value { return r.workQuantile(0.99) }).quantileOf(0.99, "count"),
		col("retries", format.Count, format.Minor, "items queued again", func(r *controllerRow) format.Value { return known(r.retries.Increase) }),
		col("errors", format.Count, format.IfAny, "reconciles that failed (controller-runtime only)", func(r *controllerRow) format.Value { return known(r.results.errors.Increase) }),
	},
	sortBy:      []string{"busy", "depth"},
	postProcess: postProcessControllers,
})

// backlogDepth is the depth from which a queue is behind. A scrape often catches a few items in a healthy one.
const backlogDepth = 10

func postProcessControllers(s *selection, table *format.Table) {
	noteIfEmpty("no target has work queue or controller-runtime metrics"+lookedFor(controllerFamilies...))(s, table)
	for _, t := range s.targets {
		if hidesQueues(t) {
			s.note("%s exports no queue metrics, so its depth and waits are unknown, and no total has them; its busy time shows its load", t.Name)
		}
	}
	// Queues that are behind come before the busiest, as a controller that hangs adds no busy time.
	depth := format.Find(table.Columns, "depth")
	backlog := func(v *format.Value) float64 {
		if v.Number < backlogDepth {
			return 0
		}
		return v.Number
	}
	deepestFirst := func(a, b *format.Value) int { return cmp.Compare(backlog(b), backlog(a)) }
	if table.Packed != nil {
		table.Packed.SortFunc(depth, deepestFirst)
		return
	}
	slices.SortStableFunc(table.Rows, func(a, b format.Row) int { return deepestFirst(&a[depth], &b[depth]) })
}

// hidesQueues reports whether a target has controllers and does not export their queues, as api-syncagent v0.5.
func hidesQueues(t *series.Target) bool {
	return t.Families[queueDepth] == nil && (t.Families[reconciles] != nil || t.Families[reconcileTime] != nil)
}

type controllerRecord struct {
	series.Reading
	target             *series.Target
	family, controller string
	// countsPasses is true for one family of each controller.
	countsPasses bool
	// separateDepth says that the controller's depth is worked out alone before it is added to the others':
	// replicas repeat it, or it is negative and counts as 0.
	separateDepth bool
}

type controllerRow struct {
	queues                      int
	depth                       replicatedGauge
	adds, retries, passes, work series.Reading
	workFamily                  commonText
	wait                        series.Histogram
	results                     traffic
	// hiddenQueue says that depth lacks the queue of one of the row's controllers.
	hiddenQueue bool
}

// knownDepth is a lower bound where a queue is hidden, and unknown if that bound is 0.
func (r *controllerRow) knownDepth() format.Value {
	depth := r.depth.value()
	if r.hiddenQueue && depth.Number == 0 {
		return format.Value{}
	}
	depth.AtLeast = r.hiddenQueue
	return depth
}

// workQuantile is unknown where a row mixes two families, as their buckets differ.
func (r *controllerRow) workQuantile(q float64) format.Value {
	if r.workFamily.differ {
		return format.Value{}
	}
	return bucketQuantile(r.work.Buckets, q)
}

func controllerRecords(s *selection, yield func(controllerRecord)) {
	for _, t := range s.targets {
		passesFrom := passFamilies(s, t)
		negative := negativeDepths(s, t)
		hasReplicas := slices.ContainsFunc(s.targets, func(other *series.Target) bool { return other != t && other.Group == t.Group })
		for _, family := range controllerFamilies {
			for r := range s.read(t, family) {
				rec := controllerRecord{Reading: r, target: t, family: family, controller: controllerOf(r)}
				rec.countsPasses = passesFrom(rec.controller) == family
				_, isNegative := negative[rec.controller]
				rec.separateDepth = hasReplicas || isNegative
				// controller-runtime times each pass twice, and its own buckets are the finer.
				if family != queueWork || rec.countsPasses {
					yield(rec)
				}
			}
		}
		for _, controller := range slices.Sorted(maps.Keys(negative)) {
			s.note("%s: %s of %s is %g, which no queue can hold; it counts as 0", t.Name, queueDepth, controller, negative[controller])
		}
	}
}

func controllerOf(r series.Reading) string { return foldQueue(r.Labels.Get("controller", "name")) }

// passFamilies returns a function that names the best family for counting a controller's passes.
func passFamilies(s *selection, t *series.Target) func(controller string) string {
	present := slices.DeleteFunc([]string{reconcileTime, queueWork, reconciles}, func(family string) bool { return t.Families[family] == nil })
	if len(present) == 0 {
		return func(string) string { return "" }
	}
	best, last := map[string]string{}, len(present)-1
	for _, family := range slices.Backward(present[:last]) {
		for r := range s.read(t, family) {
			best[controllerOf(r)] = family
		}
	}
	return func(controller string) string { return cmp.Or(best[controller], present[last]) }
}

// negativeDepths returns the controllers whose series of depth add up to less than 0, with that sum.
func negativeDepths(s *selection, t *series.Target) map[string]float64 {
	depths := map[string]float64{}
	for r := range s.read(t, queueDepth) {
		if r.Value.Value < 0 {
			depths[controllerOf(r)] = 0
		}
	}
	if len(depths) == 0 {
		return nil
	}
	for r := range s.read(t, queueDepth) {
		if _, suspect := depths[controllerOf(r)]; suspect {
			depths[controllerOf(r)] += r.Value.Value
		}
	}
	maps.DeleteFunc(depths, func(_ string, depth float64) bool { return depth >= 0 })
	return depths
}

// foldQueue gives one name to the queues that kcp before v0.32 has for each logical cluster.
func foldQueue(name string) string {
	kind, cluster, _ := strings.Cut(name, "-")
	if (kind == "quota" || kind == "gc") && (event.IsClusterID(cluster) || strings.HasPrefix(cluster, "system:")) {
		return kind + "-*"
	}
	return name
}

func addController(_ *selection, r *controllerRow, rec controllerRecord) {
	if rec.countsPasses {
		r.passes.Add(rec.Reading)
		r.hiddenQueue = r.hiddenQueue || hidesQueues(rec.target)
	}
	switch rec.family {
	case queueDepth:
		// Replicas are compared controller by controller, so that the total is the sum of the controllers.
		group := rec.target.Group
		if rec.separateDepth {
			group += "/" + rec.controller
		}
		r.depth.add(group, rec.target, rec.Value)
	case queueAdds:
		r.adds.Add(rec.Reading)
		if rec.Value.Known {
			r.queues++
		}
	case queueRetries:
		r.retries.Add(rec.Reading)
	case queueWait:
		r.wait.Add(rec.Buckets)
	case reconciles:
		r.results.count(rec.Reading)
	default:
		r.work.Add(rec.Reading)
		r.workFamily.add(rec.family)
	}
}
