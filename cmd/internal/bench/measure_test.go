//go:build bench

package bench

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/cmd/internal/harness"
)

// cost is the median wall time, the mean CPU time and the most memory, of several runs.
type cost struct {
	seconds, cpuSeconds, megabytes float64
}

// measure runs commands in turn, round after round, so that a busy machine slows them alike. Their output is thrown away.
func measure(b *testing.B, rounds int, commands ...func() *exec.Cmd) []cost {
	b.Helper()
	times, costs := make([][]float64, len(commands)), make([]cost, len(commands))
	for range rounds {
		for i, command := range commands {
			// A child's peak memory starts at its parent's, so a small process stands between.
			run, peak := command(), filepath.Join(b.TempDir(), "peak")
			run.Args, run.Path = append([]string{"time", "-f", "%M", "-o", peak, run.Path}, run.Args[1:]...), gnuTime(b)
			began := time.Now()
			if err := run.Run(); err != nil {
				b.Fatalf("%v: %v", run.Args, err)
			}
			times[i] = append(times[i], time.Since(began).Seconds())
			costs[i].cpuSeconds += (run.ProcessState.UserTime() + run.ProcessState.SystemTime()).Seconds() / float64(rounds)
			kilobytes, _ := strconv.ParseFloat(strings.TrimSpace(harness.ReadFile(b, peak)), 64)
			costs[i].megabytes = max(costs[i].megabytes, kilobytes*1024/1e6)
		}
	}
	for i := range costs {
		slices.Sort(times[i])
		costs[i].seconds = times[i][rounds/2]
	}
	return costs
}

func gnuTime(b *testing.B) string {
	b.Helper()
	harness.Need(b, "time")
	path, _ := exec.LookPath("time")
	return path
}

func command(p harness.Plugin, args ...string) func() *exec.Cmd {
	return func() *exec.Cmd { return p.Command(args...) }
}

func report(b *testing.B, metrics map[string]float64) {
	b.Helper()
	b.ReportMetric(0, "ns/op")
	for unit, value := range metrics {
		b.ReportMetric(value, unit)
	}
}

// against reports the plugin beside a peer.
func against(b *testing.B, rounds int, ours, peer func() *exec.Cmd) {
	b.Helper()
	c := measure(b, rounds, ours, peer)
	report(b, map[string]float64{"s": c[0].seconds, "MB": c[0].megabytes, "peer-s": c[1].seconds, "peer-MB": c[1].megabytes, "times-as-fast": c[1].seconds / c[0].seconds})
}

// usage returns a running process's CPU seconds, and its resident and peak megabytes. It needs Linux.
func usage(b *testing.B, process *os.Process) (cpu, resident, peak float64) {
	b.Helper()
	number := func(text string) float64 {
		n, _ := strconv.ParseFloat(text, 64)
		return n
	}
	_, stat, _ := strings.Cut(harness.ReadFile(b, fmt.Sprintf("/proc/%d/stat", process.Pid)), ") ")
	status := harness.ReadFile(b, fmt.Sprintf("/proc/%d/status", process.Pid))
	megabytes := func(name string) float64 {
		return number(regexp.MustCompile(name + `:\s*(\d+)`).FindStringSubmatch(status)[1]) * 1024 / 1e6
	}
	fields := strings.Fields(stat)
	return (number(fields[11]) + number(fields[12])) / 100, megabytes("VmRSS"), megabytes("VmHWM")
}
