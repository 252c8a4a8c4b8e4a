package view

import (
	"slices"
	"strings"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/series"
)

// metricsRuleFamilies holds the families that metricsRules read.
var metricsRuleFamilies = []string{series.CPU, apiRequests, apiDuration, apiRejected, proxyDuration, reconcileTime, maxWorkers}

// metricsRules returns the rules that read /metrics.
func metricsRules() []rule {
	return []rule{componentsDown, troubledAPIServers, saturatedWorkers, agentNotScraped}
}

// leastMeasured is how many seconds must lie between a target's scrapes before a rule judges its rates.
const leastMeasured = 2

// measuredTargets returns the targets that still exist and have rates in the window.
// One scrape has only counts since the process started, which say nothing about now.
func (s *selection) measuredTargets() []*series.Target {
	return slices.DeleteFunc(slices.Clone(s.targets), func(t *series.Target) bool {
		return t.Area != event.AreaMetrics || t.Gone || t.Measured(s.since) < leastMeasured
	})
}

// component is a scrape target, whether or not it has answered.
type component struct {
	*monitor.SourceHealth
	// kind is empty if it is not known.
	kind event.Kind
	// target is nil unless it has answered.
	target *series.Target
}

// discoveredKinds are those whose targets are found without --target. Such a target's name starts with its kind.
var discoveredKinds = []event.Kind{event.Shard, event.FrontProxy, event.Cache, event.Etcd, event.VirtualWorkspaces, event.APISyncAgent, event.ServiceAPIServer}

// components returns the scrape targets that are expected to answer, by name.
func (s *selection) components() (all []component) {
	targets := map[*monitor.SourceHealth]*series.Target{}
	for _, t := range s.targets {
		targets[s.SourceOf(t.Target)] = t
	}
	for _, source := range s.Sources() {
		prefix, _, _ := strings.Cut(source.Name, "/")
		// The search for a --target pod/... or svc/... stands in for its pods, if it finds none.
		if source.Area != event.AreaMetrics || source.Helper && prefix != "pod" && prefix != "svc" {
			continue
		}
		c := component{SourceHealth: source, target: targets[source]}
		if c.target != nil {
			c.kind = c.target.Kind
		} else if slices.Contains(discoveredKinds, event.Kind(prefix)) {
			c.kind = event.Kind(prefix)
		}
		all = append(all, c)
	}
	return all
}

// agentChanges is the watched changes between kcp and a service cluster, over the window.
type agentChanges struct {
	syncRow
	// resources holds the plurals of those that had changes.
	resources map[string]bool
}

// changesOf returns those of one service cluster, or of all for "".
func (s *selection) changesOf(service string) *agentChanges {
	changes := &agentChanges{resources: map[string]bool{}}
	syncRecords(s, func(rec syncRecord) {
		if rec.cell == nil || rec.Source != event.FromWatch || rec.Service == "" || service != "" && rec.Service != service {
			return
		}
		before := changes.total()
		addSync(s, &changes.syncRow, rec)
		if changes.total() > before {
			plural, _, _ := strings.Cut(rec.Resource, ".")
			changes.resources[plural] = true
		}
	})
	return changes
}

// total counts the changes that landed or are pending.
func (c *agentChanges) total() (count int) {
	for _, samples := range c.stats {
		if samples != nil {
			count += samples.Latency.Count()
		}
	}
	return count + c.pending
}

// longestWait returns the larger of the landed changes' p99 and the oldest pending one's age, in seconds.
func (c *agentChanges) longestWait() float64 {
	return max(c.quantile(down, 0.99).Number, c.quantile(up, 0.99).Number, c.oldest.Number)
}
