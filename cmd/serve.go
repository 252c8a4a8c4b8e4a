package cmd

import (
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
		Short: "Export sync latency per workspace, for Prometheus.",
		Long:  "It serves /metrics, /healthz and /readyz. In a pod, --service-context in-cluster is that pod's own cluster.",
		Example: `  kubectl kcp-metrics serve --service-context prod
  kubectl kcp-metrics serve --export root:provider:example.com --service-context in-cluster --listen :9477`,
		Args: takes(0, 0),
		RunE: func(c *cobra.Command, _ []string) error {
			if err := o.complete(c); err != nil {
				return err
			}
			if len(o.targets) > 0 {
				return errors.New("serve exports only what it measures; let Prometheus scrape that --target itself")
			}
			o.noteUnused(c, view.Sync.Areas, true)
			return o.run(c.Context())
		},
	}
	o.addClusterFlags(c)
	c.Flags().StringVar(&o.address, "listen", "127.0.0.1:9477", "the `ADDRESS` to listen on")
	c.Flags().StringVar(&o.workspace, "workspace", "", "keep the workspace at `PATH` and those below it")
	c.Flags().Lookup("target").Hidden, c.Flags().Lookup("interval").Hidden = true, true
	return c
}

func (o *serveOptions) run(ctx context.Context) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", o.address)
	if err != nil {
		return fmt.Errorf("cannot listen: %w; choose another address with --listen", err)
	}
	defer listener.Close()
	e := exporter.New(o.workspace, o.logHealth)
	r, err := startRun(ctx, runConfig{clusters: o.clusters, areas: []event.Area{event.AreaSync, event.AreaLifecycle}, monitor: e.Monitor})
	if err != nil {
		return err
	}
	fmt.Fprintf(o.ErrOut, "serving http://%s/metrics\n", listener.Addr())
	server := &http.Server{Handler: e.Handler(), ReadTimeout: 10 * time.Second, WriteTimeout: time.Minute, IdleTimeout: 2 * time.Minute}
	context.AfterFunc(r.ctx, func() { server.Close() })
	failure := server.Serve(listener)
	err = r.stop(false)
	if !errors.Is(failure, http.ErrServerClosed) {
		return fmt.Errorf("cannot serve: %w; start it again", failure)
	}
	return err
}

// logHealth is the log of a server that nobody watches.
func (o *serveOptions) logHealth(at time.Time, e event.Event) {
	var line string
	switch e := e.(type) {
	case event.Health:
		if e.State != event.Starting {
			line = strings.TrimSuffix(fmt.Sprintf("%s: %s: %s", e.Name, e.State, e.Detail), ": ")
		}
	case event.Note:
		line = e.Text
	}
	if line != "" {
		fmt.Fprintln(o.ErrOut, at.UTC().Format(time.RFC3339), format.Clean(line))
	}
}
