package tui

import (
	"fmt"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/kcp-metrics/kubectl-kcp-metrics/format"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/view"
)

// tab is one view, with the grouping, order, filter and position that the user has chosen in it.
type tab struct {
	view  *view.View
	by    []string
	depth int
	// groupingChosen says that by is the user's choice, and not the view's default.
	groupingChosen bool

	// sheet has no rows until the tab is loaded.
	sheet  *sheet
	loaded bool
	// order holds every row's index as sorted, and rows those that pass the filter.
	order, rows []int
	// sortBy is a column's key, or empty for the view's own order.
	sortBy        string
	reverse, wide bool
	filter        string
	// cursor and top are indexes into rows. scrollSteps counts the steps to the right.
	cursor, top, scrollSteps int
	// cursorID is the id of the row that the cursor stays on across refreshes. It is empty until the user moves the cursor.
	cursorID string
}

// groupingIn returns the tab's grouping once a variant has taken the place of its view.
func (t *tab) groupingIn(variant *view.View) []string {
	if variant == t.view || t.groupingChosen && variant.CanGroupBy(t.by) {
		return t.by
	}
	return variant.By
}

func (t *tab) load(s *sheet) {
	t.sheet, t.loaded = s, true
	t.sort()
}

func (t *tab) sortColumn() int {
	if t.sortBy == "" {
		return -1
	}
	return format.Find(t.sheet.Columns, t.sortBy)
}

func (t *tab) sort() {
	if column := t.sortColumn(); column >= 0 {
		t.order = t.sheet.Order(column, t.reverse)
	} else {
		t.order = make([]int, len(t.sheet.Rows))
		for i := range t.order {
			t.order[i] = i
		}
		if t.reverse {
			slices.Reverse(t.order)
		}
	}
	t.applyFilter()
}

// applyFilter selects the rows that match, and finds the cursor's row again.
func (t *tab) applyFilter() {
	words := strings.Fields(strings.ToLower(t.filter))
	t.rows = t.rows[:0]
	for _, i := range t.order {
		if slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(t.sheet.texts[i], word) }) {
			continue
		}
		if t.cursorID != "" && t.sheet.ids[i] == t.cursorID {
			t.cursor = len(t.rows)
		}
		t.rows = append(t.rows, i)
	}
	t.cursor = max(0, min(t.cursor, len(t.rows)-1))
}

func (t *tab) move(by int) {
	if len(t.rows) > 0 {
		t.cursor = min(max(t.cursor+by, 0), len(t.rows)-1)
		t.cursorID = t.sheet.ids[t.rows[t.cursor]]
	}
}

func (t *tab) columns() []int {
	if t.wide {
		return t.sheet.wide
	}
	return t.sheet.narrow
}

// sortOn sorts by a column, or reverses the order if it is sorted by that already.
func (t *tab) sortOn(column int) {
	t.reverse = column == t.sortColumn() && !t.reverse
	t.sortBy = t.sheet.Columns[column].Key()
	t.sort()
}

// sortByInitial sorts by a column whose header starts with the letter. Of several, it takes the one that a narrow screen keeps longest.
func (t *tab) sortByInitial(letter string) bool {
	matching := slices.DeleteFunc(slices.Clone(t.columns()), func(c int) bool { return !strings.HasPrefix(t.sheet.Columns[c].Header(), letter) })
	if len(matching) > 0 {
		t.sortOn(slices.MinFunc(matching, func(a, b int) int { return int(t.sheet.priorities[a] - t.sheet.priorities[b]) }))
	}
	return len(matching) > 0
}

func (t *tab) shiftSort(by int) {
	columns := t.columns()
	at := slices.Index(columns, t.sortColumn())
	if at < 0 && by < 0 {
		at = 0
	}
	t.sortOn(columns[(at+by+len(columns))%len(columns)])
}

// regroup goes to the next grouping: the usual one, and then each single name.
func (t *tab) regroup() {
	groupings := [][]string{t.view.By}
	next := slices.Index(t.view.Groupings, t.view.By[0])
	for _, name := range slices.Concat(t.view.Groupings[next:], t.view.Groupings[:next]) {
		if !slices.Equal(t.view.By, []string{name}) {
			groupings = append(groupings, []string{name})
		}
	}
	at := slices.IndexFunc(groupings, func(by []string) bool { return slices.Equal(by, t.by) })
	t.by, t.cursor, t.scrollSteps, t.cursorID = groupings[(at+1)%len(groupings)], 0, 0, ""
	t.groupingChosen = true
}

// foldFurther folds workspaces one level up, and after the top unfolds them.
func (t *tab) foldFurther() {
	if t.depth == 0 {
		for _, row := range t.sheet.Rows {
			t.depth = max(t.depth, strings.Count(t.sheet.Cell(row, "workspace").Text, ":")+1)
		}
	}
	t.depth, t.cursor, t.cursorID = max(0, t.depth-1), 0, ""
}

func (t *tab) layout(width int) layout {
	if t.wide || t.scrollSteps > 0 {
		return t.sheet.scrolled(t.columns(), width, t.sortColumn(), max(0, t.scrollSteps-t.firstSkip()))
	}
	return t.sheet.fit(width, t.sortColumn())
}

// firstSkip is the number of steps to the right that hide no column. In the narrow layout,
// the first step only brings back the columns that were dropped to fit the screen.
func (t *tab) firstSkip() int {
	if t.wide {
		return 0
	}
	return 1
}

func (t *tab) scroll(by, width int) {
	if by < 0 || t.layout(width).more {
		t.scrollSteps = max(0, t.scrollSteps+by)
	}
}

// shown returns the table as it is on the screen: filtered and sorted.
func (t *tab) shown() format.Table {
	table := t.sheet.Table
	table.Rows = make([]format.Row, len(t.rows))
	for i, row := range t.rows {
		table.Rows[i] = t.sheet.Rows[row]
	}
	return table
}

// title names the table, and ends with a mark. Neither that nor the sign of more columns gives way to a long name.
func (t *tab) title(width int, mark string) string {
	title := bold.Render(t.view.Name)
	if !t.loaded {
		return title + mark
	}
	if t.view.CanGroupBy(t.by) {
		title += " by " + strings.Join(t.by, ", ")
	}
	if t.depth > 0 {
		title += fmt.Sprintf(", folded to depth %d", t.depth)
	}
	if t.filter == "" {
		title += fmt.Sprintf(" [%d]", len(t.rows))
	} else {
		title += fmt.Sprintf(" [%d of %d] ", len(t.rows), len(t.order)) + accent.Render("/"+format.Clean(t.filter))
	}
	if t.sortColumn() < 0 && t.reverse {
		title += faint.Render("  worst last")
	}
	if t.layout(width).more {
		mark = faint.Render("  more columns →") + mark
	}
	return ansi.Truncate(title, max(0, width-format.Width(mark)), "…") + mark
}

// lines draws the header, the rows around the cursor and the totals.
func (t *tab) lines(width, height int) []string {
	if !t.loaded {
		return nil
	}
	s, l := t.sheet, t.layout(width)
	columns := l.columns()
	var footers [][]string
	if t.filter == "" && height > 4 { // the totals are of all rows
		footers = s.Footers(columns)
	}
	room := max(1, height-1-len(footers))
	t.top = max(0, min(max(min(t.top, t.cursor), t.cursor-room+1), len(t.rows)-room))
	arrow := "↓"
	if column := t.sortColumn(); column >= 0 && (s.Columns[column].Naming) != t.reverse {
		arrow = "↑"
	}
	lines := []string{s.header(l, t.sortColumn(), arrow)}
	for i := t.top; i < min(t.top+room, len(t.rows)); i++ {
		line := s.line(l, s.Display(s.Rows[t.rows[i]], columns), i != t.cursor)
		if i == t.cursor {
			line = selected.Render(line)
		}
		lines = append(lines, line)
	}
	for _, footer := range footers {
		lines = append(lines, bold.Render(s.line(l, footer, false)))
	}
	legend := legendLines(s.Legend(columns), width)
	return append(lines, legend[:max(0, min(len(legend), height-len(lines)))]...)
}

// legendLines puts as many terms on each line as fit.
func legendLines(terms []string, width int) (lines []string) {
	for _, term := range terms {
		if last := len(lines) - 1; last >= 0 && format.Width(lines[last])+3+len(term) <= width {
			lines[last] += "   " + faint.Render(term)
		} else {
			lines = append(lines, faint.Render(term))
		}
	}
	return lines
}
