package exporter

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/latency"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/requests"
)

// The series of an audit log have no label whose values a client chooses, such as a user, an agent or a resource.
var (
	requestCount    = prometheus.NewDesc("kcpmetrics_api_requests_total", "Finished requests in the audit log.", []string{"origin", "workspace"}, nil)
	requestFailures = prometheus.NewDesc("kcpmetrics_api_request_failures_total", "Requests with a 5xx code (error), 429 (throttled), or 401 or 403 (denied).", []string{"reason", "workspace"}, nil)
	requestDuration = prometheus.NewDesc("kcpmetrics_api_request_duration_seconds", "Time that the server took for a request that is no watch.", []string{"workspace"}, nil)
	lastRequest     = prometheus.NewDesc("kcpmetrics_api_last_request_timestamp_seconds", "When the latest request in the audit log finished.", nil, nil)
)

var requestBounds = [...]float64{0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60}

const (
	// mostWorkspaces have series of their own. Further ones share those of requests.OtherName.
	mostWorkspaces = 10_000
	// forgetAfter is how long a workspace keeps its series without a request. A log does not say that one was deleted.
	forgetAfter = time.Hour
	// pathWait is how long a logical cluster's requests wait for its path, which the first few lack.
	pathWait = 10 * time.Second
	// longestSilence is longer than a watch lasts, so that even an idle kcp finishes some request within it.
	longestSilence = 15 * time.Minute
)

// requestSeries is the values of one workspace's series.
type requestSeries struct {
	requests.Counts
	// buckets counts the latencies up to each bound, and then those beyond. They are not cumulative.
	buckets [len(requestBounds) + 1]uint64
	// at is when it last had a request or, while it waits for a path, when it had its first.
	at time.Time
}

func (s *requestSeries) add(r *event.Request) {
	s.Add(r)
	if r.Timed {
		i, _ := slices.BinarySearch(requestBounds[:], r.Latency.Seconds())
		s.buckets[i]++
	}
}

// requestCounters counts requests by the names of their workspaces. The monitor's lock guards it.
type requestCounters struct {
	workspace string
	// store knows the paths, and has had each batch before observe.
	store *requests.Store
	// named is by label value, and unnamed by logical cluster.
	named, unnamed map[string]*requestSeries
	swept          time.Time
}

func newRequestCounters(workspace string) *requestCounters {
	return &requestCounters{workspace: workspace, named: map[string]*requestSeries{}, unnamed: map[string]*requestSeries{}}
}

func (c *requestCounters) observe(batch event.Requests) {
	now := c.store.Span.To
	if now.Sub(c.swept) > pathWait {
		c.sweep(now)
	}
	for i := range batch {
		name := c.store.Name(batch[i].Cluster)
		if c.named[name] == nil && c.unnamed[name] == nil && requests.AwaitsPath(name) && len(c.unnamed) < mostWorkspaces {
			c.unnamed[name] = &requestSeries{at: now}
		}
		if series := c.unnamed[name]; series != nil {
			series.add(&batch[i])
		} else if series := c.seriesOf(name, now); series != nil {
			series.add(&batch[i])
		}
	}
}

// seriesOf returns the series that count a workspace's requests, or nil if it is not selected.
func (c *requestCounters) seriesOf(name string, now time.Time) *requestSeries {
	if !latency.Within(name, c.workspace) {
		return nil
	}
	name = validUTF8(cmp.Or(name, requests.NoWorkspace))
	if c.named[name] == nil && len(c.named) >= mostWorkspaces {
		name = requests.OtherName
	}
	if c.named[name] == nil {
		c.named[name] = &requestSeries{}
	}
	c.named[name].at = now
	return c.named[name]
}

// sweep forgets idle workspaces, and passes on the requests that have their path by now or have waited long enough.
func (c *requestCounters) sweep(now time.Time) {
	c.swept = now
	for name, series := range c.named {
		if now.Sub(series.at) > forgetAfter {
			delete(c.named, name)
		}
	}
	for cluster, waiting := range c.unnamed {
		name := c.store.Name(cluster)
		if name == cluster && now.Sub(waiting.at) < pathWait {
			continue
		}
		delete(c.unnamed, cluster)
		if series := c.seriesOf(name, now); series != nil {
			series.Merge(&waiting.Counts)
			for i, count := range waiting.buckets {
				series.buckets[i] += count
			}
		}
	}
}

func (c *requestCounters) appendTo(metrics []prometheus.Metric, now time.Time) []prometheus.Metric {
	if c.store.All.Count == 0 {
		return metrics
	}
	c.sweep(now)
	for name, series := range c.named {
		counter := func(desc *prometheus.Desc, label string, count int) {
			metrics = append(metrics, prometheus.MustNewConstMetric(desc, prometheus.CounterValue, float64(count), label, name))
		}
		counter(requestCount, string(event.OriginSystem), series.System)
		counter(requestCount, string(event.OriginProvider), series.Provider)
		counter(requestCount, string(event.OriginTenant), series.Tenant)
		counter(requestFailures, "error", series.Errors)
		counter(requestFailures, "throttled", series.Throttled)
		counter(requestFailures, "denied", series.Denied)
		cumulative, count := make(map[float64]uint64, len(requestBounds)), uint64(0)
		for i, bound := range requestBounds {
			count += series.buckets[i]
			cumulative[bound] = count
		}
		metrics = append(metrics, prometheus.MustNewConstHistogram(requestDuration, count+series.buckets[len(requestBounds)], series.ServerTime, cumulative, name))
	}
	return append(metrics, prometheus.MustNewConstMetric(lastRequest, prometheus.GaugeValue, float64(c.store.Span.To.UnixMilli())/1000))
}

// auditReadiness returns why an audit log is not known to be flowing.
func auditReadiness(s *monitor.Snapshot) error {
	switch {
	case s.Requests.All.Count == 0:
		return errors.New("no finished request has come from the audit log yet")
	case s.Now.Sub(s.Requests.Span.To) > longestSilence:
		return fmt.Errorf("the audit log has had no finished request since %s", s.Requests.Span.To.UTC().Format(time.RFC3339))
	}
	return nil
}
