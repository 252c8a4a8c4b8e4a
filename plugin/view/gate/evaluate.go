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

// NoData is why a gate fails that has nothing to judge.
const NoData = "there is no data to judge it by"

// Failures returns why the gate fails for run b, or nothing if it passes. a is the run to compare with, or nil.
func (g Gate) Failures(a, b *format.Table) []string {
	failures, hasData := g.Judge(a, b)
	if len(failures) == 0 && !hasData {
		return []string{NoData}
	}
	return failures
}

// Judge is Failures for one slice of a run, which may have no data while others do.
func (g Gate) Judge(a, b *format.Table) (failures []string, hasData bool) {
	e := evaluation{Gate: g, table: b, lowestBound: math.Inf(1)}
	if !g.Relative {
		e.lowestBound = g.bound
	}
	e.findColumns()
	var broken []string
	for p := range g.pairs(a, b) {
		if why := e.checkRow(p); why != "" {
			broken = append(broken, p.Name+": "+why)
		}
	}
	gaps := b.Gaps
	if g.Relative {
		gaps = slices.Concat(gaps, a.Gaps)
	}
	for _, gap := range gaps {
		if e.couldHideABreak(gap) {
			failures = append(failures, "data is missing: "+gap.Text)
		}
	}
	emptyIsAnAnswer := b.Exhaustive && b.Len() == 0 && !g.Relative
	return append(failures, broken...), e.hasData || emptyIsAnAnswer
}

// pairs yields the rows to check. For a relative gate, each comes with its row in run a,
// and the totals are checked too, unless they would repeat the only row.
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

// evaluation is the state of one call of Failures.
type evaluation struct {
	Gate
	table *format.Table
	// These are the indexes of the gate's column, and of those that it names in MaxOver, UntimedBound, OwnWait and Waits.
	index, counted, untimedBound, ownWait int
	waits                                 []int
	// hasData says that some row had a value to check.
	hasData bool
	// lowestBound is the lowest bound of any row. A relative gate has a different one for each row.
	lowestBound float64
}

func (e *evaluation) findColumns() {
	find := func(name string) int { return format.Find(e.table.Columns, name) }
	e.index, e.counted, e.untimedBound = find(e.column.Key()), find(e.column.MaxOver), find(e.column.UntimedBound)
	e.ownWait = find(e.column.OwnWait)
	for _, name := range e.column.Waits {
		e.waits = append(e.waits, find(name))
	}
}

// isUpperLimit reports whether the gate is broken by values that are too large.
func (g Gate) isUpperLimit() bool { return g.operator[0] == '>' }

// couldHideABreak reports whether the gate might have been broken, unseen, during a gap.
func (e *evaluation) couldHideABreak(gap format.Gap) bool {
	switch {
	case !strings.HasPrefix(e.column.Name, gap.Only):
		return false
	case gap.Longest == 0: // the data is still missing
		return true
	case e.column.Present:
		return false
	case e.column.Unit == format.Seconds && e.isUpperLimit():
		return e.brokenBy(gap.Longest.Seconds(), e.lowestBound)
	}
	return true
}

// checkRow returns why a row breaks the gate, or "".
func (e *evaluation) checkRow(p compare.Pair) string {
	if e.column.Unit == format.Text {
		return e.checkTextRow(p.B)
	}
	value, bound := compare.Cell(p.B, e.index), e.bound
	waitBound, against := bound, ""
	if e.Relative {
		before := compare.Cell(p.A, e.index)
		if !before.Finite() {
			return ""
		}
		bound = before.Number + math.Abs(before.Number)*e.bound/100
		// If a change waited 60s in run A, one that waits 60s in run B is no regression, even where A's p99 is 1s.
		waitBound = max(before.Number, e.longestWait(p.A).Number) * (1 + e.bound/100)
		against = ", against " + before.Display(e.column.Unit)
		e.lowestBound = min(e.lowestBound, waitBound)
	}
	// A maximum over no things is empty, but not missing: with 0 pending, oldest>5s passes.
	counted := compare.Cell(p.B, e.counted)
	e.hasData = e.hasData || value.Finite() || counted.Known() && counted.Number == 0
	shown := e.column.Name + " is " + value.Display(e.column.Unit) + against
	waited, untimedBound := e.longestWait(p.B), compare.Cell(p.B, e.untimedBound)
	if compare.Cell(p.B, e.ownWait).Known() {
		untimedBound = waited
	}
	mayBreak := value.AtLeast && e.brokenAbove(value.Number, bound)
	switch {
	case value.Finite() && e.brokenBy(value.Number, bound):
		return shown
	case !value.Known() && !value.Inapplicable && e.column.Needs != "" && p.B != nil:
		return e.column.Name + " is not known without " + e.column.Needs
	case mayBreak && e.column.Quantile > 0:
		return shown + ", past the last bucket"
	case mayBreak:
		return shown + ", and may be past the bound"
	case !e.isUpperLimit(): // the waits below count only against an upper limit
	case waited.Number > 0 && e.brokenBy(waited.Number, waitBound):
		return "a pending, dropped or untimed change waited " + waited.Display(format.Seconds) + against
	case waited.AtLeast:
		return "a change has waited " + waited.Display(format.Seconds) + ", and may be past the bound"
	case untimedBound.Known() && e.brokenBy(untimedBound.Number, waitBound):
		return "an untimed change may have waited " + untimedBound.Display(format.Seconds) + against
	}
	return ""
}

func (e *evaluation) checkTextRow(row format.Row) string {
	value := compare.Cell(row, e.index)
	e.hasData = e.hasData || value.Known() || e.table.Exhaustive && e.index >= 0
	shown, waited := e.column.Name+" is "+value.Display(format.Text), e.longestWait(row)
	switch {
	case !value.Known():
	case (value.Text == e.word) == (e.operator == "=="):
		return shown
	case waited.AtLeast && e.operator == "==" && e.wordIsWorseThan(value.Text):
		return shown + ", but a change has waited " + waited.Display(format.Seconds) + " and may be much older"
	}
	return ""
}

// wordIsWorseThan reports whether the gate names a worse state than a row's. A column lists its states from the best to the worst.
func (g Gate) wordIsWorseThan(state string) bool {
	return slices.Index(g.column.Values, g.word) > slices.Index(g.column.Values, state)
}

// longestWait returns the longest wait among a row's pending, dropped and untimed changes. Its quantiles leave those out.
func (e *evaluation) longestWait(row format.Row) format.Value {
	if own := compare.Cell(row, e.ownWait); own.Known() {
		return own
	}
	longest := format.Num(0)
	for _, i := range e.waits {
		wait := compare.Cell(row, i)
		longest.Number, longest.AtLeast = max(longest.Number, wait.Number), longest.AtLeast || wait.AtLeast
	}
	return longest
}

// brokenAbove reports whether a value that is larger than least could break the gate.
func (g Gate) brokenAbove(least, bound float64) bool {
	return g.isUpperLimit() || g.operator == "!=" || bound > least
}

// brokenBy reports whether "value OPERATOR bound" is true, which fails the gate.
func (g Gate) brokenBy(value, bound float64) bool {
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
