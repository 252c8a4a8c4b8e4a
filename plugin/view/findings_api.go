package view

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/kcp-metrics/kubectl-kcp-metrics/format"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/series"
)

// apiRejected counts the requests that API Priority and Fairness turned away.
const apiRejected = "apiserver_flowcontrol_rejected_requests_total"

// An API server is in trouble if both a number and a share of its requests in the window went wrong.
const (
	leastTroubledRequests = 10
	leastRefusedShare     = 0.01
	leastSlowShare        = 0.05
	// slowRequest, in seconds, is Kubernetes' own objective for a request on one object.
	slowRequest = 1.0
)

// What to do about an API server.
const (
	nextIfThrottled = "find the busiest client, or raise the server's limits (API Priority and Fairness, --max-requests-inflight); `kubectl kcp-metrics dump api` has the requests by resource"
	nextIfSlow      = "check the server's CPU, etcd and admission webhooks; `kubectl kcp-metrics dump api` has its times beside etcd's"
)

// troubledAPIServers finds the API servers and front-proxies that fail, throttle or are slow.
func troubledAPIServers(s *selection) (found []finding) {
	for _, t := range s.measuredTargets() {
		report := func(requests troubledRequests, leastShare float64, code, verb, outcome, next string) {
			if !requests.reach(leastShare) {
				return
			}
			found = append(found, finding{
				severity: severityWarn, code: code, subject: t.Name, next: next,
				text: fmt.Sprintf("%s %s %s of its requests", t.Name, verb, format.Percent.Format(100*requests.count/requests.of)),
				evidence: fmt.Sprintf("%.0f of %.0f requests in %s %s%s",
					requests.count, requests.of, format.Seconds.Format(t.Measured(s.since)), outcome, requests.commonest()),
			})
		}
		failed, throttled := s.refusedRequests(t)
		report(failed, leastRefusedShare, "api-errors", "fails", "got a 5xx code",
			"read its log, and check its etcd and admission webhooks; `kubectl kcp-metrics dump api` has the errors by resource")
		report(throttled, leastRefusedShare, "api-throttled", "throttles", "got the code 429", nextIfThrottled)
		report(s.slowRequests(t), leastSlowShare, "api-slow", "takes over 1s for", "took over 1s, without lists and watches", nextIfSlow)
	}
	return found
}

// troubledRequests counts the requests that went wrong in one way, of how many.
type troubledRequests struct {
	count, of float64
	// byRequest splits count by verb and resource, where those are known.
	byRequest map[string]float64
}

func (r *troubledRequests) add(labels series.Labels, count float64) {
	if count <= 0 {
		return
	}
	if r.byRequest == nil {
		r.byRequest = map[string]float64{}
	}
	r.count += count
	verb := strings.ToUpper(labels.Get("verb", "method"))
	r.byRequest[strings.TrimSpace(verb+" "+path.Join(groupResource(labels), labels.Get("subresource")))] += count
}

func (r *troubledRequests) reach(share float64) bool {
	return r.count >= leastTroubledRequests && r.count >= share*r.of
}

// commonest returns a clause that names the request that went wrong most often, or "".
func (r *troubledRequests) commonest() string {
	if len(r.byRequest) == 0 {
		return ""
	}
	name := slices.MaxFunc(slices.Sorted(maps.Keys(r.byRequest)), func(a, b string) int { return cmp.Compare(r.byRequest[a], r.byRequest[b]) })
	return fmt.Sprintf("; %.0f of them were %s", r.byRequest[name], name)
}

// refusedRequests returns those that got a 5xx code, and those that got 429. It leaves out what healthy servers refuse too.
func (s *selection) refusedRequests(t *series.Target) (failed, throttled troubledRequests) {
	counter, _ := requestFamilies(t)
	for r := range t.Gains(counter, s.since) {
		failed.of += r.Increase.Value
		switch code, verb := r.Labels.Get("code"), r.Labels.Get("verb"); {
		case strings.HasPrefix(code, "5") && asksForResource(r.Labels) && verb != "WATCH" && verb != "CONNECT":
			// A health check fails while a server starts, a watch when it is ahead of the cache, and a CONNECT with its pod.
			failed.add(r.Labels, r.Increase.Value)
		case code == "429" && isOnOneObject(r.Labels) && r.Labels.Get("subresource") != "eviction":
			// Lists and watches get 429 while a watch cache fills, and an eviction from a PodDisruptionBudget.
			throttled.add(r.Labels, r.Increase.Value)
		}
	}
	rejected := 0.0
	for r := range t.Gains(apiRejected, s.since) {
		rejected += r.Increase.Value
	}
	if rejected > throttled.count { // this has the lists and watches that were really throttled
		throttled = troubledRequests{count: rejected}
	}
	throttled.of = max(failed.of, throttled.count)
	return failed, throttled
}

func (s *selection) slowRequests(t *series.Target) (slow troubledRequests) {
	_, histogram := requestFamilies(t)
	for r := range t.Gains(histogram, s.since) {
		if isOnOneObject(r.Labels) {
			slow.of += r.Increase.Value
			slow.add(r.Labels, r.Buckets.CountAbove(slowRequest))
		}
	}
	return slow
}

// requestFamilies returns the families that count and time a target's requests.
func requestFamilies(t *series.Target) (counter, histogram string) {
	if t.Families[proxyDuration] != nil && t.Families[apiRequests] == nil {
		return proxyDuration, proxyDuration
	}
	return apiRequests, apiDuration
}

// asksForResource is false for paths such as /readyz. The front-proxy has only the method, and so cannot tell.
func asksForResource(labels series.Labels) bool { return labels.Get("resource", "method") != "" }

// isOnOneObject reports whether requests are sure to be short on a healthy server, unlike lists, watches and streams.
func isOnOneObject(labels series.Labels) bool {
	return asksForResource(labels) && !isLongRunning(labels) && labels.Get("verb") != "LIST" &&
		!slices.Contains([]string{"log", "exec", "attach", "portforward", "proxy"}, labels.Get("subresource"))
}
