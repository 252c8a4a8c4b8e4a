package view

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/format"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/series"
)

// This file sums up a bench in one sentence.

// causeCodes are those of the findings that can explain an overloaded step, the most telling first.
// The others are its symptoms, or about objects that were amiss before.
var causeCodes = []string{
	"agent-down", "agent-no-leader", "publication-disabled", "agent-not-syncing",
	"provider-not-answering", "workers-saturated", "api-throttled", "api-errors", "api-slow", "agent-not-scraped",
}

// CauseOfOverload returns the finding that best explains any trouble in the last stretch of a run, or "".
func CauseOfOverload(snapshot *monitor.Snapshot, window time.Duration) string {
	s := Findings.selection(snapshot, Query{Window: window})
	last := snapshot.Steps[len(snapshot.Steps)-1]
	for _, o := range s.stuckObjects() {
		if o.failing && last.Owns(o.Scope, o.name) {
			return "the agent's passes fail: " + cmp.Or(o.lastError, "its log tells why")
		}
	}
	all := findingsOf(s)
	for _, code := range causeCodes {
		if i := slices.IndexFunc(all, func(f finding) bool { return f.code == code }); i >= 0 {
			return all[i].text
		}
	}
	return slowPasses(s)
}

// slowPasses explains waits under a load that leaves some of the agent's workers free.
func slowPasses(s *selection) string {
	const slowPass = 0.2 // seconds: the pause that client-go's default limit puts between two requests
	for _, agent := range s.measuredTargets() {
		if pool := s.workersOf(agent); agent.Kind == event.APISyncAgent && pool.meanPass >= slowPass {
			cause, _ := saturationCause(pool, agent.Sum(series.CPU, s.since).Rate, s.serversOf(agent, s.changesOf(agent.Service).resources))
			return "api-syncagent's passes take " + format.Seconds.Format(pool.meanPass) + cause
		}
	}
	return ""
}

// StepOutcome is how a step of a bench went.
type StepOutcome struct {
	// State is that of the view, and Why is empty if it is held.
	State, Why string
	// Explained says that a finding explains some step that has not held.
	Explained bool
}

// Held reports whether the step has held.
func (o StepOutcome) Held() bool { return o.State == stepHeld }

// Unknown reports whether evidence is missing to tell if the step has held.
func (o StepOutcome) Unknown() bool { return o.State == stepUnknown }

// LastStep returns how the last step went. There must be one.
func LastStep(snapshot *monitor.Snapshot) (o StepOutcome) {
	rows := stepRows(newSelection(snapshot, Query{}))
	o.State, o.Why = rows[len(rows)-1].outcome()
	o.Explained = explained(notHeld(rows)) != nil
	return o
}

// notHeld returns the steps that have not held, lowest rate first. It leaves out an unknown one that was tried again.
func notHeld(rows []*stepRow) (others []*stepRow) {
	for i, row := range rows {
		state, _ := row.outcome()
		triedAgain := state == stepUnknown && i+1 < len(rows) && rows[i+1].Rate == row.Rate
		if state != stepHeld && !triedAgain {
			others = append(others, row)
		}
	}
	slices.SortStableFunc(others, func(a, b *stepRow) int { return cmp.Compare(a.Rate, b.Rate) })
	return others
}

// explained returns the first of some steps that has a cause, or nil.
func explained(rows []*stepRow) *stepRow {
	if i := slices.IndexFunc(rows, func(r *stepRow) bool { return r.Sent != nil && r.Sent.Cause != "" }); i >= 0 {
		return rows[i]
	}
	return nil
}

// BenchVerdict names the highest rate that held, what broke above it, and the finding that explains it.
// It is empty unless the run is a bench of sync that has measured a step.
func BenchVerdict(snapshot *monitor.Snapshot) format.Verdict {
	rows := stepRows(newSelection(snapshot, Query{}))
	if len(rows) == 0 || rows[0].Prefix == "" {
		return format.Verdict{}
	}
	broken := notHeld(rows)
	var best *stepRow
	for _, row := range rows {
		if state, _ := row.outcome(); state == stepHeld && (best == nil || row.Rate > best.Rate) {
			best = row
		}
	}
	rate := func(r *stepRow) string { return format.PerSecond.Format(r.Rate) }
	if len(broken) == 0 {
		return format.Verdict{Level: "ok", Text: fmt.Sprintf("every rate held %s, up to %s a second, where down_p99 was %s",
			best.Condition, rate(best), best.sync.quantile(down, 0.99).Display(format.Seconds))}
	}
	state, why := broken[0].outcome()
	v := format.Verdict{Level: string(severityFail), Text: fmt.Sprintf("no rate held %s; at %s a second", rows[0].Condition, rate(broken[0]))}
	switch {
	case best != nil && best.Rate >= broken[0].Rate:
		v = format.Verdict{Level: string(severityWarn), Text: fmt.Sprintf("%s held at %s a second, and yet at %s", best.Condition, rate(best), rate(broken[0]))}
	case best != nil:
		v = format.Verdict{Level: string(severityWarn), Text: fmt.Sprintf("the highest rate that held %s is %s a second; at %s", best.Condition, rate(best), rate(broken[0]))}
	}
	switch {
	case state == stepUnknown && best == nil:
		return format.Verdict{Level: string(severityWarn), Text: fmt.Sprintf("it is not known whether %s a second holds, as %s", rate(broken[0]), why)}
	case state == stepUnknown:
		v.Level, v.Text = string(severityWarn), v.Text+" it is not known, as "+why
		return v
	case best != nil && best.Searches:
		v.Level = string(severityInfo) // that a rate broke is what was asked for
	}
	v.Text += ", " + why
	switch cause := explained(broken); cause {
	case nil:
		v.Text += "; no finding explains it"
	case broken[0]:
		v.Text += ": " + cause.Sent.Cause
	default:
		v.Text += fmt.Sprintf("; at %s, %s", rate(cause), cause.Sent.Cause)
	}
	return v
}
