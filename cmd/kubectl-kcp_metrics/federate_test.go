//go:build unix

package main

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/cmd/internal/harness"
)

const savedFederate = `# TYPE apiserver_request_duration_seconds_bucket untyped
apiserver_request_duration_seconds_bucket{instance="a:1",job="kcp",verb="GET",le="+Inf"} 20 1700000000000
apiserver_request_duration_seconds_bucket{instance="a:1",job="kcp",verb="GET",le="1"} 10 1700000000000
apiserver_request_duration_seconds_bucket{instance="a:1",job="kcp",verb="GET",le="2"} 20 1700000000000
# TYPE apiserver_request_duration_seconds_count untyped
apiserver_request_duration_seconds_count{instance="a:1",job="kcp",verb="GET"} 20 1700000000000
# TYPE apiserver_request_total untyped
apiserver_request_total{instance="a:1",job="kcp",verb="GET"} 20 1700000000000
apiserver_request_total{instance="b:1",job="kcp",verb="GET"} 3 1700000004000
# TYPE kcp_indexed_logicalclusters untyped
kcp_indexed_logicalclusters{instance="a:1",job="kcp"} 1 1700000000000
# TYPE up untyped
up{instance="a:1",job="kcp"} 1 1700000000000
up{instance="b:1",job="kcp"} 1 1700000004000
up{instance="c:1",job="kcp"} 0 1700000002000
`

func TestSavedFederate(t *testing.T) {
	t.Parallel()
	file := harness.WriteFile(t, "f", savedFederate)
	plugin(t).Run("dump", "components", "-o=json", "--from", file).Exits(0, "up is 0").Shows("components", "component kind state count p50_seconds p99_seconds",
		"f/kcp/a:1 kcp ok 20 1 1.98", "f/kcp/b:1 null ok 3 null null", "f/kcp/c:1 null unreachable null null null")
}

// Prometheus's samples are 10 s and 50 requests apart, and it repeats each to three of the plugin's scrapes.
func TestFederateRatesUseTheSamplesTimes(t *testing.T) {
	t.Parallel()
	var answers atomic.Int64
	first := time.Now().Add(-time.Minute).UnixMilli()
	prometheus := endpoint(t, func(w http.ResponseWriter, r *http.Request) {
		step := min((answers.Add(1)-1)/3, 1)
		if r.URL.Query().Has("match[]") {
			fmt.Fprintf(w, "# TYPE apiserver_request_total untyped\napiserver_request_total{instance=\"a:1\",job=\"kcp\"} %d %d\n", 1000+50*step, first+10_000*step)
		}
	})
	target := "--target=p=" + strings.TrimSuffix(prometheus, "/metrics") + "/federate"
	const keys, want = "component count requests_per_second", "p/kcp/a:1 50 5"
	plugin(t).Run("dump", "api", "-o=json", "--for=3s", "--interval=200ms", target).Exits(0).Shows("api", keys, want)

	answers.Store(0)
	file := filepath.Join(t.TempDir(), "run.kcpm")
	plugin(t).Run("record", file, "--for=3s", "--interval=200ms", target).Exits(0)
	plugin(t).Run("dump", "api", "-o=json", "--from", file).Exits(0).Shows("api", keys, want)
}

func TestFederatedInstancesThatGoOutOfSight(t *testing.T) {
	t.Parallel()
	sample := func(family, instance string) string {
		return fmt.Sprintf("%s{instance=%q} 1 %d\n", family, instance, time.Now().UnixMilli())
	}
	a, b := sample("go_goroutines", "a"), sample("go_goroutines", "b")
	for name, c := range map[string]struct {
		later string
		rows  []string
	}{
		"removed":          {a + sample("up", "a"), []string{"p/a ok", "p/b gone"}},
		"down":             {a + strings.Replace(sample("up", "b"), " 1 ", " 0 ", 1), []string{"p/a ok", "p/b unreachable"}},
		"up not selected":  {a, []string{"p/a ok", "p/b unreachable"}},
		"Prometheus fails": {"<html>\n", []string{"p unusable", "p/a unusable", "p/b unusable"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var answered atomic.Bool
			url := endpoint(t, func(w http.ResponseWriter, _ *http.Request) {
				text := a + b
				if answered.Load() {
					text = c.later
				}
				answered.Store(true)
				fmt.Fprint(w, text)
			})
			plugin(t).Run("dump", "components", "-o=json", "--for=2s", "--interval=200ms", "--target=p="+url).Exits(0).Shows("components", "component state", c.rows...)
		})
	}
}
