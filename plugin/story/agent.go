package story

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/view"
)

const (
	// mostErrors bounds the lines of the agent's log that are shown, and recentErrors says how old one about another object may be.
	mostErrors   = 3
	recentErrors = 20 * time.Minute
)

// Agent is what a run has seen of the syncer's process.
type Agent struct {
	// Troubles are the findings that say that it does not work.
	Troubles []Trouble
	// Errors holds the failed passes in its log, the oldest first.
	Errors []LoggedError
	// Unread tells why a source of these failed.
	Unread []string
}

// Trouble is a finding about the agent.
type Trouble struct{ Text, Next string }

// AgentIn returns what a snapshot holds of the agent of a name, or of any. It has only the last of the errors that are alike.
func AgentIn(snapshot *monitor.Snapshot, name string) (a Agent) {
	findings := view.Findings.Table(snapshot, view.Query{})
	for _, row := range findings.Rows {
		text := func(column string) string { return findings.Cell(row, column).Text }
		isStopped := text("code") == view.CodeAgentDown || text("code") == view.CodeAgentNoLeader
		if isStopped && (name == "" || strings.HasPrefix(text("subject")+" ", name+" ")) {
			a.Troubles = append(a.Troubles, Trouble{text("finding"), text("next")})
		}
	}
	for _, alike := range snapshot.Agents.Errors {
		a.Errors = append(a.Errors, LoggedError{alike.Last, alike.AgentError})
	}
	slices.SortStableFunc(a.Errors, byTime)
	for _, source := range snapshot.Sources() {
		if source.OnlyExplains && source.State.Failing() {
			a.Unread = append(a.Unread, source.Explained())
		}
	}
	return a
}

// during leaves out the errors that are routine, and those from before an object's trouble began.
func (a Agent) during(standings []standing, now time.Time) Agent {
	longest := recentErrors
	if len(standings) > 0 && !slices.ContainsFunc(standings, func(s standing) bool { return s.LowerBound }) {
		longest = slices.MaxFunc(standings, func(a, b standing) int { return cmp.Compare(a.age, b.age) }).age + underWay
	}
	a.Errors = slices.DeleteFunc(slices.Clone(a.Errors), func(line LoggedError) bool { return line.Routine || now.Sub(line.At) > longest })
	return a
}

// naming returns the last line that names a copy of one of some names. It may be about another workspace's.
func (a Agent) naming(copyNames []string) (LoggedError, bool) {
	for _, line := range slices.Backward(a.Errors) {
		if slices.Contains(copyNames, line.CopyName) {
			return line, true
		}
	}
	return LoggedError{}, false
}

// explainFailure completes the verdict on an object whose passes fail.
func (a Agent) explainFailure(v *Verdict, copyNames []string) {
	_, named := a.naming(copyNames)
	switch {
	case len(v.Causes) > 0:
	case named:
		v.Causes = []string{"likely the agent's error below, which names a copy of this name"}
	case len(a.Errors) > 0:
		v.Causes, v.Next = []string{"no line of the agent's log could be tied to it"}, "read that log around the time of its last Warning Event"
	default:
		v.Causes, v.Next = []string{"only the agent's log tells why, and no error of that time was read from it"}, logAdvice
	}
	for _, t := range a.Troubles {
		v.Causes = append(v.Causes, "and now "+t.Text)
	}
}

const logAdvice = "name the cluster of the agent's pod with --service-context, or give its log with --agent-log FILE"

// explainWait says why a change waits although none of its passes is known to fail.
func (a Agent) explainWait(v *Verdict, isRecent, seesWarnings bool, copyNames []string) {
	_, named := a.naming(copyNames)
	v.Next = "check that the agent runs, and read its log; `kubectl kcp-metrics why` tells whether other objects wait too"
	switch {
	case len(a.Troubles) > 0:
		for _, t := range a.Troubles {
			v.Causes = append(v.Causes, t.Text)
		}
		v.Next = a.Troubles[0].Next
	case isRecent:
		v.Causes, v.Next = []string{"it is likely still on its way"}, "ask again in a few seconds"
	case named:
		v.Causes = []string{"either the agent is down or stuck, or its error below, which names a copy of this name, is about this object"}
	case !seesWarnings:
		v.Causes = []string{"the agent is likely down or stuck, or its attempts fail; the Events that would tell are not in sight"}
	default:
		v.Causes = []string{"the agent is likely down, stuck or far behind, as no Event says that its attempts fail"}
	}
}

// entries tells of the agent what the verdict does not.
func (a Agent) entries(copyNames []string, v Verdict, now time.Time) (entries []Entry) {
	for _, t := range a.Troubles {
		if !slices.Contains(v.Causes, t.Text) {
			entries = append(entries, Entry{Name: "now", Text: t.Text})
		}
	}
	if v.State != failing && v.State != Pending && v.State != Incomplete && v.State != Unknown {
		return entries
	}
	for _, text := range a.Unread {
		entries = append(entries, Entry{Name: "not seen", Text: text})
	}
	if slices.ContainsFunc(a.Errors, func(line LoggedError) bool { return slices.Contains(v.Causes, line.Text) }) {
		return entries
	}
	if line, found := a.naming(copyNames); found {
		return append(entries, Entry{Name: ago(line.At, now), At: line.At.UTC(), Text: "about a copy of this name, which another workspace may have too: " + line.Text})
	}
	var shown []string
	for _, line := range slices.Backward(a.Errors) {
		if len(shown) < mostErrors && now.Sub(line.At) < recentErrors && !slices.Contains(shown, line.Text) {
			shown = append(shown, line.Text)
			entries = append(entries, Entry{Name: ago(line.At, now), At: line.At.UTC(), Text: "not tied to this object: " + line.Text})
		}
	}
	return entries
}
