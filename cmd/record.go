package cmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/latency"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/live"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor"
)

// drained is how long nothing must be pending for a backlog to count as gone: a status follows its spec after a pause.
const drained = time.Second

type recordOptions struct {
	*options
	path          string
	command       []string
	viewNames     []string
	length, drain time.Duration
	force         bool
}

func newRecord(shared *options) *cobra.Command {
	o := &recordOptions{options: shared}
	c := &cobra.Command{
		Use:   "record FILE [-- COMMAND...]",
		Short: "Save a run, until --for ends, COMMAND and its backlog finish, or Ctrl-C.",
		Example: `  kubectl kcp-metrics record before.kcpm --service-context prod -- ./load.sh
  kubectl kcp-metrics record night.kcpm --service-context prod --for 8h --label kcp=v0.32`,
		Args: takes(1, 1),
		RunE: func(c *cobra.Command, args []string) error {
			o.path, o.command = args[0], args[1:]
			if err := o.complete(c); err != nil {
				return err
			}
			return o.run(c.Context())
		},
	}
	o.addClusterFlags(c)
	f := c.Flags()
	f.DurationVar(&o.length, "for", 0, "stop after this long; 0 takes one look")
	f.DurationVar(&o.drain, "drain", time.Minute, "how long to wait for the backlog after COMMAND")
	f.StringSliceVar(&o.viewNames, "views", nil, "`VIEWS` to print, and to record beside sync, objects, components, api and controllers")
	f.StringToStringVar(&o.labels, "label", nil, "a `KEY=VALUE` to keep with the run; repeatable")
	f.BoolVar(&o.force, "force", false, "overwrite FILE")
	f.Lookup("label").DefValue = ""
	complete(c, "views", viewNames)
	o.addQueryFlags(c)
	o.addOutputFlags(c)
	o.addGateFlag(c)
	return c
}

func (o *recordOptions) complete(c *cobra.Command) error {
	if o.length < 0 {
		return errors.New("--for is negative; give a time such as 30s")
	}
	if !c.Flags().Changed("for") {
		o.length = -1
	}
	if len(o.command) > 0 {
		if _, err := exec.LookPath(o.command[0]); err != nil {
			return fmt.Errorf("cannot run the command: %w; check what follows --", err)
		}
	}
	if err := cmp.Or(o.completeSources(c), o.completeViews(o.viewNames, defaultViews()...)); err != nil {
		return err
	}
	err := o.completeOutput(false)
	o.live.Keep = o.keepFor(append(o.needed(), selectiveViews()...))
	return err
}

func (o *recordOptions) run(ctx context.Context) error {
	session, err := o.connect()
	if err != nil {
		return err
	}
	ctx, stop := interruptible(ctx)
	defer stop()
	file, err := newRecorder(o.path, o.force, stop)
	if err != nil {
		return err
	}
	m := monitor.New(latency.Options{Workspace: o.query.Workspace}, file.Write)
	o.begin(session, m, o.areasOf(append(o.needed(), defaultViews()...)))
	labelVersions(session)
	endProgress := o.progress(m, o.length)
	defer endProgress()
	if err := ready(ctx, m, longestLook); err != nil {
		session.Stop(false)
		file.discard()
		return err
	}
	if o.length >= 0 {
		ctx, stop = context.WithTimeout(ctx, o.length)
		defer stop()
	}
	var failure error
	if len(o.command) > 0 {
		endProgress() // the terminal is the command's now
		failure = o.runCommand(ctx)
		o.awaitBacklog(ctx, session, m)
	} else {
		<-ctx.Done()
	}
	session.Stop(o.length != 0)
	endProgress()
	unsaved := file.close()
	return cmp.Or(unsaved, failure, o.report(m))
}

// runCommand returns the command's failure, unless it was the end of the run that stopped it.
func (o *recordOptions) runCommand(ctx context.Context) error {
	command := exec.CommandContext(ctx, o.command[0], o.command[1:]...) //nolint:gosec // the user's own
	command.Stdin, command.Stdout, command.Stderr = o.In, o.Out, o.ErrOut
	if o.printer.Output != "table" && o.printer.Output != "wide" {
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

func (o *recordOptions) awaitBacklog(ctx context.Context, session *live.Session, m *monitor.Monitor) {
	limited, cancel := context.WithTimeout(ctx, o.drain)
	defer cancel()
	var calmSince time.Time
	pending := 0
	m.Await(limited, func(s *monitor.Snapshot) bool {
		if pending = s.Sync.Pending(); pending > 0 || calmSince.IsZero() {
			calmSince = s.Now
		}
		return s.Now.Sub(calmSince) >= drained
	})
	if pending > 0 && ctx.Err() == nil {
		session.Emit(event.Note{Area: event.AreaSync, Key: "drain", Text: fmt.Sprintf("%d changes were still pending %s after the command; --drain waits longer", pending, o.drain)})
	}
}
