package cmd

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"syscall"

	"github.com/kcp-metrics/kubectl-kcp-metrics/format"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/view"
)

// table builds a view of the whole run.
func (o *options) table(v *view.View, s *monitor.Snapshot) format.Table {
	table := v.Table(s, o.query)
	if column := format.Find(table.Columns, o.sortBy); column >= 0 {
		table.Sort(column, false)
	}
	return table
}

// report prints the views of a run that has ended, and judges it.
func (o *options) report(m *monitor.Monitor) (err error) {
	m.Read(func(s *monitor.Snapshot) {
		if err = s.Failure(); err != nil {
			return
		}
		report := format.Report{Title: "kcp sync report", Start: s.Start, End: s.Now, Labels: s.Labels}
		for _, v := range o.views {
			report.Tables = append(report.Tables, o.table(v, s))
		}
		if o.printer.Output == "html" {
			report.Charts = view.Charts(view.Run{Snapshot: s})
		}
		err = cmp.Or(o.print(report), o.judge(nil, s))
	})
	return err
}

// print writes the report to stdout, and its notes to stderr.
func (o *options) print(report format.Report) error {
	err := written(o.printer.Print(o.Out, report))
	said := map[string]bool{}
	for _, table := range report.Tables {
		for _, note := range table.Notes {
			if !said[note] {
				said[note] = true
				fmt.Fprintln(o.ErrOut, "note:", format.Clean(note))
			}
		}
	}
	return err
}

// written explains a failure to write the output. A reader that leaves early, as head does, is normal.
func written(err error) error {
	if _, isWrite := errors.AsType[*fs.PathError](err); isWrite && !errors.Is(err, syscall.EPIPE) {
		return fmt.Errorf("cannot write the output: %w; check the disk or the pipe", err)
	} else if isWrite {
		return nil
	}
	return err
}

// mostFailures is how many of the rows that broke a gate are named.
const mostFailures = 10

// judge holds run b to the gates. a is the run that it is compared with, or nil.
func (o *options) judge(a, b *monitor.Snapshot) error {
	var failed []string
	for _, g := range o.gates {
		after := g.View.Table(b, o.query)
		var before *format.Table
		if g.Relative {
			before = new(g.View.Table(a, o.query))
		}
		failures := g.Judge(before, &after)
		if len(failures) > mostFailures {
			failures = append(failures[:mostFailures], fmt.Sprintf("and %d more", len(failures)-mostFailures))
		}
		for _, failure := range failures {
			fmt.Fprintf(o.ErrOut, "failed %s: %s\n", g.Text, format.Clean(failure))
		}
		if len(failures) > 0 {
			failed = append(failed, g.Text)
		}
	}
	if len(failed) > 0 {
		return exitCodeError{fmt.Errorf("gate failed: %s", strings.Join(failed, ", ")), exitGate}
	}
	return nil
}
