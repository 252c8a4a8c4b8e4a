package view

import (
	"slices"

	"github.com/kcp-metrics/kubectl-kcp-metrics/format"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/series"
)

// severity says how bad a finding is.
type severity string

const (
	// severityInfo is worth knowing, and may be healthy.
	severityInfo severity = "info"
	// severityWarn is slow, amiss or out of sight.
	severityWarn severity = "warn"
	// severityFail means that changes do not arrive.
	severityFail severity = "fail"
)

// severities holds them from the mildest to the worst.
var severities = []string{string(severityInfo), string(severityWarn), string(severityFail)}

// The codes of the findings which say that an agent syncs nothing.
const (
	CodeAgentDown     = "agent-down"
	CodeAgentNoLeader = "agent-no-leader"
)

// finding is one thing that is wrong. No two have the same code, workspace and subject.
type finding struct {
	severity severity
	// code names the rule, for scripts.
	code string
	// workspace is empty unless the finding is about one. subject is an object, a component or the like.
	workspace, subject string
	// text is a sentence that can stand alone as a headline, without a full stop. It calls a likely cause likely.
	text string
	// evidence is what was measured, and next what to do.
	evidence, next string
}

// rule is a pure function of the snapshot. It returns its findings, worst first.
type rule func(*selection) []finding

// rules lists causes before their symptoms, as findings of one severity keep this order.
func rules() []rule {
	return slices.Concat(agentRules(), []rule{noisyWorkspaces}, metricsRules(), []rule{
		sharedCause(sharedError), failingObjects, sharedCause(sharedPlaces...), waitingObjects,
		stuckRoundTrips, silentProviders, providersUnseen, copiesWithoutAnswer,
		scrapedSync, heldObjects, unnamedInvalidBindings, outOfSight, queuedObjects, slowWorkspaces, heavyLoad,
		terminatingObjects, driftedObjects, orphanedObjects, unacceptedClaims,
	})
}

// Findings says what is wrong, since when, and what to do.
var Findings = define(spec[rankedFinding, rankedFinding]{
	View: View{
		Name: "findings", Help: "what is wrong, since when, and what to do", Areas: []event.Area{event.AreaSync, event.AreaLifecycle, event.AreaMetrics},
		Reads: func(family string) bool {
			return family == series.StartTime || family == leaderStatus || family == bindingConditions || slices.Contains(metricsRuleFamilies, family) || monitor.IsServeFamily(family)
		},
	},
	records: func(s *selection, yield func(rankedFinding)) {
		for i, f := range findingsOf(s) {
			yield(rankedFinding{f, i})
		}
	},
	names: []nameColumn[rankedFinding]{
		{
			Column: format.Column{Name: "severity", Help: "fail (changes do not arrive), warn (slow, amiss or out of sight) or info", Values: severities, Present: true},
			of:     func(f rankedFinding) string { return string(f.severity) }, splitsRows: true, notGroupable: true,
		},
		{Column: textColumn("code", format.Minor, "the rule that found it"), of: func(f rankedFinding) string { return f.code }, splitsRows: true, notGroupable: true},
		{Column: textColumn("workspace", format.Wide, "the workspace, if it is about one"), of: func(f rankedFinding) string { return f.workspace }, splitsRows: true, notGroupable: true},
		{Column: textColumn("subject", format.Wide, "the object, component or export that it is about"), of: func(f rankedFinding) string { return f.subject }, splitsRows: true, notGroupable: true},
	},
	add: func(_ *selection, row *rankedFinding, f rankedFinding) { *row = f },
	columns: []column[rankedFinding]{
		col("finding", format.Text, format.Always, "what is wrong", func(f *rankedFinding) format.Value { return format.Ranked(f.text, -float64(f.rank)) }).message(),
		col("evidence", format.Text, format.Wide, "what was measured", func(f *rankedFinding) format.Value { return format.Str(f.evidence) }),
		col("next", format.Text, format.Wide, "what to do", func(f *rankedFinding) format.Value { return format.Str(f.next) }),
	},
	sortBy:      []string{"finding"},
	noTotal:     true,
	postProcess: postProcessFindings,
})

func postProcessFindings(s *selection, table *format.Table) {
	table.Exhaustive = s.Answered()
	if !s.Answered(event.AreaSync) && !s.ReadsServe(s.targets) && len(s.Histograms) == 0 {
		s.noteGap("this input tells nothing of sync, so what is stuck is not known; that comes from a cluster, a recording or a syncer's log")
	}
	for _, row := range table.Rows {
		if code := table.Cell(row, "code").Text; code == "out-of-sight" || code == "kcp-only" {
			s.gaps = append(s.gaps, monitor.Gap{Text: table.Cell(row, "finding").Text}) // so that no gate passes for want of a finding
		}
	}
}

// rankedFinding has a finding's place among all, from 0 for the worst.
type rankedFinding struct {
	finding
	rank int
}

// findingsOf runs every rule, and returns the findings, worst first.
func findingsOf(s *selection) (all []finding) {
	for _, find := range rules() {
		all = append(all, find(s)...)
	}
	slices.SortStableFunc(all, func(a, b finding) int {
		return slices.Index(severities, string(b.severity)) - slices.Index(severities, string(a.severity))
	})
	return all
}
