package format_test

import (
	"cmp"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"unicode"

	"sigs.k8s.io/yaml"

	"github.com/kcp-metrics/kubectl-kcp-metrics/format"
)

func TestUnits(t *testing.T) {
	for _, c := range []struct {
		unit format.Unit
		n    float64
		want string
	}{
		{format.Seconds, 0, "0s"}, {format.Seconds, 0.000065, "65µs"}, {format.Seconds, 0.0415, "41.5ms"}, {format.Seconds, 0.9999, "1s"},
		{format.Seconds, 99.99, "1m40s"}, {format.Seconds, 3599.7, "1h00m"}, {format.Seconds, 200_000, "2d07h"},
		{format.Bytes, 1023, "1023B"}, {format.Bytes, 590045184, "563Mi"}, {format.Bytes, 1<<30 - 1, "1Gi"},
		{format.Count, 1234567, "1234567"}, {format.Cores, 0.2085, "0.208"}, {format.Change, 20, "+20%"}, {format.Change, -5.5, "-5.5%"},
		{format.Count, math.Inf(-1), "-Inf"},
	} {
		if got := c.unit.Format(c.n); got != c.want {
			t.Errorf("%v is shown as %q, want %q", c.n, got, c.want)
		}
	}
}

func sample() format.Table {
	return format.Table{
		View:    "v",
		Columns: []format.Column{{Name: "name", Naming: true}, {Name: "p99", Unit: format.Seconds}, {Name: "extra", Unit: format.Count, Show: format.Wide}},
		Rows: []format.Row{
			{format.Str("日本"), format.Num(0.25), format.Num(1)},
			{format.Str("none"), {}, format.Num(0)},
		},
		Totals: []format.Row{{{}, format.Num(0.25), format.Num(1)}},
	}
}

func printed(t *testing.T, p format.Printer, table format.Table) string {
	t.Helper()
	var out strings.Builder
	if err := p.Print(&out, format.Report{Tables: []format.Table{table}}); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestOutputs(t *testing.T) {
	for p, want := range map[*format.Printer]string{
		{Output: "table"}:                 "NAME     P99\n日本   250ms\nnone       -\nTOTAL  250ms\n",
		{Output: "wide", NoHeaders: true}: "日本  250ms  1\nnone      -  0\n",
		{Output: "csv"}:                   "name,p99_seconds,extra\n日本,0.25,1\nnone,,0\n",
		{Output: "markdown"}:              "### v\n\n| NAME | P99 |\n|---|--:|\n| 日本 | 250ms |\n| none | - |\n| TOTAL | 250ms |\n",
	} {
		if got := printed(t, *p, sample()); got != want {
			t.Errorf("%s gives\n%s\nwant\n%s", p.Output, got, want)
		}
	}
}

// Other libraries read back the same text and numbers from JSON, YAML and CSV.
func TestAnyValueSurvives(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	pieces := []string{`"`, `\`, "\n", "\x1b[", "\u0085", "\u2028", ": ", "#", "- ", ",", "null", "é", "🚀", "'", "\t", "\x7f", "1e3"}
	for range 300 {
		text, number := "x", random.NormFloat64()*math.Pow(10, float64(random.IntN(50)-25))
		if random.IntN(3) == 0 {
			number = math.Pow(10, float64(random.IntN(50)-25))
		}
		for range random.IntN(6) {
			text += pieces[random.IntN(len(pieces))]
		}
		table := sample()
		table.Rows, table.Notes = []format.Row{{format.Str(text), format.Num(number), format.Num(math.NaN())}}, []string{text}
		fromYAML, err := yaml.YAMLToJSON([]byte(printed(t, format.Printer{Output: "yaml"}, table)))
		for _, document := range []string{printed(t, format.Printer{Output: "json"}, table), string(fromYAML)} {
			var got struct {
				Tables []struct {
					Rows []struct {
						Name  string
						P99   float64 `json:"p99_seconds"`
						Extra *float64
					}
				}
			}
			if err := cmp.Or(err, json.Unmarshal([]byte(document), &got)); err != nil {
				t.Fatalf("%q: %v in %s", text, err, document)
			}
			if row := got.Tables[0].Rows[0]; row.Name != text || math.Abs(row.P99/number-1) > 1e-12 || row.Extra != nil {
				t.Fatalf("%q and %v came back as %+v", text, number, row)
			}
		}
		records, err := csv.NewReader(strings.NewReader(printed(t, format.Printer{Output: "csv"}, table))).ReadAll()
		if err != nil || len(records) != 2 || strings.ContainsFunc(records[1][0], unicode.IsControl) {
			t.Fatalf("%q gives the CSV %q, %v", text, records, err)
		}
	}
}

// YAML 1.1 reads a number with an exponent as text, unless it has a point.
func TestYAMLNumbersWithAnExponentHaveAPoint(t *testing.T) {
	for _, c := range []struct {
		value format.Value
		want  string
	}{
		{format.Num(1e-5), "1.0e-05"}, {format.Num(-1e-5), "-1.0e-05"}, {format.Num(-1.5e-5), "-1.5e-05"}, {format.Num(-1), "-1"}, {format.Str("ex"), `"ex"`},
	} {
		table := format.Table{Columns: []format.Column{{Name: "x"}}, Rows: []format.Row{{c.value}}}
		if got := printed(t, format.Printer{Output: "yaml"}, table); !strings.Contains(got, "- x: "+c.want+"\n") {
			t.Errorf("got\n%s\nwant x: %s", got, c.want)
		}
	}
}

func TestOrder(t *testing.T) {
	table := format.Table{Rows: []format.Row{{format.Num(1)}, {{}}, {format.Num(3)}, {format.Num(1)}, {format.Num(0)}}}
	if got := fmt.Sprint(table.Order(0, false), table.Order(0, true)); got != "[2 0 3 4 1] [4 0 3 2 1]" {
		t.Errorf("got %s: no data goes last either way, and ties keep their order", got)
	}
}

func TestPackedRowsPrintAlike(t *testing.T) {
	plain, packed := sample(), sample()
	marked := format.Num(60)
	marked.AtLeast, marked.FewSamples, marked.Unit = true, true, format.Bytes
	plain.Rows = append(plain.Rows, format.Row{format.Ranked("none", 2), marked, format.Num(math.Inf(1))})
	packed.Rows, packed.Packed = nil, &format.PackedRows{}
	for _, row := range plain.Rows {
		packed.Packed.Append(row)
	}
	for column := range plain.Columns {
		plain.Sort(column, false)
		packed.Sort(column, false)
		for _, output := range format.Outputs() {
			p := format.Printer{Output: output}
			if got, want := printed(t, p, packed), printed(t, p, plain); got != want {
				t.Errorf("%s gives\n%s\nwant\n%s", output, got, want)
			}
		}
	}
}

func TestCSVMarksLowerBounds(t *testing.T) {
	beyond := format.Num(60)
	beyond.AtLeast = true
	table := format.Table{
		Columns: []format.Column{{Name: "p99", Unit: format.Seconds, Quantile: 0.99}, {Name: "age", Unit: format.Seconds, LowerBound: true}, {Name: "count", Unit: format.Count}},
		Rows:    []format.Row{{beyond, format.Num(2), format.Num(1)}, {{}, beyond, format.Num(0)}},
	}
	const header = "p99_seconds,age_seconds,count,p99_is_lower_bound,age_is_lower_bound\n"
	if got := printed(t, format.Printer{Output: "csv"}, table); got != header+"60,2,1,true,false\n,60,0,,true\n" {
		t.Errorf("got\n%s", got)
	}
	table.Rows = nil
	if got := printed(t, format.Printer{Output: "csv"}, table); got != header {
		t.Errorf("without rows, got\n%s", got)
	}
}

func TestDirectionControlsAreNeverRaw(t *testing.T) {
	const text = "a\u202e\u202a\u2066\u2069\u200f\u061cb"
	table := sample()
	table.Rows[0][0], table.Notes = format.Str(text), []string{text}
	report := format.Report{
		Labels: map[string]string{text: text}, Tables: []format.Table{table},
		Charts: []format.Chart{{Title: text, Span: 1, Named: true, Lines: []format.Line{{Name: text, Points: []format.Point{{X: 1, Y: 1}}}}}},
	}
	for _, output := range format.Outputs() {
		var out strings.Builder
		err := format.Printer{Output: output}.Print(&out, report)
		if err != nil || strings.ContainsAny(out.String(), strings.Trim(text, "ab")) || !strings.Contains(out.String(), "u202e") {
			t.Errorf("%s has a raw control, or has lost it: %v", output, err)
		}
	}
}

func TestATableFitsItsWidthOrSaysWhatItHides(t *testing.T) {
	random := rand.New(rand.NewPCG(80, 24))
	shows := []format.Visibility{format.IfAny, format.IfTrouble, format.Minor, format.IfNonZero}
	for range 300 {
		name, width := strings.Repeat("n", 1+random.IntN(30)), 60+random.IntN(60)
		table := format.Table{Columns: []format.Column{{Name: "name", Naming: true}, {Name: "always", Unit: format.Count}}, Rows: []format.Row{{format.Str(name), format.Num(1)}}}
		for i := range random.IntN(20) {
			table.Columns = append(table.Columns, format.Column{Name: strings.Repeat(string(rune('a'+i)), 1+random.IntN(12)), Unit: format.Count, Show: shows[random.IntN(len(shows))]})
			table.Rows[0] = append(table.Rows[0], format.Num(1+random.IntN(9999)))
		}
		header, row, _ := strings.Cut(printed(t, format.Printer{Output: "table", Width: width}, table), "\n")
		hidden := len(table.Columns) - len(strings.Fields(row))
		isMarked := strings.HasSuffix(header, " +"+strconv.Itoa(hidden))
		if len(header) > width || len(row)-1 > width || isMarked != (hidden > 0) || !strings.HasPrefix(row, name) || !strings.Contains(header, "ALWAYS") {
			t.Fatalf("in %d cells, %d columns give\n%s\n%s", width, len(table.Columns), header, row)
		}
		if forScripts := printed(t, format.Printer{Output: "table", Width: width, NoHeaders: true}, table); len(strings.Fields(forScripts)) != len(table.Columns) {
			t.Fatalf("without headers, nothing would tell that columns are missing from %s", forScripts)
		}
	}
}
