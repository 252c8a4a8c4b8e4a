package exporter

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
)

func requested(second int, cluster string, code int) step {
	return step{second, event.Requests{{
		At: time.Unix(1e9+int64(second), 0), Cluster: cluster, Code: code, Latency: 20 * time.Millisecond, Timed: true, Origin: event.OriginTenant,
	}}}
}

const tenantRequests = `kcpmetrics_api_requests_total{origin="tenant",workspace=`

func TestRequestsWaitForTheirPathAndGoWhenIdle(t *testing.T) {
	const web, pathless = "aaaaaaaaaaaaaaaa", "bbbbbbbbbbbbbbbb"
	e := emit(NewForAuditLog("", nil), requested(0, web, 200), requested(0, pathless, 200), requested(0, "", 200))
	expectLines(t, "before the path", scrape(t, e, tenantRequests), `"(none)"} 1`)
	emit(e, step{1, event.Path{Cluster: web, Path: "root:web"}}, requested(1, web, 503), step{20, event.Tick{}})
	expectLines(t, "after it", scrape(t, e, tenantRequests), `"(none)"} 1`, `"bbbbbbbbbbbbbbbb"} 1`, `"root:web"} 2`)
	expectLines(t, "errors", scrape(t, e, `kcpmetrics_api_request_failures_total{reason="error",workspace="root:web"} `), "1")
	bucket := `kcpmetrics_api_request_duration_seconds_bucket{workspace="root:web",le="0.0`
	expectLines(t, "buckets", scrape(t, e, bucket), `01"} 0`, `025"} 0`, `05"} 0`, `1"} 0`, `25"} 2`, `5"} 2`)
	emit(e, requested(3000, web, 200), requested(4000, web, 200))
	expectLines(t, "an hour later", scrape(t, e, tenantRequests), `"root:web"} 4`)
}

func TestWorkspacesBeyondTheLimitShareTheirSeries(t *testing.T) {
	e := NewForAuditLog("", nil)
	for i := range mostWorkspaces + 7 {
		emit(e, requested(0, fmt.Sprint("system:", i), 200))
	}
	if named := e.requests.named; len(named) != mostWorkspaces+1 || named["(other)"].Count != 7 {
		t.Errorf("%d workspaces have series, and the others have %+v", len(named), named["(other)"])
	}
}

func TestReadyWhileTheAuditLogFlows(t *testing.T) {
	e := NewForAuditLog("", nil)
	for _, c := range []struct {
		step
		want int
	}{
		{step{0, event.Tick{}}, http.StatusServiceUnavailable},
		{requested(1, "root", 200), http.StatusOK},
		{step{600, event.Tick{}}, http.StatusOK},
		{step{1000, event.Tick{}}, http.StatusServiceUnavailable},
		{requested(1001, "root", 200), http.StatusOK},
	} {
		if status, body := get(t, emit(e, c.step), "/readyz"); status != c.want {
			t.Errorf("at second %d: %d %s, want %d", c.second, status, body, c.want)
		}
	}
}
