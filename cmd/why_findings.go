package cmd

import (
	"bufio"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/kcp-metrics/kubectl-kcp-metrics/format"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/view"
)

// findings is why without an object. It is `dump findings`, with a paragraph for each where a person reads them.
func (o *whyOptions) findings(c *cobra.Command) error {
	if err := o.complete(c, []string{view.Findings.Name}); err != nil {
		return err
	}
	o.stopsIfIdle = !o.timed
	if o.output.printer.Output == "table" && !o.output.printer.NoHeaders {
		o.print = o.printParagraphs
	}
	return o.run(c.Context())
}

func (o *whyOptions) printParagraphs(report format.Report) error {
	defer o.output.printNotes(report)
	w, table := bufio.NewWriter(o.Out), &report.Tables[0]
	separator := ""
	switch v := report.Verdict; {
	case v.Level == "ok":
		fmt.Fprintln(w, v.Line())
		separator = "\n"
	case v.Level == "info":
		fmt.Fprintln(w, "nothing is seen to be stuck")
		separator = "\n"
	case table.Len() == 0:
		fmt.Fprintln(w, "no findings, and this input tells nothing of sync")
	}
	for _, row := range table.All() {
		text := func(column string) string { return table.Cell(row, column).Display(format.Text) }
		fmt.Fprintf(w, "%s%s: %s\n", separator, text("severity"), text("finding"))
		fmt.Fprintf(w, "  evidence: %s\n  next:     %s\n", text("evidence"), text("next"))
		separator = "\n"
	}
	return written(w.Flush())
}
