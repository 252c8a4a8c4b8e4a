package view

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/format"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/series"
)

// Cost is what a workspace and a binding cost each shard.
var Cost = define(spec[*shardCost, shardCost]{
	View: View{
		Name: "cost", Help: "the memory and goroutines that each new workspace and binding added to its shard, and what deletes left",
		Areas: []event.Area{event.AreaMetrics}, By: []string{"shard"},
		Reads: oneOf(series.StartTime, series.LogicalClusters, series.Bindings, series.LiveHeap, series.Goroutines),
	},
	records: costRecords,
	names:   []nameColumn[*shardCost]{{Column: textColumn("shard", format.Always, "the shard's name"), of: func(c *shardCost) string { return c.name }}},
	add:     func(_ *selection, row *shardCost, c *shardCost) { *row = *c },
	columns: slices.Concat(
		[]column[shardCost]{
			shardGauge("workspaces", format.Count, format.Always, "the logical clusters that it holds, kcp's own included", series.LogicalClusters),
			shardGauge("bindings", format.Count, format.Always, "their APIBindings", series.Bindings),
			shardGauge("heap", format.Bytes, format.Minor, "the live heap at the last garbage collection", series.LiveHeap),
			shardGauge("goroutines", format.Count, format.Wide, "goroutines at the last scrape", series.Goroutines),
			loadChange("workspaces_added", format.Minor, "the workspaces that its largest rise added", func(c *shardCost) float64 { return c.Added.Workspaces }).header("ADDED"),
			loadChange("workspaces_removed", format.Minor, "how many fewer it holds than at the top of that rise", func(c *shardCost) float64 { return c.Removed.Workspaces }).header("REMOVED"),
			loadChange("bindings_added", format.Wide, "the bindings that the rise added", func(c *shardCost) float64 { return c.Added.Bindings }),
			loadChange("bindings_removed", format.Wide, "how many fewer it holds since", func(c *shardCost) float64 { return c.Removed.Bindings }),
		},
		costColumns("memory", "MEM", "live heap", format.Bytes, func(c *shardCost) *series.ResourceCost { return &c.Memory }),
		costColumns("goroutines", "GOR", "goroutines", format.Count, func(c *shardCost) *series.ResourceCost { return &c.Goroutines }),
	),
	sortBy:      []string{"workspaces"},
	noTotal:     true,
	postProcess: noteIfEmpty("no target counts its logical clusters, as a shard of kcp v0.29 or later does" + lookedFor(series.LogicalClusters)),
})

// shardCost is a shard, as one of its replicas shows it.
type shardCost struct {
	name    string
	replica *series.Target
	series.Cost
	// measured says that Cost is set.
	measured bool
}

func shardGauge(name string, unit format.Unit, show format.Visibility, help, family string) column[shardCost] {
	return col(name, unit, show, help, func(c *shardCost) format.Value { return known(gaugeOf(c.replica, family)) }).current()
}

func gaugeOf(t *series.Target, family string) series.Sum { return t.Sum(family, time.Time{}).Value }

func loadChange(name string, show format.Visibility, help string, of func(*shardCost) float64) column[shardCost] {
	family := series.LogicalClusters
	if strings.HasPrefix(name, "bindings") {
		family = series.Bindings
	}
	return col(name, format.Count, show, help, func(c *shardCost) format.Value {
		return format.NumIf(of(c), c.measured && c.replica.Families[family] != nil)
	})
}

// costColumns returns the estimates for one resource, each with its margin.
func costColumns(resource, short, what string, unit format.Unit, of func(*shardCost) *series.ResourceCost) (columns []column[shardCost]) {
	add := func(name, header string, show format.Visibility, help string, estimate func(*series.ResourceCost) series.Estimate) {
		columns = append(columns,
			col(name, unit, show, help, func(c *shardCost) format.Value { return known(estimate(of(c)).Value) }).header(header),
			col(name+"_margin", unit, format.Wide, "how far off that may be", func(c *shardCost) format.Value { return known(estimate(of(c)).Margin) }).header(header+" ±"))
	}
	add(resource+"_per_workspace", short+"/WS", format.Always, "the "+what+" that each new workspace added; with its bindings, if the two cannot be told apart",
		func(c *series.ResourceCost) series.Estimate { return c.PerWorkspace })
	add(resource+"_per_binding", short+"/BINDING", format.Minor, "the "+what+" that each new binding added",
		func(c *series.ResourceCost) series.Estimate { return c.PerBinding })
	add(resource+"_retained", short+"-RETAINED", format.Always, "the "+what+" in use after deletes, less that with as many workspaces and bindings before",
		func(c *series.ResourceCost) series.Estimate { return c.Retained })
	return columns
}

// costRecords yields each shard once. Its replicas hold the same objects, so it takes the one with the most goroutines, as the leader has.
func costRecords(s *selection, yield func(*shardCost)) {
	replicas := map[string][]*series.Target{}
	for _, t := range s.targets {
		for reading := range t.Read(series.LogicalClusters, s.since) {
			name := cmp.Or(reading.Labels.Get("shard"), t.Group, t.Name)
			replicas[name] = append(replicas[name], t)
			break
		}
	}
	for _, name := range slices.Sorted(maps.Keys(replicas)) {
		c := &shardCost{name: name, replica: slices.MaxFunc(replicas[name], func(a, b *series.Target) int {
			return cmp.Compare(gaugeOf(a, series.Goroutines).Value, gaugeOf(b, series.Goroutines).Value)
		})}
		c.Cost, c.measured = c.replica.Cost(s.since)
		if len(replicas[name]) > 1 {
			s.note("%s: its figures are those of %s, the busiest of %d processes that count its workspaces", name, c.replica.Name, len(replicas[name]))
		}
		for _, note := range c.notes() {
			s.note("%s: %s", name, note)
		}
		yield(c)
	}
}

// notes tells why estimates are missing, and how to read the others.
func (c *shardCost) notes() (notes []string) {
	switch {
	case c.replica.Saved:
		return []string{"a cost takes a run during which workspaces or bindings are created"}
	case !c.measured:
		return []string{"too early to tell a cost: a process's first minute is left out, and no later scrape is in the window"}
	case max(c.Added.Workspaces, c.Added.Bindings) < series.FewestChanged:
		return []string{fmt.Sprintf("too few changed to tell a cost: %s and %s were added, and it takes %d of either",
			counted(int(c.Added.Workspaces), "workspace"), counted(int(c.Added.Bindings), "binding"), series.FewestChanged)}
	case c.replica.Restarts > 0 && !c.replica.Alternates:
		notes = append(notes, "only the time since its last restart is used")
	}
	unknown := map[series.Doubt][]string{}
	for _, resource := range []struct {
		name string
		series.ResourceCost
	}{{"memory", c.Memory}, {"goroutines", c.Goroutines}} {
		for i, e := range []series.Estimate{resource.PerWorkspace, resource.PerBinding, resource.Retained} {
			unknown[e.Doubt] = append(unknown[e.Doubt], resource.name+[]string{" per workspace", " per binding", " retained"}[i])
		}
		if resource.WithBindings && resource.PerWorkspace.Value.Known {
			notes = append(notes, resource.name+" per workspace includes the bindings that came with each")
		}
		if retained := resource.Retained; retained.Value.Known && retained.Value.Value != 0 && retained.Value.Value <= retained.Margin.Value {
			notes = append(notes, resource.name+" retained is within its margin, or below 0: all may have been given back")
		}
	}
	for _, doubt := range slices.Sorted(maps.Keys(doubtTexts)) {
		if len(unknown[doubt]) > 0 {
			notes = append(notes, fmt.Sprintf("no %s: %s", strings.Join(unknown[doubt], ", "), doubtTexts[doubt]))
		}
	}
	return notes
}

var doubtTexts = map[series.Doubt]string{
	series.TooFewChanged:   fmt.Sprintf("too few changed to tell; it takes %d", series.FewestChanged),
	series.TooFewSamples:   "too few scrapes or garbage collections fell in the rise; create more, or more slowly",
	series.TooNoisy:        "use varied too much for other reasons; create more, on a quieter shard",
	series.Inseparable:     "bindings rose in step with workspaces; to tell them apart, bind in workspaces that exist",
	series.NoBaseline:      "the run did not see the shard with so few on the way up",
	series.NotSampledSince: "no garbage collection has run since the last change; one does within two minutes",
}
