//go:build bench

package bench

import (
	"os"
	"testing"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/cmd/internal/harness"
)

// BenchmarkBaseline runs this build and an older one at the same time, on the same load, so that both meet the same noise.
func BenchmarkBaseline(b *testing.B) {
	path := os.Getenv("BASELINE")
	if path == "" {
		b.Skip("it needs another build; give its path, as in BASELINE=/tmp/kubectl-kcp_metrics")
	}
	f := newFleet(b)
	older := f.Plugin
	older.Path = path
	for _, command := range []struct {
		name  string
		start func(harness.Plugin) *os.Process
	}{
		{"record", func(p harness.Plugin) *os.Process { return p.Record(watching...).Process.Process }},
		{"top", func(p harness.Plugin) *os.Process {
			top := p.Terminal(200, 60, append([]string{"top"}, watching...)...)
			harness.Await(p.TB, top.Text, "[10000]", "100000")
			return top.Process()
		}},
	} {
		b.Run(command.name, func(b *testing.B) {
			var processes [2]*os.Process
			var cpu, peak [2]float64
			for i, p := range []harness.Plugin{older, f.Plugin} {
				p.TB = b
				processes[i] = command.start(p)
			}
			for i, process := range processes {
				cpu[i], _, _ = usage(b, process)
			}
			f.load(4000, 30*time.Second)
			for i, process := range processes {
				var after float64
				after, _, peak[i] = usage(b, process)
				cpu[i] = after - cpu[i]
			}
			report(b, map[string]float64{"cpu-s": cpu[1], "MB": peak[1], "more-cpu-%": 100 * (cpu[1]/cpu[0] - 1), "more-MB-%": 100 * (peak[1]/peak[0] - 1)})
		})
	}
}
