package cmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"slices"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/scrape"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/view"
)

type recordOptions struct {
	sources sourceFlags
	reporter
	path          string
	command       []string
	viewNames     []string
	labels        map[string]string
	length, drain time.Duration
	// timed says that --for was given.
	timed, force bool
}

func newRecord(g *globals) *cobra.Command {
	o := &recordOptions{sources: sourceFlags{globals: g}, reporter: newReporter(g)}
	c := &cobra.Command{
		Use:   "record FILE [-- COMMAND...]",
		Short: "Save a run, until --for ends, COMMAND and its backlog finish, or Ctrl-C.",
		Example: `  kubectl kcp-metrics record before.kcpm --service-context prod -- ./load.sh
  kubectl kcp-metrics record night.kcpm --service-context prod --for 8h --label kcp=v0.32
  kubectl kcp-metrics record requests.kcpm --from audit.log`,
		Args: takes(1, 1),
		RunE: func(c *cobra.Command, args []string) error {
			o.path, o.command = args[0], args[1:]
			if err := o.complete(c); err != nil {
				return err
			}
			if o.sources.offline() {
				return o.recordAuditLogs(c.Context())
			}
			return o.run(c.Context())
		},
	}
	o.sources.addClusterFlags(c)
	f := c.Flags()
	f.StringArrayVar(&o.sources.from, "from", nil, "save the requests in the audit log `FILE`, or - for stdin, in place of a live run; repeatable")
	f.DurationVar(&o.length, "for", 0, "stop after this long; 0 takes one look")
	f.DurationVar(&o.drain, "drain", time.Minute, "how long to wait for the backlog after COMMAND")
	f.StringSliceVar(&o.viewNames, "views", nil, "`VIEWS` to print, and to record beside sync, objects, lifecycle, components, api and controllers")
	f.StringToStringVar(&o.labels, "label", nil, "a `KEY=VALUE` to keep with the run; repeatable")
	f.BoolVar(&o.force, "force", false, "overwrite FILE")
	f.Lookup("label").DefValue = ""
	complete(c, "views", viewNames)
	o.add(c)
	return c
}

func (o *recordOptions) complete(c *cobra.Command) error {
	o.timed = c.Flags().Changed("for")
	switch hasCommand := len(o.command) > 0; {
	case o.length < 0:
		return errNegativeFor
	case hasCommand && o.sources.offline():
		return errors.New("a command is for a live run, and --from is none; leave one out")
	case hasCommand && o.timed && o.length == 0:
		return errors.New("--for 0 takes one look, and leaves the command no time; leave one out")
	case !hasCommand && c.Flags().Changed("drain"):
		return errors.New("--drain has no effect without a command; add one after --")
	case hasCommand:
		if _, err := exec.LookPath(o.command[0]); err != nil {
			return fmt.Errorf("cannot run the command: %w; check what follows --", err)
		}
	}
	usual := defaultViews()
	if o.sources.offline() {
		usual = []*view.View{view.API}
	}
	if err := cmp.Or(o.sources.complete(c), o.reporter.complete(c, o.viewNames, usual...)); err != nil {
		return err
	}
	if err := o.completeGates(false); err != nil {
		return err
	}
	o.offersLifecycle = len(o.viewNames) == 0 && o.output.forPeople() // a program that reads stdout expects the usual views
	o.sources.noteUnused(c, o.areas(defaultViews()), o.timed && o.length == 0)
	return o.refuseUnused(append(o.needed(), usual...), o.sources.offline())
}

func (o *recordOptions) run(ctx context.Context) error {
	file, err := newRecorder(o.path, o.force)
	if err != nil {
		return err
	}
	events := append(o.events(), o.labelEvents()...)
	o.sources.clusters.Demand = scrape.NewDemand(o.families(append(o.needed(), selectiveViews()...)))
	m := monitor.New(o.storeOptions(), file.sink())
	r, err := startRun(ctx, runConfig{clusters: o.sources.clusters, areas: o.areas(slices.Concat(o.needed(), defaultViews(), []*view.View{view.Lifecycle})), events: events, monitor: m, recorder: file})
	if err != nil {
		return err
	}
	r.showProgress(o.ErrOut, o.length)
	var failure, interrupted error
	isLook := o.timed && o.length == 0
	if isLook {
		err = r.look()
	} else {
		err = r.awaitReady(r.ctx, longestLook)
	}
	if !file.hasBegun() {
		return cmp.Or(err, r.cutShort(), errors.New("no source answered before the run ended, so nothing is recorded"), r.stop(false))
	}
	if !isLook {
		failure = o.observe(r)
	}
	if o.timed || len(o.command) > 0 {
		interrupted = r.cutShort()
	}
	return cmp.Or(r.stop(!isLook), failure, o.report(m), interrupted)
}

func (o *recordOptions) labelEvents() (events []event.Event) {
	for _, key := range slices.Sorted(maps.Keys(o.labels)) {
		events = append(events, event.Label{Key: key, Value: o.labels[key]})
	}
	return events
}

// observe returns when the run is over, with the command's failure.
func (o *recordOptions) observe(r *run) error {
	ctx := r.ctx
	if o.timed {
		var stop context.CancelFunc
		ctx, stop = context.WithTimeout(ctx, o.length)
		defer stop()
	}
	if len(o.command) == 0 {
		<-ctx.Done()
		return nil
	}
	r.hideProgress() // the terminal is the command's now
	var began time.Time
	r.monitor.Read(func(s *monitor.Snapshot) { began = s.Now })
	failure := o.runCommand(ctx)
	r.drain(ctx, backlog{began: began, workspace: o.query.Workspace}, o.drain)
	return failure
}

// runCommand returns the command's failure, unless it was the end of the run that stopped it.
func (o *recordOptions) runCommand(ctx context.Context) error {
	command := exec.CommandContext(ctx, o.command[0], o.command[1:]...) //nolint:gosec // the user's own
	command.Stdin, command.Stdout, command.Stderr = o.In, o.Out, o.ErrOut
	if !o.output.forPeople() {
		command.Stdout = o.ErrOut // stdout is for a program to read
	}
	command.Cancel = func() error { return command.Process.Signal(syscall.SIGTERM) }
	command.WaitDelay = 3 * time.Second
	err := command.Run()
	if err == nil || ctx.Err() != nil || errors.Is(err, exec.ErrWaitDelay) {
		return nil
	}
	failure := exitCodeError{fmt.Errorf("%s failed: %w; the run is saved in %s", o.command[0], err, o.path), exitError}
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() > 0 {
		failure.code = exit.ExitCode()
	}
	return failure
}
