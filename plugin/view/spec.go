package view

import (
	"slices"

	"github.com/kcp-metrics/kubectl-kcp-metrics/format"
)

// spec describes a view, much as SELECT ... GROUP BY does. A record (Rec) is one input, such as a pod or a series.
// Records with the same text in the naming columns form a group, and add folds each group into one row (R).
type spec[Rec, R any] struct {
	View
	// records may be called twice for one table, and must then yield the same records.
	records func(s *selection, yield func(Rec))
	names   []nameColumn[Rec]
	add     func(s *selection, row *R, record Rec)
	// keep, if set, leaves out rows that have nothing to say. The total still counts their records.
	keep    func(s *selection, row *R) bool
	columns []column[R]
	// sortBy names the columns that put the worst rows first. Ties go by name.
	sortBy []string
	// noTotal is for rows that do not add up.
	noTotal bool
	// postProcess, if set, gets the finished table, to add notes or adjust it.
	postProcess func(s *selection, table *format.Table)
}

// nameColumn is a column that identifies rows, and that they can be grouped by.
type nameColumn[Rec any] struct {
	format.Column
	of func(Rec) string
	// impliedBy lists the groupings that add this column too: --by pod also shows the pod's namespace.
	impliedBy []string
	// notGroupable keeps the column out of the choices for --by.
	notGroupable bool
	// splitsRows keeps records that differ here in separate rows, whatever --by says. splitsTotals does that for totals too.
	splitsRows, splitsTotals bool
	// required leaves records that have no text here out of the rows. The total still counts them.
	required bool
}

// column is a column of values.
type column[R any] struct {
	format.Column
	of func(*R) format.Value
}

func define[Rec, R any](sp spec[Rec, R]) *View {
	v := sp.View
	for i, n := range sp.names {
		sp.names[i].Naming = true
		v.Columns = append(v.Columns, sp.names[i].Column)
		if !n.notGroupable {
			v.Groupings = append(v.Groupings, n.Name)
		}
	}
	for _, c := range sp.columns {
		v.Columns = append(v.Columns, c.Column)
	}
	v.build = sp.table
	return &v
}

// mostUnpackedRows is the size above which a table stays packed, if the query allows that.
const mostUnpackedRows = 20_000

func (sp spec[Rec, R]) table(s *selection) format.Table {
	var table format.Table
	names := slices.DeleteFunc(slices.Clone(sp.names), func(n nameColumn[Rec]) bool {
		asked := slices.ContainsFunc(s.By, func(by string) bool { return by == n.Name || slices.Contains(n.impliedBy, by) })
		return !asked && !n.splitsRows && !n.splitsTotals
	})
	for _, n := range names {
		if slices.Contains(s.By, n.Name) && n.Show == format.Wide {
			n.Show = format.Always
		}
		table.Columns = append(table.Columns, n.Column)
	}
	sp.columns = slices.DeleteFunc(slices.Clone(sp.columns), func(c column[R]) bool { return c.Show == format.OnScreen && !s.Trend })
	for _, c := range sp.columns {
		table.Columns = append(table.Columns, c.Column)
	}

	rows, totals := sp.aggregate(s, names)
	table.Packed, table.Totals = rows, totals.Unpack(totals.Len())
	for _, worst := range slices.Backward(sp.sortBy) {
		table.Sort(format.Find(table.Columns, worst), false)
	}
	if s.Pack && sp.Reads != nil && rows.Len() > mostUnpackedRows {
		table.Rows = rows.Unpack(1) // for postProcess, which asks only whether there are any
	} else {
		table.Rows, table.Packed = rows.Unpack(rows.Len()), nil
	}
	if sp.postProcess != nil {
		sp.postProcess(s, &table)
	}
	if table.Packed != nil {
		table.Rows = nil
	}
	return table
}

// aggregate returns the rows and the totals, each in the order of their names.
func (sp spec[Rec, R]) aggregate(s *selection, names []nameColumn[Rec]) (rows, totals *format.PackedRows) {
	rowGroups, totalGroups := &groups[R]{columns: sp.columns}, &groups[R]{columns: sp.columns}
	if sp.keep != nil {
		rowGroups.keep = func(row *R) bool { return sp.keep(s, row) }
	}
	rowGroups.allNames = func(yield func([]string)) {
		again := *s
		again.notes, again.gaps = nil, nil // what this pass notes is thrown away
		sp.namedRecords(&again, names, func(_ Rec, texts []string) { yield(texts) })
	}
	forTotal := *s
	forTotal.Trend = false
	totalNames := make([]string, len(names))
	sp.namedRecords(s, names, func(record Rec, texts []string) {
		complete := true
		for i := range names {
			complete = complete && (texts[i] != "" || !names[i].required)
			if names[i].splitsTotals {
				totalNames[i] = texts[i]
			}
		}
		if complete {
			rowGroups.add(texts, func(row *R) { sp.add(s, row, record) })
		}
		if !sp.noTotal {
			totalGroups.add(totalNames, func(row *R) { sp.add(&forTotal, row, record) })
		}
	})
	return rowGroups.finish(), totalGroups.finish()
}

// namedRecords yields the selected records, each with its text under each name. The texts are valid only until the next.
func (sp spec[Rec, R]) namedRecords(s *selection, names []nameColumn[Rec], yield func(record Rec, texts []string)) {
	texts := make([]string, len(names))
	sp.records(s, func(record Rec) {
		if !selects(sp.names, s.Only, record) {
			return
		}
		for i := range names {
			texts[i] = names[i].of(record)
		}
		yield(record, texts)
	})
}

// selects reports whether a record matches Query.Only. Keys that are no naming column of this view are ignored.
func selects[Rec any](names []nameColumn[Rec], only map[string]string, record Rec) bool {
	for i := 0; i < len(names) && len(only) > 0; i++ {
		if wanted, ok := only[names[i].Name]; ok && names[i].of(record) != wanted {
			return false
		}
	}
	return true
}

// col makes a column.
func col[R any](name string, unit format.Unit, show format.Visibility, help string, of func(*R) format.Value) column[R] {
	isAge := name == "oldest" || name == "age" // its start may not have been seen
	return column[R]{format.Column{Name: name, Unit: unit, Show: show, Help: help, LowerBound: isAge}, of}
}

// header replaces the header that is made from the column's name.
func (c column[R]) header(header string) column[R] {
	c.Short = header
	return c
}

// quantileOf says that the column is a quantile of the samples that another column counts. waits is as Column.Waits.
func (c column[R]) quantileOf(quantile float64, samples string, waits ...string) column[R] {
	c.Quantile, c.Samples, c.Waits = quantile, samples, waits
	return c
}

// lowerBound says that a value may be only a lower bound.
func (c column[R]) lowerBound() column[R] {
	c.LowerBound = true
	return c
}

// maxOver says that the column is the maximum of the things that another column counts.
func (c column[R]) maxOver(count string) column[R] {
	c.MaxOver = count
	return c
}

// current says that the column tells how things stand now, so that a past gap does not make it wrong.
func (c column[R]) current() column[R] {
	c.Present = true
	return c
}

// withValues lists all that a column of text can hold.
func (c column[R]) withValues(values ...string) column[R] {
	c.Values = values
	return c
}

// message says that the column holds text of any length.
func (c column[R]) message() column[R] {
	c.IsMessage = true
	return c
}

// textColumn makes the Column of a nameColumn.
func textColumn(name string, show format.Visibility, help string) format.Column {
	return format.Column{Name: name, Show: show, Help: help}
}
