package series_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/series"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/scrape/exposition"
)

// answer is one scrape. Its times are in seconds from the start of the run.
type answer struct {
	at, processStart float64
	text             string
}

// wholeRun is the window that has no start.
var wholeRun time.Time

func moment(seconds float64) time.Time {
	return at(0).Add(time.Duration(seconds * float64(time.Second)))
}

// addTo adds the answer to a target, with the flags of scrape.
func (a answer) addTo(t *testing.T, target *series.Target, scrape event.Scrape) {
	t.Helper()
	text := fmt.Appendf(nil, "%s %.3f\n%s\n", series.StartTime, epoch+a.processStart, a.text)
	families, err := exposition.Parse(text, exposition.Options{Infer: true})
	if err != nil {
		t.Fatal(err)
	}
	scrape.Families = families
	target.Add(moment(a.at), scrape)
}

func targetOf(t *testing.T, retain time.Duration, answers ...answer) *series.Target {
	t.Helper()
	target := series.NewTarget(retain)
	for _, a := range answers {
		a.addTo(t, target, event.Scrape{})
	}
	return target
}

// show prints a number, or "-" if it is unknown.
func show(s series.Sum) string {
	if !s.Known {
		return "-"
	}
	return fmt.Sprintf("%.6g", s.Value)
}

// describe prints the known parts of a reading.
func describe(r series.Reading) string {
	var parts []string
	for i, s := range []series.Sum{r.Value, r.Increase, r.Rate} {
		if s.Known {
			parts = append(parts, []string{"value", "increase", "rate"}[i]+"="+show(s))
		}
	}
	if r.Total.Value != 0 {
		parts = append(parts, "total="+show(r.Total))
	}
	if len(r.Buckets) > 0 {
		parts = append(parts, fmt.Sprint(r.Buckets))
	}
	return strings.Join(parts, " ")
}

// showCurve prints points as second:value.
func showCurve(points []series.Point) string {
	var parts []string
	for _, p := range points {
		parts = append(parts, fmt.Sprintf("%g:%.6g", p.At.Sub(at(0)).Seconds(), p.Value))
	}
	return strings.Join(parts, " ")
}

func expect[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func TestReadings(t *testing.T) {
	histogram := func(fast, all, sum int) string {
		return fmt.Sprintf("h_bucket{le=\"1\"} %d\nh_bucket{le=\"+Inf\"} %d\nh_sum %d\nh_count %[2]d", fast, all, sum)
	}
	counter := []answer{{0, -9, "c_total 100"}, {10, -9, "c_total 110"}, {20, -9, "c_total 150"}}
	for _, c := range []struct {
		name, family string
		answers      []answer
		since        time.Time
		want         string
	}{
		{"an unknown family", "other", counter, wholeRun, ""},
		{"the whole run", "c_total", counter, wholeRun, "value=150 increase=50 rate=2.5"},
		{"a window that starts at a scrape", "c_total", counter, at(10), "value=150 increase=40 rate=4"},
		{"a window reaches back to the scrape before it", "c_total", counter, at(15), "value=150 increase=40 rate=4"},
		{"a window without a scrape", "c_total", counter, at(25), "value=150"},
		{"one scrape gives totals since the process started", "c_total", counter[:1], wholeRun, "value=100 increase=100"},
		{"one scrape says nothing of a window", "c_total", counter[:1], at(-5), "value=100"},
		{"an idle counter", "c_total", []answer{{0, -9, "c_total 7"}, {5, -9, "c_total 7"}}, wholeRun, "value=7 increase=0 rate=0"},
		{"a new series counts from 0", "c_total", []answer{{0, -9, ""}, {5, -9, "c_total 10"}}, wholeRun, "value=10 increase=10 rate=2"},
		{"NaN is skipped", "c_total", []answer{{0, -9, "c_total 1"}, {5, -9, "c_total NaN"}, {10, -9, "c_total 21"}}, wholeRun, "value=21 increase=20 rate=2"},
		{"series add up", "c_total", []answer{{0, -9, "c_total{a=\"1\"} 1\nc_total{a=\"2\"} 2"}, {5, -9, "c_total{a=\"1\"} 6\nc_total{a=\"2\"} 12"}}, wholeRun, "value=18 increase=15 rate=3"},
		{"the order of labels is ignored", "c_total", []answer{{0, -9, `c_total{a="1",b="2"} 10`}, {5, -9, `c_total{b="2",a="1"} 15`}}, wholeRun, "value=15 increase=5 rate=1"},
		{"a counter that went keeps its increase", "c_total", []answer{{0, -9, "c_total 0"}, {5, -9, "c_total 10"}, {10, -9, ""}}, wholeRun, "increase=10 rate=1"},
		{"a gauge has no rate", "g", []answer{{0, -9, "# TYPE g gauge\ng 3"}, {5, -9, "# TYPE g gauge\ng 8"}}, wholeRun, "value=8"},
		{"a gauge that went", "g", []answer{{0, -9, "g 3"}, {5, -9, ""}}, wholeRun, ""},
		{"a family that changes its type", "g", []answer{{0, -9, "# TYPE g counter\ng 3"}, {5, -9, "# TYPE g gauge\ng 8"}}, wholeRun, "value=8"},
		{"a histogram's first scrape", "h", []answer{{0, -9, histogram(2, 3, 9)}}, wholeRun, "value=3 increase=3 total=9 [{1 2} {+Inf 3}]"},
		{"a histogram's growth", "h", []answer{{0, -9, histogram(2, 3, 9)}, {5, -9, histogram(8, 13, 40)}}, wholeRun, "value=13 increase=10 rate=2 total=31 [{1 6} {+Inf 10}]"},
		{"a histogram's reset", "h", []answer{{0, -9, histogram(8, 13, 40)}, {5, -9, histogram(2, 5, 9)}}, wholeRun, "value=5 increase=5 rate=1 total=9 [{1 2} {+Inf 5}]"},
		{"_count stands in for +Inf", "h", []answer{{0, -9, "h_bucket{le=\"1\"} 2\nh_sum 9\nh_count 3"}}, wholeRun, "value=3 increase=3 total=9 [{1 2} {+Inf 3}]"},
		{"a histogram without buckets", "h", []answer{{0, -9, "# TYPE h histogram\nh_sum 9\nh_count 3"}}, wholeRun, "value=3 increase=3 total=9 [{+Inf 3}]"},
		{"a summary", "s", []answer{{0, -9, "s_sum 4\ns_count 2"}, {5, -9, "s_sum 10\ns_count 7"}}, wholeRun, "value=7 increase=5 rate=1 total=6"},
	} {
		expect(t, c.name, describe(targetOf(t, time.Minute, c.answers...).Sum(c.family, c.since)), c.want)
	}
}

// The clock may stand still while the machine is suspended, and the counters do not. The first scrape afterwards is Fresh.
func TestScrapesAreNotSubtractedAcrossASuspend(t *testing.T) {
	for _, c := range []struct {
		name          string
		before, after []answer
		want          string
	}{
		{
			"one process",
			[]answer{{0, -9, "c_total 0"}, {5, -9, "c_total 10"}},
			[]answer{{6, -9, "c_total 9000"}, {11, -9, "c_total 9010"}},
			"value=9010 increase=20 rate=2",
		},
		{
			"a process that started meanwhile",
			[]answer{{0, -9, "c_total 0"}, {5, -9, "c_total 10"}},
			[]answer{{7, 6, "c_total 9000"}, {12, 6, "c_total 9010"}},
			"value=9010 increase=20 rate=2",
		},
		{
			"two replicas behind one URL",
			[]answer{{0, -9, "c_total 0"}, {5, -500, "c_total 1000"}, {10, -9, "c_total 20"}, {15, -500, "c_total 1020"}},
			[]answer{{16, -9, "c_total 9000"}, {21, -500, "c_total 10000"}, {26, -9, "c_total 9020"}},
			"value=9020 increase=60 rate=2",
		},
	} {
		target := targetOf(t, 0, c.before...)
		for i, a := range c.after {
			a.addTo(t, target, event.Scrape{Fresh: i == 0})
		}
		expect(t, c.name, describe(target.Sum("c_total", wholeRun)), c.want)
	}
}

func TestTellingProcessesApart(t *testing.T) {
	// Each case follows a scrape at second 10, of a process that started at -100 and had counted to 50.
	for _, c := range []struct {
		name              string
		answers           []answer
		increase          string
		restarts          int
		alternates, reset bool
	}{
		{"the same process", []answer{{20, -100, "c_total 60"}}, "10", 0, false, false},
		{"an idle counter is no reset", []answer{{20, -100, "c_total 50"}}, "0", 0, false, false},
		{"a counter falls", []answer{{20, -100, "c_total 4"}}, "4", 0, false, true},
		{"the start time drifts by 2 s", []answer{{20, -98, "c_total 60"}}, "10", 0, false, false},
		{"it drifts while the counter is idle", []answer{{20, -101, "c_total 50"}}, "0", 0, false, false},
		{"it drifts twice", []answer{{20, -98, "c_total 60"}, {30, -96, "c_total 70"}}, "20", 0, false, false},
		{"3 s is no drift", []answer{{20, -97, "c_total 60"}}, "-", 1, false, false},
		{"a fraction of a second is no drift", []answer{{20, -99.5, "c_total 60"}}, "-", 1, false, false},
		{"it is no drift if a counter fell", []answer{{20, -99, "c_total 49"}}, "-", 1, false, false},
		{"a restart since the last scrape counts from 0", []answer{{20, 15, "c_total 60"}}, "60", 1, false, false},
		{"start times may be a second early", []answer{{20, 9, "c_total 60"}}, "60", 1, false, false},
		{"a process from before the last scrape", []answer{{20, 8, "c_total 60"}}, "-", 1, false, false},
		{"a start time in the future", []answer{{20, 25, "c_total 60"}}, "-", 1, false, false},
		{"the first process answers again", []answer{{20, -500, "c_total 7"}, {30, -100, "c_total 60"}}, "10", 1, true, false},
		{"only the first has the series", []answer{{20, -500, ""}, {30, -100, "c_total 60"}}, "10", 1, true, false},
	} {
		target := targetOf(t, 0, append([]answer{{10, -100, "c_total 50"}}, c.answers...)...)
		expect(t, c.name+": increase", show(target.Sum("c_total", wholeRun).Increase), c.increase)
		expect(t, c.name+": restarts", target.Restarts, c.restarts)
		expect(t, c.name+": alternates", target.Alternates, c.alternates)
		expect(t, c.name+": reset", target.LastReset == series.Reset{Family: "c_total", At: at(20)}, c.reset)
	}
}

func TestSixteenProcessesAreRemembered(t *testing.T) {
	for processes, wantIncrease := range map[int]string{16: "5", 17: "-"} {
		target := series.NewTarget(0)
		for i := range processes {
			scrape(t, target, i, -1000+10*i, "c_total 10\n")
		}
		scrape(t, target, 20, -1000, "c_total 15\n")
		expect(t, fmt.Sprint("the first of ", processes, " answers again"), show(target.Sum("c_total", wholeRun).Increase), wantIncrease)
	}
}

func TestWhenAnAbsentSeriesIsDropped(t *testing.T) {
	grew := []answer{{0, -9, "c_total 0"}, {5, -9, "c_total 1"}}
	for _, c := range []struct {
		name    string
		retain  time.Duration
		answers []answer
		kept    bool
	}{
		{"it never grew", 0, []answer{{0, -9, "c_total 1"}, {5, -9, ""}}, false},
		{"it counts towards the run", 0, append(grew, answer{9000, -9, ""}), true},
		{"it counts towards a window", time.Minute, append(grew, answer{64, -9, ""}), true},
		{"it grew before any window", time.Minute, append(grew, answer{65, -9, ""}), false},
		{"another process had it lately", 0, []answer{{0, -9, "c_total 1"}, {599, -500, ""}}, true},
		{"another process had it 10 minutes ago", 0, []answer{{0, -9, "c_total 1"}, {600, -500, ""}}, false},
	} {
		expect(t, c.name, targetOf(t, c.retain, c.answers...).Families["c_total"] != nil, c.kept)
	}
}

func TestASavedScrapeGivesTotalsInAnyWindow(t *testing.T) {
	target := series.NewTarget(time.Minute)
	answer{0, -9, "c_total 7"}.addTo(t, target, event.Scrape{Saved: true})
	expect(t, "the counter", describe(target.Sum("c_total", at(30))), "value=7 increase=7")
}

func TestCurve(t *testing.T) {
	text := func(a, b, gauge int) string {
		return fmt.Sprintf("c_total{id=\"a\"} %d\nc_total{id=\"b\"} %d\ng %d", a, b, gauge)
	}
	target := targetOf(t, time.Minute,
		answer{0, -9, text(10, 0, 1)}, answer{5, -9, text(20, 5, 4)}, answer{15, -9, text(60, 5, 4)}, answer{20, -9, text(60, 20, 2)})
	all := func(series.Labels) bool { return true }
	for _, c := range []struct {
		name, family string
		since        time.Time
		keep         func(series.Labels) bool
		want         string
	}{
		{"rates add up", "c_total", wholeRun, all, "5:3 15:4 20:3"},
		{"one series", "c_total", wholeRun, func(l series.Labels) bool { return l.Get("id") == "a" }, "5:2 15:4 20:0"},
		{"a window", "c_total", at(5), all, "15:4 20:3"},
		{"a gauge", "g", wholeRun, all, "5:4 15:4 20:2"},
		{"an unknown family", "other", wholeRun, all, ""},
	} {
		expect(t, c.name, showCurve(target.Curve(c.family, c.since, c.keep)), c.want)
	}

	late := targetOf(t, time.Minute, answer{0, -9, ""}, answer{5, -9, ""})
	answer{10, -9, "c_total 900"}.addTo(t, late, event.Scrape{Widened: true})
	answer{15, -9, "c_total 910"}.addTo(t, late, event.Scrape{Widened: true})
	expect(t, "a family that is parsed only later", showCurve(late.Curve("c_total", wholeRun, all)), "15:2")
}

func TestLabels(t *testing.T) {
	target := targetOf(t, 0, answer{0, -9, `g{verb="GET",code="",path="a\"b"} 1` + "\ng 2"})
	labels := slices.Collect(target.Read("g", wholeRun))[0].Labels
	expect(t, "sorted and quoted", labels.String(), `code="",path="a\"b",verb="GET"`)
	expect(t, "the first name with a value", labels.Get("absent", "code", "verb", "path"), "GET")
	expect(t, "no such name", labels.Get("absent"), "")
}

func TestTheQuantilesOfASummary(t *testing.T) {
	target := targetOf(t, 0, answer{0, -9, "# TYPE s summary\ns{quantile=\"0.5\"} 2\ns{quantile=\"0.9\"} NaN\ns_sum 4\ns_count 2"})
	reading := slices.Collect(target.Read("s", wholeRun))[0]
	for q, want := range map[float64]string{0.5: "2", 0.9: "-", 0.99: "-"} {
		expect(t, fmt.Sprint("quantile ", q), show(reading.SummaryQuantile(q)), want)
	}
}

func TestZeroIsKnownOnlyWhereItsModelIs(t *testing.T) {
	for want, reading := range map[string]series.Reading{
		"":                  {},
		"increase=0":        {Increase: series.Known(3)},
		"increase=0 rate=0": {Increase: series.Known(3), Rate: series.Known(1)},
	} {
		expect(t, describe(reading), describe(reading.Zero()), want)
	}
}
