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

func newServe(o *options) *cobra.Command {
	var address string
	c := &cobra.Command{
		Use:   "serve",
		Short: "Export sync latency per workspace, for Prometheus.",
		Long:  "It serves /metrics, /healthz and /readyz. In a pod, --service-context in-cluster is that pod's own cluster.",
		Example: `  kubectl kcp-metrics serve --service-context prod
  kubectl kcp-metrics serve --export root:provider:example.com --service-context in-cluster --listen :9477`,
		Args: takes(0, 0),
		RunE: func(c *cobra.Command, _ []string) error {
			if err := o.completeSources(c); err != nil {
				return err
			}
			if len(o.targets) > 0 {
				return errors.New("serve exports only what it measures; let Prometheus scrape that --target itself")
			}
			return o.serve(c.Context(), address)
		},
	}
	o.addClusterFlags(c)
	c.Flags().StringVar(&address, "listen", "127.0.0.1:9477", "the `ADDRESS` to listen on")
	c.Flags().StringVar(&o.query.Workspace, "workspace", "", "keep the workspace at `PATH` and those below it")
	c.Flags().Lookup("target").Hidden, c.Flags().Lookup("interval").Hidden = true, true
	return c
}

func (o *options) serve(ctx context.Context, address string) error {
	session, err := o.connect()
	if err != nil {
		return err
	}
	ctx, stop := interruptible(ctx)
	defer stop()
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return fmt.Errorf("cannot listen: %w; choose another address with --listen", err)
	}
	e := exporter.New(o.query.Workspace, o.logHealth)
	fmt.Fprintf(o.ErrOut, "serving http://%s/metrics\n", listener.Addr())
	o.begin(session, e.Monitor, view.Sync.Areas)
	defer session.Stop(false)
	server := &http.Server{Handler: e.Handler(), ReadTimeout: 10 * time.Second, WriteTimeout: time.Minute, IdleTimeout: 2 * time.Minute}
	context.AfterFunc(ctx, func() { server.Close() })
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return fmt.Errorf("cannot serve: %w; start it again", err)
	}
	return nil
}

// logHealth is the log of a server that nobody watches.
func (o *options) logHealth(at time.Time, e event.Event) {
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
