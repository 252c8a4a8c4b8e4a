package cmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/kcp-metrics/kubectl-kcp-metrics/format"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/exporter"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/input"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/view"
)

type serveOptions struct {
	sourceFlags
	address, workspace string
}

func newServe(g *globals) *cobra.Command {
	o := &serveOptions{sourceFlags: sourceFlags{globals: g}}
	c := &cobra.Command{
		Use:   "serve",
		Short: "Export sync latency, or an audit log's requests, per workspace, for Prometheus.",
		Long:  "It serves /metrics, /healthz and /readyz. In a pod, --service-context in-cluster is that pod's own cluster.",
		Example: `  kubectl kcp-metrics serve --service-context prod
  kubectl kcp-metrics serve --export root:provider:example.com --service-context in-cluster --listen :9477
  tail -n 0 -F audit.log | kubectl kcp-metrics serve --from -`,
		Args: takes(0, 0),
		RunE: func(c *cobra.Command, _ []string) error {
			if err := o.complete(c); err != nil {
				return err
			}
			if len(o.targets) > 0 {
				return errors.New("serve exports only what it measures; let Prometheus scrape that --target itself")
			}
			if len(o.from) > 1 || len(o.from) == 1 && o.from[0] != input.Stdin {
				return errors.New("serve follows an audit log on a pipe, and a file would end at once; use tail -n 0 -F FILE | kubectl kcp-metrics serve --from -")
			}
			if o.offline() && isTerminal(o.In) {
				return errors.New("--from - reads a pipe, and there is none; pipe `tail -n 0 -F audit.log` into it")
			}
			o.noteUnused(c, view.Sync.Areas, true)
			return o.run(c.Context())
		},
	}
	o.addClusterFlags(c)
	c.Flags().StringArrayVar(&o.from, "from", nil, "with `-`, follow an audit log on stdin in place of the clusters")
	c.Flags().StringVar(&o.address, "listen", "127.0.0.1:9477", "the `ADDRESS` to listen on")
	c.Flags().StringVar(&o.workspace, "workspace", "", "keep the workspace at `PATH` and those below it")
	o.completePath(c, "workspace")
	c.Flags().Lookup("target").Hidden, c.Flags().Lookup("interval").Hidden = true, true
	return c
}

func (o *serveOptions) run(ctx context.Context) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", o.address)
	if err != nil {
		return fmt.Errorf("cannot listen: %w; choose another address with --listen", err)
	}
	defer listener.Close()
	if o.offline() {
		return o.serveAuditLog(ctx, listener)
	}
	e := exporter.New(o.workspace, o.logHealth)
	r, err := startRun(ctx, runConfig{clusters: o.clusters, areas: []event.Area{event.AreaSync, event.AreaLifecycle}, monitor: e.Monitor})
	if err != nil {
		return err
	}
	failure := o.serve(r.ctx, listener, e)
	return cmp.Or(failure, r.stop(false))
}

// serveAuditLog serves until the pipe closes. That is an error, as the counters would stand still and look like an idle kcp.
func (o *serveOptions) serveAuditLog(ctx context.Context, listener net.Listener) error {
	ctx, stop := interruptible(ctx)
	defer stop()
	e := exporter.NewForAuditLog(o.workspace, o.logHealth)
	// Opening a pipe waits for its first line, and a signal must not wait for that.
	ended := make(chan error, 1)
	go func() {
		ended <- o.followAuditLog(ctx, e.Monitor.Emit)
		stop()
	}()
	if err := o.serve(ctx, listener, e); err != nil {
		return err
	}
	if _, interrupted := errors.AsType[interruption](context.Cause(ctx)); interrupted {
		return nil
	}
	return <-ended
}

func (o *serveOptions) followAuditLog(ctx context.Context, sink event.Sink) error {
	files, err := o.openFiles()
	if err != nil {
		return err
	}
	if files[0].Kind != input.Audit {
		files.Close()
		return errors.New("stdin gave no audit log, which is all that serve reads from a pipe: " + view.HowToAudit)
	}
	return cmp.Or(readFiles(ctx, files, &o.slicing, nil, nil, sink), errors.New("the pipe with the audit log has closed, so there is nothing more to export; follow the log with tail -F"))
}

// serve answers scrapes until ctx ends.
func (o *serveOptions) serve(ctx context.Context, listener net.Listener, e *exporter.Exporter) error {
	fmt.Fprintf(o.ErrOut, "serving http://%s/metrics\n", listener.Addr())
	server := &http.Server{Handler: e.Handler(), ReadTimeout: 10 * time.Second, WriteTimeout: time.Minute, IdleTimeout: 2 * time.Minute}
	context.AfterFunc(ctx, func() { server.Close() })
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return fmt.Errorf("cannot serve: %w; start it again", err)
	}
	return nil
}

// logHealth is the log of a server that nobody watches.
func (o *serveOptions) logHealth(at time.Time, e event.Event) {
	var line string
	switch e := e.(type) {
	case event.Health:
		if e.State != event.Starting && (e.State != event.Gone || !e.Helper) { // a helper goes when its work is done
			line = strings.TrimSuffix(fmt.Sprintf("%s: %s: %s", e.Name, e.State, e.Detail), ": ")
		}
	case event.Note:
		line = e.Text
	}
	if line != "" {
		fmt.Fprintln(o.ErrOut, at.UTC().Format(time.RFC3339), format.Clean(line))
	}
}
