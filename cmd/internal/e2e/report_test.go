//go:build e2e

package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/kcp-metrics/kubectl-kcp-metrics/cmd/internal/harness"
)

func TestReportsLoadInChromium(t *testing.T) {
	chromium := harness.Program(t, "chromium")
	hostile := harness.WriteFile(t, "a.prom", "l_bucket{workspace=\"<script>console.error(1)</script>\",le=\"+Inf\"} 1\n")
	const demo = "../../../plugin/input/demo/demo.kcpm"
	for _, args := range [][]string{{"dump", "--from", demo, "--from", hostile, "--latency-metric=l"}, {"compare", demo, demo}} {
		page := harness.WriteFile(t, "report.html", harness.Built(t).Run(append(args, "-o=html")...).Exits(0).Stdout)
		flags := []string{
			"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update", "--disable-sync",
			"--user-data-dir=" + t.TempDir(), "--enable-logging=stderr", "--dump-dom", "file://" + page,
		}
		if os.Geteuid() == 0 {
			flags = append(flags, "--no-sandbox")
		}
		loaded := chromium.Run(flags...).Exits(0)
		// The count of rows is written by the page's script.
		if strings.Contains(loaded.Stderr, ":CONSOLE") || !strings.Contains(loaded.Stdout, " rows</output>") || strings.Count(loaded.Stdout, "<svg") != 6 {
			t.Errorf("%s: the console has %s\nand the page %.2000s", args[0], loaded.Stderr, loaded.Stdout)
		}
	}
}
