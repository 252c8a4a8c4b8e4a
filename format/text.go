package format

import (
	"bufio"
	"slices"
	"strconv"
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
		if word, replaced := t.Columns[c].Words[cells[i]]; replaced {
			cells[i] = word
		}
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
	visible := t.Visible(p.Output == "wide")
	// The cells are formatted twice, as holding every cell's text would take more memory than the table does.
	widths := make([]int, len(t.Columns))
	p.eachLine(t, visible, func(cells []string) {
		for i, cell := range cells {
			widths[visible[i]] = max(widths[visible[i]], Width(cell))
		}
	})
	columns, gap := visible, 2
	if p.Width > 0 && p.Output == "table" && !p.NoHeaders {
		columns, gap = t.fitText(visible, widths, p.Width)
	}
	marker := unless(len(columns) == len(visible), " +"+strconv.Itoa(len(visible)-len(columns)))
	p.eachLine(t, columns, func(cells []string) {
		for i, cell := range cells {
			cells[i] = Pad(cell, widths[columns[i]], t.Columns[columns[i]].Unit)
		}
		writeAll(w, strings.TrimRight(strings.Join(cells, "  "[:gap]), " "), marker, "\n")
		marker = "" // it is for the header
	})
	if p.Printed != nil {
		p.Printed(t, columns, slices.DeleteFunc(slices.Clone(visible), func(c int) bool { return slices.Contains(columns, c) }))
	}
}

func (p Printer) eachLine(t *Table, columns []int, take func(cells []string)) {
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

// markerWidth is the room for the count of hidden columns, as in " +12".
const markerWidth = 4

// fitText returns the columns to print in a width, and the gap between them.
// Two blanks are easier to read, but one is better than to lose an important column.
func (t *Table) fitText(visible, widths []int, width int) (columns []int, gap int) {
	// Nothing is cut. So that numbers keep their room, messages run over the width, and so do names beyond half of it.
	counted, leftForNames, priorities := slices.Clone(widths), width/2, t.Priorities()
	for _, c := range visible {
		if t.Columns[c].IsMessage {
			counted[c] = 0
		} else if t.Columns[c].Naming {
			counted[c], priorities[c] = min(widths[c], leftForNames), Essential // without it, two rows could look alike
			leftForNames -= counted[c]
		}
	}
	isLostAndImportant := func(c int) bool { return priorities[c] == important && !slices.Contains(columns, c) }
	for _, gap = range []int{2, 1} {
		widthOf := func(c int) int { return counted[c] + gap }
		columns = Fit(visible, priorities, width+gap, widthOf)
		if len(columns) < len(visible) {
			columns = Fit(visible, priorities, width+gap-markerWidth, widthOf)
		}
		if !slices.ContainsFunc(visible, isLostAndImportant) {
			break
		}
	}
	return columns, gap
}
