package series_test

import (
	"fmt"
	"testing"
	"time"

	dto "github.com/prometheus/client_model/go"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/series"
)

func using(second, cpuSeconds, bytes float64) answer {
	return answer{second, -9, fmt.Sprintf("%s %g\n%s %g", series.CPU, cpuSeconds, series.Memory, bytes)}
}

func TestUsage(t *testing.T) {
	// The scrape at 6.5 is too soon after the one before for a CPU point.
	usage := targetOf(t, 0, using(0, 50, 100), using(2, 51, 300), using(6, 59, 200), using(6.5, 61, 250), using(8, 62, 150)).Usage
	expect(t, "cores", showCurve(usage.CPU), "2:0.5 6:2 8:1.5")
	expect(t, "memory", showCurve(usage.Memory), "0:100 2:300 6:200 6.5:250 8:150")
}

func TestALongRunJoinsItsOlderPointsInPairs(t *testing.T) {
	// In second n the process uses n cores and holds n bytes.
	target, cpuSeconds := series.NewTarget(0), 0.0
	for second := range 2049 {
		cpuSeconds += float64(second)
		target.Add(at(second), event.Scrape{Families: []*dto.MetricFamily{
			{Name: new(series.CPU), Type: dto.MetricType_COUNTER.Enum(), Metric: []*dto.Metric{{Counter: &dto.Counter{Value: new(cpuSeconds)}}}},
			{Name: new(series.Memory), Type: dto.MetricType_GAUGE.Enum(), Metric: []*dto.Metric{{Gauge: &dto.Gauge{Value: new(float64(second))}}}},
		}})
	}
	cpu, memory := target.Usage.CPU, target.Usage.Memory
	expect(t, "CPU points", len(cpu), 512+1024)
	expect(t, "CPU takes the mean", showCurve(cpu[:2]), "2:1.5 4:3.5")
	expect(t, "CPU where the pairs end", showCurve(cpu[511:513]), "1024:1023.5 1025:1025")
	expect(t, "memory takes the larger", showCurve(memory[:2]), "1:1 3:3")
}

func TestPeakMemory(t *testing.T) {
	shrinks := targetOf(t, 0, using(0, 0, 500), using(10, 0, 100), using(20, 0, 50))
	grows := targetOf(t, 0, using(5, 0, 20), using(15, 0, 300))
	gone := targetOf(t, 0, using(1, 0, 400))
	noMemory := targetOf(t, 0, answer{0, -9, ""})
	gone.Gone, noMemory.Gone = true, true
	for _, c := range []struct {
		name    string
		targets []*series.Target
		since   time.Time
		want    string
	}{
		{"no memory series", []*series.Target{noMemory}, wholeRun, "-"},
		{"the peak of the sum, not the sum of the peaks", []*series.Target{shrinks, grows}, wholeRun, "520"},
		{"a window", []*series.Target{shrinks, grows}, at(15), "400"},
		{"a window without a scrape", []*series.Target{shrinks}, at(21), "-"},
		{"a pod that has gone holds nothing", []*series.Target{gone, grows}, wholeRun, "400"},
	} {
		expect(t, c.name, show(series.PeakMemory(c.targets, c.since)), c.want)
	}
}
