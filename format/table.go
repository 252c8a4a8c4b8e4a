// Package format holds tables and charts, and prints them. It knows nothing of kcp.
package format

import (
	"cmp"
	"iter"
	"slices"
	"strings"
	"time"
)

// Column describes one column, once for every output.
type Column struct {
	// Name is what flags call it, such as "down_p99".
	Name string
	Unit Unit
	Help string
	// Short replaces the header made from Name.
	Short string
	// Legend says in a few words what the header means, where a new user would not know.
	Legend string
	Show   Visibility
	// Follows names the column whose values decide whether this one is shown, in place of its own.
	Follows string
	// Naming columns identify a row. Volatile ones do so only within one run.
	Naming, Volatile bool
	// Samples names the column that counts this column's samples, and Quantile is its rank among them.
	Samples  string
	Quantile float64
	// LowerBound says that a value may be only a lower bound. A quantile always may.
	LowerBound bool
	// Waits names the columns that tell how long changes waited that gave this column no sample.
	Waits []string
	// MaxOver names the count of the things that this column is the maximum of: oldest is over pending.
	MaxOver string
	// UntimedBound names the column that tells how long the changes that could not be timed may have waited.
	UntimedBound string
	// OwnWait names a column that takes the place of Waits and UntimedBound, in the rows where it has a value.
	OwnWait string
	// Present says that the column tells how things stand now, whatever was missed earlier.
	Present bool
	// Needs, if set, says what a row without a value lacks. Such a row fails a gate on the column, whatever the others show.
	Needs string
	// Values lists all that a column of text can hold, if that is a fixed set.
	Values []string
	// Words holds what a person is shown in place of some of them.
	Words map[string]string
	// IsMessage says that the column holds text of any length, which runs over a table's width.
	IsMessage bool
}

// Visibility says when a column is shown to a person. Machine formats hold every column.
type Visibility int

// The visibilities, from the last to be dropped on a narrow screen to the first.
const (
	Always Visibility = iota
	// IfAny columns are left out while no row has a value.
	IfAny
	// IfTrouble columns are like IfAny ones, and left out while every value is 0.
	IfTrouble
	// Minor columns are like IfAny ones, but give way when the screen is narrow.
	Minor
	// IfNonZero columns are minor, and left out while every value is 0.
	IfNonZero
	// Wide columns are shown in wide output, if any row has a value.
	Wide
	// OnScreen columns are minor ones that no printer has.
	OnScreen
)

// Key is the column's name in JSON, YAML and CSV: its name and its unit.
func (c Column) Key() string { return c.Name + c.Unit.suffix() }

func (c Column) mayBeLowerBound() bool { return c.LowerBound || c.Quantile > 0 }

// lowerBoundKey names the field that tells whether the column's value is a lower bound.
func (c Column) lowerBoundKey() string { return c.Name + "_is_lower_bound" }

// Header is the column's name on screen.
func (c Column) Header() string {
	header := cmp.Or(c.Short, strings.ToUpper(strings.ReplaceAll(c.Name, "_", "-")))
	if c.Unit == PerSecond && c.Short == "" {
		header += "/S"
	}
	return header
}

// Row holds one value for each column of its table.
type Row []Value

// Table is the result of a view.
type Table struct {
	View    string
	Columns []Column
	Rows    []Row
	// Packed, if set, takes the place of Rows in a table that is only sorted and printed.
	Packed *PackedRows
	// Totals are footers, never rows.
	Totals []Row
	Notes  []string
	// Gaps are the notes that tell of missing data.
	Gaps []Gap
	// Exhaustive says that the table lists all there is of something, so that having no rows is an answer too.
	Exhaustive bool
}

// Gap tells of missing data.
type Gap struct {
	Text string
	// Longest is 0 while the data is still missing. Once the gap is over and the present state
	// is known again, it is the longest time for which anything was not watched.
	Longest time.Duration
	// Only, if set, is how the names of the only columns start that the gap leaves short.
	Only string
}

// Report is what a command prints.
type Report struct {
	Title      string
	Start, End time.Time
	Labels     map[string]string
	Tables     []Table
	// The verdict and the charts appear in HTML only.
	Verdict Verdict
	Charts  []Chart
}

// Find returns the index of the column with this name, key or header, in any case, or -1.
func Find(columns []Column, name string) int {
	name = strings.ReplaceAll(strings.ToLower(name), "-", "_")
	if i := slices.IndexFunc(columns, func(c Column) bool { return c.Key() == name }); i >= 0 {
		return i
	}
	return slices.IndexFunc(columns, func(c Column) bool {
		return c.Name == name || strings.EqualFold(strings.ReplaceAll(c.Header(), "-", "_"), name)
	})
}

// Cell returns a row's value in the named column, or no value if there is no such column.
func (t *Table) Cell(row Row, name string) Value {
	if i := Find(t.Columns, name); i >= 0 {
		return row[i]
	}
	return Value{}
}

// Len returns the number of rows, packed or not.
func (t *Table) Len() int {
	if t.Packed != nil {
		return t.Packed.Len()
	}
	return len(t.Rows)
}

// All yields the rows, packed or not, with their indexes. A row is valid only until the next.
func (t *Table) All() iter.Seq2[int, Row] {
	if t.Packed == nil {
		return slices.All(t.Rows)
	}
	return func(yield func(int, Row) bool) {
		row := make(Row, len(t.Columns))
		for i := range t.Packed.Len() {
			t.Packed.unpack(i, row)
			if !yield(i, row) {
				return
			}
		}
	}
}

// filling is what a column holds in any row.
type filling struct{ hasValue, hasNonZero bool }

func (t *Table) filled() []filling {
	filled := make([]filling, len(t.Columns))
	for _, row := range t.All() {
		for i := range row {
			filled[i] = filling{filled[i].hasValue || row[i].Known(), filled[i].hasNonZero || row[i].Number != 0}
		}
	}
	return filled
}

// Visible returns the indexes of the columns that a person is shown.
func (t *Table) Visible(wide bool) []int {
	var visible []int
	filled := t.filled()
	for i, c := range t.Columns {
		decides := i
		if c.Follows != "" {
			decides = Find(t.Columns, c.Follows)
		}
		worthShowing := filled[decides].hasValue && (wide || c.Show != IfNonZero && c.Show != IfTrouble || filled[i].hasNonZero)
		if c.Show == Always || (wide || c.Show != Wide) && worthShowing {
			visible = append(visible, i)
		}
	}
	return visible
}

// Identity joins the values that name a row in any run.
func (t *Table) Identity(row Row) string {
	var names []string
	for i, c := range t.Columns {
		if c.Naming && !c.Volatile && row[i].Known() {
			names = append(names, row[i].Text)
		}
	}
	return strings.Join(names, " ")
}

// Sort puts the rows in the order that Order gives.
func (t *Table) Sort(column int, reverse bool) {
	if t.Packed != nil {
		t.Packed.SortFunc(column, byRank(reverse))
	} else {
		t.Rows = inOrder(t.Rows, t.Order(column, reverse))
	}
}

// Order returns the rows' indexes by a column: numbers from the largest, text from A, and rows
// without a value last. Rows that tie keep their order.
func (t *Table) Order(column int, reverse bool) []int {
	values := make([]Value, len(t.Rows))
	for i, row := range t.Rows {
		values[i] = row[column]
	}
	return stableOrder(values, byRank(reverse))
}

func byRank(reverse bool) func(a, b *Value) int {
	sign := 1
	if reverse {
		sign = -1
	}
	return func(a, b *Value) int {
		switch {
		case a.kind != b.kind:
			return cmp.Compare(b.kind, a.kind)
		case a.Number != b.Number:
			return sign * cmp.Compare(b.Number, a.Number)
		default:
			return sign * strings.Compare(a.Text, b.Text)
		}
	}
}

// stableOrder returns the indexes of the values in sorted order.
func stableOrder(values []Value, compare func(a, b *Value) int) []int {
	order := make([]int, len(values))
	for i := range order {
		order[i] = i
	}
	// With the index as the tie-break, the quick unstable sort is stable.
	slices.SortFunc(order, func(i, j int) int { return cmp.Or(compare(&values[i], &values[j]), i-j) })
	return order
}

func inOrder[T any](items []T, order []int) []T {
	sorted := make([]T, len(items))
	for i, from := range order {
		sorted[i] = items[from]
	}
	return sorted
}
