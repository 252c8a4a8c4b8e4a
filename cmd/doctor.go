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
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/latency"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor"
)

func newDoctor(o *options) *cobra.Command {
	var patience time.Duration
	c := &cobra.Command{
		Use:   "doctor",
		Short: "Try each source and right for real, and print the fix for what fails.",
		Long:  "It exits 1 if sync latency cannot be measured.",
		Example: `  kubectl kcp-metrics doctor --service-context prod
  kubectl kcp-metrics doctor --export root:provider:example.com`,
		Args: takes(0, 0),
		RunE: func(c *cobra.Command, _ []string) error {
			if err := cmp.Or(o.completeSources(c), o.completeOutput(false)); err != nil {
				return err
			}
			return o.doctor(c.Context(), patience)
		},
	}
	o.addClusterFlags(c)
	o.addOutputFlags(c)
	c.Flags().DurationVar(&patience, "for", time.Minute, "the longest to wait for answers")
	c.Flags().Lookup("interval").Hidden = true
	return c
}

func (o *options) doctor(ctx context.Context, patience time.Duration) error {
	o.live.Keep = o.keepFor(nil)
	session, err := o.connect()
	if err != nil {
		return err
	}
	ctx, stop := interruptible(ctx)
	defer stop()
	m := monitor.New(latency.Options{}, nil)
	o.begin(session, m, event.Areas())
	endProgress := o.progress(m, 0)
	_ = ready(ctx, m, patience) // the table tells each failure
	session.Stop(false)
	endProgress()
	m.Read(func(s *monitor.Snapshot) {
		table, advice := doctor.Table(s.Sources()), doctor.Advice(s)
		forPeople := o.printer.Output == "table" || o.printer.Output == "wide"
		if !forPeople {
			table.Notes = advice
		}
		err = written(o.printer.Print(o.Out, format.Report{Title: "kcp-metrics doctor", Start: s.Start, End: s.Now, Labels: s.Labels, Tables: []format.Table{table}}))
		for i := 0; forPeople && i < len(advice); i++ {
			fmt.Fprintf(o.Out, "\n%s\n", advice[i])
		}
		err = cmp.Or(err, doctor.Verdict(s))
	})
	return err
}
