package view

import (
	"strings"

	"github.com/kcp-metrics/kubectl-kcp-metrics/format"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/series"
)

// The families that tell of a component's work.
const (
	apiRequests     = "apiserver_request_total"
	apiDuration     = "apiserver_request_duration_seconds"
	proxyDuration   = "proxy_request_duration_seconds"
	reconciles      = "controller_runtime_reconcile_total"
	reconcileTime   = "controller_runtime_reconcile_time_seconds"
	leaderStatus    = "leader_election_master_status"
	etcdLeader      = "etcd_server_is_leader"
	etcdRequestTime = "etcd_request_duration_seconds"
)

// traffic is requests or reconciles, and how they went.
type traffic struct {
	requests, errors, throttled series.Reading
	latency                     series.Histogram
}

// count takes a series of a counter. Errors are 5xx or result="error", and 429 is throttling; 404 and 409 are normal.
func (t *traffic) count(r series.Reading) {
	r.Buckets = nil
	t.requests.Add(r)
	t.errors.Add(r.Zero())
	t.throttled.Add(r.Zero())
	switch code := r.Labels.Get("code"); {
	case strings.HasPrefix(code, "5") || r.Labels.Get("result") == "error":
		t.errors.Add(r)
	case code == "429":
		t.throttled.Add(r)
	}
}

// time takes a series of a histogram, unless it is of long-running requests.
func (t *traffic) time(r series.Reading) {
	if !isLongRunning(r.Labels) {
		t.latency.Add(r.Buckets)
	}
}

// isLongRunning reports whether requests may last as long as their client wants.
// The front-proxy has only the HTTP method, so any of its GETs may be a watch.
func isLongRunning(labels series.Labels) bool {
	verb, method := labels.Get("verb"), labels.Get("method")
	return verb == "WATCH" || verb == "CONNECT" || method == "get" || method == "connect"
}

func (t *traffic) add(other *traffic) {
	t.requests.Add(other.requests)
	t.errors.Add(other.errors)
	t.throttled.Add(other.throttled)
	t.latency.Add(other.latency)
}

// trafficColumns returns the columns of a row that has traffic. noun is what is counted.
func trafficColumns[R any](noun string, of func(*R) *traffic) []column[R] {
	return []column[R]{
		col("requests", format.PerSecond, format.IfAny, noun+" a second", func(r *R) format.Value { return known(of(r).requests.Rate) }).header("REQ/S"),
		col("count", format.Count, format.Minor, noun+" in all", func(r *R) format.Value { return known(of(r).requests.Increase) }),
		col("errors", format.Count, format.IfAny, `those with a 5xx code or result="error"`, func(r *R) format.Value { return known(of(r).errors.Increase) }),
		col("errors", format.PerSecond, format.Wide, "those a second", func(r *R) format.Value { return known(of(r).errors.Rate) }).header("ERR/S"),
		col("throttled", format.Count, format.IfNonZero, "those with code 429", func(r *R) format.Value { return known(of(r).throttled.Increase) }),
		col("p50", format.Seconds, format.Minor, "their median time, without watches; of a front-proxy, without any GET", func(r *R) format.Value { return bucketQuantile(of(r).latency, 0.5) }).quantileOf(0.5, "count"),
		col("p99", format.Seconds, format.Always, "their 99th percentile", func(r *R) format.Value { return bucketQuantile(of(r).latency, 0.99) }).quantileOf(0.99, "count"),
	}
}

// componentName is the naming column of views with a row for each target.
func componentName[Rec any](show format.Visibility, of func(Rec) string) nameColumn[Rec] {
	return nameColumn[Rec]{Column: textColumn("component", show, "the process that was scraped"), of: of}
}

// lookedFor ends the note of a view that found nothing.
func lookedFor(families ...string) string { return "; looked for " + strings.Join(families, ", ") }

func noteIfEmpty(empty string) func(*selection, *format.Table) {
	return func(s *selection, table *format.Table) {
		if len(table.Rows) == 0 {
			s.explainEmpty(event.AreaMetrics, empty, "this input holds no /metrics; they come from a cluster, a recording or a saved scrape")
		}
	}
}
