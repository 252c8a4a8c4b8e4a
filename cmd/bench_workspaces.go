package cmd

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kcp-metrics/kubectl-kcp-metrics/format"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kcp"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/load"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/view"
)

// mostWorkspaces bounds --count.
const mostWorkspaces = 1_000_000

type benchWorkspacesOptions struct {
	benchOptions
	rate          float64
	bind          []string
	workspaceType string
	workspaces    load.Workspaces
}

func newBenchWorkspaces(g *globals) *cobra.Command {
	o := &benchWorkspacesOptions{benchOptions: newBenchOptions(g)}
	c := &cobra.Command{
		Use:   "workspaces --workspace PARENT",
		Short: "Create, bind and delete workspaces at a rate, and time kcp's own work.",
		Long:  "Each of the three is a step, which begins when the one before has finished. It needs no service cluster.",
		Example: `  kubectl kcp-metrics bench workspaces --workspace root:test --count 30 --rate 1
  kubectl kcp-metrics bench workspaces --workspace root:test --count 1000 --rate 5 --fan-out 10 --bind root:provider:example.com`,
		Args: takes(0, 0),
		RunE: func(c *cobra.Command, _ []string) error {
			if err := o.complete(c); err != nil {
				return err
			}
			return o.bench(c.Context(), o, 0)
		},
	}
	f := c.Flags()
	f.SortFlags = false
	f.IntVar(&o.workspaces.Count, "count", 10, "the workspaces to make")
	f.Float64Var(&o.rate, "rate", 1, "the writes a second")
	f.StringArrayVar(&o.bind, "bind", nil, "bind each to the APIExport `PATH:NAME`; repeatable")
	f.IntVar(&o.workspaces.FanOut, "fan-out", 0, "make a tree with up to `N` children in each workspace; without it, all are children of the parent")
	f.StringVar(&o.workspaceType, "type", "", "their WorkspaceType, as `PATH:NAME`; without it, the parent's default")
	g.completePath(c, "bind")
	g.completePath(c, "type")
	o.addFlags(c, "make the workspaces below `PARENT`")
	return c
}

func (o *benchWorkspacesOptions) complete(c *cobra.Command) (err error) {
	switch {
	case o.workspaces.Count < 1 || o.workspaces.Count > mostWorkspaces:
		return fmt.Errorf("--count %d: give a number from 1 to %d", o.workspaces.Count, mostWorkspaces)
	case o.workspaces.FanOut < 0:
		return errors.New("--fan-out is negative; give a number such as 10")
	case o.workspaceType != "":
		o.workspaces.Type, err = fullRef("--type", o.workspaceType)
		if err != nil {
			return err
		}
	}
	for _, text := range slices.Compact(slices.Sorted(slices.Values(o.bind))) {
		export, err := fullRef("--bind", text)
		if err != nil {
			return err
		}
		o.workspaces.Bind, o.sources.exports = append(o.workspaces.Bind, export), append(o.sources.exports, text)
	}
	if err := checkRate(o.rate); err != nil {
		return err
	}
	return o.benchOptions.complete(c, view.Steps, view.Lifecycle, view.Cost)
}

func fullRef(flag, text string) (kcp.Ref, error) {
	ref, err := kcp.ParseRef(text)
	if err != nil || ref.Workspace == "" {
		return ref, fmt.Errorf("%s %q is not PATH:NAME, with the path of the workspace that holds it", flag, text)
	}
	return ref, nil
}

func (o *benchWorkspacesOptions) collections() []load.Collection { return o.workspaces.Collections() }

func (o *benchWorkspacesOptions) prepare(b *bench) (plan []string, err error) {
	o.workspaces.Client, o.workspaces.ID = b.client, b.id
	b.monitor.Read(func(s *monitor.Snapshot) {
		if !s.Lifecycle.Sight.Sees(event.WorkspaceKind) {
			err = errors.New("workspaces cannot be watched, so nothing would be measured; `kubectl kcp-metrics doctor` prints the rights")
		}
	})
	if err == nil {
		err = o.workspaces.Check(b.ctx)
	}
	shape, pace := "in "+o.query.Workspace, format.PerSecond.Format(o.rate)+" a second"
	if o.workspaces.FanOut > 0 {
		shape = fmt.Sprintf("as a tree below %s, with up to %d children each", o.query.Workspace, o.workspaces.FanOut)
	}
	plan = []string{fmt.Sprintf("make %d workspaces %s, named %sN and labelled %s=%s, at %s", o.workspaces.Count, shape, b.id.Prefix(), load.Label, b.id, pace)}
	if len(o.bind) > 0 {
		plan = append(plan, fmt.Sprintf("bind each to %s, at %s", strings.Join(o.bind, " and "), pace))
	}
	return plan, err
}

func (o *benchWorkspacesOptions) send(b *bench) error {
	backlog := func(s *monitor.Snapshot, _ int) (waiting int) {
		for _, object := range s.Lifecycle.Unsettled {
			if strings.HasPrefix(object.Name, b.id.Prefix()) {
				waiting++
			}
		}
		return waiting
	}
	step := func(name string, writes []load.Write) (drained bool) {
		return len(writes) == 0 || b.step(event.StepBegan{Step: name, Rate: o.rate}, &load.Schedule{Rate: o.rate, Count: len(writes)}, load.InOrder(writes), backlog)
	}
	if step("create", o.workspaces.Creates(b.ctx)) && step("bind", o.workspaces.Binds()) && !o.keep {
		step("delete", o.workspaces.Deletes())
	}
	return nil
}
