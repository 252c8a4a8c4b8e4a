package gate

import (
	"cmp"
	"iter"
	"math"
	"slices"
	"strings"

	"github.com/kcp-metrics/kubectl-kcp-metrics/format"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/view/compare"
)

// Judge returns why the gate fails for run b, or nothing if it passes. a is the run to compare with, or nil.
func (g Gate) Judge(a, b *format.Table) []string {
	j := judge{Gate: g, table: b, strictest: math.Inf(1)}
	if !g.Relative {
		j.strictest = g.bound
	}
	j.findColumns()
	var broken []string
	for p := range g.pairs(a, b) {
		if why := j.row(p); why != "" {
			broken = append(broken, p.Name+": "+why)
		}
	}
	gaps := b.Gaps
	if g.Relative {
		gaps = slices.Concat(gaps, a.Gaps)
	}
	var failures []string
	for _, gap := range gaps {
		if j.couldHideABreak(gap) {
			failures = append(failures, "data is missing: "+gap.Text)
		}
	}
	failures = append(failures, broken...)
	nothingToFind := b.Exhaustive && b.Len() == 0 && !g.Relative
	if len(failures) == 0 && !j.judged && !nothingToFind {
		return []string{"there is no data to judge it by"}
	}
	return failures
}

// pairs yields the rows to judge. For a change, each comes with its row in run a, and the totals are judged too.
func (g Gate) pairs(a, b *format.Table) iter.Seq[compare.Pair] {
	if !g.Relative {
		return func(yield func(compare.Pair) bool) {
			for _, row := range b.All() {
				if !yield(compare.Pair{Name: b.Identity(row), B: row}) {
					return
				}
			}
		}
	}
	pairs := compare.Match(b, a.Rows, b.Rows)
	if len(pairs) != 1 {
		for _, total := range compare.Match(b, a.Totals, b.Totals) {
			total.Name = strings.TrimSpace("total " + total.Name)
			pairs = append(pairs, total)
		}
	}
	return slices.Values(pairs)
}

type judge struct {
	Gate
	table *format.Table
	// These are the indexes of the gate's column, and of those that it names in Over, Hidden and Waits.
	index, counted, hidden int
	waits                  []int
	// judged says that a row had a value, and strictest is the lowest bound that a wait was held to.
	judged    bool
	strictest float64
}

func (j *judge) findColumns() {
	find := func(name string) int { return format.Find(j.table.Columns, name) }
	j.index, j.counted, j.hidden = find(j.column.Key()), find(j.column.Over), find(j.column.Hidden)
	for _, name := range j.column.Waits {
		j.waits = append(j.waits, find(name))
	}
}

// rises reports whether the gate is broken by values that are too large.
func (g Gate) rises() bool { return g.operator[0] == '>' }

func (j *judge) couldHideABreak(gap format.Gap) bool {
	switch {
	case gap.Longest == 0:
		return true
	case j.column.Present:
		return false
	case j.column.Unit == format.Seconds && j.rises():
		return j.holds(gap.Longest.Seconds(), j.strictest)
	}
	return true
}

// row returns why a row breaks the gate, or "".
func (j *judge) row(p compare.Pair) string {
	if j.column.Unit == format.Text {
		return j.textRow(p.B)
	}
	value, bound := compare.Cell(p.B, j.index), j.bound
	waitBound, against := bound, ""
	if j.Relative {
		before := compare.Cell(p.A, j.index)
		if !before.Finite() {
			return ""
		}
		bound = before.Number + math.Abs(before.Number)*j.bound/100
		// What waited in run A too is no worse for waiting as long again.
		waitBound = max(before.Number, j.longestWait(p.A).Number) * (1 + j.bound/100)
		against = ", against " + before.Display(j.column.Unit)
		j.strictest = min(j.strictest, waitBound)
	}
	// That nothing is pending is data, though the oldest of nothing has no value.
	counted := compare.Cell(p.B, j.counted)
	j.judged = j.judged || value.Finite() || counted.Known() && counted.Number == 0
	shown := j.column.Name + " is " + value.Display(j.column.Unit) + against
	waited, hidden := j.longestWait(p.B), compare.Cell(p.B, j.hidden)
	switch {
	case value.Finite() && j.holds(value.Number, bound):
		return shown
	case !j.rises():
	case value.AtLeast && j.column.Quantile > 0:
		return shown + ", past the last bucket"
	case value.AtLeast:
		return shown + ", and may be past the bound"
	case waited.Number > 0 && j.holds(waited.Number, waitBound):
		return "a pending, dropped or untimed change waited " + waited.Display(format.Seconds) + against
	case waited.AtLeast:
		return "a pending change has waited " + waited.Display(format.Seconds) + ", and may be past the bound"
	case hidden.Known() && j.holds(hidden.Number, waitBound):
		return "an untimed change may have waited " + hidden.Display(format.Seconds) + against
	}
	return ""
}

func (j *judge) textRow(row format.Row) string {
	value := compare.Cell(row, j.index)
	j.judged = j.judged || value.Known() || j.table.Exhaustive && j.index >= 0
	shown, waited := j.column.Name+" is "+value.Display(format.Text), j.longestWait(row)
	switch {
	case !value.Known():
	case (value.Text == j.word) == (j.operator == "=="):
		return shown
	case waited.AtLeast && slices.Index(j.column.Values, j.word) > slices.Index(j.column.Values, value.Text) && j.operator == "==":
		return shown + ", but a change has waited " + waited.Display(format.Seconds) + " and may be much older"
	}
	return ""
}

// longestWait returns how long the changes of a row waited that gave no sample.
func (j *judge) longestWait(row format.Row) format.Value {
	longest := format.Num(0)
	for _, i := range j.waits {
		wait := compare.Cell(row, i)
		longest.Number, longest.AtLeast = max(longest.Number, wait.Number), longest.AtLeast || wait.AtLeast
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
