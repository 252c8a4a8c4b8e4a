package view

import (
	"slices"
	"strings"

	"github.com/kcp-metrics/kubectl-kcp-metrics/format"
)

// spec describes a view. Facts of type F are grouped by their names, and each group is added up into a row of type R.
type spec[F, R any] struct {
	View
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

type group[R any] struct {
	key   string
	names []string
	row   R
}

// groups adds up facts by their names.
type groups[R any] map[string]*group[R]

func (g groups[R]) find(key []byte, names []string) *R {
	found, ok := g[string(key)]
	if !ok {
		found = &group[R]{key: string(key), names: slices.Clone(names)}
		g[found.key] = found
	}
	return &found.row
}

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

	rows, totals := groups[R]{}, groups[R]{}
	rowNames, totalNames := make([]string, len(names)), make([]string, len(names))
	var rowKey, totalKey []byte
	forTotal := *s
	forTotal.Trend = false
	sp.facts(s, func(fact F) {
		if !selects(sp.names, s.Only, fact) {
			return
		}
		rowKey, totalKey = rowKey[:0], totalKey[:0]
		complete := true
		for i, n := range names {
			rowNames[i] = n.of(fact)
			rowKey = append(append(rowKey, rowNames[i]...), 0)
			if complete = complete && (rowNames[i] != "" || !n.needed); n.apart {
				totalNames[i], totalKey = rowNames[i], append(append(totalKey, rowNames[i]...), 0)
			}
		}
		if complete {
			sp.add(s, rows.find(rowKey, rowNames), fact)
		}
		if !sp.noTotal {
			sp.add(&forTotal, totals.find(totalKey, totalNames), fact)
		}
	})
	table.Rows, table.Totals = sp.render(s, rows, sp.keep), sp.render(s, totals, nil)
	for _, worst := range slices.Backward(sp.worst) {
		table.Sort(format.Find(table.Columns, worst), false)
	}
	if sp.remark != nil {
		sp.remark(s, &table)
	}
	return table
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

func (sp spec[F, R]) render(s *scene, all groups[R], keep func(*scene, *R) bool) []format.Row {
	kept := make([]*group[R], 0, len(all))
	for _, g := range all {
		if keep == nil || keep(s, &g.row) {
			kept = append(kept, g)
		}
	}
	slices.SortFunc(kept, func(a, b *group[R]) int { return strings.Compare(a.key, b.key) })
	rows := make([]format.Row, len(kept))
	for i, g := range kept {
		rows[i] = make(format.Row, 0, len(g.names)+len(sp.columns))
		for _, text := range g.names {
			rows[i] = append(rows[i], format.Str(text))
		}
		for _, c := range sp.columns {
			rows[i] = append(rows[i], c.of(&g.row))
		}
	}
	return rows
}

// col makes a column.
func col[R any](name string, unit format.Unit, show format.Visibility, help string, of func(*R) format.Value) column[R] {
	return column[R]{format.Column{Name: name, Unit: unit, Show: show, Help: help}, of}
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
