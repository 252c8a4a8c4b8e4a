package gate_test

import (
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/format"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/view"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/view/gate"
)

// The rules that these tests expect are under "Gates" in docs/output.md.

const noData = "there is no data to judge it by"

// cells is a row by the names of its columns. The other columns have no data.
type cells map[string]format.Value

var num, str = format.Num[float64], format.Str

func atLeast(n float64) format.Value {
	v := num(n)
	v.AtLeast = true
	return v
}

// tableOf returns a table with a view's columns. Its rows are named a, b and so on.
func tableOf(v *view.View, rows ...cells) *format.Table {
	table := &format.Table{Columns: v.Columns}
	for i, c := range rows {
		row := rowOf(v, c)
		row[0] = str(string(rune('a' + i)))
		table.Rows = append(table.Rows, row)
	}
	return table
}

func rowOf(v *view.View, c cells) format.Row {
	row := make(format.Row, len(v.Columns))
	for name, value := range c {
		row[format.Find(v.Columns, name)] = value
	}
	return row
}

func parse(t *testing.T, text string) gate.Gate {
	t.Helper()
	g, err := gate.Parse(text, nil)
	if err != nil {
		t.Fatal(err)
	}
	return g
}

// expect checks the reasons for which a gate fails, joined by " | ". "" is a pass.
func expect(t *testing.T, g gate.Gate, a, b *format.Table, want string) {
	t.Helper()
	if got := strings.Join(g.Failures(a, b), " | "); got != want {
		t.Errorf("%s gives %q, want %q", g.Text, got, want)
	}
}

func TestOperators(t *testing.T) {
	const below, equal, above = "a: pending is 4", "b: pending is 5", "c: pending is 6"
	table := tableOf(view.Sync, cells{"pending": num(4)}, cells{"pending": num(5)}, cells{"pending": num(6)})
	for text, want := range map[string][]string{
		"pending>5":  {above},
		"pending>=5": {equal, above},
		"pending<5":  {below},
		"pending<=5": {below, equal},
		"pending==5": {equal},
		"pending!=5": {below, above},
	} {
		if got := parse(t, text).Failures(nil, table); !slices.Equal(got, want) {
			t.Errorf("%s gives %q, want %q", text, got, want)
		}
	}
}

type rowCase struct {
	name, gate string
	row        cells
	want       string
}

func runRowCases(t *testing.T, cases []rowCase) {
	t.Helper()
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			g := parse(t, c.gate)
			expect(t, g, nil, tableOf(g.View, c.row), c.want)
		})
	}
}

func TestBoundsAreReadInTheColumnsUnit(t *testing.T) {
	volume := cells{"used_bytes": num(2048), "used_percent": num(50)}
	runRowCases(t, []rowCase{
		{"under a time", "down_p99>250ms", cells{"down_p99": num(0.249)}, ""},
		{"over a time", "down_p99>250ms", cells{"down_p99": num(0.251)}, "a: down_p99 is 251ms"},
		{"at a size", "memory>1Gi", cells{"memory": num(1 << 30)}, ""},
		{"over a size", "memory>1Gi", cells{"memory": num(1<<30 + 1)}, "a: memory is 1Gi"},
		{"over millicores", "cpu>500m", cells{"cpu": num(0.6)}, "a: cpu is 0.6"},
		{"a size picks the column of bytes", "used>1Ki", volume, "a: used is 2Ki"},
		{"a percentage picks the column of percent", "used>40%", volume, "a: used is 50%"},
		{"under a percentage", "used>80%", volume, ""},
		{"a time in the metrics view", "metrics.p99>250ms", cells{"p99": num(0.3)}, "a: p99 is 0.3"},
		{"a size in the metrics view", "metrics.value>1Ki", cells{"value": num(1000)}, ""},
	})
}

func TestALowerBoundIsNoPlainNumber(t *testing.T) {
	pastLastBucket := cells{"p99": atLeast(60)}
	runRowCases(t, []rowCase{
		{"a quantile inside the buckets", "api.p99>90s", cells{"p99": num(60)}, ""},
		{"past the last bucket, which is under the bound", "api.p99>90s", pastLastBucket, "a: p99 is >60s, past the last bucket"},
		{"past the last bucket, with >=", "api.p99>=90s", pastLastBucket, "a: p99 is >60s, past the last bucket"},
		{"past the last bucket, which is the bound", "api.p99>60s", pastLastBucket, "a: p99 is >60s, past the last bucket"},
		{"past the last bucket, which is over the bound", "api.p99>30s", pastLastBucket, "a: p99 is >60s"},
		{"it cannot be under a smaller bound", "api.p99<30s", pastLastBucket, ""},
		{"it cannot be under the last bucket", "api.p99<60s", pastLastBucket, ""},
		{"it may be under a larger bound", "api.p99<90s", pastLastBucket, "a: p99 is >60s"},
		{"it cannot equal a smaller bound", "api.p99==30s", pastLastBucket, ""},
		{"it may equal a larger bound", "api.p99==90s", pastLastBucket, "a: p99 is >60s, past the last bucket"},
		{"it differs from the last bucket", "api.p99!=60s", pastLastBucket, "a: p99 is >60s, past the last bucket"},
		{"an age whose start was not seen", "oldest>5s", cells{"oldest": atLeast(1)}, "a: oldest is >1s, and may be past the bound"},
	})
}

func TestChangesThatGaveNoSampleCountAgainstALatency(t *testing.T) {
	const waited = "a: a pending, dropped or untimed change waited 3s"
	fast := num(0.1)
	runRowCases(t, []rowCase{
		{"a dead syncer gives no samples", "down_p99>2s", cells{"oldest": num(3)}, waited},
		{"pending", "down_p99>2s", cells{"down_p99": fast, "oldest": num(3)}, waited},
		{"dropped", "down_p99>2s", cells{"down_p99": fast, "oldest": num(1), "dropped_max": num(3)}, waited},
		{"untimed", "down_p99>2s", cells{"down_p99": fast, "untimed_max": num(3)}, waited},
		{"all within the bound", "down_p99>2s", cells{"down_p99": fast, "oldest": num(2), "dropped_max": num(2), "untimed_max": num(2), "untimed_at_most": num(2)}, ""},
		{"pending since before the run", "down_p99>2s", cells{"down_p99": fast, "oldest": atLeast(1)}, "a: a change has waited >1s, and may be past the bound"},
		{"untimed, and perhaps slow", "down_p99>2s", cells{"down_p99": fast, "untimed_max": num(1), "untimed_at_most": num(3)}, "a: an untimed change may have waited 3s"},
		{"a wait breaks no lower limit", "down_p99<50ms", cells{"down_p99": fast, "oldest": num(0.01)}, ""},
		{"a wait breaks no gate on a count", "pending>2", cells{"pending": num(1), "oldest": num(3)}, ""},
		{"no wait is not a wait of 0", "down_p99>=0", cells{}, noData},
	})
}

func TestText(t *testing.T) {
	runRowCases(t, []rowCase{
		{"equal", "state==stalled", cells{"state": str("stalled")}, "a: state is stalled"},
		{"not equal", "state==stalled", cells{"state": str("slow")}, ""},
		{"different", "state!=ok", cells{"state": str("slow")}, "a: state is slow"},
		{"not different", "state!=ok", cells{"state": str("ok")}, ""},
		{"the first column", "workspace==a", cells{}, "a: workspace is a"},
		{"a known age keeps the state certain", "state==stalled", cells{"state": str("slow"), "oldest": num(2)}, ""},
		{"an unknown age may hide a worse state", "state==stalled", cells{"state": str("slow"), "oldest": atLeast(2)}, "a: state is slow, but a change has waited >2s and may be much older"},
		{"an unknown age hides no better state", "state==ok", cells{"state": str("slow"), "oldest": atLeast(2)}, ""},
	})
}

func TestNoDataFails(t *testing.T) {
	runRowCases(t, []rowCase{
		{"no number", "down_p99>2s", cells{}, noData},
		{"NaN", "metrics.value<1", cells{"value": num(math.NaN())}, noData},
		{"no text", "state!=ok", cells{}, noData},
		{"nothing pending has no oldest, which is an answer", "oldest>5s", cells{"pending": num(0)}, ""},
		{"something pending of unknown age", "oldest>5s", cells{"pending": num(1)}, noData},
		{"pending is not known", "oldest>5s", cells{}, noData},
	})
	expect(t, parse(t, "down_p99>2s"), nil, tableOf(view.Sync), noData)
	expect(t, parse(t, "down_p99>2s"), nil, tableOf(view.Sync, cells{"down_p99": num(1)}, cells{}), "")
	expect(t, parse(t, "state==slow"), nil, tableOf(view.Sync, cells{"state": str("ok")}, cells{}), "")
}

func TestAnEmptyListOfObjectsIsAnAnswer(t *testing.T) {
	exhaustive := func(rows ...cells) *format.Table {
		table := tableOf(view.Objects, rows...)
		table.Exhaustive = true
		return table
	}
	expect(t, parse(t, "objects.age>5s"), nil, exhaustive(), "")
	expect(t, parse(t, "objects.age>5s"), nil, exhaustive(cells{}), noData)
	expect(t, parse(t, "objects.age>+5%"), exhaustive(), exhaustive(), noData)
	expect(t, parse(t, "objects.manager==helm"), nil, exhaustive(cells{}), "")

	unnamed := exhaustive(cells{})
	unnamed.Rows[0][0] = format.Value{}
	expect(t, parse(t, "objects.workspace==a"), nil, unnamed, "")

	groupedAway := exhaustive(cells{})
	groupedAway.Columns, groupedAway.Rows[0] = groupedAway.Columns[1:], groupedAway.Rows[0][1:]
	expect(t, parse(t, "objects.workspace==a"), nil, groupedAway, noData)
}

func TestGaps(t *testing.T) {
	const missing, stillOpen = "data is missing: the gap", 0
	for _, c := range []struct {
		gate    string
		longest time.Duration
		want    string
	}{
		{"pending>0", stillOpen, missing},
		{"down_p99>3s", stillOpen, missing},
		{"pending>0", time.Hour, ""},
		{"oldest>3s", time.Hour, ""},
		{"state==stalled", time.Hour, ""},
		{"down_p99>3s", 3 * time.Second, ""},
		{"down_p99>3s", 4 * time.Second, missing},
		{"down_p99<1ms", time.Second, missing},
		{"dropped>5", time.Millisecond, missing},
		{"down_p99>500ms", time.Second, missing + " | a: down_p99 is 1s"},
	} {
		table := tableOf(view.Sync, cells{"state": str("ok"), "down_p99": num(1), "pending": num(0), "dropped": num(0)})
		table.Gaps = []format.Gap{{Text: "the gap", Longest: c.longest}}
		expect(t, parse(t, c.gate), nil, table, c.want)
	}
}

func TestPackedRowsAreChecked(t *testing.T) {
	table := tableOf(view.Sync, cells{"pending": num(0)}, cells{"pending": num(2)})
	table.Packed = &format.PackedRows{}
	for _, row := range table.Rows {
		table.Packed.Append(row)
	}
	table.Rows = nil
	expect(t, parse(t, "pending>0"), nil, table, "b: pending is 2")
}

func TestRunBAgainstRunA(t *testing.T) {
	p99 := func(seconds float64) cells { return cells{"down_p99": num(seconds)} }
	waiting := func(seconds float64) cells { return cells{"down_p99": num(10), "oldest": num(seconds)} }
	for _, c := range []struct {
		name, gate string
		a, b       cells
		want       string
	}{
		{"up by just the bound", "down_p99>+50%", p99(10), p99(15), ""},
		{"up by more", "down_p99>+50%", p99(10), p99(15.1), "a: down_p99 is 15.1s, against 10s"},
		{"down by just the bound", "down_p99<-50%", p99(10), p99(5), ""},
		{"down by more", "down_p99<-50%", p99(10), p99(4.9), "a: down_p99 is 4.9s, against 10s"},
		{"up from 0", "pending>+50%", cells{"pending": num(0)}, cells{"pending": num(1)}, "a: pending is 1, against 0"},
		{"up from a negative number", "metrics.value>+50%", cells{"value": num(-10)}, cells{"value": num(-6)}, ""},
		{"a change in a size is not one in its percentage", "used>+50%", cells{"used_bytes": num(100)}, cells{"used_bytes": num(200)}, "a: used is 200B, against 100B"},
		{"A has no value", "down_p99>+50%", cells{}, p99(1), noData},
		{"B has no value", "down_p99>+50%", p99(1), cells{}, noData},
		{"B is past the last bucket", "api.p99>+50%", cells{"p99": num(50)}, cells{"p99": atLeast(60)}, "a: p99 is >60s, against 50s, past the last bucket"},
		{"a wait within A's latency", "down_p99>+50%", p99(10), waiting(15), ""},
		{"a wait past A's latency", "down_p99>+50%", p99(10), waiting(16), "a: a pending, dropped or untimed change waited 16s, against 10s"},
		{"a wait within A's own wait", "down_p99>+50%", waiting(40), waiting(60), ""},
		{"a wait past A's own wait", "down_p99>+50%", waiting(40), waiting(61), "a: a pending, dropped or untimed change waited 61s, against 10s"},
		{"a plain bound ignores A", "down_p99>2s", p99(10), p99(1), ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			g := parse(t, c.gate)
			expect(t, g, tableOf(g.View, c.a), tableOf(g.View, c.b), c.want)
		})
	}
}

func TestOnlyARelativeGateChecksTheTotal(t *testing.T) {
	run := func(total float64, rows ...cells) *format.Table {
		table := tableOf(view.Sync, rows...)
		table.Totals = []format.Row{rowOf(view.Sync, cells{"source": str("watch"), "pending": num(total)})}
		return table
	}
	one, two := cells{"pending": num(1)}, cells{"pending": num(2)}
	// Row b is new, so only the total shows it.
	expect(t, parse(t, "pending>+50%"), run(1, one), run(3, one, two), "total watch: pending is 3, against 1")
	expect(t, parse(t, "pending>+50%"), run(1, one), run(2, two), "a: pending is 2, against 1")
	expect(t, parse(t, "pending>2"), nil, run(3, one, two), "")
}

// The rows allow 15s and 3s, so a gap of over 3s could hide a break.
func TestGapsOfEitherRun(t *testing.T) {
	run := func(gaps ...format.Gap) *format.Table {
		table := tableOf(view.Sync, cells{"down_p99": num(2)}, cells{"down_p99": num(10)})
		table.Gaps = gaps
		return table
	}
	short, long := format.Gap{Text: "short", Longest: 3 * time.Second}, format.Gap{Text: "long", Longest: 4 * time.Second}
	g := parse(t, "down_p99>+50%")
	expect(t, g, run(short), run(short), "")
	expect(t, g, run(long), run(), "data is missing: long")
	expect(t, g, run(), run(long), "data is missing: long")
	expect(t, parse(t, "down_p99>20s"), run(format.Gap{Text: "open"}), run(), "")
}
