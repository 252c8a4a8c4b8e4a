package view

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/format"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/series"
)

// agentState is all that is known of one agent in one service cluster.
type agentState struct {
	event.Agent
	selection *selection
	// lease has no state if the agent has left it behind, and now runs without one.
	lease event.Lease
	// targets holds the /metrics of its replicas, and scraped those of them that answer.
	targets, scraped []*series.Target
}

// agentsIn returns the agents of a service cluster, or all for "".
func (s *selection) agentsIn(service string) (agents []agentState) {
	for _, agent := range s.Agents.All {
		if service != "" && agent.Service != service {
			continue
		}
		a := agentState{Agent: agent, selection: s, lease: agent.Lease}
		for _, t := range s.targets {
			if !a.serves(t) {
				continue
			}
			a.targets = append(a.targets, t)
			if source := s.SourceOf(t.Target); !t.Gone && source != nil && source.State == event.OK {
				a.scraped = append(a.scraped, t)
			}
		}
		if a.lease.State != event.LeaseRenewed && a.runsWithoutLease() {
			a.lease = event.Lease{Name: a.lease.Name}
		}
		agents = append(agents, a)
	}
	return agents
}

// serves reports whether a target is one of the agent's replicas. With leader election, its metrics name the Lease.
// Where several agents could be meant, the target must have the name of this one, of its cluster or of its pod.
func (a agentState) serves(t *series.Target) bool {
	if t.Saved || t.Service != "" && a.Service != "" && t.Service != a.Service {
		return false
	}
	var leases []string
	for reading := range t.Read(leaderStatus, time.Time{}) {
		leases = append(leases, reading.Labels.Get("name"))
	}
	fits := func(agent event.Agent) bool {
		return slices.Contains(leases, agent.Lease.Name) || leases == nil && t.Kind == event.APISyncAgent
	}
	isAmbiguous := slices.ContainsFunc(a.selection.Agents.All, func(other event.Agent) bool {
		isOther := other.Name != a.Name || other.Service != a.Service
		return isOther && fits(other) && (t.Service == "" || t.Service == other.Service)
	})
	isNamed := t.Name == a.Name || t.Name == a.Service ||
		slices.ContainsFunc(a.Pods, func(p event.AgentPod) bool { return strings.HasSuffix(t.Name, "/"+p.Name) })
	return fits(a.Agent) && (!isAmbiguous || isNamed)
}

// isOnlyAgent reports whether all that an agent is seen to do in its cluster must be this one's work.
func (a agentState) isOnlyAgent() bool {
	return !slices.ContainsFunc(a.selection.Agents.All, func(other event.Agent) bool { return other.Service == a.Service && other.Name != a.Name })
}

// lastPass returns when it was last seen to work, or the zero time.
func (a agentState) lastPass() time.Time {
	if !a.isOnlyAgent() {
		return time.Time{}
	}
	return a.selection.Agents.LastPass(a.Service)
}

// runsWithoutLease reports whether the agent's Lease is left over from a time when it elected a leader.
func (a agentState) runsWithoutLease() bool {
	if len(a.Pods) > 0 {
		return slices.ContainsFunc(a.Pods, func(p event.AgentPod) bool { return !p.ElectsLeader && p.Problem == "" }) ||
			!slices.ContainsFunc(a.Pods, func(p event.AgentPod) bool { return p.ElectsLeader })
	}
	// A leader starts its controllers within one period of renewal, and the Lease's time is in whole seconds.
	const sinceRenewal = 4 * time.Second
	if len(a.selection.Agents.All) == 1 && a.selection.Agents.Started.After(a.lease.LastRenewed.Add(sinceRenewal)) {
		return true
	}
	return a.lastPass().After(a.lease.LastRenewed.Add(longestElection/2)) ||
		a.isOnlyAgent() && slices.ContainsFunc(a.scraped, func(t *series.Target) bool { return t.Families[leaderStatus] == nil })
}

// runsElsewhere reports whether a cluster has no trace of the agent, and another one has.
func (a agentState) runsElsewhere() bool {
	hasTrace := func(agent event.Agent) bool { return len(agent.Pods) > 0 || agent.Lease.State != "" }
	if hasTrace(a.Agent) || !slices.ContainsFunc(a.selection.Agents.All, func(other event.Agent) bool { return other.Name == a.Name && hasTrace(other) }) {
		return false
	}
	for _, w := range a.selection.Sync.Workspaces {
		if a.isOnlyAgent() && slices.ContainsFunc(w.Objects, func(o event.Objects) bool { return o.Service == a.Service && o.Count > 0 }) {
			return false // it has copies, so it has an agent too
		}
	}
	return true
}

// signsOfLife tells what shows that the agent's process runs.
func (a agentState) signsOfLife() (signs []string) {
	if i := slices.IndexFunc(a.Pods, func(p event.AgentPod) bool { return p.Problem == "" }); i >= 0 {
		signs = append(signs, "pod "+a.Pods[i].Namespace+"/"+a.Pods[i].Name+" is ready")
	}
	if a.lease.State == event.LeaseRenewed {
		signs = append(signs, "its Lease is being renewed")
	}
	if len(a.scraped) > 0 {
		signs = append(signs, "its /metrics answers")
	}
	return signs
}

// whyUnseen tells why there are no signs of life.
func (a agentState) whyUnseen() []string {
	reasons := []string{"no pod is seen", "no Lease in use is seen", "no /metrics of it answers"}
	if len(a.Pods) > 0 {
		reasons[0] = describePod(a.Pods[0])
	}
	if a.lease.State != "" {
		reasons[1] = a.describeLease()
	}
	return reasons
}

// downPod returns the pod that tells best why the agent is down, if none is ready, and none is on its way.
func (a agentState) downPod() (event.AgentPod, bool) {
	mayRun := func(p event.AgentPod) bool {
		return p.Problem == "" || !p.Failed && !a.isOver(p.Since, longestPodStart)
	}
	if len(a.Pods) == 0 || slices.ContainsFunc(a.Pods, mayRun) {
		return event.AgentPod{}, false
	}
	latest := slices.MaxFunc(a.Pods, func(a, b event.AgentPod) int { return a.Since.Compare(b.Since) })
	// An agent that goes on landing changes runs, whatever these pods say. One that crashes again and again lands some each time.
	landed := a.selection.Agents.LastLanded(a.Service)
	works := a.isOnlyAgent() && latest.Restarts == 0 && landed.After(latest.Since.Add(time.Second)) && !a.isOver(landed, longestPodStart)
	return latest, !works
}

// isElecting reports whether a replica has started so recently that it may still be waiting for the last leader's Lease to run out.
func (a agentState) isElecting() bool {
	for _, p := range a.Pods {
		if !p.Failed && !p.Since.IsZero() && !a.isOver(p.Since, longestElection) && p.Problem != "NotReady" {
			return true
		}
	}
	return slices.ContainsFunc(a.scraped, func(t *series.Target) bool {
		started := t.Sum(series.StartTime, time.Time{}).Value
		return started.Known && !a.isOver(time.Unix(int64(started.Value), 0), longestElection)
	})
}

// allStandBy reports whether each scraped replica says that it does not lead, with no recent sign of one that does.
func (a agentState) allStandBy() bool {
	s := a.selection
	if len(a.scraped) == 0 || s.isRecent(s.Agents.LastLanded(a.Service)) {
		return false
	}
	ready := slices.DeleteFunc(slices.Clone(a.Pods), func(p event.AgentPod) bool { return p.Problem != "" })
	if len(ready) > len(a.scraped) {
		return false
	}
	for _, t := range a.targets {
		leads := t.Sum(leaderStatus, time.Time{}).Value
		if answers := slices.Contains(a.scraped, t); answers && (!leads.Known || leads.Value > 0) || !answers && !a.isOver(t.At, longestElection) {
			return false
		}
		if slices.ContainsFunc(t.Curve(leaderStatus, s.Now.Add(-longestElection), func(series.Labels) bool { return true }), func(p series.Point) bool { return p.Value > 0 }) {
			return false
		}
	}
	return true
}

// isOver reports whether more than some time has passed since a moment that is known.
func (a agentState) isOver(since time.Time, d time.Duration) bool {
	return !since.IsZero() && a.selection.Now.Sub(since) > d
}

// title is what a sentence calls it, as "the agent lab in east".
func (a agentState) title() string {
	title := "the agent"
	if a.Name != "" {
		title += " " + a.Name
	}
	if a.Service != "" {
		title += " in " + a.Service
	}
	return title
}

func (a agentState) subject() string {
	if a.Service == "" {
		return a.Name
	}
	return a.Name + " in " + a.Service
}

// sinceWhen returns " since 12:00:00Z (3m00s)", or "" for the zero time.
func (a agentState) sinceWhen(at time.Time) string {
	if at.IsZero() {
		return ""
	}
	return fmt.Sprintf(" since %s (%s)", event.TimeOfDay(at), lasted(a.selection.Now.Sub(at).Round(time.Second), false))
}

func (a agentState) describeLease() string {
	text := fmt.Sprintf("Lease %s/%s was last renewed at %s", a.lease.Namespace, a.lease.Name, event.TimeOfDay(a.lease.LastRenewed))
	if a.lease.Holder != "" {
		text += " by " + a.lease.Holder
	}
	return text
}

func describePod(p event.AgentPod) string {
	return fmt.Sprintf("pod %s/%s is in the state %s; restarts: %d", p.Namespace, p.Name, p.Problem, p.Restarts)
}

// howToInspect returns the command that tells more of the agent's process.
func (a agentState) howToInspect() string {
	if len(a.Pods) == 0 {
		return "check that the agent's process runs, and read its log"
	}
	p := slices.MaxFunc(a.Pods, func(a, b event.AgentPod) int { return a.Since.Compare(b.Since) })
	command := "logs " + format.ShellWord(p.Name)
	switch {
	case p.Problem != "" && p.Restarts > 0:
		command += " --previous"
	case p.Problem != "":
		command = "describe pod " + format.ShellWord(p.Name)
	}
	return fmt.Sprintf("run `kubectl --context %s -n %s %s`", format.ShellWord(a.Service), format.ShellWord(p.Namespace), command)
}
