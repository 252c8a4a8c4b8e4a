package format

import (
	"bufio"
	"fmt"
	"io"
	"strings"
)

// Outputs lists the values of -o.
func Outputs() []string {
	return []string{"table", "wide", "json", "yaml", "csv", "markdown", "html"}
}

// Printer prints reports in one output format.
type Printer struct {
	Output    string
	NoHeaders bool
	// Width, if not 0, is what -o table leaves minor columns out to fit.
	Width int
	// Printed, if set, is told which columns of each table of text were shown, and which were left out to fit.
	Printed func(t *Table, shown, hidden []int)
}

// Print writes the report.
func (p Printer) Print(out io.Writer, r Report) error {
	w := bufio.NewWriterSize(out, 64<<10)
	var err error
	switch p.Output {
	case "table", "wide":
		p.each(w, r, p.text)
	case "csv":
		p.each(w, r, func(w *bufio.Writer, t *Table) { p.csv(w, t, nil, nil) })
	case "markdown":
		p.each(w, r, markdown)
	case "json":
		writeJSON(w, r, "\n")
	case "yaml":
		writeYAML(w, r)
	case "html":
		err = writeHTML(w, r)
	default:
		err = fmt.Errorf("unknown output %q: use one of %s", p.Output, strings.Join(Outputs(), ", "))
	}
	if err != nil {
		return err
	}
	return w.Flush()
}

// each prints the tables with a blank line between them. A write error stays in w until it is flushed.
func (p Printer) each(w *bufio.Writer, r Report, table func(*bufio.Writer, *Table)) {
	for i := range r.Tables {
		if i > 0 {
			w.WriteByte('\n')
		}
		table(w, &r.Tables[i])
	}
}
