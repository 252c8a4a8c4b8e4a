//go:build e2e

package e2e

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/kcp-metrics/kubectl-kcp-metrics/cmd/internal/harness"
	"github.com/kcp-metrics/kubectl-kcp-metrics/cmd/internal/standin"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/input/recording"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/scrape/exposition"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/syncer/syncagent/agenttest"
)

const deploy = "../../../docs/deploy/"

// The same seeded samples, with a restart among them, go to the plugin as a recording and to PromQL as series.
func TestRatesAndQuantilesAgreeWithPromQL(t *testing.T) {
	promtool := harness.Program(t, "promtool")
	const scrapes, restart = 21, 12
	random := rand.New(rand.NewPCG(7, 7))
	var names []string
	for _, id := range []string{"a", "b", "slow"} {
		names = append(names, fmt.Sprintf(`c_total{id=%q}`, id))
		for _, bound := range []string{"0.1", "1.0", "5", "+Inf"} {
			names = append(names, fmt.Sprintf(`h_seconds_bucket{id=%q,le=%q}`, id, bound))
		}
	}
	var file bytes.Buffer
	w := recording.NewWriter(&file, func(err error) { t.Error(err) })
	values, inputs := make([]int, len(names)), make([]string, len(names))
	start := time.Unix(1.8e9, 0)
	for step := range scrapes {
		born := start.Unix() - 1000
		if step >= restart {
			born = start.Unix() + 15*restart - 5
		}
		text, gain := fmt.Sprintf("process_start_time_seconds %d\n", born), 0
		for i, name := range names {
			if i%5 <= 1 {
				gain = 0
			}
			if !strings.Contains(name, "+Inf") || strings.Contains(name, "slow") {
				gain += 1 + random.IntN(20)
			}
			switch values[i] += gain; step {
			case 0:
				values[i] += 10_000 // far enough from 0 that PromQL does not cut its extrapolation short
			case restart:
				values[i] = gain
			}
			text, inputs[i] = text+fmt.Sprintln(name, values[i]), fmt.Sprint(inputs[i], " ", values[i])
		}
		families, err := exposition.Parse([]byte(text), exposition.Options{Infer: true})
		if err != nil {
			t.Fatal(err)
		}
		w.Write(start.Add(time.Duration(step)*15*time.Second), event.Scrape{Target: event.Target{Area: event.AreaMetrics, Name: "t"}, Families: families})
	}
	w.Write(start, event.End{})
	w.Close()

	test := "tests:\n- interval: 15s\n  input_series:\n"
	for i, name := range names {
		test += fmt.Sprintf("  - {series: %q, values: %q}\n", name, strings.TrimSpace(inputs[i]))
	}
	test += "  promql_expr_test:\n"
	checks, path := 0, harness.WriteFile(t, "run.kcpm", file.String())
	for _, by := range []string{"labels", "family"} {
		for _, row := range harness.Built(t).Run("dump", "metrics", "--match=^[ch]_", "--by", by, "-o=json", "--from", path).Exits(0).Table("metrics").Get("rows").Array() {
			rate := "rate(" + strings.Replace(row.Get("family").Str, "seconds", "seconds_bucket", 1) + "{" + row.Get("labels").Str + "}[301s])"
			expressions := map[string]string{"rate_per_second": "sum(" + rate + ")"}
			if row.Get("type").Str == "histogram" {
				expressions = map[string]string{"p50": "histogram_quantile(0.5, sum by (le) (" + rate + "))", "p99": "histogram_quantile(0.99, sum by (le) (" + rate + "))"}
			}
			for key, expression := range expressions {
				checks++
				test += fmt.Sprintf("  - {expr: %q, eval_time: 5m, exp_samples: [{value: 1}]}\n", fmt.Sprintf("abs(%s / %s - 1) < bool 1e-9", expression, row.Get(key).Raw))
			}
		}
	}
	if promtool.Run("test", "rules", harness.WriteFile(t, "test.yaml", test)).Exits(0); checks != 12 {
		t.Errorf("%d figures were checked, want 12", checks)
	}
}

func TestPrometheusScrapesServe(t *testing.T) {
	harness.Program(t, "promtool").Run("test", "rules", deploy+"alerts_test.yaml").Exits(0)
	const down = `{direction="down"}`
	for name, mode := range map[string]histogramMode{
		"classic": {
			count: event.ExportedDuration + "_count" + down, buckets: event.ExportedDuration + "_bucket" + down,
			p50: [2]float64{0.25, 0.5}, p99: [2]float64{5, 10},
		},
		"native": {
			flags: []string{"--enable-feature=native-histograms"},
			count: "histogram_count(" + event.ExportedDuration + down + ")", buckets: event.ExportedDuration + down,
			p50: [2]float64{0.33, 0.5}, p99: [2]float64{5.4, 6.8},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			testPrometheusScrapesServe(t, mode)
		})
	}
}

// histogramMode is one of the two ways in which Prometheus stores a histogram.
type histogramMode struct {
	flags          []string
	count, buckets string
	// p50 and p99 are the ranges that its buckets allow for changes of 370 ms and 6 s.
	p50, p99 [2]float64
}

func testPrometheusScrapesServe(t *testing.T, mode histogramMode) {
	t.Helper()
	prometheus, promtool := harness.Program(t, "prometheus"), harness.Program(t, "promtool")
	lab := standin.NewLab(t, 1, 1)
	lab.ServeTree()
	lab.Shards[0].Put(standin.Bindings, standin.Binding("web", "root:web"))
	plugin := harness.Built(t).With("KUBECONFIG=" + lab.Kubeconfig)
	exporter, ui := "127.0.0.1:"+harness.FreePort(t), "127.0.0.1:"+harness.FreePort(t)
	server := plugin.Serve("serve", "--service-context=service1", "--listen", exporter)
	harness.Await(t, server.Err.String, "widgets.example.com in service1: ok", "widgets.example.com on shard root: ok")
	rules, _ := filepath.Abs(deploy + "alerts.yaml")
	auditExporter := serveAuditLog(t, plugin)
	config := strings.NewReplacer("kcp-metrics.kcp-metrics.svc:9477", exporter+"', '"+auditExporter, "alerts.yaml", rules, "30s", "1s").Replace(harness.ReadFile(t, deploy+"prometheus.yaml"))
	prometheus.Serve(append(mode.flags, "--config.file", harness.WriteFile(t, "prometheus.yaml", config), "--storage.tsdb.path", t.TempDir(), "--web.listen-address", ui)...)
	query := func(expression string) gjson.Result {
		return harness.API{TB: t, URL: "http://" + ui}.Get("/api/v1/query?query=" + url.QueryEscape(expression)).Get("data.result")
	}

	run := plugin.Record("--service-context=service1")
	change := func(count int, takes time.Duration) {
		var changes sync.WaitGroup
		for i := range count {
			changes.Go(func() {
				w := agenttest.Widget{Cluster: "web", Name: fmt.Sprint(takes, i)}
				lab.Shards[0].Put(standin.Originals, w.Original())
				time.Sleep(takes)
				lab.Services[0].Put(standin.Copies, w.Copy())
			})
		}
		changes.Wait()
		harness.Await(t, func() string {
			return query(fmt.Sprint(mode.count, " >= ", count)).Raw
		}, "root:web")
	}
	change(1, 0) // rate() needs a scrape from before the slow ones
	change(10, 6*time.Second)
	change(39, 370*time.Millisecond)
	harness.Await(t, func() string { return query(mode.count).Raw }, `"50"`)
	dump := run.Finish().Exits(0).Table("sync").Get("rows.0")
	for q, bucket := range map[string][2]float64{"50": mode.p50, "99": mode.p99} {
		theirs := query(`histogram_quantile(0.` + q + ", " + mode.buckets + ")").Get("0.value.1").Float()
		if ours := dump.Get("down_p" + q + "_seconds").Num; min(ours, theirs) <= bucket[0] || max(ours, theirs) > bucket[1] {
			t.Errorf("p%s is %v in dump and %v in Prometheus; both should be in %v", q, ours, theirs, bucket)
		}
	}

	harness.Await(t, func() string { return query(`ALERTS{alertname="KcpSyncSlow",direction="down"}`).Raw }, "service1")

	for _, address := range []string{exporter, auditExporter} {
		exposed := harness.API{TB: t, URL: "http://" + address}.Do(http.MethodGet, "/metrics", "")
		promtool.Start(strings.NewReader(exposed), "check", "metrics").Wait().Exits(0)
	}
	expressions := gjson.Get(harness.ReadFile(t, deploy+"dashboard.json"), "panels.#.targets.#.expr|@flatten").Array()
	for _, expression := range expressions {
		text := strings.NewReplacer("$__rate_interval", "5m", "$workspace", ".+").Replace(expression.Str)
		if len(query(text).Array()) == 0 {
			t.Errorf("the dashboard's %s gives nothing", text)
		}
	}
	if len(expressions) < 6 {
		t.Errorf("the dashboard has only %d queries", len(expressions))
	}
}

// serveAuditLog starts a serve that follows a growing audit log, and returns its address.
func serveAuditLog(t *testing.T, plugin harness.Plugin) string {
	t.Helper()
	log, writer := io.Pipe()
	address := "127.0.0.1:" + harness.FreePort(t)
	server := plugin.Start(log, "serve", "--from=-", "--listen", address)
	t.Cleanup(func() {
		writer.Close()
		log.Close()
		server.Wait()
	})
	go func() {
		for id := 0; t.Context().Err() == nil; id++ {
			fmt.Fprint(writer, harness.AuditLine(id, time.Now(), "root:web", "alice"))
			time.Sleep(100 * time.Millisecond)
		}
	}()
	return address
}
