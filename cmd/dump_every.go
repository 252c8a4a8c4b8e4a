package cmd

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/kcp-metrics/kubectl-kcp-metrics/format"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source/clock"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/view/gate"
)

// This file holds dump --every: one report for each slice of the run.

func (o *dumpOptions) completeEvery(c *cobra.Command, viewsAreNamed bool) error {
	every, output := o.sources.slicing.Every, o.output.printer.Output
	switch {
	case !c.Flags().Changed("every"):
		return nil
	case every < time.Second:
		return errors.New("--every is below a second; give a time such as 10s")
	case output == "html":
		return errors.New("-o html is one page, whose charts show the run over time; leave out --every")
	case output == "csv" && len(o.views) > 1 && viewsAreNamed:
		return errors.New("with --every, CSV is one table; name one view, or use -o json")
	case output == "csv":
		o.views = o.views[:1]
	}
	if o.timed && o.length == 0 && !o.sources.offline() {
		return errors.New("--for 0 takes one look, so --every has no effect; leave one out")
	}
	if !c.Flags().Changed("interval") { // a slice without a scrape has no rates
		o.sources.clusters.Interval = min(o.sources.clusters.Interval, every/2)
	}
	o.series = &timeSeries{reporter: &o.reporter, printer: format.SeriesPrinter{Printer: &o.output.printer}, judged: map[string]bool{}}
	return nil
}

// timeSeries prints the slices of a run, and holds each to the gates.
type timeSeries struct {
	*reporter
	printer format.SeriesPrinter
	// notes are those of the last slice, which are not repeated.
	notes []string
	// judged holds the gates that some slice has had data for, and failed those that one has broken.
	judged map[string]bool
	failed []string
}

// errReaderLeft ends a series whose reader has gone, as head does.
var errReaderLeft = errors.New("the reader has left")

// reportSlice prints the slice that has just ended.
func (t *timeSeries) reportSlice(s *monitor.Snapshot) error {
	if err := t.failure(s); err != nil {
		return err
	}
	report := t.reportOf(s)
	if err := t.printer.Print(t.Out, report); errors.Is(err, syscall.EPIPE) {
		return errReaderLeft
	} else if err != nil {
		return written(err)
	}
	if report.Verdict.Text != "" {
		fmt.Fprintf(t.ErrOut, "%s %s\n", event.TimeOfDay(s.Now), report.Verdict.Line())
	}
	notes := t.output.takeNotes(report)
	for _, note := range notes {
		if !slices.Contains(t.notes, note) {
			t.note("%s", note)
		}
	}
	t.notes = notes
	for _, g := range t.gates {
		failures, hasData := g.Judge(nil, new(g.View.Table(s, t.query)))
		t.judged[g.Text] = t.judged[g.Text] || hasData
		t.printFailures(fmt.Sprintf("%s from %s to %s", g.Text, event.TimeOfDay(s.Start), event.TimeOfDay(s.Now)), failures)
		if len(failures) > 0 && !slices.Contains(t.failed, g.Text) {
			t.failed = append(t.failed, g.Text)
		}
	}
	return nil
}

// endSlice ends the slice at the latest event, and prints it.
func (t *timeSeries) endSlice(s *monitor.Snapshot) error {
	s.Apply(s.Now, event.SliceEnded{})
	return t.reportSlice(s)
}

// reportLastSlice prints the last slice, and returns whether the gates held in all.
// A slice in which nothing changed breaks no gate, but a run without any data does.
func (t *timeSeries) reportLastSlice(m *monitor.Monitor) (err error) {
	m.Read(func(s *monitor.Snapshot) { err = t.endSlice(s) })
	if err != nil {
		return err
	}
	for _, g := range t.gates {
		if !t.judged[g.Text] && !slices.Contains(t.failed, g.Text) {
			t.printFailures(g.Text, []string{gate.NoData})
			t.failed = append(t.failed, g.Text)
		}
	}
	return gatesFailed(t.failed)
}

// unlessReaderLeft turns errReaderLeft into the result of a run that has not been judged to its end.
func (t *timeSeries) unlessReaderLeft(err error) error {
	switch {
	case !errors.Is(err, errReaderLeft): // as always without a series
		return err
	case len(t.gates) > 0:
		return cmp.Or(gatesFailed(t.failed), errors.New("the output was closed before the last slice, so the gates were not judged to the end"))
	}
	return nil
}

// observeEvery is observe for --every. Without --for, it goes on until a signal.
func (o *dumpOptions) observeEvery(r *run) error {
	err := r.awaitReady(r.ctx, longestStart, event.AreaSync, event.AreaLifecycle)
	r.hideProgress()
	began, every := time.Now(), o.sources.slicing.Every
	finished := false
	for elapsed := every; err == nil; elapsed += every {
		if o.timed && elapsed >= o.length {
			finished = clock.Sleep(r.ctx, time.Until(began.Add(o.length)))
			break
		}
		if time.Since(began) > elapsed {
			continue // the process stood still, and the slice is that much longer
		}
		if !clock.Sleep(r.ctx, time.Until(began.Add(elapsed))) {
			break
		}
		r.Emit(event.Tick{})
		r.monitor.Read(func(s *monitor.Snapshot) {
			err = o.series.endSlice(s)
			s.Apply(s.Now, event.SliceBegan{})
		})
	}
	var interrupted error
	if o.timed {
		interrupted = r.cutShort()
	}
	if err := cmp.Or(err, r.stop(finished)); err != nil {
		return err
	}
	return cmp.Or(o.series.reportLastSlice(r.monitor), interrupted)
}
