package cmd

import (
	"github.com/spf13/cobra"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/latency"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/view"
)

// findings is why without an object.
func (o *whyOptions) findings(c *cobra.Command) error {
	if err := o.complete(c, []string{view.Findings.Name}); err != nil {
		return err
	}
	m := monitor.New(latency.Options{Workspace: o.query.Workspace}, nil)
	if o.sources.offline() {
		return o.read(c.Context(), m)
	}
	return o.observe(c.Context(), m)
}
