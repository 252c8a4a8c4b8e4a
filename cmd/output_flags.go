package cmd

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/kcp-metrics/kubectl-kcp-metrics/format"
)

// outputFlags say how tables are printed.
type outputFlags struct {
	*globals
	printer format.Printer
	// columnNotes tell of the columns of the tables that were just printed.
	columnNotes []string
}

func (o *outputFlags) add(c *cobra.Command) {
	c.Flags().StringVarP(&o.printer.Output, "output", "o", "table", "the `FORMAT`: "+strings.Join(format.Outputs(), ", "))
	c.Flags().BoolVar(&o.printer.NoHeaders, "no-headers", false, "leave out headers and totals")
	complete(c, "output", func([]string) []string { return format.Outputs() })
}

func (o *outputFlags) complete() error {
	switch {
	case !slices.Contains(format.Outputs(), o.printer.Output):
		return fmt.Errorf("-o %s: use one of %s", o.printer.Output, strings.Join(format.Outputs(), ", "))
	case o.printer.NoHeaders && !o.forPeople() && o.printer.Output != "csv":
		return fmt.Errorf("--no-headers has no effect on -o %s; it is for table, wide and csv", o.printer.Output)
	}
	o.printer.Width, o.printer.Printed = max(usualWidth, terminalWidth(o.Out)), o.noteColumns
	return nil
}

// usualWidth is what a table fits into, unless it goes to a wider terminal.
const usualWidth = 80

func (o *outputFlags) noteColumns(t *format.Table, shown, hidden []int) {
	if terms := t.Legend(shown); len(terms) > 0 && isTerminal(o.Out) {
		o.columnNotes = append(o.columnNotes, strings.Join(terms, "; "))
	}
	var headers []string
	for _, c := range hidden {
		headers = append(headers, t.Columns[c].Header())
	}
	if len(headers) > 0 {
		o.columnNotes = append(o.columnNotes, fmt.Sprintf("-o wide adds %s to %s", strings.Join(headers, ", "), t.View))
	}
}

// forPeople reports whether stdout is read by a person, and not by a program.
func (o *outputFlags) forPeople() bool {
	return o.printer.Output == "table" || o.printer.Output == "wide"
}

// print writes a report to stdout, and its verdict and notes to stderr.
func (o *outputFlags) print(report format.Report) error {
	if v := report.Verdict; v.Text != "" {
		fmt.Fprintln(o.ErrOut, v.Line())
	}
	defer o.printNotes(report)
	return written(o.printer.Print(o.Out, report))
}

func (o *outputFlags) printNotes(report format.Report) {
	for _, note := range o.takeNotes(report) {
		o.note("%s", note)
	}
}

// takeNotes returns the notes of a report that was just printed, each once.
func (o *outputFlags) takeNotes(report format.Report) []string {
	var notes []string
	for _, table := range report.Tables {
		notes = append(notes, table.Notes...)
	}
	notes, o.columnNotes = append(notes, o.columnNotes...), nil
	said := map[string]bool{}
	return slices.DeleteFunc(notes, func(note string) bool {
		isRepeat := said[note]
		said[note] = true
		return isRepeat
	})
}

// written explains a failure to write the output. A reader that leaves early, as head does, is normal.
func written(err error) error {
	_, isWrite := errors.AsType[*fs.PathError](err)
	switch {
	case !isWrite:
		return err
	case errors.Is(err, syscall.EPIPE):
		return nil
	}
	return fmt.Errorf("cannot write the output: %w; check the disk or the pipe", err)
}
