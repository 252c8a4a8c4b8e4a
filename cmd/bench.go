package cmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/kcp-metrics/kubectl-kcp-metrics/format"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/load"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/latency"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/scrape"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/view"
)

func newBench(g *globals) *cobra.Command {
	c := &cobra.Command{
		Use:   "bench",
		Short: "Find how much load sync or kcp can take. This is the only command that writes.",
		Long: "It shows its plan and asks first. It writes only at or below --workspace, labels all that it makes, changes and\n" +
			"deletes nothing else, and cleans up at the end, on Ctrl-C and on an error.",
		Example: `  kubectl kcp-metrics bench sync -f widget.yaml --workspace root:test --service-context prod --rate 1,2,4
  kubectl kcp-metrics bench workspaces --workspace root:test --count 30 --rate 1
  kubectl kcp-metrics bench clean --workspace root:test`,
		Args: cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error { return c.Help() },
	}
	c.AddCommand(newBenchSync(g), newBenchWorkspaces(g), newBenchClean(g))
	return c
}

// benchOptions are those that every bench has.
type benchOptions struct {
	sources sourceFlags
	reporter
	consent
	keep, force bool
	record      string
	viewNames   []string
	labels      map[string]string
	drain       time.Duration
}

func newBenchOptions(g *globals) benchOptions {
	return benchOptions{sources: sourceFlags{globals: g}, reporter: newReporter(g), consent: consent{streams: g}}
}

func (o *benchOptions) addFlags(c *cobra.Command, workspaceHelp string) {
	f := c.Flags()
	o.consent.addFlags(c)
	f.BoolVar(&o.keep, "keep", false, "do not clean up")
	f.DurationVar(&o.drain, "drain", 30*time.Second, "how long to wait for a backlog or a clean-up that makes no progress")
	f.StringVar(&o.record, "record", "", "also save the run to `FILE`")
	f.BoolVar(&o.force, "force", false, "overwrite that file")
	f.StringToStringVar(&o.labels, "label", nil, "a `KEY=VALUE` to keep with the run; repeatable")
	f.StringSliceVar(&o.viewNames, "views", nil, "more `VIEWS` to print")
	f.Lookup("label").DefValue = ""
	complete(c, "views", viewNames)
	o.sources.addClusterFlags(c)
	o.addRowFlags(c)
	o.addResultFlags(c)
	f.Lookup("workspace").Usage = workspaceHelp
}

func (o *benchOptions) complete(c *cobra.Command, views ...*view.View) error {
	switch {
	case o.query.Workspace == "":
		return errNoWorkspace
	case o.drain <= 0:
		return errNoDrain
	case o.force && o.record == "":
		return errors.New("--force has no effect without --record")
	case o.dryRun && (o.record != "" || len(o.failIf) > 0):
		return errors.New("--dry-run measures nothing, so --record and --fail-if have no effect; leave them out")
	}
	var names []string
	for _, v := range views {
		names = append(names, v.Name)
	}
	if err := cmp.Or(o.sources.complete(c), o.reporter.complete(c, append(names, o.viewNames...))); err != nil {
		return err
	}
	if err := o.completeGates(false); err != nil {
		return err
	}
	return cmp.Or(o.refuseUnused(o.needed(), false), o.consent.complete())
}

var (
	errNoWorkspace = errors.New("give --workspace PATH: a bench writes only there and below, so it has no default")
	errNoDrain     = errors.New("--drain must be above 0; give a time such as 30s")
)

// benchLoad is what one kind of bench writes.
type benchLoad interface {
	// prepare checks all that can be checked without writing, and returns the plan.
	prepare(b *bench) (plan []string, err error)
	// send writes, step by step. It returns when the last step has drained, or the run is interrupted.
	send(b *bench) error
	// collections returns where it may have made something.
	collections() []load.Collection
}

// bench is a live run that writes.
type bench struct {
	*run
	options *benchOptions
	client  *load.Client
	id      load.ID
	// activity is what the line of progress says.
	activity activity
}

// bench runs a load, measures it in some areas, and cleans up. Findings look back over window.
func (o *benchOptions) bench(ctx context.Context, l benchLoad, window time.Duration, areas ...event.Area) error {
	b, err := o.start(ctx, window, areas)
	if err != nil {
		return err
	}
	agreed, err := b.agree(l)
	if !agreed {
		return cmp.Or(err, b.cutShort(), b.stop(false))
	}
	b.recorder.release()
	b.showLine(o.ErrOut, b.activity.line)
	failure := l.send(b)
	interrupted := b.cutShort()
	if b.ctx.Err() != nil {
		failure = nil
	}
	unsaved := b.stop(b.ctx.Err() == nil)

	var left error
	if o.keep {
		o.note("all that the bench made is kept; delete it with `%s`", cleanCommand(o.query.Workspace, b.id))
	} else {
		left = cleanUp(ctx, o.ErrOut, b.client, l.collections(), o.query.Workspace, b.id, o.drain)
	}
	if failure != nil {
		return errors.Join(failure, left)
	}
	o.print = o.printVerdictLast
	gates := o.report(b.monitor)
	return cmp.Or(left, unsaved, gates, interrupted)
}

func (o *benchOptions) start(ctx context.Context, window time.Duration, areas []event.Area) (b *bench, err error) {
	var file *recorder
	if o.record != "" {
		file, err = newRecorder(o.record, o.force)
		if err != nil {
			return nil, err
		}
		file.hold()
	}
	b = &bench{options: o, id: load.NewID()}
	events := append(o.events(), event.Label{Key: "bench", Value: string(b.id)})
	for _, key := range slices.Sorted(maps.Keys(o.labels)) {
		events = append(events, event.Label{Key: key, Value: o.labels[key]})
	}
	read := append(o.needed(), view.Findings)
	if file != nil {
		read = append(read, selectiveViews()...)
	}
	o.sources.clusters.Demand = scrape.NewDemand(o.families(read))
	m := monitor.New(latency.Options{Workspace: o.query.Workspace, Retain: window}, file.sink())
	areas = append(areas, o.areas(slices.DeleteFunc(o.needed(), func(v *view.View) bool { return v == view.Steps }))...)
	b.run, err = startRun(ctx, runConfig{clusters: o.sources.clusters, areas: areas, events: events, monitor: m, recorder: file, gcPercent: gcBesideLoad})
	return b, err
}

// agree shows the plan, and reports whether to go ahead.
func (b *bench) agree(l benchLoad) (agreed bool, err error) {
	b.showProgress(b.options.ErrOut, 0)
	if err := b.awaitReady(b.ctx, longestLook); err != nil {
		return false, err
	}
	b.hideProgress()
	if b.KCP() == nil {
		return false, errors.New("no context names kcp; give it with --context")
	}
	b.client, err = load.NewClient(b.KCP(), b.options.query.Workspace)
	if err != nil {
		return false, err
	}
	plan, err := l.prepare(b)
	if err != nil {
		return false, err
	}
	last := "delete all that it made; after a kill, `" + cleanCommand(b.options.query.Workspace, b.id) + "` does that"
	if b.options.keep {
		last = "keep all that it made"
	}
	return b.options.ask(b.ctx, fmt.Sprintf("Bench %s on context %s will", b.id, b.KCP().Name()), append(plan, last))
}

// printVerdictLast prints a report that ends with its verdict: on stdout for a person, and on stderr beside output for a program.
func (o *benchOptions) printVerdictLast(report format.Report) error {
	err := written(o.output.printer.Print(o.Out, report))
	o.output.printNotes(report)
	switch {
	case report.Verdict.Text == "":
	case o.output.forPeople() && !o.output.printer.NoHeaders:
		fmt.Fprintf(o.Out, "\n%s\n", report.Verdict.Line())
	default:
		fmt.Fprintln(o.ErrOut, report.Verdict.Line())
	}
	return err
}
