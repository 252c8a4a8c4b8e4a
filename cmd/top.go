package cmd

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/input"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/input/demo"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/input/recording"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube/login"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/scrape"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/story"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/tui"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/view"
)

type topOptions struct {
	sources sourceFlags
	queryFlags
	window time.Duration
	record string
	force  bool
}

func newTop(g *globals) *cobra.Command {
	o := &topOptions{sources: sourceFlags{globals: g}, queryFlags: queryFlags{globals: g}}
	c := &cobra.Command{
		Use:   "top [VIEW]",
		Short: "Show the views live, full screen. Press ? for the keys.",
		Long:  viewList(),
		Example: `  kubectl kcp-metrics top --demo
  kubectl kcp-metrics top --service-context prod
  kubectl logs -f deploy/kcp-syncer-east | kubectl kcp-metrics top --from -
  tail -F audit.log | kubectl kcp-metrics top --from -`,
		Args:              takes(0, 1),
		ValidArgsFunction: completeViews,
		RunE: func(c *cobra.Command, args []string) error {
			if err := o.sources.complete(c); err != nil {
				return err
			}
			if o.sources.offline() {
				return o.replay(c, args)
			}
			if err := cmp.Or(o.complete(c, args, view.Sync), o.validate()); err != nil {
				return err
			}
			return o.watch(c.Context())
		},
	}
	o.sources.addClusterFlags(c)
	o.sources.addFileFlags(c)
	addSliceFlags(c, &o.sources.slicing)
	c.Flags().DurationVar(&o.window, "window", 5*time.Minute, "how far back to look; 0 is the whole run")
	c.Flags().StringVar(&o.record, "record", "", "also save the run to `FILE`")
	c.Flags().BoolVar(&o.force, "force", false, "overwrite that file")
	o.add(c)
	return c
}

func (o *topOptions) validate() error {
	switch {
	case o.window < 0:
		return errors.New("--window is negative; give a time such as 5m")
	case o.record != "" && o.sources.offline():
		return errors.New("--record saves a live run, and --from and --demo are none; leave one out")
	case o.force && o.record == "":
		return errors.New("--force has no effect without --record")
	case !isTerminal(o.Out):
		return errors.New("top needs a terminal; use `kubectl kcp-metrics dump` for a pipe or a file")
	case slices.Contains(o.sources.from, input.Stdin) && isTerminal(o.In):
		return errors.New("--from - reads a pipe, and there is none; pipe `kubectl logs -f` into it")
	case o.verbosity > 0 && isTerminal(o.ErrOut):
		return errors.New("-v would log over the screen; send stderr to a file, as with 2>top.log")
	}
	return nil
}

func (o *topOptions) screen(tee event.Sink) tui.Options {
	o.query.Window = o.window
	store := o.screenStoreOptions()
	store.Retain, store.Forget = max(o.window, tui.LongestWindow), true
	return tui.Options{Monitor: monitor.New(store, tee), View: o.views[0], Query: o.query, SortBy: o.sortBy, Out: o.Out}
}

func (o *topOptions) watch(ctx context.Context) (err error) {
	var file *recorder
	if o.record != "" {
		file, err = newRecorder(o.record, o.force)
	}
	if err != nil {
		return err
	}
	log, record := &story.Log{}, file.sink()
	clusters, screen := o.sources.clusters, o.screen(func(at time.Time, e event.Event) {
		log.Take(at, e)
		if record != nil {
			record(at, e)
		}
	})
	// Parsing every family is most of the work of an idle top, so that waits until the metrics view is opened.
	clusters.Demand = scrape.NewDemand(o.families(selectiveViews()))
	clusters.Logins = login.NewBehindScreen(o.ErrOut)
	r, err := startRun(ctx, runConfig{clusters: clusters, areas: o.areas(append(defaultViews(), view.Lifecycle, screen.View)), events: o.events(), monitor: screen.Monitor, recorder: file})
	if err != nil {
		return err
	}
	r.Logins.Detach()
	r.ReportLogins()
	screen.LogIn = func() { r.Logins.Interact(r.ctx) }
	screen.PendingLogin = func() *tui.Login {
		if pending, ok := r.Logins.Pending(); ok {
			return new(tui.Login(pending))
		}
		return nil
	}
	screen.Want = func(v *view.View) {
		r.Want(v.Areas...)
		if v == view.Metrics {
			clusters.Demand.Widen()
		}
	}
	screen.SavedFlags = o.sources.savedInUse
	screen.Explain = r.explainer(log)
	screen.Background = func(ctx context.Context) error { return r.awaitReady(ctx, longestLook) }
	return cmp.Or(tui.Run(r.ctx, screen), r.stop(false))
}

// awaitPipeFor is how long the screen waits for a pipe's first lines, which tell what view to start on.
const awaitPipeFor = 2 * time.Second

func (o *topOptions) replay(c *cobra.Command, args []string) error {
	if err := o.validate(); err != nil {
		return err
	}
	// A pipe may stay silent for long, so it may still be being opened behind the screen.
	open, opened := sync.OnceValues(o.sources.openFiles), make(chan input.Files, 1)
	go func(open func() (input.Files, error)) {
		files, _ := open() // read returns the error
		opened <- files
	}(open)
	name, paced, usual := "stdin", false, view.Sync
	if !view.Sync.CanGroupBy(o.query.By) && view.API.CanGroupBy(o.query.By) {
		usual = view.API
	}
	var files input.Files
	if slices.Contains(o.sources.from, input.Stdin) {
		select {
		case files = <-opened:
		case <-time.After(awaitPipeFor):
		}
	} else {
		var err error
		files, err = open()
		if err != nil {
			return err
		}
		name, paced = files[0].Name, files[0].Kind == input.Recording
		if !paced && !c.Flags().Changed("window") {
			o.window = 0 // a file is all there at once
		}
	}
	if files.HaveOnlyRequests() {
		usual = view.API
	}
	if err := o.complete(c, args, usual); err != nil {
		return err
	}
	screen := o.screen(nil)
	screen.Input = name
	read := func(ctx context.Context, sink event.Sink) error {
		files, err := open()
		if err != nil {
			return err
		}
		open = o.sources.openFiles // each play after the first opens them again
		events := append(o.sources.events(), o.events()...)
		if files.HaveOnlyRequests() && screen.View == view.Sync {
			events = append(events, event.Note{Area: event.AreaSync, Key: "audit log", Text: "this is an audit log, whose requests are in the api view"})
		}
		return readFiles(ctx, files, &o.sources.slicing, nil, events, sink)
	}
	m := screen.Monitor
	screen.Background = func(ctx context.Context) error { return read(ctx, m.Emit) }
	if paced {
		screen.Player = &recording.Player{SkipsToSlice: o.sources.slicing.Since.IsSet()}
		if o.sources.demo && !o.sources.slicing.IsSet() {
			screen.Player.Lead = demo.Lead
		}
		screen.Background = func(ctx context.Context) error { return screen.Player.Play(ctx, m.Emit, m.Reset, read) }
	}
	ctx, stop := interruptible(c.Context())
	defer stop()
	return tui.Run(ctx, screen)
}
