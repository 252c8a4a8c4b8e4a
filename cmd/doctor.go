package cmd

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/kcp-metrics/kubectl-kcp-metrics/format"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/doctor"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/latency"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/series"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/scrape"
)

type doctorOptions struct {
	sources  sourceFlags
	output   outputFlags
	patience time.Duration
}

func newDoctor(g *globals) *cobra.Command {
	o := &doctorOptions{sources: sourceFlags{globals: g}, output: outputFlags{globals: g}}
	c := &cobra.Command{
		Use:   "doctor",
		Short: "Try each source and right for real, and print the fix for what fails.",
		Long:  "It exits 1 if sync latency cannot be measured.",
		Example: `  kubectl kcp-metrics doctor --service-context prod
  kubectl kcp-metrics doctor --export root:provider:example.com`,
		Args: takes(0, 0),
		RunE: func(c *cobra.Command, _ []string) error {
			if err := cmp.Or(o.sources.complete(c), o.output.complete()); err != nil {
				return err
			}
			o.sources.noteUnused(c, event.Areas(), true)
			return o.run(c.Context())
		},
	}
	o.sources.addClusterFlags(c)
	o.output.add(c)
	c.Flags().DurationVar(&o.patience, "for", time.Minute, "the longest to wait for answers")
	c.Flags().Lookup("interval").Hidden = true
	return c
}

func (o *doctorOptions) run(ctx context.Context) error {
	o.sources.clusters.Demand = scrape.NewDemand(func(family string) bool { return family == series.StartTime })
	r, err := startRun(ctx, runConfig{clusters: o.sources.clusters, areas: event.Areas(), monitor: monitor.New(latency.Options{}, nil)})
	if err != nil {
		return err
	}
	r.showProgress(o.output.ErrOut, 0)
	_ = r.awaitReady(r.ctx, o.patience) // the table tells each failure
	interrupted := cmp.Or(r.cutShort(), r.stop(false))
	r.monitor.Read(func(s *monitor.Snapshot) { err = cmp.Or(o.print(s), interrupted, doctor.Verdict(s)) })
	return err
}

func (o *doctorOptions) print(s *monitor.Snapshot) error {
	table, advice := doctor.Table(s.Sources()), doctor.Advice(s)
	if !o.output.forPeople() {
		table.Notes, advice = advice, nil
	}
	report := format.Report{Title: "kcp-metrics doctor", Start: s.Start, End: s.Now, Labels: s.Labels, Tables: []format.Table{table}}
	err := written(o.output.printer.Print(o.output.Out, report))
	for _, text := range advice {
		fmt.Fprintf(o.output.Out, "\n%s\n", text)
	}
	return err
}
