// Package compare puts the same view of two runs side by side.
package compare

import (
	"cmp"
	"math"
	"slices"

	"github.com/kcp-metrics/kubectl-kcp-metrics/format"
)

// Pair is one row of a view in both runs. A side that lacks the row is nil.
type Pair struct {
	Name string
	A, B format.Row
}

// Match pairs rows by their names, as cluster ids differ between runs. The order is B's, and then A's.
func Match(t *format.Table, a, b []format.Row) []Pair {
	inA := map[string][]format.Row{}
	for _, row := range a {
		inA[t.Identity(row)] = append(inA[t.Identity(row)], row)
	}
	take := func(name string) (row format.Row) {
		if rows := inA[name]; len(rows) > 0 {
			row, inA[name] = rows[0], rows[1:]
		}
		return row
	}
	pairs := make([]Pair, 0, len(b))
	for _, row := range b {
		name := t.Identity(row)
		pairs = append(pairs, Pair{name, take(name), row})
	}
	for _, row := range a {
		if name := t.Identity(row); len(inA[name]) > 0 {
			pairs = append(pairs, Pair{Name: name, A: take(name)})
		}
	}
	return pairs
}

// Cell returns a row's value in a column. A missing row or column has no data.
func Cell(row format.Row, column int) format.Value {
	if row == nil || column < 0 {
		return format.Value{}
	}
	return row[column]
}

// Columns returns the columns that a comparison has after the naming ones.
func Columns() []format.Column {
	columns := []format.Column{
		{Name: "measure", Naming: true, Help: "the column of the view, by its key"},
		{Name: "a", Unit: format.Count, LowerBound: true, Help: "its value in run A, in the unit that the key names"},
		{Name: "b", Unit: format.Count, LowerBound: true, Help: "its value in run B"},
		{Name: "change", Unit: format.Change, Help: "B against A"},
	}
	for _, c := range []format.Column{
		{Name: "samples", Show: format.Minor, Help: "the samples behind a quantile"},
		{Name: "pending", Show: format.IfTrouble, Help: "changes pending beside a latency"},
		{Name: "dropped", Show: format.IfTrouble, Help: "changes dropped beside it"},
	} {
		for _, side := range []string{"a", "b"} {
			columns = append(columns, format.Column{Name: c.Name + "_" + side, Unit: format.Count, Show: c.Show, Help: c.Help})
		}
	}
	return append(columns, format.Column{Name: "few_samples", Show: format.Wide, Help: "the runs, a or b, in which a quantile rests on too few samples"})
}

// Tables returns a row for each measure of each row. Unless all is set, it keeps to the measures that a table shows,
// and leaves out those that are 0 in both runs.
func Tables(a, b format.Table, all bool) format.Table {
	c := comparison{table: format.Table{View: b.View}, all: all}
	both := format.Table{Columns: b.Columns, Rows: slices.Concat(a.Rows, b.Rows, a.Totals, b.Totals)}
	visible := both.Visible(all)
	for i, column := range b.Columns {
		switch {
		case column.Naming && !column.Volatile:
			column.Show = min(column.Show, a.Columns[i].Show)
			c.names, c.table.Columns = append(c.names, i), append(c.table.Columns, column)
		case column.Unit != format.Text && slices.Contains(visible, i) && (all || !shownBeside(b.Columns, column)):
			c.measures = append(c.measures, measureOf(b.Columns, i))
		}
	}
	c.table.Columns = append(c.table.Columns, Columns()...)
	c.table.Rows, c.table.Totals = c.rows(Match(&b, a.Rows, b.Rows)), c.rows(Match(&b, a.Totals, b.Totals))
	if len(a.Rows) == 1 && len(b.Rows) == 1 && !all && b.Identity(a.Rows[0]) == b.Identity(b.Rows[0]) {
		c.table.Totals = nil // they would repeat the one row
	}
	for i, t := range []format.Table{a, b} {
		for _, note := range t.Notes {
			c.table.Notes = append(c.table.Notes, "AB"[i:i+1]+": "+note)
		}
	}
	if c.anyFew {
		c.table.Notes = append(c.table.Notes, "* too few samples: a p99 needs 100 to be more than the maximum, and a median 10")
	}
	return c.table
}

// shownBeside reports whether a column is one of the counts that each latency's row has already: samples, pending or dropped.
func shownBeside(columns []format.Column, c format.Column) bool {
	return slices.ContainsFunc(columns, func(quantile format.Column) bool {
		return quantile.Waits != nil && slices.Contains([]string{quantile.Samples, "pending", "dropped"}, c.Name)
	})
}

type comparison struct {
	table format.Table
	// names holds the indexes of the view's naming columns.
	names    []int
	measures []measure
	// all is as in Tables.
	all bool
	// anyFew says that some quantile rests on too few samples.
	anyFew bool
}

// measure is a column of numbers in the view. It becomes one row of the comparison for each row of the view.
type measure struct {
	format.Column
	index int
	// These are the indexes of the counts that are shown beside it, or -1.
	samples, pending, dropped int
}

func measureOf(columns []format.Column, index int) measure {
	m := measure{Column: columns[index], index: index, samples: -1, pending: -1, dropped: -1}
	if m.Samples != "" {
		m.samples = format.Find(columns, m.Samples)
	}
	if m.Waits != nil {
		m.pending, m.dropped = format.Find(columns, "pending"), format.Find(columns, "dropped")
	}
	return m
}

func (c *comparison) rows(pairs []Pair) []format.Row {
	var rows []format.Row
	for _, p := range pairs {
		named := p.B
		if named == nil {
			named = p.A
		}
		for _, m := range c.measures {
			a, b := m.value(p.A), m.value(p.B)
			// A latency without samples is still shown if changes are pending or were dropped, as when the syncer is dead.
			waited := Cell(p.A, m.pending).Number + Cell(p.B, m.pending).Number + Cell(p.A, m.dropped).Number + Cell(p.B, m.dropped).Number
			measured := Cell(p.A, m.samples).Known() || Cell(p.B, m.samples).Known()
			nothing := !a.Known() && !b.Known() && (waited == 0 || !measured)
			if nothing || !c.all && a.Known() && a == b && a.Number == 0 {
				continue
			}
			row := make(format.Row, 0, len(c.table.Columns))
			for _, i := range c.names {
				row = append(row, named[i])
			}
			row = append(row, format.Str(m.Key()), a, b, Change(a, b))
			for _, i := range []int{m.samples, m.pending, m.dropped} {
				row = append(row, Cell(p.A, i), Cell(p.B, i))
			}
			c.anyFew = c.anyFew || a.FewSamples || b.FewSamples
			rows = append(rows, append(row, format.Str(fewIn(a, b))))
		}
	}
	return rows
}

// value returns a row's cell with its unit, and marks a quantile that rests on too few samples.
func (m measure) value(row format.Row) format.Value {
	v := Cell(row, m.index)
	v.Unit = cmp.Or(v.Unit, m.Unit)
	if samples := Cell(row, m.samples); v.Known() && samples.Known() && m.Quantile < 1 {
		v.FewSamples = samples.Number < max(10, math.Round(1/(1-m.Quantile)))
	}
	return v
}

func fewIn(a, b format.Value) string {
	switch {
	case a.FewSamples && b.FewSamples:
		return "a,b"
	case a.FewSamples:
		return "a"
	case b.FewSamples:
		return "b"
	}
	return ""
}

// Change returns b against a, in percent. It is unknown from 0 to anything else.
func Change(a, b format.Value) format.Value {
	if a.Finite() && b.Finite() && a.Number == b.Number {
		return format.Num(0)
	}
	return format.NumIf(100*(b.Number-a.Number)/math.Abs(a.Number), a.Finite() && b.Finite() && a.Number != 0)
}
