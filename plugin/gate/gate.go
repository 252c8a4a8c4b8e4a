// Package gate judges tables against --fail-if.
package gate

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/kcp-metrics/kubectl-kcp-metrics/format"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/compare"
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
	bound    float64
}

var syntax = regexp.MustCompile(`^\s*(?:([a-z]+)\.)?([\w%/-]+)\s*(>=|<=|==|!=|>|<)\s*(\S+)\s*$`)

// Parse reads [VIEW.]COLUMN OPERATOR BOUND. Without a view, the column is looked for in those shown, and then in all.
func Parse(text string, shown []*view.View) (Gate, error) {
	match := syntax.FindStringSubmatch(text)
	if match == nil {
		return Gate{}, fmt.Errorf("--fail-if %q is not COLUMN>BOUND; write it as 'down_p99>2s' or 'components.memory>1Gi', in quotes", text)
	}
	g := Gate{Text: text, operator: match[3]}
	candidates := slices.Concat(shown, view.All())
	if match[1] != "" {
		named, err := view.Named(match[1])
		if err != nil {
			return g, fmt.Errorf("--fail-if %q: %w", text, err)
		}
		candidates = []*view.View{named}
	}
	var names []string
	for _, v := range candidates {
		numbers := slices.DeleteFunc(slices.Clone(v.Columns), func(c format.Column) bool { return c.Unit == format.Text })
		if i := find(numbers, match[2], match[4]); i >= 0 {
			g.View, g.column = v, numbers[i]
			return g, g.parseBound(match[4])
		}
		for i := 0; v == candidates[0] && len(names) < len(numbers); i++ {
			names = append(names, numbers[i].Name)
		}
	}
	return g, fmt.Errorf("--fail-if %q: there is no column %q of numbers; %s has %s", text, match[2], candidates[0].Name, strings.Join(slices.Compact(names), ", "))
}

// find tells two columns of one name apart by the bound: used>80% is used_percent.
func find(columns []format.Column, name, bound string) int {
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
	if g.Relative = isRelative(bound); g.Relative {
		unit = format.Change
	}
	if g.bound, err = unit.Parse(bound); err != nil && g.View == view.Metrics {
		g.bound, err = format.Seconds.Parse(bound) // its columns take their unit from the family
	}
	if err != nil {
		return fmt.Errorf("--fail-if %q: %w; a change in compare is written as +20%%", g.Text, err)
	}
	return nil
}

// Judge returns why the gate fails for run b, or nothing if it passes. a is the run to compare with, or nil.
func (g Gate) Judge(a, b *format.Table) []string {
	failures := slices.Clone(b.Gaps)
	pairs := compare.Match(b, nil, b.Rows)
	if g.Relative {
		failures = append(failures, a.Gaps...)
		pairs = compare.Match(b, a.Rows, b.Rows)
		if len(pairs) != 1 {
			for _, total := range compare.Match(b, a.Totals, b.Totals) {
				total.Name = strings.TrimSpace("total " + total.Name)
				pairs = append(pairs, total)
			}
		}
	}
	for i, gap := range failures {
		failures[i] = "data is missing: " + gap
	}
	j := judge{Gate: g, index: format.Find(b.Columns, g.column.Key()), counted: -1}
	if g.column.Over != "" {
		j.counted = format.Find(b.Columns, g.column.Over)
	}
	for _, name := range g.column.Waits {
		j.waits = append(j.waits, format.Find(b.Columns, name))
	}
	for _, p := range pairs {
		if why := j.row(p); why != "" {
			failures = append(failures, p.Name+": "+why)
		}
	}
	if len(failures) == 0 && !j.judged {
		return []string{"there is no data to judge it by"}
	}
	return failures
}

type judge struct {
	Gate
	index, counted int
	waits          []int
	judged         bool
}

func (j *judge) row(p compare.Pair) string {
	value, bound := compare.Cell(p.B, j.index), j.bound
	waited := j.longestWait(p.B)
	waitBound, against := bound, ""
	if j.Relative {
		before := compare.Cell(p.A, j.index)
		if !before.Finite() {
			return ""
		}
		bound = before.Number + math.Abs(before.Number)*j.bound/100
		// What waited in run A too is no worse for waiting as long again.
		waitBound = max(before.Number, j.longestWait(p.A)) * (1 + j.bound/100)
		against = ", against " + before.Display(j.column.Unit)
	}
	rises := j.operator[0] == '>'
	// That nothing is pending is data, though the oldest of nothing has no value.
	j.judged = j.judged || value.Finite() || compare.Cell(p.B, j.counted).Known() && compare.Cell(p.B, j.counted).Number == 0
	switch shown := j.column.Name + " is " + value.Display(j.column.Unit) + against; {
	case value.Finite() && j.holds(value.Number, bound):
		return shown
	case rises && value.AtLeast && j.column.Quantile > 0:
		return shown + ", past the last bucket"
	case rises && waited > 0 && j.holds(waited, waitBound):
		return "a pending or dropped change waited " + format.Seconds.Format(waited) + against
	}
	return ""
}

func (j *judge) longestWait(row format.Row) (longest float64) {
	for _, i := range j.waits {
		longest = max(longest, compare.Cell(row, i).Number)
	}
	return longest
}

func (g Gate) holds(value, bound float64) bool {
	switch order := cmp.Compare(value, bound); g.operator {
	case ">":
		return order > 0
	case ">=":
		return order >= 0
	case "<":
		return order < 0
	case "<=":
		return order <= 0
	case "==":
		return order == 0
	default:
		return order != 0
	}
}
