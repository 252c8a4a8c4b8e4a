package view

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/kcp-metrics/kubectl-kcp-metrics/format"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/series"
)

const (
	// maxWorkers is the size of a controller's pool of workers.
	maxWorkers = "controller_runtime_max_concurrent_reconciles"
	// syncController is the name of each of api-syncagent's controllers for a resource, so their series are merged.
	syncController = "syncagent-sync"
)

const (
	// saturatedShare is the part of its time from which a pool is saturated. Passes count only when they end, so it is short of 1.
	saturatedShare = 0.75
	// The agent's CPU is idle below idleCores and busy from busyCores. In between, that depends on its limit.
	idleCores = 0.1
	busyCores = 0.5
	// fastRequest, in seconds, is the mean below which a server is fast.
	// It is a quarter of the pause that a limit of 5 a second puts between requests.
	fastRequest = 0.05
	// slowShareOfPass is the part of a pass from which one request explains much of it, as a pass makes about five.
	slowShareOfPass = 0.1
)

// workerPool is how busy an agent's sync workers were over the window.
type workerPool struct {
	// size is the number of workers for one resource, and busy the mean number at work for all resources.
	size, busy float64
	// meanPass is in seconds.
	meanPass float64
}

// workersOf works from the time of passes. The gauge of active workers is no use, as each resource's controller overwrites it.
func (s *selection) workersOf(agent *series.Target) (pool workerPool) {
	for r := range agent.Read(maxWorkers, s.since) {
		if controllerOf(r) == syncController {
			pool.size = r.Value.Value
		}
	}
	seconds := agent.Measured(s.since)
	for r := range agent.Gains(reconcileTime, s.since) {
		if controllerOf(r) == syncController && !math.IsNaN(r.Total.Value) {
			// A pass that hung for minutes and has just ended kept only one worker busy.
			pool.busy = min(r.Total.Value, r.Buckets.CappedSum(seconds)) / seconds
			pool.meanPass = r.Total.Value / r.Increase.Value
		}
	}
	return pool
}

// saturatedWorkers finds the agents whose changes wait for a free worker.
func saturatedWorkers(s *selection) (found []finding) {
	for _, agent := range s.measuredTargets() {
		if agent.Kind != event.APISyncAgent {
			continue
		}
		pool := s.workersOf(agent)
		if pool.size == 0 || pool.busy < saturatedShare*pool.size {
			continue
		}
		// The busy workers may belong to the pools of several resources, so only changes that wait show that one is full.
		changes := s.changesOf(agent.Service)
		if changes.longestWait() > slowAfter {
			found = append(found, saturation(s, agent, pool, changes))
		}
	}
	return found
}

func saturation(s *selection, agent *series.Target, pool workerPool, changes *agentChanges) finding {
	text := "api-syncagent's workers are saturated"
	evidence := []string{fmt.Sprintf("about %.0f workers were busy on average over %s, and a resource has %.0f; a pass took %s; changes waited up to %s", pool.busy,
		format.Seconds.Format(agent.Measured(s.since)), pool.size, format.Seconds.Format(pool.meanPass), format.Seconds.Format(changes.longestWait()))}
	if resources := len(changes.resources); pool.busy < saturatedShare*pool.size*float64(resources) {
		text = "api-syncagent's workers for a resource are likely saturated"
		evidence = append(evidence, fmt.Sprintf("%d resources had changes, and the agent's metrics do not tell their workers apart", resources))
	}
	cpu := agent.Sum(series.CPU, s.since).Rate
	if cpu.Known {
		evidence = append(evidence, fmt.Sprintf("it used %.2f cores", cpu.Value))
	} else {
		evidence = append(evidence, "its CPU was not measured")
	}
	servers := s.serversOf(agent, changes.resources)
	cause, next := saturationCause(pool, cpu, servers)
	return finding{
		severity: severityWarn, code: "workers-saturated", subject: agent.Name,
		text: text + cause, evidence: strings.Join(append(evidence, servers.evidence...), "; "), next: next,
	}
}

// saturationCause returns the rest of the headline, and what to do.
func saturationCause(pool workerPool, cpu series.Sum, servers agentServers) (cause, next string) {
	const (
		clientLimit = "client-go's default limit of 5 requests a second for each workspace"
		lessLoad    = "slow down the busiest workspace, or spread its objects over several: all workspaces share a resource's workers. " +
			"api-syncagent v0.5 has no flag for the limit or the workers, and more replicas do not help"
	)
	switch {
	case servers.throttling != "":
		return ", likely because " + servers.throttling + " throttles requests", nextIfThrottled
	case servers.slowestMean >= max(fastRequest, slowShareOfPass*pool.meanPass):
		return ", likely because " + servers.slowest + " is slow", nextIfSlow
	case cpu.Value >= busyCores:
		return " and its CPU is busy, which is the likely cause", "raise the agent's CPU limit, or give it a node with more free CPU"
	case !cpu.Known || cpu.Value >= idleCores:
		return "; the likely cause is a low CPU limit, or " + clientLimit, "compare the agent's CPU use with its limit; if that has room, " + lessLoad
	case !servers.allMeasured:
		return " while its CPU is idle; the likely cause is " + clientLimit + ", or an API server that was not measured",
			"`kubectl kcp-metrics doctor` tells how to read the API servers' /metrics; if they are fast, " + lessLoad
	case servers.slowestMean >= fastRequest:
		return " while its CPU is idle and the API servers take a small part of a pass; the likely cause is " + clientLimit, lessLoad
	}
	return " while its CPU is idle and both API servers are fast; the likely cause is " + clientLimit, lessLoad
}

// agentServers is what is known of the API servers that an agent talks to.
type agentServers struct {
	evidence []string
	// slowest and throttling name a server, or are empty. slowestMean is in seconds.
	slowest, throttling string
	slowestMean         float64
	allMeasured         bool
}

func (s *selection) serversOf(agent *series.Target, resources map[string]bool) agentServers {
	servers := agentServers{allMeasured: true}
	components := s.components()
	for _, side := range []struct {
		kind event.Kind
		name string
	}{{event.Shard, "kcp"}, {event.ServiceAPIServer, "the service cluster's API server"}} {
		before := len(servers.evidence)
		for _, c := range components {
			otherService := c.kind == event.ServiceAPIServer && agent.Service != "" && c.Name != string(c.kind)+"/"+agent.Service
			if c.kind == side.kind && !otherService {
				servers.add(s, c, resources)
			}
		}
		if len(servers.evidence) == before {
			servers.addUnmeasured(side.name)
		}
	}
	return servers
}

func (a *agentServers) add(s *selection, server component, resources map[string]bool) {
	if server.target == nil || server.target.Measured(s.since) < leastMeasured {
		a.addUnmeasured(server.Name)
		return
	}
	mean := s.meanRequest(server.target, resources)
	if !mean.Known {
		a.addUnmeasured(server.Name)
		return
	}
	a.evidence = append(a.evidence, fmt.Sprintf("%s took %s for a request", server.Name, format.Seconds.Format(mean.Value)))
	if _, throttled := s.refusedRequests(server.target); throttled.reach(leastRefusedShare) {
		a.throttling = server.Name
	}
	if mean.Value > a.slowestMean {
		a.slowest, a.slowestMean = server.Name, mean.Value
	}
}

func (a *agentServers) addUnmeasured(name string) {
	a.evidence, a.allMeasured = append(a.evidence, name+" was not measured"), false
}

// meanRequest returns a server's mean time for a request on one object: of all resources or, if that is longer, of these.
// Otherwise a busy cluster's many quick requests would hide a slow webhook on a synced resource.
func (s *selection) meanRequest(server *series.Target, resources map[string]bool) series.Sum {
	var all, synced series.Reading
	for r := range server.Gains(apiDuration, s.since) {
		if isOnOneObject(r.Labels) {
			all.Add(r)
			if resources[r.Labels.Get("resource")] {
				synced.Add(r)
			}
		}
	}
	if all.Increase.Value == 0 || math.IsNaN(all.Total.Value) {
		return series.Sum{}
	}
	return series.Known(max(all.Total.Value/all.Increase.Value, synced.Total.Value/max(1, synced.Increase.Value)))
}

// agentNotScraped tells how to get the evidence for saturatedWorkers, when changes are slow and it is missing.
func agentNotScraped(s *selection) []finding {
	if slices.ContainsFunc(s.components(), func(c component) bool { return c.kind == event.APISyncAgent }) {
		return nil
	}
	wait := 0.0
	for _, load := range s.loads() {
		wait = max(wait, load.Slowest) // of those that landed, as a change that is stuck does not wait for a worker
	}
	if wait <= slowAfter {
		return nil
	}
	return []finding{{
		severity: severityInfo, code: "agent-not-scraped", subject: string(event.APISyncAgent),
		text:     "changes are slow, and api-syncagent's /metrics would tell whether its workers are the cause",
		evidence: fmt.Sprintf("changes waited up to %s, and no scraped target is an api-syncagent", format.Seconds.Format(wait)),
		next: "add --target http://HOST:8085/metrics (the agent's --metrics-address), or --target pod/NAMESPACE/NAME:8085; " +
			"`kubectl kcp-metrics doctor` tells why no pod of it was found",
	}}
}
