//go:build bench

package bench

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/kcp-metrics/kubectl-kcp-metrics/cmd/internal/harness"
)

// stuckKeysLog returns the path of a log in which a new key fails every 0.3 s, and none gets through.
func stuckKeysLog(b *testing.B, keys int) string {
	b.Helper()
	var log strings.Builder
	for key := range keys {
		for i, message := range []string{"queueing GVR", "processing key", "Error upserting upstream resource to downstream"} {
			fmt.Fprintf(&log, `{"ts":%d,"msg":%q,"syncTarget.name":"east","syncTarget.key":"k","reconciler":"kcp-workload-syncer-spec",`+
				`"key":"ws%d|default/secret-%d","gvr":"/v1, Resource=secrets"}`+"\n", 1700000000000+int64(300*key+i), message, key%100, key)
		}
	}
	return harness.WriteFile(b, "stuck.log", log.String())
}

// Ten times the stuck keys may cost at most 15 times the CPU.
func BenchmarkStuckKeys(b *testing.B) {
	plugin := harness.Built(b)
	medianCPU := func(keys int) float64 {
		path := stuckKeysLog(b, keys)
		var seconds []float64
		for range 5 {
			run := plugin.Command("dump", "sync", "--from", path)
			if err := run.Run(); err != nil {
				b.Fatal(err)
			}
			seconds = append(seconds, (run.ProcessState.UserTime() + run.ProcessState.SystemTime()).Seconds())
		}
		slices.Sort(seconds)
		return seconds[len(seconds)/2]
	}
	few, many := medianCPU(10_000), medianCPU(100_000)
	report(b, map[string]float64{"10k-cpu-s": few, "100k-cpu-s": many, "times-the-cpu": many / few})
	if many > 15*few {
		b.Errorf("ten times the keys cost %.1f times the CPU, want at most 15", many/few)
	}
}
