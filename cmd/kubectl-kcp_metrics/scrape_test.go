//go:build unix

package main

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/kcp-metrics/kubectl-kcp-metrics/cmd/internal/harness"
	"github.com/kcp-metrics/kubectl-kcp-metrics/cmd/internal/standin"
)

const proxyMetrics = `# TYPE proxy_request_duration_seconds histogram
proxy_request_duration_seconds_bucket{code="503",method="get",le="+Inf"} 2
proxy_request_duration_seconds_count{code="503",method="get"} 2
`

func TestAFrontProxyIsNeverAShard(t *testing.T) {
	w := newWorld(t, 2, 1)
	w.kcp.Document("/metrics", proxyMetrics)
	w.look("components").Exits(0, "leads to a front-proxy").Shows("components", "component state errors", "front-proxy ok 2", "kcp/root unreachable null", "kcp/shard1 ok 0")
	// Before v0.32, the proxy passes this path to the root shard.
	w.kcp.Dynamic("/clusters/root/metrics", standin.ShardMetrics("root"))
	w.look("components").Exits(0).Shows("components", "component workspaces", "front-proxy null", "kcp/root 7", "kcp/shard1 7")
}

func TestKCPBeforeV032(t *testing.T) {
	w := newWorld(t, 1, 1)
	w.kcp.Dynamic("/clusters/root/metrics", standin.ShardMetrics("root"))
	w.kcp.Intercept(func(rw http.ResponseWriter, r *http.Request) bool {
		if r.URL.Path == "/metrics" {
			rw.WriteHeader(http.StatusForbidden)
		}
		return r.URL.Path == "/metrics"
	})
	w.look("components").Exits(0).Shows("components", "component state", "kcp/root ok")
}

const serviceMetrics = `apiserver_request_total{code="200",group="syncagent.kcp.io",resource="publishedresources",verb="LIST"} 3
`

func TestAServiceClustersAPIServerIsScrapedOnce(t *testing.T) {
	w := newWorld(t, 1, 1)
	w.service.Document("/metrics", serviceMetrics)
	for _, flags := range [][]string{{service1}, {service1, "--host-context=service1"}} {
		w.look(append(flags, "components")...).Exits(0).Shows("components", "component kind state", "apiserver/service1 apiserver ok", "kcp/root kcp ok")
	}
}

func TestAServiceClustersMetricsAreOptional(t *testing.T) {
	w := newWorld(t, 1, 1)
	for _, code := range []int{http.StatusNotFound, http.StatusInternalServerError, http.StatusUnauthorized, http.StatusForbidden} {
		w.service.Refuse("/metrics", code)
		result := w.look("components", service1, "--fail-if=components.memory>1Ti").Exits(0).Shows("components", "component state", "kcp/root ok")
		if strings.Contains(result.Stdout+result.Stderr, "apiserver/service1") {
			t.Errorf("a %d is mentioned:\n%s%s", code, result.Stdout, result.Stderr)
		}
	}
	doctor := w.Run("doctor", service1).Exits(0).Stdout
	for _, want := range []string{`apiserver/service1 +forbidden .*optional: user "tester" may not get /metrics`, `(?s)--context service1 apply.*nonResourceURLs:\s+- /metrics`} {
		if !regexp.MustCompile(want).MatchString(doctor) {
			t.Errorf("doctor lacks %s:\n%s", want, doctor)
		}
	}
}

func TestReplicasCountOnce(t *testing.T) {
	t.Parallel()
	replica := standin.ShardMetrics("root")()
	result := plugin(t).Run("dump", "components", "--for=0", "-o=json",
		"--target=a="+endpoint(t, serving(replica+"leader_election_master_status 1\n")), "--target=b="+endpoint(t, serving(replica+"leader_election_master_status 0\n")))
	result.Exits(0).Shows("components", "component role workspaces", "a leader 7", "b standby 7")
	if total := result.Table("components").Get("totals.0.[workspaces,memory_bytes]").Raw; total != "[7,1048576000]" {
		t.Errorf("the total is %s", total)
	}
}

// The expected figures were read off the captures by eye, and the quantiles worked out on paper.
func TestViewsOfSavedScrapes(t *testing.T) {
	t.Parallel()
	dump := func(file string, args ...string) harness.Result {
		return plugin(t).Run(append([]string{"dump", "-o=json", "--from=testdata/" + file + ".prom.gz"}, args...)...).Exits(0, "carries no time")
	}
	dump("kcp-after", "components").Shows("components", "kind cpu_cores cpu_time_seconds memory_bytes workspaces bindings", "kcp null 33.15 590045184 8 29")
	dump("agent-after", "components").Shows("components", "kind count errors requests_per_second", "api-syncagent 443 4 null")
	rows := dump("kcp-after", "api").Rows("api", "verb", "resource", "count", "errors", "throttled")
	for _, want := range []string{"GET widgets.example.com 975 0 0", "PUT widgets.example.com/status 92 0 0", "WATCH widgets.example.com 8 0 1"} {
		if !slices.Contains(rows, want) {
			t.Errorf("api lacks %q in %q", want, rows)
		}
	}
	dump("kcp-v0.11", "controllers").Shows("controllers", "controller queues count", "kcp-kube-quota 1 123", "quota-* 10 44")
	// Of 29, the 14.5th lies 6.5 tenths of the way from 500 to 1000 ms, and the 28.71st 7.71 eighths from 5 to 10 s.
	dump("kcp-after", "metrics", "--match=apibinding_ready").Shows("metrics", "unit increase p50 p99", "seconds 29 0.825 9.81875")
}

func TestRawInProm2jsonsShape(t *testing.T) {
	t.Parallel()
	const text = `# HELP h A "help".
# TYPE h histogram
h_bucket{target="x",le="1e+06"} 1
h_bucket{target="x",le="+Inf"} 2
h_sum{target="x"} 3.5
h_count{target="x"} 2
# TYPE s summary
s{quantile="0.5"} NaN
s_sum 0
s_count 0
# TYPE u_total untyped
u_total -Inf 1234
`
	const want = `[{"name":"h","help":"A \"help\".","type":"HISTOGRAM","metrics":[{"labels":{"target":"x"},"buckets":{"1e+06":"1","+Inf":"2"},"count":"2","sum":"3.5"}]},
{"name":"s","help":"","type":"SUMMARY","metrics":[{"quantiles":{"0.5":"NaN"},"count":"0","sum":"0"}]},
{"name":"u_total","help":"","type":"UNTYPED","metrics":[{"timestamp_ms":"1234","value":"-Inf"}]}]
`
	p, file, url := plugin(t), harness.WriteFile(t, "a.prom", text), endpoint(t, serving(text))
	for _, source := range []string{"--from=" + file, "--target=" + url} {
		if got := p.Run("dump", "raw", "-o=json", source).Exits(0).Stdout; got != want {
			t.Errorf("%s gives\n%s", source, got)
		}
		if got := p.Run("dump", "raw", source).Exits(0).Stdout; got != text {
			t.Errorf("%s gives\n%s", source, got)
		}
	}
	both := p.Run("dump", "raw", "-o=json", "--match=^h$", "--target=a="+url, "--target=b="+url).Exits(0).Stdout
	if got := gjson.Get(both, "#.metrics.#.labels|@flatten").Raw; got != `[{"exported_target":"x","target":"a"},{"exported_target":"x","target":"b"}]` {
		t.Errorf("two targets give %s", both)
	}
	if got := p.Run("dump", "metrics", "-o=json", "--from", file).Exits(0).Stdout; !gjson.Valid(got) {
		t.Errorf("NaN and infinities break JSON: %s", got)
	}
}

func TestLatencyFromAnyHistogram(t *testing.T) {
	t.Parallel()
	var text strings.Builder
	text.WriteString("# TYPE lag_ms histogram\n")
	for labels, counts := range map[string][2]int{`tenant="root:a",direction="down"`: {10, 10}, `tenant="root:a",direction="up"`: {0, 4}, `tenant="qrajh011hwzuu9eg"`: {2, 2}} {
		fmt.Fprintf(&text, "lag_ms_bucket{%[1]s,le=\"100\"} %[2]d\nlag_ms_bucket{%[1]s,le=\"+Inf\"} %[3]d\n", labels, counts[0], counts[1])
	}
	args := []string{"dump", "sync", "-o=json", "--from", harness.WriteFile(t, "a.prom", text.String()), "--from=testdata/pasted.log", "--latency-metric=lag_ms"}
	plugin(t).Run(append(args, "--workspace-label=tenant")...).Exits(0).Shows("sync", "workspace source down_count down_p50_seconds up_count up_p99_is_lower_bound pending",
		"qrajh011hwzuu9eg logs 3 0.175823 2 (no such key) 0", "qrajh011hwzuu9eg metrics 2 0.05 null (no such key) null", "root:a metrics 10 0.05 4 true null")
	plugin(t).Run(args...).Exits(0, "--workspace-label")
}

func TestControllersAddUp(t *testing.T) {
	t.Parallel()
	file := harness.WriteFile(t, "a.prom", `workqueue_depth{name="kite",priority="0"} 3
workqueue_depth{name="kite",priority="-100"} 4
workqueue_depth{name="rope",priority=""} -2
controller_runtime_reconcile_total{controller="kite",result="success"} 9
controller_runtime_reconcile_total{controller="kite",result="error"} 1
controller_runtime_reconcile_total{controller="noqueue",result="requeue_after"} 5
`)
	result := plugin(t).Run("dump", "controllers", "-o=json", "--from", file)
	result.Exits(0, "rope is -2").Shows("controllers", "controller depth count", "kite 7 10", "noqueue null 5", "rope 0 null")
	if total := result.Table("controllers").Get("totals.0.[depth,count]").Raw; total != "[7,15]" {
		t.Errorf("the total is %s", total)
	}
}

func TestEmptyViewsNameTheirFamilies(t *testing.T) {
	t.Parallel()
	file := harness.WriteFile(t, "a.prom", "apiserver_request_count 20\n")
	for view, family := range map[string]string{"api": "apiserver_request_total", "controllers": "workqueue_depth", "components": "process_cpu_seconds_total"} {
		plugin(t).Run("dump", view, "--from", file).Exits(0, "looked for", family)
	}
}
