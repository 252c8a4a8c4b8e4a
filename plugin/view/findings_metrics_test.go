package view_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/scrape/exposition"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/view"
)

// scrapeAs adds a scrape of a component whose name starts with its kind.
func (r testRun) scrapeAs(name string, atSecond float64, text string) {
	families, err := exposition.Parse([]byte(text), exposition.Options{Infer: true})
	if err != nil {
		r.t.Fatal(err)
	}
	kind, _, _ := strings.Cut(name, "/")
	r.Apply(second(atSecond), event.Health{Area: event.AreaMetrics, Name: name, State: event.OK})
	r.Apply(second(atSecond), event.Scrape{Target: event.Target{Area: event.AreaMetrics, Name: name, Group: name, Kind: event.Kind(kind)}, Families: families})
}

// gain adds scrapes at seconds 0 and 10, between which the counters grow from nothing to text.
func (r testRun) gain(name, text string) {
	r.scrapeAs(name, 0, "process_cpu_seconds_total 0\n")
	r.scrapeAs(name, 10, text)
}

// timed returns a series of a histogram, all of whose observations are alike.
func timed(family, labels string, count int, seconds float64) (text string) {
	for _, bound := range []float64{0.05, 1, 2, 60} {
		within := 0
		if seconds <= bound {
			within = count
		}
		text += fmt.Sprintf("%s_bucket{%s,le=\"%g\"} %d\n", family, labels, bound, within)
	}
	return text + fmt.Sprintf("%[1]s_bucket{%[2]s,le=\"+Inf\"} %[3]d\n%[1]s_sum{%[2]s} %[4]g\n%[1]s_count{%[2]s} %[3]d\n", family, labels, count, float64(count)*seconds)
}

func requestsTaking(verb, resource string, count int, seconds float64) string {
	return timed("apiserver_request_duration_seconds", fmt.Sprintf("verb=%q,resource=%q", verb, resource), count, seconds)
}

func requestsAnswered(code int, verb, resource string, count int) string {
	resource, subresource, _ := strings.Cut(resource, "/")
	return fmt.Sprintf("apiserver_request_total{code=\"%d\",verb=%q,resource=%q,subresource=%q} %d\n", code, verb, resource, subresource, count)
}

// metricsFindings returns "SEVERITY CODE: FINDING | EVIDENCE" for each finding of the rules that read /metrics.
func (r testRun) metricsFindings(q view.Query) (found []string) {
	table := view.Findings.Table(r.Snapshot, q)
	for _, row := range table.Rows {
		cell := func(name string) string { return table.Cell(row, name).Text }
		if slices.Contains([]string{"workers-saturated", "agent-not-scraped", "api-errors", "api-throttled", "api-slow", "component-down"}, cell("code")) {
			found = append(found, fmt.Sprintf("%s %s: %s | %s", cell("severity"), cell("code"), cell("finding"), cell("evidence")))
		}
	}
	return found
}

// expectFinding checks that those rules find one thing, which contains want, or nothing if want is empty.
func (r testRun) expectFinding(q view.Query, want string) {
	r.t.Helper()
	found := r.metricsFindings(q)
	if want == "" && len(found) > 0 || want != "" && (len(found) != 1 || !strings.Contains(found[0], want)) {
		r.t.Errorf("got %q, want %q", found, want)
	}
}

func TestAPIServerFindings(t *testing.T) {
	fine := requestsAnswered(200, "GET", "widgets", 80)
	proxied := func(code int, method string, count int, seconds float64) string {
		return timed("proxy_request_duration_seconds", fmt.Sprintf(`code="%d",method=%q`, code, method), count, seconds)
	}
	for name, c := range map[string]struct{ text, want string }{
		"errors":             {fine + requestsAnswered(500, "PUT", "widgets/status", 20), "warn api-errors: kcp/root fails 20% of its requests | 20 of 100 requests in 10s got a 5xx code; 20 of them were PUT widgets/status"},
		"stray errors":       {fine + requestsAnswered(500, "PUT", "widgets", 9), ""},
		"few of many":        {requestsAnswered(200, "GET", "widgets", 5000) + requestsAnswered(500, "PUT", "widgets", 20), ""},
		"health checks":      {fine + requestsAnswered(500, "GET", "/readyz", 50), ""},
		"throttling":         {fine + requestsAnswered(429, "POST", "widgets", 20), "warn api-throttled: kcp/root throttles 20%"},
		"a cache that fills": {fine + requestsAnswered(429, "WATCH", "widgets", 50) + requestsAnswered(429, "LIST", "widgets", 50), ""},
		"rejected lists":     {fine + requestsAnswered(429, "LIST", "widgets", 20) + "apiserver_flowcontrol_rejected_requests_total 20\n", "api-throttled: kcp/root throttles 20%"},
		"a node is drained":  {fine + requestsAnswered(429, "POST", "pods/eviction", 50), ""},
		"slow writes":        {requestsTaking("GET", "widgets", 60, 0.01) + requestsTaking("PUT", "widgets", 20, 1.5), "warn api-slow: kcp/root takes over 1s for 25%"},
		"long-running":       {requestsTaking("WATCH", "widgets", 50, 300) + requestsTaking("LIST", "widgets", 50, 3) + requestsTaking("CONNECT", "pods", 50, 30), ""},
		"a proxy's errors":   {proxied(200, "get", 30, 300) + proxied(502, "get", 10, 0.01), "api-errors: kcp/root fails 25%"},
		"a proxy's watches":  {proxied(200, "get", 30, 300) + proxied(429, "get", 30, 0.01), ""},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRun(t)
			r.gain("kcp/root", c.text)
			r.expectFinding(view.Query{}, c.want)
			r.scrapeAs("kcp/root", 20, c.text)
			r.scrapeAs("kcp/root", 30, c.text)
			r.expectFinding(view.Query{Window: 15 * time.Second}, "")
		})
	}
}

func TestTroubleBeforeTheRunRaisesNothing(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 50 {
		r := newRun(t)
		past := requestsAnswered(500, "PUT", "widgets", random.IntN(1e6)) + requestsAnswered(429, "PUT", "widgets", random.IntN(1e6))
		slow := requestsTaking("PUT", "widgets", random.IntN(1e6), 5)
		for i := range 1 + random.IntN(4) {
			r.scrapeAs("kcp/root", float64(5*i), past+requestsAnswered(200, "GET", "widgets", 100*i)+slow)
			r.expectFinding(view.Query{Window: time.Duration(random.IntN(3)) * 10 * time.Second}, "")
		}
	}
}

func TestSaturatedWorkers(t *testing.T) {
	agent := func(cpuSeconds float64, passes int, seconds float64) string {
		return fmt.Sprintf("process_cpu_seconds_total %g\ncontroller_runtime_max_concurrent_reconciles{controller=\"syncagent-sync\"} 4\n", cpuSeconds) +
			timed("controller_runtime_reconcile_time_seconds", `controller="syncagent-sync"`, passes, seconds)
	}
	saturated, fast := agent(0.2, 40, 1), requestsTaking("GET", "widgets", 50, 0.004)
	for name, c := range map[string]struct {
		agent, service string
		wait           float64
		want           string
	}{
		"the client's limit": {saturated, fast, 3, "warn workers-saturated: api-syncagent's workers are saturated while its CPU is idle and both API servers are fast; " +
			"the likely cause is client-go's default limit of 5 requests a second for each workspace | about 4 workers were busy on average over 10s"},
		"an unseen server":        {saturated, "", 3, "or an API server that was not measured"},
		"a busy CPU":              {agent(9, 40, 1), fast, 3, "its CPU is busy"},
		"a CPU limit of 200m":     {agent(2, 40, 1), fast, 3, "a low CPU limit"},
		"a webhook among leases":  {saturated, requestsTaking("PUT", "widgets", 40, 0.8) + requestsTaking("PUT", "leases", 5000, 0.002), 3, "likely because apiserver/east is slow"},
		"a sluggish server":       {saturated, requestsTaking("GET", "widgets", 50, 0.06), 3, "take a small part of a pass; the likely cause is client-go's"},
		"no change waits":         {saturated, fast, 0.2, ""},
		"free workers":            {agent(0.2, 20, 1), fast, 3, ""},
		"one pass that had hung":  {agent(0.2, 1, 300), fast, 3, ""},
		"no scrape of the agent":  {"", fast, 3, "info agent-not-scraped"},
		"no need for that scrape": {"", fast, 0.2, ""},
	} {
		t.Run(name, func(t *testing.T) {
			r := newWatchedRun(t, "root:a")
			r.land("root:a", event.Update, 1, 1+c.wait)
			for name, text := range map[string]string{"api-syncagent/east/pod": c.agent, "kcp/root": fast, "apiserver/east": c.service} {
				if text != "" {
					r.gain(name, text)
				}
			}
			r.expectFinding(view.Query{}, c.want)
		})
	}
}

func TestComponentsThatAreDown(t *testing.T) {
	for _, c := range []struct {
		name     string
		answered bool
		state    event.State
		want     string
	}{
		{"api-syncagent/west/pod", true, event.Unreachable, "fail component-down: api-syncagent/west/pod has not answered for 7s"},
		{"api-syncagent/west/pod", false, event.Unreachable, "fail "},
		{"api-syncagent/east/pod", false, event.Unreachable, "info component-down: api-syncagent/east/pod gives no /metrics, though changes arrive"},
		{"kcp/other", true, event.Unreachable, "fail "},
		{"kcp/watched", false, event.Unreachable, "info "},
		{"kcp/watched/pod", true, event.Unreachable, "warn "},
		{"kcp/other", false, event.Forbidden, "info "},
		{"kcp/other", true, event.Unusable, "warn "},
		{"etcd/pod", false, event.Unreachable, "warn "},
		{"localhost:8085", false, event.Unreachable, "fail "},
		{"localhost:8085", true, event.Unreachable, "warn "},
		{"prom/job/instance", false, event.Unreachable, "warn "},
		{"apiserver/east", false, event.Absent, ""},
		{"kcp/other", true, event.Gone, ""},
	} {
		t.Run(fmt.Sprint(c.name, c.answered, c.state), func(t *testing.T) {
			r := newWatchedRun(t, "root:a")
			r.Apply(second(0), event.Health{Area: event.AreaSync, Name: "widgets", Shard: "watched", State: event.OK})
			r.Apply(second(0), event.Health{Area: event.AreaMetrics, Name: "prom", State: event.OK})
			r.land("root:a", event.Update, 1, 1.1)
			if c.answered {
				r.scrapeAs(c.name, 2, "process_cpu_seconds_total 1\n")
			}
			r.Apply(second(3), event.Health{Area: event.AreaMetrics, Name: c.name, State: c.state})
			r.Apply(second(10), event.Tick{})
			r.expectFinding(view.Query{}, c.want)
			r.scrapeAs(c.name, 11, "process_cpu_seconds_total 1\n")
			r.expectFinding(view.Query{}, "")
		})
	}
}

func TestControllersLeadWithTheBottleneck(t *testing.T) {
	r := newRun(t)
	r.gain("api-syncagent/east", timed("controller_runtime_reconcile_time_seconds", `controller="syncagent-sync"`, 40, 1))
	shard := func(depths string) string {
		return depths + timed("workqueue_work_duration_seconds", `name="binder"`, 10, 0.01)
	}
	r.gain("kcp/root", shard("workqueue_depth{name=\"binder\"} 0\n"))
	table := view.Controllers.Table(r.Snapshot, view.Query{})
	expectRows(t, table, "controller depth", "syncagent-sync -", "binder 0")
	expectTotals(t, table, "depth", "-")
	expectNote(t, table, "api-syncagent/east exports no queue metrics")

	r.scrapeAs("kcp/root", 20, shard("workqueue_depth{name=\"binder\"} 2\nworkqueue_depth{name=\"hung\"} 500\n"))
	table = view.Controllers.Table(r.Snapshot, view.Query{})
	expectRows(t, table, "controller depth", "hung 500", "syncagent-sync -", "binder 2")
	expectTotals(t, table, "depth", ">502")
}

func TestAllComponentsLeavesOutServiceAPIServers(t *testing.T) {
	r := newRun(t)
	r.gain("kcp/root", "process_cpu_seconds_total 5\n")
	r.gain("apiserver/east", "process_cpu_seconds_total 20\n")
	expectRows(t, view.Summary.Table(r.Snapshot, view.Query{}), "subject cpu", "apiserver/east 2", "all components 0.5", "kcp/root 0.5")
}
