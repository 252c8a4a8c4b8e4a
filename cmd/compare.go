package cmd

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/kcp-metrics/kubectl-kcp-metrics/format"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/input"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/view"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/view/compare"
)

type compareOptions struct {
	reporter
	slicing input.Slicing
}

func newCompare(g *globals) *cobra.Command {
	o := &compareOptions{reporter: newReporter(g)}
	c := &cobra.Command{
		Use:   "compare A B [VIEW...]",
		Short: "Put two recordings, logs or saved scrapes side by side.",
		Long:  "It leads with a summary. Without a view, sync follows; for saved scrapes, components. Two benches are lined up by step.",
		Example: `  kubectl kcp-metrics compare before.kcpm after.kcpm
  kubectl kcp-metrics compare before.kcpm after.kcpm --fail-if 'down_p99>+20%'
  kubectl kcp-metrics compare before.kcpm after.kcpm sync api -o html > report.html`,
		Args: takes(2, math.MaxInt),
		ValidArgsFunction: func(c *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
			if len(args) < 2 {
				return nil, cobra.ShellCompDirectiveDefault
			}
			return completeViews(c, args, typed)
		},
		RunE: func(c *cobra.Command, args []string) error { return o.run(c, args[:2], args[2:]) },
	}
	addSliceFlags(c, &o.slicing)
	o.add(c)
	return c
}

func (o *compareOptions) run(c *cobra.Command, paths, names []string) error {
	var files [2]input.Files
	for i, path := range paths {
		var err error
		files[i], err = input.OpenAll([]string{path}, o.In)
		if err != nil {
			return err
		}
		files[i][0].EndsAtLastLine = true
		if file := files[i][0]; file.Kind == input.Metrics {
			file.Name = "scrape" // so that the two rows match
		}
	}
	usual := view.Sync
	if files[0][0].Kind == input.Metrics && files[1][0].Kind == input.Metrics && o.histogram.Family == "" {
		usual = view.Components
	}
	if files[0].HaveOnlyRequests() && files[1].HaveOnlyRequests() {
		usual = view.API
	}
	if err := o.complete(c, names, usual); err != nil {
		return err
	}
	if err := o.completeGates(true); err != nil {
		return err
	}
	if err := o.refuseUnused(o.needed(), true); err != nil {
		return err
	}
	o.noteUnusedKubectlFlags("namespace")
	if usual != view.API { // audit logs have nothing for a summary
		o.views = append([]*view.View{view.Summary}, slices.DeleteFunc(o.views, func(v *view.View) bool { return v == view.Summary })...)
	}

	var runs [2]view.Run
	var reads errgroup.Group
	for i := range runs {
		runs[i] = view.Run{Name: "AB"[i : i+1], Snapshot: monitor.NewSnapshot(o.storeOptions())}
		reads.Go(func() error {
			return readFiles(c.Context(), files[i], &o.slicing, o.families(append(o.needed(), view.Steps, view.Cost)), o.events(), runs[i].Apply)
		})
	}
	if err := reads.Wait(); err != nil {
		return err
	}
	if len(names) == 0 && len(runs[0].Steps) > 0 && len(runs[1].Steps) > 0 {
		// A summary of benches would mix their rates, and the making of their objects.
		o.views, o.gates = benchViews(runs[1].Steps[0]), nil
		if err := o.completeGates(true); err != nil {
			return err
		}
	}
	if err := o.refuseUnlike(runs[0].Snapshot, runs[1].Snapshot, o.needed()); err != nil {
		return err
	}
	return cmp.Or(o.output.print(o.comparison(paths, runs)), o.checkGates(runs[0].Snapshot, runs[1].Snapshot))
}

// benchViews returns the views of the bench that begins with a step.
func benchViews(first *monitor.Step) []*view.View {
	if first.Prefix == "" {
		return []*view.View{view.Lifecycle, view.Cost, view.Steps}
	}
	return []*view.View{view.Steps}
}

func (o *compareOptions) comparison(paths []string, runs [2]view.Run) format.Report {
	report := format.Report{Title: fmt.Sprintf("A: %s against B: %s", paths[0], paths[1]), Labels: map[string]string{}}
	for i, run := range runs {
		side := strings.ToLower(run.Name)
		report.Labels[side] = paths[i]
		if !run.Start.IsZero() {
			report.Labels[side+".start"] = run.Start.UTC().Format(time.RFC3339)
			report.Labels[side+".length"] = format.Seconds.Format(run.Now.Sub(run.Start).Seconds())
		}
		for key, value := range run.Labels {
			report.Labels[side+"."+key] = value
		}
	}
	everyMeasure := !slices.Contains([]string{"table", "markdown", "html"}, o.output.printer.Output)
	for _, v := range o.views {
		var tables [2]format.Table
		for i, run := range runs {
			tables[i] = o.table(v, run.Snapshot)
			if verdict := view.BenchVerdict(run.Snapshot); v == view.Steps && verdict.Text != "" {
				tables[i].Notes = append(tables[i].Notes, verdict.Text)
			}
		}
		report.Tables = append(report.Tables, compare.Tables(tables[0], tables[1], everyMeasure))
	}
	if o.output.printer.Output == "html" {
		report.Charts = view.Charts(runs[:]...)
	}
	return report
}
