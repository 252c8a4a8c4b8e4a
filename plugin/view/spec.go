package view

import (
	"slices"

	"github.com/kcp-metrics/kubectl-kcp-metrics/format"
)

// spec describes a view. Facts of type F are grouped by their names, and each group is added up into a row of type R.
type spec[F, R any] struct {
	View
	// facts may be called twice for one table, and must then yield the same facts.
	facts func(s *scene, yield func(F))
	names []name[F]
	add   func(s *scene, row *R, fact F)
	// keep, if set, leaves out rows that have nothing to say. The total still counts their facts.
	keep    func(s *scene, row *R) bool
	columns []column[R]
	// worst names the columns that order the rows. Ties go by name.
	worst []string
	// noTotal is for rows that do not add up.
	noTotal bool
	// remark, if set, adds notes once the table is known.
	remark func(s *scene, table *format.Table)
}

// name is a naming column.
type name[F any] struct {
	format.Column
	of func(F) string
	// with lists the groupings that bring this column along. It can be asked for itself too, unless it is a tagalong.
	with     []string
	tagalong bool
	// always says that facts which differ here never share a row; apart, that they do not share a total either.
	always, apart bool
	// needed leaves the facts without this name out of the rows.
	needed bool
}

// column is a column of values.
type column[R any] struct {
	format.Column
	of func(*R) format.Value
}

func define[F, R any](sp spec[F, R]) *View {
	v := sp.View
	for i, n := range sp.names {
		sp.names[i].Naming = true
		if v.Columns = append(v.Columns, sp.names[i].Column); !n.tagalong {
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

func (sp spec[F, R]) table(s *scene) format.Table {
	var table format.Table
	names := slices.DeleteFunc(slices.Clone(sp.names), func(n name[F]) bool {
		asked := slices.ContainsFunc(s.By, func(by string) bool { return by == n.Name || slices.Contains(n.with, by) })
		return !asked && !n.always && !n.apart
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

	rows, totals := sp.addUp(s, names)
	table.Packed, table.Totals = rows, totals.Unpack(totals.Len())
	for _, worst := range slices.Backward(sp.worst) {
		table.Sort(format.Find(table.Columns, worst), false)
	}
	if s.Pack && sp.Reads != nil && rows.Len() > mostUnpackedRows {
		table.Rows = rows.Unpack(1) // for remark, which asks only whether there are any
	} else {
		table.Rows, table.Packed = rows.Unpack(rows.Len()), nil
	}
	if sp.remark != nil {
		sp.remark(s, &table)
	}
	if table.Packed != nil {
		table.Rows = nil
	}
	return table
}

// addUp returns the rows and the totals, each in the order of their names.
func (sp spec[F, R]) addUp(s *scene, names []name[F]) (rows, totals *format.PackedRows) {
	rowGroups, totalGroups := &groups[R]{columns: sp.columns}, &groups[R]{columns: sp.columns}
	if sp.keep != nil {
		rowGroups.keep = func(row *R) bool { return sp.keep(s, row) }
	}
	rowGroups.allNames = func(yield func([]string)) {
		again := *s
		again.notes, again.gaps = nil, nil // what this pass notes is thrown away
		sp.namedFacts(&again, names, func(_ F, texts []string) { yield(texts) })
	}
	forTotal := *s
	forTotal.Trend = false
	totalNames := make([]string, len(names))
	sp.namedFacts(s, names, func(fact F, texts []string) {
		complete := true
		for i := range names {
			complete = complete && (texts[i] != "" || !names[i].needed)
			if names[i].apart {
				totalNames[i] = texts[i]
			}
		}
		if complete {
			rowGroups.add(texts, func(row *R) { sp.add(s, row, fact) })
		}
		if !sp.noTotal {
			totalGroups.add(totalNames, func(row *R) { sp.add(&forTotal, row, fact) })
		}
	})
	return rowGroups.finish(), totalGroups.finish()
}

// namedFacts yields the selected facts, each with its text under each name. The texts are valid only until the next.
func (sp spec[F, R]) namedFacts(s *scene, names []name[F], yield func(fact F, texts []string)) {
	texts := make([]string, len(names))
	sp.facts(s, func(fact F) {
		if !selects(sp.names, s.Only, fact) {
			return
		}
		for i := range names {
			texts[i] = names[i].of(fact)
		}
		yield(fact, texts)
	})
}

// selects reports whether a fact has the wanted value under each of the names that it has.
func selects[F any](names []name[F], only map[string]string, fact F) bool {
	for i := 0; i < len(names) && len(only) > 0; i++ {
		if wanted, ok := only[names[i].Name]; ok && names[i].of(fact) != wanted {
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

// short gives the column a header of its own.
func (c column[R]) short(header string) column[R] {
	c.Short = header
	return c
}

// ranks says that the column is a quantile of the samples that another column counts.
func (c column[R]) ranks(quantile float64, samples string, waits ...string) column[R] {
	c.Quantile, c.Samples, c.Waits = quantile, samples, waits
	return c
}

// lowerBound says that a value may be only a lower bound.
func (c column[R]) lowerBound() column[R] {
	c.LowerBound = true
	return c
}

// over says that the column is the maximum of the things that another column counts.
func (c column[R]) over(count string) column[R] {
	c.Over = count
	return c
}

// present says that the column tells how things stand now.
func (c column[R]) present() column[R] {
	c.Present = true
	return c
}

// oneOf lists all that a column of text can hold.
func (c column[R]) oneOf(values ...string) column[R] {
	c.Values = values
	return c
}

// label makes the Column of a name.
func label(name string, show format.Visibility, help string) format.Column {
	return format.Column{Name: name, Show: show, Help: help}
}
