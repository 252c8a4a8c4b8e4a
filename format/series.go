package format

import (
	"bufio"
	"fmt"
	"io"
	"time"
)

// SeriesPrinter prints reports one after another, each for a slice of time, so that a reader can tell them apart.
type SeriesPrinter struct {
	*Printer
	printed int
}

// Print writes the next report. JSON takes one line. CSV goes on with the same table, whose first columns are the slice's start and end.
func (p *SeriesPrinter) Print(out io.Writer, r Report) error {
	w, printer := bufio.NewWriterSize(out, 64<<10), *p.Printer
	first := p.printed == 0
	p.printed++
	period := r.Start.UTC().Format(time.RFC3339) + " to " + r.End.UTC().Format(time.RFC3339)
	switch p.Output {
	case "json":
		writeJSON(w, r, "")
		return w.Flush()
	case "csv":
		printer.NoHeaders = p.NoHeaders || !first
		printer.csv(w, &r.Tables[0], []string{"start", "end"}, []string{exactTime(r.Start), exactTime(r.End)})
		return w.Flush()
	case "yaml":
		w.WriteString("---\n")
	case "markdown":
		fmt.Fprintf(w, "%s## %s\n\n", unless(first, "\n"), period)
	default:
		fmt.Fprintf(w, "%s# %s\n", unless(first, "\n"), period)
	}
	return printer.Print(w, r) // it takes w for its own buffer, and flushes it
}

func exactTime(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }
