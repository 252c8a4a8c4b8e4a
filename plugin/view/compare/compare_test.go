package compare_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/kcp-metrics/kubectl-kcp-metrics/format"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/view/compare"
)

var (
	num, str = format.Num[float64], format.Str
	none     format.Value
)

// columns are those of a small view of latency.
var columns = []format.Column{
	{Name: "workspace", Naming: true},
	{Name: "cluster", Naming: true, Volatile: true},
	{Name: "state"},
	{Name: "count", Unit: format.Count},
	{Name: "p99", Unit: format.Seconds, Quantile: 0.99, Samples: "count", Waits: []string{"oldest"}},
	{Name: "pending", Unit: format.Count},
	{Name: "dropped", Unit: format.Count},
	{Name: "errors", Unit: format.Count},
	{Name: "memory", Unit: format.Bytes, Show: format.Wide},
}

// cells is a row by the names of its columns. The other columns have no data.
type cells map[string]format.Value

func row(workspace string, c cells) format.Row {
	r := make(format.Row, len(columns))
	r[0] = str(workspace)
	for name, value := range c {
		r[format.Find(columns, name)] = value
	}
	return r
}

func run(rows ...format.Row) format.Table { return format.Table{Columns: columns, Rows: rows} }

// lines returns some columns of each row, as they are shown.
func lines(table format.Table, rows []format.Row, names string) []string {
	var indexes []int
	for name := range strings.FieldsSeq(names) {
		indexes = append(indexes, format.Find(table.Columns, name))
	}
	var lines []string
	for _, r := range rows {
		lines = append(lines, strings.Join(table.Display(r, indexes), " "))
	}
	return lines
}

func expect(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func TestChange(t *testing.T) {
	for _, c := range []struct{ a, b, want format.Value }{
		{num(10), num(12), num(20)},
		{num(10), num(5), num(-50)},
		{num(10), num(0), num(-100)},
		{num(-10), num(-5), num(50)},
		{num(0), num(0), num(0)},
		{num(0), num(1), none},
		{none, num(1), none},
		{num(1), none, none},
		{none, none, none},
		{num(1), num(math.Inf(1)), none},
		{num(math.NaN()), num(1), none},
	} {
		if got := compare.Change(c.a, c.b); got != c.want {
			t.Errorf("from %+v to %+v is %+v, want %+v", c.a, c.b, got, c.want)
		}
	}
}

func TestMatchPairsRowsByNameAndNotByClusterID(t *testing.T) {
	in := func(workspace, cluster string) format.Row { return row(workspace, cells{"cluster": str(cluster)}) }
	a := []format.Row{in("gone", "a1"), in("twice", "a2"), in("kept", "a3"), in("twice", "a4")}
	b := []format.Row{in("kept", "b1"), in("new", "b2"), in("twice", "b3")}
	var got []string
	for _, p := range compare.Match(&format.Table{Columns: columns}, a, b) {
		got = append(got, fmt.Sprintf("%s %s/%s", p.Name, compare.Cell(p.A, 1).Text, compare.Cell(p.B, 1).Text))
	}
	expect(t, got, "kept a3/b1", "new /b2", "twice a2/b3", "gone a1/", "twice a4/")
}

func TestWhichMeasuresBecomeRows(t *testing.T) {
	before := cells{"state": str("ok"), "count": num(100), "p99": num(2), "pending": num(0), "errors": num(0), "memory": num(1024)}
	after := cells{"state": str("slow"), "count": num(200), "p99": num(3), "pending": num(4), "errors": num(0), "memory": num(512)}
	for _, c := range []struct {
		name string
		a, b cells
		all  bool
		want []string
	}{
		{"no text, wide columns, zeros or counts that stand beside a latency", before, after, false, []string{"p99_seconds 2s 3s +50%"}},
		{"all", before, after, true, []string{"count 100 200 +100%", "p99_seconds 2s 3s +50%", "pending 0 4 -", "errors 0 0 0%", "memory_bytes 1Ki 512B -50%"}},
		{"0 in one run only", cells{"errors": num(0)}, cells{"errors": num(2)}, false, []string{"errors 0 2 -"}},
		{"unchanged", cells{"errors": num(2)}, cells{"errors": num(2)}, false, []string{"errors 2 2 0%"}},
		{"an idle syncer", cells{"count": num(0)}, cells{"count": num(0), "pending": num(0)}, false, nil},
		{"a dead syncer", cells{"count": num(0)}, cells{"count": num(0), "pending": num(4)}, false, []string{"p99_seconds - - -"}},
		{"only dropped changes", cells{"count": num(0), "dropped": num(1)}, cells{}, false, []string{"p99_seconds - - -"}},
		{"a latency that neither run measures", cells{}, cells{"pending": num(4)}, false, nil},
	} {
		t.Run(c.name, func(t *testing.T) {
			table := compare.Tables(run(row("w", c.a)), run(row("w", c.b)), c.all)
			expect(t, lines(table, table.Rows, "measure a b change"), c.want...)
		})
	}
}

func TestCountsStandBesideALatency(t *testing.T) {
	a := row("w", cells{"p99": num(1), "count": num(100), "pending": num(1), "dropped": num(3), "errors": num(1)})
	b := row("w", cells{"p99": num(1), "count": num(200), "pending": num(2), "dropped": num(4)})
	table := compare.Tables(run(a), run(b), false)
	expect(t, lines(table, table.Rows, "measure samples_a samples_b pending_a pending_b dropped_a dropped_b"), "p99_seconds 100 200 1 2 3 4", "errors - - - - - -")
}

// A p99 needs 100 samples and a median 10. A maximum needs none.
func TestQuantilesOfTooFewSamplesAreMarked(t *testing.T) {
	for _, c := range []struct {
		quantile, samplesA, samplesB float64
		want                         string
		notes                        int
	}{
		{0.99, 100, 100, "1s 1s -", 0},
		{0.99, 99, 100, "1s* 1s a", 1},
		{0.99, 100, 99, "1s 1s* b", 1},
		{0.5, 9, 9, "1s* 1s* a,b", 1},
		{0.5, 10, 10, "1s 1s -", 0},
		{1, 1, 1, "1s 1s -", 0},
	} {
		a, b := run(row("w", cells{"p99": num(1), "count": num(c.samplesA)})), run(row("w", cells{"p99": num(1), "count": num(c.samplesB)}))
		b.Columns = slices.Clone(columns)
		b.Columns[format.Find(columns, "p99")].Quantile = c.quantile
		table := compare.Tables(a, b, false)
		expect(t, lines(table, table.Rows, "a b few_samples"), c.want)
		if len(table.Notes) != c.notes {
			t.Errorf("%+v has the notes %q", c, table.Notes)
		}
	}
}

func TestTotalsAreLeftOutOnlyWhereTheyRepeatTheRow(t *testing.T) {
	oneRow := func(workspace string, errors float64) format.Table {
		table := run(row(workspace, cells{"errors": num(errors)}))
		table.Totals = []format.Row{row("", cells{"errors": num(errors)})}
		return table
	}
	const shown = "workspace a b change"
	same := compare.Tables(oneRow("x", 4), oneRow("x", 5), false)
	expect(t, lines(same, same.Totals, shown))
	all := compare.Tables(oneRow("x", 4), oneRow("x", 5), true)
	expect(t, lines(all, all.Totals, shown), "- 4 5 +25%")
	different := compare.Tables(oneRow("x", 4), oneRow("y", 5), false)
	expect(t, lines(different, different.Rows, shown), "y - 5 -", "x 4 - -")
	expect(t, lines(different, different.Totals, shown), "- 4 5 +25%")
}

func TestNotesNameTheirRun(t *testing.T) {
	a, b := run(), run()
	a.Notes, b.Notes = []string{"a gap"}, []string{"a restart"}
	expect(t, compare.Tables(a, b, false).Notes, "A: a gap", "B: a restart")
}
