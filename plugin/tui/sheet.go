package tui

import (
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/kcp-metrics/kubectl-kcp-metrics/format"
)

// sheet is a table with its column widths, row ids and filter texts. They are worked out during
// the refresh, in the background, so that a key press need not format every row.
type sheet struct {
	format.Table
	// ids identify the rows across refreshes, and texts is what the filter looks in.
	ids, texts []string
	widths     []int
	priorities []format.Priority
	// narrow and wide are the columns that have something to show.
	narrow, wide []int
}

func newSheet(t format.Table) *sheet {
	s := &sheet{Table: t, ids: make([]string, len(t.Rows)), texts: make([]string, len(t.Rows)), widths: make([]int, len(t.Columns))}
	s.narrow, s.wide = t.Visible(false), t.Visible(true)
	s.priorities = t.Priorities()
	for _, c := range s.wide {
		s.widths[c] = format.Width(t.Columns[c].Header())
	}
	measure := func(cells []string) {
		for i, c := range s.wide {
			s.widths[c] = max(s.widths[c], format.Width(cells[i]))
		}
	}
	for i, row := range t.Rows {
		cells := t.Display(row, s.wide)
		measure(cells)
		var text strings.Builder
		for j, c := range s.wide {
			if t.Columns[c].Unit == format.Text {
				text.WriteString(cells[j] + " ")
			}
		}
		s.ids[i], s.texts[i] = t.Identity(row), strings.ToLower(text.String())
	}
	for _, footer := range t.Footers(s.wide) {
		measure(footer)
	}
	return s
}

// placedColumn is a column's index, and its width on the screen.
type placedColumn struct{ column, width int }

// layout is the columns that are on the screen.
type layout struct {
	cells []placedColumn
	gap   int
	// more says that there are columns to the right.
	more bool
}

func (l layout) width() int {
	width := -l.gap
	for _, c := range l.cells {
		width += c.width + l.gap
	}
	return width
}

func (l layout) columns() []int {
	columns := make([]int, len(l.cells))
	for i, c := range l.cells {
		columns[i] = c.column
	}
	return columns
}

// Text is cut to these widths before a column is dropped for it.
const enoughForName, enoughForMessage = 24, 60

// fit lays out the usual columns. It drops minor ones before it cuts names. sorted is a column that must stay, or -1.
func (s *sheet) fit(width, sorted int) layout {
	all := s.cells(s.narrow, sorted)
	if roomy := (layout{cells: all, gap: 2}); roomy.width() <= width {
		return s.widen(roomy, width, sorted)
	}
	needs := func(c int) int {
		switch column := s.Columns[c]; {
		case column.IsMessage:
			return 1 + min(s.widthOf(c, sorted), enoughForMessage)
		case column.Unit == format.Text:
			return 1 + min(s.widthOf(c, sorted), enoughForName)
		}
		return 1 + s.widthOf(c, sorted)
	}
	priorities := slices.Clone(s.priorities)
	if sorted >= 0 {
		priorities[sorted] = format.Essential
	}
	kept := format.Fit(s.narrow, priorities, width+1, needs)
	l := layout{cells: s.cells(kept, sorted), gap: 1, more: len(kept) < len(all)}
	for l.width() > width {
		widest := slices.MaxFunc(l.cells, func(a, b placedColumn) int { return s.cuttable(a) - s.cuttable(b) })
		if s.cuttable(widest) <= 0 {
			l.more = true
			break
		}
		l.cells[slices.Index(l.cells, widest)].width -= max(1, min(l.width()-width, s.cuttable(widest)/4))
	}
	return l
}

// widen adds all of the wide output's numbers, if the screen has room for that.
func (s *sheet) widen(l layout, width, sorted int) layout {
	columns := slices.DeleteFunc(slices.Clone(s.wide), func(c int) bool {
		return !slices.Contains(s.narrow, c) && (s.Columns[c].Unit == format.Text || s.Columns[c].Show != format.Wide)
	})
	if wider := (layout{cells: s.cells(columns, sorted), gap: l.gap}); wider.width() <= width {
		return wider
	}
	return l
}

// cuttable returns by how much a column can be narrowed. Numbers are never cut, and text keeps 12 characters.
func (s *sheet) cuttable(c placedColumn) int {
	if s.Columns[c.column].Unit != format.Text {
		return 0
	}
	return c.width - 12
}

// scrolled lays out columns that are scrolled sideways: the first stays in place, and the next skip are hidden.
func (s *sheet) scrolled(columns []int, width, sorted, skip int) layout {
	all := s.cells(columns, sorted)
	all[0].width = min(all[0].width, max(12, width/2))
	l := layout{cells: all[:1:1], gap: 2}
	for _, c := range all[min(1+skip, len(all)):] {
		if room := width - l.width() - l.gap; c.width > room {
			l.more = true
			if len(l.cells) == 1 || s.cuttable(c) > 0 && room >= 12 {
				l.cells = append(l.cells, placedColumn{c.column, max(1, room)})
				l.more = c != all[len(all)-1]
			}
			break
		}
		l.cells = append(l.cells, c)
	}
	return l
}

func (s *sheet) cells(columns []int, sorted int) []placedColumn {
	cells := make([]placedColumn, len(columns))
	for i, c := range columns {
		cells[i] = placedColumn{c, s.widthOf(c, sorted)}
	}
	return cells
}

func (s *sheet) widthOf(column, sorted int) int {
	if column == sorted {
		return max(s.widths[column], format.Width(s.Columns[column].Header())+1) // for the arrow
	}
	return s.widths[column]
}

// line joins the texts of a row. colour is false for a line that the caller styles as a whole.
func (s *sheet) line(l layout, texts []string, colour bool) string {
	var line strings.Builder
	for i, c := range l.cells {
		column, text := s.Columns[c.column], texts[i]
		if over := format.Width(text) - c.width; over > 0 && column.Naming {
			text = ansi.TruncateLeft(text, over+1, "…") // names differ at their ends
		}
		text = format.Pad(ansi.Truncate(text, c.width, "…"), c.width, column.Unit)
		switch {
		case !colour:
		case column.Name == "state" || column.Name == "severity":
			text = styleOf(texts[i]).Render(text)
		case column.Show == format.OnScreen:
			text = accent.Render(text)
		}
		if i > 0 {
			line.WriteString("  "[:l.gap])
		}
		line.WriteString(text)
	}
	return line.String()
}

func (s *sheet) header(l layout, sorted int, arrow string) string {
	headers := make([]string, len(l.cells))
	for i, c := range l.cells {
		headers[i] = s.Columns[c.column].Header()
		if c.column == sorted {
			headers[i] += arrow
		}
	}
	return bold.Render(s.line(l, headers, false))
}
