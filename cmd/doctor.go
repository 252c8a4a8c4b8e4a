package cmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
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
	saves    bool
}

func newDoctor(g *globals) *cobra.Command {
	o := &doctorOptions{sources: sourceFlags{globals: g}, output: outputFlags{globals: g}}
	c := &cobra.Command{
		Use:   "doctor",
		Short: "Try each source and right for real, and print the fix for what fails.",
		Long:  "It exits 1 if sync latency cannot be measured. With --save, later commands for this kcp need none of these flags.",
		Example: `  kubectl kcp-metrics doctor --service-context prod --save
  kubectl kcp-metrics doctor --export root:provider:example.com`,
		Args: takes(0, 0),
		RunE: func(c *cobra.Command, _ []string) error {
			if err := cmp.Or(o.sources.complete(c), o.output.complete()); err != nil {
				return err
			}
			o.sources.noteUnused(c, event.Areas(), true)
			failure := o.run(c.Context())
			if o.saves {
				return o.keep(c, failure)
			}
			if failure == nil && o.sources.savedInUse != "" { // Run says it after any command's error
				o.sources.note("%s", o.sources.savedInUse)
			}
			return failure
		},
	}
	o.sources.addClusterFlags(c)
	c.Flags().BoolVar(&o.saves, "save", false, "keep these flags as the defaults for this kcp, if they work; with --no-saved, in place of all that were kept")
	o.output.add(c)
	c.Flags().DurationVar(&o.patience, "for", time.Minute, "the longest to wait for answers")
	c.Flags().Lookup("interval").Hidden = true
	return c
}

// keep saves the flags if they work. failure is why they do not, or nil.
func (o *doctorOptions) keep(c *cobra.Command, failure error) error {
	onlyForgets := o.sources.ignoresSaved && !slices.ContainsFunc(clusterFlags, c.Flags().Changed)
	if failure != nil && !onlyForgets {
		return fmt.Errorf("%w; nothing was saved", failure)
	}
	if o.sources.server() == "" {
		return errors.New("flags are saved for a kcp, and no context names one; give it with --context")
	}
	text, err := o.sources.save(c)
	if err != nil {
		return err
	}
	o.sources.note("%s", text)
	return failure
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
	sources := s.Sources()
	if o.output.printer.Output == "table" {
		sources = doctor.InUse(s)
	}
	table, advice := doctor.Table(sources), doctor.Advice(s)
	if unused := len(s.Sources()) - len(sources); unused > 0 {
		advice = slices.Insert(advice, 0, fmt.Sprintf("# -o wide also lists %d optional sources that are not installed.", unused))
	}
	if o.output.printer.Output == "html" {
		advice = strings.FieldsFunc(strings.Join(advice, "\n"), func(r rune) bool { return r == '\n' }) // a note is one line there
	}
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
