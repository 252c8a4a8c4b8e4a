package cmd

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/clock"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/input"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/latency"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/view"
)

type dumpOptions struct {
	*options
	length time.Duration
}

func newDump(shared *options) *cobra.Command {
	o := &dumpOptions{options: shared}
	c := &cobra.Command{
		Use:   "dump [VIEW...]",
		Short: "Observe for a while, and print the views once.",
		Long:  viewList() + "\nWithout a view, it prints sync and components.",
		Example: `  kubectl kcp-metrics dump --service-context prod --for 30s
  kubectl kcp-metrics dump sync --by op -o json --from run.kcpm
  kubectl kcp-metrics dump --service-context prod --fail-if 'down_p99>2s'
  kubectl logs deploy/kcp-syncer-east | kubectl kcp-metrics dump --from -`,
		Args:              cobra.ArbitraryArgs,
		ValidArgsFunction: completeViews,
		RunE: func(c *cobra.Command, args []string) error {
			if err := o.complete(c, args); err != nil {
				return err
			}
			return o.run(c.Context(), c.Flags().Changed("for"))
		},
	}
	o.addClusterFlags(c)
	o.addFileFlags(c)
	c.Flags().DurationVar(&o.length, "for", 10*time.Second, "how long to observe; 0 takes one look, as views of state alone do")
	o.addQueryFlags(c)
	o.addOutputFlags(c)
	o.addGateFlag(c)
	c.AddCommand(newRaw(shared))
	return c
}

func (o *dumpOptions) complete(c *cobra.Command, args []string) error {
	if o.length < 0 {
		return errors.New("--for is negative; give a time such as 30s")
	}
	if err := cmp.Or(o.completeSources(c), o.completeViews(args, defaultViews()...)); err != nil {
		return err
	}
	if err := o.completeOutput(false); err != nil {
		return err
	}
	if !c.Flags().Changed("for") && !slices.ContainsFunc(o.needed(), func(v *view.View) bool { return !v.State }) {
		o.length = 0
	}
	o.live.Keep = o.keepFor(o.needed())
	return nil
}

func (o *dumpOptions) run(ctx context.Context, timed bool) error {
	m := monitor.New(latency.Options{Workspace: o.query.Workspace}, nil)
	observe := o.observe
	if o.offline() {
		observe = func(ctx context.Context, m *monitor.Monitor) error { return o.read(ctx, m, timed) }
	}
	if err := observe(ctx, m); err != nil {
		return err
	}
	return o.report(m)
}

func (o *dumpOptions) read(ctx context.Context, m *monitor.Monitor, timed bool) error {
	files, err := o.openFiles(o.from)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(files, func(f *input.File) bool { return f.Kind == input.Log && f.Path == input.Stdin }) {
		return o.readFiles(ctx, files, m.Emit)
	}
	// A log that is being followed has no end of its own.
	ctx, stop := interruptible(ctx)
	defer stop()
	if timed && o.length > 0 {
		ctx, stop = context.WithTimeout(ctx, o.length)
		defer stop()
	}
	return o.readFiles(ctx, files, m.Emit)
}

func (o *dumpOptions) observe(ctx context.Context, m *monitor.Monitor) error {
	session, err := o.connect()
	if err != nil {
		return err
	}
	ctx, stop := interruptible(ctx)
	defer stop()
	o.begin(session, m, o.areasOf(o.needed()))
	defer o.progress(m, o.length)()
	if o.length == 0 {
		defer session.Stop(false)
		err = ready(ctx, m, longestLook)
		awaitChangesUnderWay(ctx, m)
		return err
	}
	// The time counts from when the watches are in place. A slow target does not hold that up.
	err = ready(ctx, m, longestStart, event.AreaSync)
	session.Stop(err == nil && clock.Sleep(ctx, o.length))
	return err
}
