// Package gate checks tables against the conditions of --fail-if.
package gate

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/kcp-metrics/kubectl-kcp-metrics/format"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/view"
)

// Gate is a condition that fails a run.
type Gate struct {
	Text string
	View *view.View
	// Relative says that the bound is a change from run A, in percent.
	Relative bool

	column   format.Column
	operator string
	// bound is for a column of numbers, and word for one of text.
	bound float64
	word  string
}

var syntax = regexp.MustCompile(`^\s*(?:([a-z]+)\.)?([\w%/-]+)\s*(>=|<=|==|!=|>|<)\s*(\S+)\s*$`)

// searchedFirst holds the views that share the names of columns, in the order in which a gate takes them. That of the tabs may change.
var searchedFirst = []*view.View{
	view.Sync, view.Objects, view.Findings, view.Stages, view.Lifecycle, view.Components, view.API, view.Controllers, view.Metrics, view.Cost,
	view.Pods, view.Volumes, view.Nodes, view.Karmada,
}

// Parse reads [VIEW.]COLUMN OPERATOR BOUND. Without a view, the column is looked for in those shown, and then in all.
func Parse(text string, shown []*view.View) (Gate, error) {
	match := syntax.FindStringSubmatch(text)
	if match == nil {
		return Gate{}, fmt.Errorf("--fail-if %q is not COLUMN>BOUND; write it as 'down_p99>2s', 'components.memory>1Gi' or 'state==stalled', in quotes", text)
	}
	viewName, columnName, bound := match[1], match[2], match[4]
	g := Gate{Text: text, operator: match[3]}
	candidates := slices.Concat(shown, searchedFirst, view.All())
	if viewName != "" {
		named, err := view.Named(viewName)
		if err != nil {
			return g, fmt.Errorf("--fail-if %q: %w", text, err)
		}
		candidates = []*view.View{named}
	}
	var firstErr error
	for _, v := range view.WithVariants(candidates...) {
		i := findColumn(v.Columns, columnName, bound)
		if i < 0 {
			continue
		}
		g.View, g.column = v, v.Columns[i]
		err := g.parseBound(bound)
		if err == nil {
			return g, nil
		}
		firstErr = cmp.Or(firstErr, fmt.Errorf("--fail-if %q: %w", text, err)) // another view's state may have that value
	}
	var names []string
	for _, c := range candidates[0].Columns {
		names = append(names, c.Name)
	}
	return g, cmp.Or(firstErr, fmt.Errorf("--fail-if %q: there is no column %q; %s has %s", text, columnName, candidates[0].Name, strings.Join(slices.Compact(names), ", ")))
}

// findColumn returns the index of a column, or -1. The bound tells two columns of one name apart: used>80% is used_percent.
func findColumn(columns []format.Column, name, bound string) int {
	if i := format.Find(columns, name+"_percent"); i >= 0 && strings.HasSuffix(bound, "%") && !isRelative(bound) {
		return i
	}
	return format.Find(columns, name)
}

func isRelative(bound string) bool {
	return strings.HasSuffix(bound, "%") && strings.ContainsAny(bound[:1], "+-")
}

func (g *Gate) parseBound(bound string) (err error) {
	unit := g.column.Unit
	if unit == format.Text {
		return g.parseWord(bound)
	}
	g.Relative = isRelative(bound)
	if g.Relative {
		unit = format.Change
	}
	g.bound, err = unit.Parse(bound)
	if err != nil && g.View == view.Metrics {
		g.bound, err = format.Seconds.Parse(bound) // its columns are declared as counts, but hold times if the family does
	}
	if err != nil {
		return fmt.Errorf("%w; a change in compare is written as +20%%", err)
	}
	return nil
}

func (g *Gate) parseWord(word string) error {
	for value, shown := range g.column.Words {
		if word == shown {
			word = value
		}
	}
	switch {
	case g.operator != "==" && g.operator != "!=":
		return fmt.Errorf("%s holds text; use == or !=", g.column.Name)
	case g.column.Values != nil && !slices.Contains(g.column.Values, word):
		return fmt.Errorf("%s.%s is never %s; it is one of %s", g.View.Name, g.column.Name, word, strings.Join(g.column.Values, ", "))
	}
	g.word = word
	return nil
}
