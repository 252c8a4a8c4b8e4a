package format

import "slices"

// This file chooses the columns that a narrow screen shows.

// Priority orders columns by their claim to a narrow screen, the strongest first.
type Priority int

// The priorities.
const (
	Essential Priority = iota
	important
	// stillEmpty is for an important column in which no row has a value.
	stillEmpty
	nonZero
	trend
	quantileOrName
	last
)

// Priorities returns each column's claim to a narrow screen.
func (t *Table) Priorities() []Priority {
	priorities, filled := make([]Priority, len(t.Columns)), t.filled()
	for i, c := range t.Columns {
		priorities[i] = c.priority()
		if priorities[i] == important && c.Follows != "" && !filled[i].hasValue {
			priorities[i] = stillEmpty
		}
	}
	return priorities
}

func (c Column) priority() Priority {
	switch {
	case c.Show == Always || c.IsMessage:
		return Essential
	case c.Show == IfAny || c.Show == IfTrouble:
		return important
	case c.Show == IfNonZero:
		return nonZero
	case c.Show == OnScreen:
		return trend
	case c.Quantile > 0 || c.Naming:
		return quantileOrName
	}
	return last
}

// Fit returns those of some columns that have room in a width, in their order. widthOf includes the gap after a column.
// Essential columns are kept even if they do not fit.
func Fit(columns []int, priorities []Priority, width int, widthOf func(column int) int) (kept []int) {
	var others []int
	for _, c := range columns {
		if priorities[c] == Essential {
			kept, width = append(kept, c), width-widthOf(c)
		} else {
			others = append(others, c)
		}
	}
	slices.SortStableFunc(others, func(a, b int) int { return int(priorities[a] - priorities[b]) })
	for _, c := range others {
		if widthOf(c) <= width {
			kept, width = append(kept, c), width-widthOf(c)
		} else if priorities[c] == last || priorities[c] == important {
			break // a later, narrower column would otherwise show without this one
		}
	}
	slices.Sort(kept)
	return kept
}

// Legend returns a few words on each of some columns whose header needs them.
func (t *Table) Legend(columns []int) (terms []string) {
	for _, c := range columns {
		if term := t.Columns[c].Legend; term != "" && !slices.Contains(terms, term) {
			terms = append(terms, term)
		}
	}
	return terms
}
