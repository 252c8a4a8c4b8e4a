//go:build bench

package bench

import (
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"testing"

	"github.com/kcp-metrics/kubectl-kcp-metrics/cmd/internal/harness"
)

// millionSeries writes one family. labels has a verb for the series' number.
func millionSeries(b *testing.B, family, kind, labels string) string {
	b.Helper()
	text := fmt.Appendf(nil, "# TYPE %s %s\n", family, kind)
	for i := range 1_000_000 {
		text = fmt.Appendf(text, family+"{"+labels+"} %d\n", i, 1+i%97)
	}
	return harness.WriteFile(b, "million.prom", string(text))
}

func reportMemory(b *testing.B, c cost, mostMegabytes float64) {
	b.Helper()
	report(b, map[string]float64{"s": c.seconds, "MB": c.megabytes})
	if c.megabytes >= mostMegabytes {
		b.Errorf("it took %.0f MB, want less than %.0f", c.megabytes, mostMegabytes)
	}
}

func BenchmarkMillionSeries(b *testing.B) {
	for _, c := range []struct {
		family, kind, labels string
		lines                []string
	}{
		{"workqueue_depth", "gauge", `name="controller-%07d"`, []string{"controllers", "metrics", "metrics -o html"}},
		{"workqueue_adds_total", "counter", `name="controller-%07d"`, []string{"controllers -o json", "raw -o json"}},
		{"apiserver_request_total", "counter", `code="200",group="g",resource="r%07d",verb="GET"`, []string{"api", "components", "metrics -o json"}},
	} {
		file := millionSeries(b, c.family, c.kind, c.labels)
		for _, line := range c.lines {
			b.Run(c.family+"/"+line, func(b *testing.B) {
				dump := command(harness.Built(b), strings.Fields("dump "+line+" --from "+file)...)
				reportMemory(b, measure(b, 1, dump)[0], 500)
			})
		}
	}
}

// writeSeries writes that many megabytes of metrics, or until the reader leaves.
func writeSeries(out io.Writer, megabytes int) {
	megabyte := []byte(strings.Repeat("a_total 1\n", 100_000))
	for range megabytes {
		if _, err := out.Write(megabyte); err != nil {
			return
		}
	}
}

func BenchmarkRefusal(b *testing.B) {
	var bomb strings.Builder
	zipped := gzip.NewWriter(&bomb)
	writeSeries(zipped, 1000)
	zipped.Close()
	endless := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { writeSeries(w, 1e9) }))
	defer endless.Close()
	for _, c := range [][2]string{
		{"gzip bomb", "--from=" + harness.WriteFile(b, "bomb.prom.gz", bomb.String())},
		{"endless target", "--target=" + endless.URL + "/metrics"},
	} {
		b.Run(c[0], func(b *testing.B) {
			// The pipeline succeeds if the plugin has said why it failed.
			refuse := func() *exec.Cmd {
				shell := harness.Program(b, "sh")
				return shell.Command("-c", `"$0" dump components "$1" 2>&1 | grep 'larger than the limit'`, harness.Built(b).Path, c[1])
			}
			reportMemory(b, measure(b, 1, refuse)[0], 350)
		})
	}
}
