package series_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/series"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/scrape/exposition"
)

const epoch = 1_800_000_000

func at(second int) time.Time { return time.Unix(int64(epoch+second), 0) }

// scrape adds a scrape at a second, of a process that started at another.
func scrape(t *testing.T, target *series.Target, second, started int, text string) {
	t.Helper()
	families, err := exposition.Parse(fmt.Appendf(nil, "%s %d\n%s", series.StartTime, epoch+started, text), exposition.Options{Infer: true})
	if err != nil {
		t.Fatal(err)
	}
	target.Add(at(second), event.Scrape{Families: families})
}

func TestRates(t *testing.T) {
	for name, c := range map[string]struct {
		// each scrape is its second, its process's start, and the counter
		scrapes        [][3]int
		increase, rate float64
	}{
		"the measured gap, not the interval":       {[][3]int{{0, -99, 100}, {1, -99, 102}, {8, -99, 116}}, 16, 2},
		"a reset":                                  {[][3]int{{0, -99, 100}, {5, -99, 110}, {10, -99, 10}}, 20, 2},
		"a restart, already past the old value":    {[][3]int{{0, -99, 10}, {5, -99, 20}, {10, 7, 30}}, 40, 4},
		"an older replica answers, only once":      {[][3]int{{0, -99, 10}, {5, -99, 20}, {10, -500, 9000}}, 10, 2},
		"one URL alternates between two processes": {[][3]int{{0, -99, 10}, {5, -500, 9000}, {10, -99, 20}, {15, -500, 9030}}, 40, 2},
	} {
		target := series.NewTarget(0)
		for _, s := range c.scrapes {
			scrape(t, target, s[0], s[1], fmt.Sprint("c_total ", s[2]))
		}
		if got := target.Sum("c_total", time.Time{}); got.Increase != series.Known(c.increase) || got.Rate != series.Known(c.rate) {
			t.Errorf("%s: increase %v and rate %v, want %v and %v", name, got.Increase, got.Rate, c.increase, c.rate)
		}
	}
}

func TestBoundsMatchAsNumbers(t *testing.T) {
	target := series.NewTarget(0)
	scrape(t, target, 0, -9, "h_bucket{le=\"1\"} 5\nh_bucket{le=\"+Inf\"} 9")
	scrape(t, target, 5, -9, "h_bucket{le=\"1.0\"} 7\nh_bucket{le=\"+Inf\"} 12")
	if got := fmt.Sprint(target.Sum("h", time.Time{}).Buckets); got != "[{1 2} {+Inf 3}]" {
		t.Errorf("got %s", got)
	}
}

// Series come and go at random. A window holds what they gained in it, and memory holds no more than the window needs.
func TestWindowOverChurn(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	target, values, gains := series.NewTarget(time.Minute), map[int]int{}, []int(nil)
	for step := range 400 {
		gained := 0
		var text strings.Builder
		for id := step; id < step+5; id++ {
			gain := random.IntN(3)
			values[id], gained = values[id]+gain, gained+gain
			fmt.Fprintf(&text, "c_total{id=\"%d\"} %d\ng{id=\"%[1]d\"} 1\n", id, values[id])
		}
		gains = append(gains, gained)
		scrape(t, target, 5*step, -9, text.String())
		if step < 6 {
			continue
		}
		want := 0
		for _, gain := range gains[step-5:] {
			want += gain
		}
		since := at(5*step - 30)
		held := len(slices.Collect(target.Read("c_total", since)))
		if got := target.Sum("c_total", since); got.Increase.Value != float64(want) || target.Sum("g", since).Value.Value != 5 || held > 20 {
			t.Fatalf("step %d: gained %v, want %d; %d series are held", step, got.Increase.Value, want, held)
		}
	}
}

func TestAPodThatReplacesAnotherIsNotAddedToIt(t *testing.T) {
	old, next := series.NewTarget(0), series.NewTarget(0)
	for i, target := range []*series.Target{old, next} {
		scrape(t, target, 11*i, 11*i-1, series.CPU+" 0\n"+series.Memory+" 100")
		scrape(t, target, 11*i+9, 11*i-1, series.CPU+" 9\n"+series.Memory+" 300")
	}
	old.Gone = true
	both := []*series.Target{old, next}
	var cpu series.Reading
	for _, target := range both {
		cpu.Add(series.SharesOf(both, time.Time{}).Weigh(target.Sum(series.CPU, time.Time{})))
	}
	if peak := series.PeakMemory(both, time.Time{}); math.Abs(cpu.Rate.Value-1) > 1e-9 || peak.Value != 300 {
		t.Errorf("%v cores and a peak of %v, want 1 and 300", cpu.Rate.Value, peak.Value)
	}
}

func TestAFamilyThatIsParsedOnlyLater(t *testing.T) {
	target := series.NewTarget(time.Minute)
	for second, text := range []string{"a_total 0", "a_total 1", "a_total 2\nlate_total 900", "a_total 3\nlate_total 905"} {
		families, _ := exposition.Parse([]byte(text), exposition.Options{Infer: true})
		target.Add(at(second), event.Scrape{Families: families, Widened: second >= 2})
	}
	if a, late := target.Sum("a_total", at(-9)), target.Sum("late_total", at(-9)); a.Increase.Value != 3 || a.Rate.Value != 1 || late.Increase.Value != 5 || late.Rate.Value != 5 {
		t.Errorf("got %+v and %+v", a, late)
	}
}

func TestAHistogramWithoutACountHasNoIncrease(t *testing.T) {
	const cut = "h_bucket{le=\"1\"} 10\n"
	target := series.NewTarget(0)
	scrape(t, target, 0, -9, cut)
	if got := target.Sum("h", time.Time{}); got.Increase.Known || got.Total.Known {
		t.Errorf("got %+v, want no value", got)
	}
}
