package cmd

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kcp-metrics/kubectl-kcp-metrics/format"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/view"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/view/gate"
)

// reporter prints the views of a run that has ended, and holds it to the gates.
type reporter struct {
	queryFlags
	output outputFlags
	failIf []string
	gates  []gate.Gate
	// offersLifecycle adds that view to those printed, if a workspace or a binding was created or deleted.
	offersLifecycle bool
	// print, if set, takes the place of the output flags' printer.
	print func(format.Report) error
}

func newReporter(g *globals) reporter {
	return reporter{queryFlags: queryFlags{globals: g}, output: outputFlags{globals: g}}
}

func (r *reporter) add(c *cobra.Command) {
	r.queryFlags.add(c)
	r.addResultFlags(c)
}

// addResultFlags adds the flags for the format and the gates.
func (r *reporter) addResultFlags(c *cobra.Command) {
	r.output.add(c)
	c.Flags().StringArrayVar(&r.failIf, "fail-if", nil, "exit 3 on a `CONDITION` such as 'down_p99>2s'; repeatable")
	complete(c, "fail-if", columnNames)
}

// completeGates checks the format and the gates, once the views are known. Only a comparison has gates on a change.
func (r *reporter) completeGates(compares bool) error {
	if err := r.output.complete(); err != nil {
		return err
	}
	for _, text := range r.failIf {
		g, err := gate.Parse(text, r.views)
		if err != nil {
			return err
		}
		if g.Relative && !compares {
			return fmt.Errorf("--fail-if %q is a change between two runs; use it with compare, or give a bound such as 2s", text)
		}
		r.gates = append(r.gates, g)
	}
	return nil
}

// needed returns the views that are shown or gated.
func (r *reporter) needed() []*view.View {
	views := slices.Clone(r.views)
	for _, g := range r.gates {
		views = append(views, g.View)
	}
	if r.output.printer.Output == "html" && (slices.Contains(views, view.Sync) || slices.Contains(views, view.Stages) || slices.Contains(views, view.Lifecycle)) {
		views = append(views, view.Summary) // for the charts of CPU and memory
	}
	return views
}

// hasVerdict reports whether the report leads with a verdict.
func (r *reporter) hasVerdict() bool {
	return slices.ContainsFunc(r.views, func(v *view.View) bool { return slices.Contains(v.Areas, event.AreaSync) })
}

// scrapedFamilies selects the metric families that the report reads, if its views have them scraped.
func (r *reporter) scrapedFamilies() func(string) bool {
	if r.hasVerdict() {
		return r.families(append(r.needed(), view.Findings))
	}
	return r.families(r.needed())
}

// failure returns why there is nothing to report. Workspaces and bindings alone are enough only for their own view.
func (r *reporter) failure(s *monitor.Snapshot) error {
	if err := r.refuseUnusedOn(s, r.needed()); err != nil {
		return err
	}
	if slices.Contains(r.needed(), view.Lifecycle) {
		return failure(s, r.areas(r.needed()))
	}
	return s.Failure(slices.DeleteFunc(append(event.Areas(), event.AreaAll), func(a event.Area) bool { return a == event.AreaLifecycle })...)
}

func (r *reporter) report(m *monitor.Monitor) (err error) {
	m.Read(func(s *monitor.Snapshot) {
		if r.offersLifecycle && view.HasLifecycle(s.Lifecycle) {
			r.views = append(r.views, view.Lifecycle)
		}
		err = r.failure(s)
		if err != nil {
			return
		}
		if r.print == nil {
			r.print = r.output.print
		}
		err = cmp.Or(r.print(r.reportOf(s)), r.checkGates(nil, s))
	})
	return err
}

func (r *reporter) reportOf(s *monitor.Snapshot) format.Report {
	r.query.Pack = true
	report := format.Report{Title: "kcp sync report", Start: s.Start, End: s.Now, Labels: s.Labels}
	if r.views[0].For(s, r.query.By).IsAudit() {
		report.Title = "API request report"
	}
	for _, v := range r.views {
		report.Tables = append(report.Tables, r.table(v, s))
	}
	if slices.Contains(r.views, view.Steps) {
		report.Verdict = view.BenchVerdict(s)
	}
	if r.hasVerdict() && report.Verdict.Text == "" {
		report.Verdict = view.Verdict(s, r.query)
	}
	if r.output.printer.Output == "html" {
		report.Charts = view.Charts(view.Run{Snapshot: s})
	}
	return report
}

// mostFailures is how many of the rows that broke a gate are named.
const mostFailures = 10

// checkGates holds run b to the gates. a is the run that it is compared with, or nil.
func (r *reporter) checkGates(a, b *monitor.Snapshot) error {
	var failed []string
	for _, g := range r.gates {
		after := g.View.Table(b, r.query)
		var before *format.Table
		if g.Relative {
			before = new(g.View.Table(a, r.query))
		}
		failures := g.Failures(before, &after)
		r.printFailures(g.Text, failures)
		if len(failures) > 0 {
			failed = append(failed, g.Text)
		}
	}
	return gatesFailed(failed)
}

func (r *reporter) printFailures(title string, failures []string) {
	if len(failures) > mostFailures {
		failures = append(failures[:mostFailures], fmt.Sprintf("and %d more", len(failures)-mostFailures))
	}
	for _, failure := range failures {
		fmt.Fprintf(r.ErrOut, "failed %s: %s\n", title, format.Clean(failure))
	}
}

// gatesFailed returns the error for some gates that have failed, or nil for none.
func gatesFailed(failed []string) error {
	if len(failed) > 0 {
		return exitCodeError{fmt.Errorf("gate failed: %s", strings.Join(failed, ", ")), exitGate}
	}
	return nil
}
