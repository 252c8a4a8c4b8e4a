package exposition_test

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/scrape/exposition"
)

func texts(families []*dto.MetricFamily) (all []string) {
	for _, f := range families {
		var text strings.Builder
		_, _ = expfmt.MetricFamilyToText(&text, f)
		all = append(all, text.String())
	}
	slices.Sort(all)
	return all
}

// Cutting a scrape into families gives what expfmt makes of it whole, even with their lines interleaved.
func TestSameAsExpfmtOnTheWhole(t *testing.T) {
	families := [][]string{
		{"# HELP a Ends in a blank. ", "# TYPE a histogram", `a_bucket{x="}",le="1"} 1`, `a_bucket{x="}",le="+Inf"} 2`, `a_sum{x="}"} 3`, `a_count{x="}"} 2`},
		{"# TYPE a_b summary", `a_b{quantile="0.5"} NaN`, "a_b_sum 1", "a_b_count 1"},
		{"# TYPE a_b_bucket gauge", "a_b_bucket 4"},
		{"#\tTYPE  c counter", "  c\t1 1234", `c {y="# no comment"} 2`},
		{"c_count 7", "# a comment", "# HELP"},
		{`# TYPE "d.e" gauge`, `{"d.e",z="1"} 1`},
		{"# HELP empty Has no samples."},
	}
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		var text []byte
		for left := slices.Clone(families); len(left) > 0; {
			i := random.IntN(len(left))
			if text, left[i] = append(text, left[i][0]+"\n"...), left[i][1:]; len(left[i]) == 0 {
				left = slices.Delete(left, i, i+1)
			}
		}
		parser := expfmt.NewTextParser(model.UTF8Validation)
		whole, wholeErr := parser.TextToMetricFamilies(bytes.NewReader(text))
		got, err := exposition.Parse(bytes.Clone(text), exposition.Options{})
		if want := texts(slices.Collect(maps.Values(whole))); err != nil || wholeErr != nil || !slices.Equal(texts(got), want) {
			t.Fatalf("seed %d: %v, %v\n got %q\nwant %q", seed, err, wholeErr, texts(got), want)
		}
	}
}

// Histograms take a shortcut. Whatever is done to one, the result is still what expfmt makes of it whole.
func TestDamagedHistogramsReadAsExpfmtReadsThem(t *testing.T) {
	const text = `# TYPE h histogram
h_bucket{le="1"} 1
h_bucket{le="+Inf"} 2
h_sum 3
h_count 2
h_bucket{a="x,le=",le="1"} 1
h_bucket{a="x,le=",le="+Inf"} 4
h_sum{a="x,le="} 5
h_count{a="x,le="} 4
h_bucket{a="y z",file="\"",le="0.5"} 1
h_bucket{a="y z",file="\"",le="+Inf"} 2
h_sum{a="y z",file="\""} 6
h_count{a="y z",file="\""} 2
`
	insertions := []string{".5", " 7", `"`, `\`, ",", " ", "}", "{", "-", "NaN", `le="2",`, `,b="c"`, "e9"}
	for seed := range uint64(5000) {
		random := rand.New(rand.NewPCG(seed, 1))
		lines := slices.Collect(strings.Lines(text))
		for range seed % 3 {
			i, j := 1+random.IntN(len(lines)-1), 1+random.IntN(len(lines)-1)
			switch at := random.IntN(len(lines[i])); random.IntN(5) {
			case 0:
				lines[i], lines[j] = lines[j], lines[i]
			case 1:
				lines = slices.Insert(lines, i, lines[min(i, j):max(i, j)]...)
			case 2:
				lines = slices.Delete(lines, i, i+1)
			default:
				if inserted := insertions[random.IntN(len(insertions))]; at > strings.IndexAny(lines[i], "{ ") { // another name is another family
					lines[i] = strings.TrimRight(lines[i][:at]+inserted+lines[i][at:], " \n") + "\n"
				}
			}
		}
		parser := expfmt.NewTextParser(model.UTF8Validation)
		whole, wholeErr := parser.TextToMetricFamilies(strings.NewReader(strings.Join(lines, "")))
		got, err := exposition.Parse([]byte(strings.Join(lines, "")), exposition.Options{})
		if (err == nil) != (wholeErr == nil) || err == nil && !slices.Equal(texts(got), texts(slices.Collect(maps.Values(whole)))) {
			t.Fatalf("seed %d: %v, %v\n%s\ngives %s", seed, err, wholeErr, strings.Join(lines, ""), texts(got))
		}
	}
}

func TestOpenMetrics(t *testing.T) {
	const text = "# TYPE a counter\n# UNIT a \na_total 1 1.5 # {trace=\"x\"} 1\na_created 5\n\n# HELP b Build.\n# TYPE b info\nb_info{v=\"1\"} 1\n# EOF"
	got, err := exposition.Parse([]byte(text), exposition.Options{})
	if want := []string{"# HELP b_info Build.\n# TYPE b_info gauge\nb_info{v=\"1\"} 1\n", "# TYPE a_total counter\na_total 1 1500\n"}; err != nil || !slices.Equal(texts(got), want) {
		t.Errorf("got %q, %v", texts(got), err)
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"$ x\n# TYPE a histogram\na_bucket{le=\"1\"} 1\r\n", "a_bucket{le=\"1\"} 1\na_sum 1\n# HELP a b\n", "# TYPE a info\n# EOF\n", "{\"a\"} 1"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		families, err := exposition.Parse(text, exposition.Options{Infer: true})
		for _, family := range families {
			if err == nil && len(family.GetMetric()) == 0 {
				t.Errorf("%s has no samples", family.GetName())
			}
		}
	})
}

// A large family is parsed in pieces, whichever order its lines have.
func TestLargeFamilies(t *testing.T) {
	for name, order := range map[string]func(a, b string) int{"series by series": func(string, string) int { return 0 }, "by name": strings.Compare, "count first": func(a, b string) int {
		return cmp.Or(strings.Compare(strings.Split(a, `"`)[1], strings.Split(b, `"`)[1]), strings.Compare(b, a))
	}} {
		var lines []string
		for i := range 5000 {
			lines = append(lines, fmt.Sprintf("h_bucket{id=\"%04d\",le=\"+Inf\"} 2\n", i), fmt.Sprintf("h_sum{id=\"%04d\"} 1\n", i), fmt.Sprintf("h_count{id=\"%04d\"} 2\n", i))
		}
		slices.SortStableFunc(lines, order)
		text := "# TYPE h histogram\n" + strings.Join(lines, "")
		parser := expfmt.NewTextParser(model.UTF8Validation)
		whole, _ := parser.TextToMetricFamilies(strings.NewReader(text))
		if got, err := exposition.Parse([]byte(text), exposition.Options{}); err != nil || !slices.Equal(texts(got), texts([]*dto.MetricFamily{whole["h"]})) {
			t.Errorf("%s: it differs from the whole, or %v", name, err)
		}
		if _, err := exposition.Parse([]byte(text+"h_sum{} x\n"), exposition.Options{}); !strings.Contains(fmt.Sprint(err), "line 15002 ") {
			t.Errorf("%s: a bad last line gives %v", name, err)
		}
	}
}
