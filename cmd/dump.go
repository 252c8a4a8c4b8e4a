package cmd

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/scrape"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source/clock"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/view"
)

type dumpOptions struct {
	sources sourceFlags
	reporter
	length time.Duration
	// timed says that --for was given.
	timed bool
	// stopsIfIdle ends the run after idleLook, if nothing has changed by then.
	stopsIfIdle bool
	// series is nil without --every.
	series *timeSeries
}

// idleLook is long enough for two scrapes, and for a conclusion whose grace began at the start.
const idleLook = 3 * time.Second

func newDump(g *globals) *cobra.Command {
	o := &dumpOptions{sources: sourceFlags{globals: g}, reporter: newReporter(g)}
	c := &cobra.Command{
		Use:   "dump [VIEW...]",
		Short: "Observe for a while, and print the views once.",
		Long:  viewList() + "\nWithout a view, it prints sync and components; for an audit log, api.",
		Example: `  kubectl kcp-metrics dump --service-context prod --for 30s
  kubectl kcp-metrics dump sync --by op -o json --from run.kcpm
  kubectl kcp-metrics dump --service-context prod --fail-if 'down_p99>2s'
  kubectl kcp-metrics dump sync --from run.kcpm --since 2m --until 5m --every 10s -o csv
  kubectl logs deploy/kcp-syncer-east | kubectl kcp-metrics dump --from -
  kubectl kcp-metrics dump --from audit.log --by user`,
		Args:              cobra.ArbitraryArgs,
		ValidArgsFunction: completeViews,
		RunE: func(c *cobra.Command, args []string) error {
			if err := o.complete(c, args); err != nil {
				return err
			}
			return o.series.unlessReaderLeft(o.run(c.Context()))
		},
	}
	o.sources.addClusterFlags(c)
	o.sources.addFileFlags(c)
	addSliceFlags(c, &o.sources.slicing)
	c.Flags().DurationVar(&o.sources.slicing.Every, "every", 0, "print one result for each `DURATION`; on a cluster, until --for or Ctrl-C")
	c.Flags().Lookup("every").DefValue = ""
	c.Flags().DurationVar(&o.length, "for", 10*time.Second, "how long to observe; 0 takes one look, as views of state alone do")
	o.add(c)
	c.AddCommand(newRaw(g))
	return c
}

var errNegativeFor = errors.New("--for is negative; give a time such as 30s")

func (o *dumpOptions) complete(c *cobra.Command, args []string) error {
	if o.length < 0 {
		return errNegativeFor
	}
	usual, err := defaultViews(), o.sources.complete(c)
	if err == nil && len(args) == 0 {
		usual, err = o.sources.usualViews(usual...)
	}
	if err != nil {
		return err
	}
	if err := o.reporter.complete(c, args, usual...); err != nil {
		return err
	}
	o.timed = c.Flags().Changed("for")
	if err := cmp.Or(o.completeEvery(c, len(args) > 0), o.completeGates(false)); err != nil {
		return err
	}
	if !o.timed && o.series == nil && !slices.ContainsFunc(o.needed(), func(v *view.View) bool { return !v.State }) {
		o.length = 0
	}
	o.sources.noteUnused(c, o.areas(o.needed()), o.length == 0)
	return o.refuseUnused(o.needed(), o.sources.offline())
}

func (o *dumpOptions) run(ctx context.Context) error {
	m := monitor.New(o.storeOptions(), nil)
	if o.sources.offline() {
		return o.read(ctx, m)
	}
	return o.observe(ctx, m)
}

func (o *dumpOptions) read(ctx context.Context, m *monitor.Monitor) error {
	files, err := o.sources.openFiles()
	if err != nil {
		return err
	}
	ctx, stop, err := o.sources.limitReading(ctx, files, o.timed, o.length)
	if err != nil {
		files.Close()
		return err
	}
	defer stop()
	o.sources.slicing.Report = func() (err error) {
		m.Read(func(s *monitor.Snapshot) { err = o.series.reportSlice(s) })
		return err
	}
	if err := readFiles(ctx, files, &o.sources.slicing, o.scrapedFamilies(), append(o.sources.events(), o.events()...), m.Emit); err != nil {
		return err
	}
	var interrupted error
	if o.timed && o.length > 0 {
		interrupted = cutShort(ctx, func(e event.Event) { m.Emit(time.Time{}, e) })
	}
	if o.series != nil {
		return cmp.Or(o.series.reportLastSlice(m), interrupted)
	}
	return cmp.Or(o.report(m), interrupted)
}

func (o *dumpOptions) observe(ctx context.Context, m *monitor.Monitor) error {
	o.sources.clusters.Demand = scrape.NewDemand(o.scrapedFamilies())
	r, err := startRun(ctx, runConfig{clusters: o.sources.clusters, areas: o.areas(o.needed()), events: o.events(), monitor: m, gcPercent: gcForShortRun})
	if err != nil {
		return err
	}
	r.showProgress(o.ErrOut, o.length)
	if o.series != nil {
		return o.observeEvery(r)
	}
	finished := false
	if o.length == 0 {
		err = r.look()
	} else {
		// The time counts from when the watches are in place. A slow target does not hold that up.
		err = r.awaitReady(r.ctx, longestStart, event.AreaSync, event.AreaLifecycle)
		finished = err == nil && o.wait(r)
	}
	interrupted := r.cutShort()
	if err := cmp.Or(err, r.stop(finished)); err != nil {
		return err
	}
	return cmp.Or(o.report(m), interrupted)
}

// wait lets the run's time pass, and reports whether all of it did.
func (o *dumpOptions) wait(r *run) bool {
	if !o.stopsIfIdle {
		return clock.Sleep(r.ctx, o.length)
	}
	if !clock.Sleep(r.ctx, idleLook) {
		return false
	}
	var idle bool
	r.monitor.Read(func(s *monitor.Snapshot) { idle = view.IsIdle(s) })
	return idle || clock.Sleep(r.ctx, o.length-idleLook)
}
