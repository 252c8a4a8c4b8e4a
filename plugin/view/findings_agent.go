package view

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor"
)

const (
	// longestPodStart is how long a pod may take to become ready, or to be replaced.
	longestPodStart = time.Minute
	// longestElection is how long it may take a new or a standby replica to get the Lease.
	longestElection = 30 * time.Second
	// longestBacklog is how long a change may wait for a busy agent before a short look takes the agent for stuck.
	longestBacklog = time.Minute
)

// agentRules returns the rules about the syncer's process.
func agentRules() []rule {
	return []rule{agentsStopped, agentsNotSyncing, publicationsDisabled, agentErrors, agentsUnseen}
}

// agentIsSilent reports whether an agent of a service cluster is down, has no leader, or syncs nothing. "" stands for any cluster.
func (s *selection) agentIsSilent(service string) bool {
	if s.agentIsStopped(service) {
		return true
	}
	found, holds := s.notSyncing(service)
	return holds && found.severity == severityFail
}

func (s *selection) agentIsStopped(service string) bool {
	return slices.ContainsFunc(s.agentsIn(service), func(a agentState) bool {
		_, stopped := a.stopped()
		return stopped
	})
}

// agentsStopped finds agent-down and agent-no-leader.
func agentsStopped(s *selection) (found []finding) {
	for _, a := range s.agentsIn("") {
		if f, stopped := a.stopped(); stopped {
			found = append(found, f)
		}
	}
	return found
}

// stopped returns the finding that an agent is down or has no leader, if it is so.
func (a agentState) stopped() (finding, bool) {
	f := finding{severity: severityFail, subject: a.subject(), next: a.howToInspect()}
	expired, lives := a.lease.State == event.LeaseExpired, a.signsOfLife()
	pod, podsDown := a.downPod()
	switch {
	case a.lease.State == event.LeaseRenewed:
		return f, false
	case podsDown && len(a.scraped) == 0:
		f.code, f.evidence = CodeAgentDown, describePod(pod)
		f.text = fmt.Sprintf("%s is down%s: its pod is in the state %s", a.title(), a.sinceWhen(pod.Since), pod.Problem)
		if pod.LastExit != "" {
			f.text += " (last exit: " + pod.LastExit + ")"
		}
	case len(lives) == 0 && a.isOver(a.PodsGone, longestPodStart) && a.lastPass().Before(a.PodsGone):
		f.code, f.evidence = CodeAgentDown, "no pod has replaced its last one"
		f.text = fmt.Sprintf("%s is down%s: it has no pod", a.title(), a.sinceWhen(a.PodsGone))
	case a.isElecting():
		return f, false
	case expired && len(lives) == 0:
		f.code, f.evidence = CodeAgentDown, a.describeLease()
		f.text = fmt.Sprintf("%s is down%s: it has stopped renewing its Lease", a.title(), a.sinceWhen(a.lease.LastRenewed))
		if len(a.Pods) == 0 {
			f.evidence += "; an agent that has since been started without leader election leaves the same trace"
			f.next += "; if it does run, delete the Lease, or give its /metrics with --target"
		}
	case expired:
		f.code, f.evidence = CodeAgentNoLeader, a.describeLease()+", although "+strings.Join(lives, " and ")
		f.text = fmt.Sprintf("%s has no leader%s, so it syncs nothing: no replica renews its Lease", a.title(), a.sinceWhen(a.lease.LastRenewed))
	case a.lease.State == "" && a.allStandBy():
		f.code, f.evidence = CodeAgentNoLeader, leaderStatus+" is 0 on each replica that is scraped"
		f.text = a.title() + " likely has no leader, and then syncs nothing: each replica that is scraped stands by"
		f.next = "add any other replica with --target; " + f.next
	default:
		return f, false
	}
	return f, true
}

// agentsNotSyncing finds agent-not-syncing, where no other rule knows why.
func agentsNotSyncing(s *selection) (found []finding) {
	services := map[string]bool{}
	for _, o := range s.stuckObjects() {
		services[o.Service] = true
	}
	for _, service := range slices.Sorted(maps.Keys(services)) {
		if f, holds := s.notSyncing(service); holds && !s.agentIsStopped(service) {
			found = append(found, f)
		}
	}
	return found
}

// untouched returns a service's stuck objects whose changes began after the agent was last seen to work, oldest first.
func (s *selection) untouched(service string) (objects []*stuckObject) {
	lastPass, unobserved := s.Agents.LastPass(service), s.Unobserved()
	for _, o := range s.stuckObjects() {
		waits := o.Service == service && monitor.IsAgentsWork(o.Source, o.op) && !o.failing && len(s.Agents.Disabled[o.Resource]) == 0
		if waits && s.Now.Add(-o.age).After(lastPass) && !unobserved(o.workspace.Shard) {
			objects = append(objects, o)
		}
	}
	return objects
}

func (s *selection) notSyncing(service string) (finding, bool) {
	waiting := s.untouched(service)
	if len(waiting) == 0 {
		return finding{}, false
	}
	oldest, agents := waiting[0], s.agentsIn(service)
	agent := agentState{Agent: event.Agent{Service: service}, selection: s}
	if len(agents) == 1 { // with several, it is not known which of them the objects wait for
		agent = agents[0]
	}
	lives, watched := agent.signsOfLife(), min(oldest.age, s.Now.Sub(s.Agents.WatchedSince))
	isShortLook := watched.Seconds() < stalledAfter
	f := finding{severity: severityFail, code: "agent-not-syncing", subject: cmp.Or(service, "kcp"), next: agent.howToInspect()}
	verdict := "is likely down or stuck"
	switch {
	case oldest.op == event.Pickup: // its filters, and whether it is switched off, are in the service cluster
		verdict += ", unless it is set to leave this object out"
		f.next = "name its cluster with --service-context NAME; " + f.next
	case len(lives) > 0 && isShortLook && oldest.age < longestBacklog:
		f.severity, verdict = severityWarn, "lives, and is busy or stuck"
	case !s.SeesFailures()(oldest.workspace) && len(lives) > 0:
		verdict = "lives and syncs nothing, or its passes fail unseen"
	case !s.SeesFailures()(oldest.workspace):
		verdict += ", or its passes fail unseen"
	case len(lives) > 0 && isShortLook:
		verdict = "lives, and likely syncs nothing"
	case len(lives) > 0:
		verdict = "lives and syncs nothing"
	}
	f.text = fmt.Sprintf("%s %s: %s", agent.title(), verdict, describeWait(oldest))
	f.evidence = strings.Join(append([]string{fmt.Sprintf("objects waiting: %d; nothing arrived in the %s watched", len(waiting), lasted(watched, false))}, lives...), "; ")
	if isShortLook {
		f.next = "watch with --for 10s, to tell a busy agent from a stuck one; " + f.next
	}
	return f, true
}

func describeWait(o *stuckObject) string {
	return fmt.Sprintf("the %s of %s %s in %s has waited %s", o.op, o.Resource, o.name, o.workspace.Name(), lasted(o.age, o.lowerBound))
}

// publicationsDisabled finds publication-disabled: changes that wait as the agent was told to leave their resource alone.
func publicationsDisabled(s *selection) (found []finding) {
	reported := map[string]bool{}
	for _, o := range s.stuckObjects() {
		if publications := s.Agents.Disabled[o.Resource]; len(publications) > 0 && o.op != "" && !reported[o.Resource] {
			reported[o.Resource] = true
			found = append(found, finding{
				severity: severityFail, code: "publication-disabled", subject: o.Resource,
				text:     "the sync of " + o.Resource + " is switched off: " + describeWait(o),
				evidence: "disabled: " + strings.Join(publications, ", "),
				next:     "set spec.synchronization.enabled to true in the PublishedResource, unless the pause is meant",
			})
		}
	}
	return found
}

const (
	// mostAgentErrors is the number of different errors that get a finding.
	mostAgentErrors = 5
	// errorsShownFor is how long an error is shown after it has stopped.
	errorsShownFor = 5 * time.Minute
)

// agentErrors finds agent-error: the errors in the agent's log that no stuck object shows.
func agentErrors(s *selection) (found []finding) {
	shown, anyUnexplained := map[string]bool{}, false
	for _, o := range s.stuckObjects() {
		shown[o.lastError], anyUnexplained = true, anyUnexplained || o.lastError == ""
	}
	texts := slices.Collect(maps.Keys(shown))
	latestFirst := slices.SortedStableFunc(slices.Values(s.Agents.Errors), func(a, b *monitor.AgentErrors) int { return b.Last.Compare(a.Last) })
	for _, e := range latestFirst {
		// Each pause between retries is about as long as all before it, so an error is over once it has been absent for longer.
		quiet := s.Now.Sub(e.Last)
		goesOn := e.Count >= 3 && quiet <= min(e.Last.Sub(e.First)+2*time.Second, monitor.LongestRetry)
		if !goesOn && (quiet > errorsShownFor || !s.isRecent(e.Last)) || slices.ContainsFunc(texts, e.Includes) {
			continue
		}
		agent := agentState{Agent: event.Agent{Service: e.Service}, selection: s}
		f := finding{
			severity: severityInfo, code: "agent-error", subject: agent.title() + ": " + e.Text,
			text:     fmt.Sprintf("%s logged an error %s ago: %s", agent.title(), lasted(quiet, false), e.Text),
			evidence: fmt.Sprintf("failed passes: %d, from %s to %s; it is not tied to an object that is stuck now", e.Count, event.TimeOfDay(e.First), event.TimeOfDay(e.Last)),
			next:     "nothing, unless it comes again",
		}
		// An error that names a copy is over, or not of these workspaces, unless something here is stuck for no known cause.
		if goesOn && (anyUnexplained || e.CopyName == "" && !s.seesAllFailures()) {
			f.severity, f.text = severityWarn, fmt.Sprintf("%s keeps failing: %s", agent.title(), e.Text)
			f.next = "mend what the error names; `kubectl kcp-metrics dump objects` lists the objects that it may be about"
		}
		found = append(found, f)
	}
	slices.SortStableFunc(found, func(a, b finding) int {
		return slices.Index(severities, string(b.severity)) - slices.Index(severities, string(a.severity))
	})
	if len(found) > mostAgentErrors {
		s.note("the agent's log has more errors than the %d shown", mostAgentErrors)
	}
	return found[:min(len(found), mostAgentErrors)]
}

// seesAllFailures reports whether any object whose passes fail would be known to be failing.
func (s *selection) seesAllFailures() bool {
	sees := s.SeesFailures()
	for _, w := range s.Sync.Workspaces {
		if !w.Gone && !w.OnlyInPlace() && !sees(w) {
			return false
		}
	}
	return true
}

// agentsUnseen finds agent-unseen: nothing shows that an agent lives, and nothing that it does not.
func agentsUnseen(s *selection) (found []finding) {
	var unseen []string
	for _, a := range s.agentsIn("") {
		if len(a.signsOfLife()) > 0 || s.isRecent(s.Agents.LastLanded(a.Service)) || a.runsElsewhere() || s.agentIsSilent(a.Service) {
			continue
		}
		f := finding{
			severity: severityInfo, code: "agent-unseen", subject: a.subject(),
			text:     "nothing shows that " + a.title() + " runs: it may be idle or down",
			evidence: strings.Join(append(a.whyUnseen(), "no change has arrived"), "; "),
			next:     "give its /metrics with --target URL; `kubectl kcp-metrics doctor` tells why its pod and Lease are not seen",
		}
		if len(s.Agents.All) > 1 {
			f.next += "; with several agents, call the target after its agent or its context, as --target NAME=URL"
		}
		if a.Service == "" {
			f.next = "name the cluster that it runs in with --service-context NAME, or give its /metrics with --target URL"
		}
		f.next += "; " + trySync
		found, unseen = append(found, f), append(unseen, a.title())
	}
	if len(unseen) > 0 {
		s.noteGap("no pod, Lease, /metrics or synced change shows a sign of life of %s", strings.Join(unseen, ", "))
	}
	return found
}
