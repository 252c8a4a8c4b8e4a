package series_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/series"
)

// pod is scraped at the seconds first and last, and serves 10 requests a second.
type pod struct {
	group                     string
	processStart, first, last float64
	gone                      bool
}

func (p pod) target(t *testing.T) *series.Target {
	t.Helper()
	answers := []answer{{p.first, p.processStart, "c_total 0"}}
	if p.last > p.first {
		answers = append(answers, answer{p.last, p.processStart, fmt.Sprint("c_total ", 10*(p.last-p.first))})
	}
	target := targetOf(t, time.Hour, answers...)
	target.Group, target.Gone = p.group, p.gone
	return target
}

func TestSharesOfAWindow(t *testing.T) {
	throughout := pod{"a", -9, 0, 100, false}
	for _, c := range []struct {
		name         string
		pods         []pod
		since        time.Time
		shares, rate string
	}{
		{"two replicas throughout", []pod{throughout, throughout}, wholeRun, "[1 1]", "20"},
		{"one goes", []pod{throughout, {"a", -9, 0, 25, true}}, wholeRun, "[1 0.25]", "12.5"},
		{"one starts late", []pod{{"a", 59, 60, 100, false}, throughout}, wholeRun, "[0.4 1]", "14"},
		{"one is only found late", []pod{throughout, {"a", -9, 60, 100, false}}, wholeRun, "[1 1]", "20"},
		{"one stops answering", []pod{throughout, {"a", -9, 0, 25, false}}, wholeRun, "[1 1]", "20"},
		{"the time between a pod and its replacement is left out", []pod{{"a", -9, 0, 20, true}, {"a", 39, 40, 100, false}}, wholeRun, "[0.25 0.75]", "10"},
		{"an old process takes over", []pod{{"a", -9, 0, 20, true}, {"a", -9, 40, 100, false}}, wholeRun, "[0.25 0.75]", "10"},
		{"replicas found within a second replace nothing", []pod{{"a", -9, 0, 20, true}, {"a", -9, 1, 100, false}}, wholeRun, "[0.2 1]", "12"},
		{"a pod with one scrape measures nothing", []pod{{"a", -9, 0, 50, true}, {"a", 59, 60, 60, false}, {"b", -9, 0, 100, false}}, wholeRun, "[1 0.8 1]", "20"},
		{"a whole component goes", []pod{throughout, {"b", -9, 0, 50, true}}, wholeRun, "[1 0.5]", "15"},
		{"a window", []pod{throughout, {"a", -9, 0, 60, true}}, at(50), "[1 0.2]", "12"},
	} {
		var targets []*series.Target
		for _, p := range c.pods {
			targets = append(targets, p.target(t))
		}
		shares := series.SharesOf(targets, c.since)
		var got []float64
		var sum series.Reading
		for _, target := range targets {
			got = append(got, shares[target])
			sum.Add(shares.Weigh(target.Sum("c_total", c.since)))
		}
		expect(t, c.name+": shares", fmt.Sprint(got), c.shares)
		expect(t, c.name+": rate", show(sum.Rate), c.rate)
	}
}

func TestARunOfNoLengthHasNoShares(t *testing.T) {
	expect(t, "shares", len(series.SharesOf([]*series.Target{pod{"a", -9, 0, 0, false}.target(t)}, wholeRun)), 0)
}

func TestATargetAloneKeepsItsOwnRate(t *testing.T) {
	target := pod{"a", -9, 0, 10, true}.target(t)
	var sum series.Reading
	for range 2 {
		sum.Add(series.Shares{target: 0.25}.Weigh(target.Sum("c_total", wholeRun)))
	}
	expect(t, "two of its readings", show(sum.Rate), "20")
	expect(t, "weighted", show(sum.Weighted().Rate), "5")
}
