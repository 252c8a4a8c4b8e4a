package format

import (
	"bufio"
	"strings"

	"github.com/charmbracelet/x/ansi"
)

// Width returns the number of screen cells that text takes.
func Width(s string) int {
	for i := range len(s) {
		if s[i] >= 0x80 || s[i] == ansi.ESC {
			return ansi.StringWidth(s)
		}
	}
	return len(s)
}

// Pad fills a cell to a width: text stands left, numbers right.
func Pad(s string, width int, unit Unit) string {
	fill := strings.Repeat(" ", max(0, width-Width(s)))
	if unit == Text {
		return s + fill
	}
	return fill + s
}

// Display returns the given columns of a row as a person reads them.
func (t *Table) Display(row Row, columns []int) []string {
	cells := make([]string, len(columns))
	for i, c := range columns {
		cells[i] = row[c].Display(t.Columns[c].Unit)
	}
	return cells
}

// Footers returns the totals for display. A single row is its own total.
func (t *Table) Footers(columns []int) [][]string {
	if t.Len() < 2 {
		return nil
	}
	footers := make([][]string, len(t.Totals))
	for i, total := range t.Totals {
		cells := t.Display(total, columns)
		for j, c := range columns {
			if t.Columns[c].Unit == Text && !total[c].Known() {
				cells[j] = ""
			}
		}
		cells[0] = strings.TrimSpace("TOTAL " + cells[0])
		footers[i] = cells
	}
	return footers
}

func (t *Table) headers(columns []int) []string {
	headers := make([]string, len(columns))
	for i, c := range columns {
		headers[i] = t.Columns[c].Header()
	}
	return headers
}

func (p Printer) text(w *bufio.Writer, t *Table) {
	columns := t.Visible(p.Output == "wide")
	// eachLine runs twice, as holding every cell's text would take more memory than the table does.
	eachLine := func(take func(cells []string)) {
		if !p.NoHeaders {
			take(t.headers(columns))
		}
		for _, row := range t.All() {
			take(t.Display(row, columns))
		}
		if !p.NoHeaders {
			for _, footer := range t.Footers(columns) {
				take(footer)
			}
		}
	}
	widths := make([]int, len(columns))
	eachLine(func(cells []string) {
		for i, cell := range cells {
			widths[i] = max(widths[i], Width(cell))
		}
	})
	eachLine(func(cells []string) {
		for i, cell := range cells {
			cells[i] = Pad(cell, widths[i], t.Columns[columns[i]].Unit)
		}
		w.WriteString(strings.TrimRight(strings.Join(cells, "  "), " "))
		w.WriteByte('\n')
	})
}
