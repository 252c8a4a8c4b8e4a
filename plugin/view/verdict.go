package view

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kcp-metrics/kubectl-kcp-metrics/format"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/latency"
)

// This file says in one line how things stand, and finds what keeps it from saying that all is well.

// doubtCodes are those of the findings that are no trouble, and yet leave it open whether all is well.
var doubtCodes = []string{"kcp-only", "agent-unseen", "provider-silent", "provider-unseen"}

// Verdict returns the worst finding, or says that all is in sync. It is empty if the input tells nothing of sync, and nothing is wrong.
func Verdict(snapshot *monitor.Snapshot, q Query) format.Verdict {
	q.Only, q.Depth, q.Trend = nil, 0, false
	s := Findings.selection(snapshot, q)
	all := findingsOf(s)
	troubles := slices.DeleteFunc(slices.Clone(all), func(f finding) bool { return f.severity == severityInfo })
	if len(troubles) > 0 {
		worst := troubles[0]
		return format.Verdict{Level: string(worst.severity), Text: worst.text, Evidence: worst.evidence, Next: worst.next, More: len(troubles) - 1}
	}
	sight := s.inSight()
	if sight.workspaces == 0 {
		return s.verdictWithoutSync()
	}
	if i := slices.IndexFunc(all, func(f finding) bool { return slices.Contains(doubtCodes, f.code) }); i >= 0 {
		return format.Verdict{Level: string(severityInfo), Text: "nothing is seen to be stuck, but " + all[i].text, Evidence: all[i].evidence, Next: all[i].next}
	}
	text := fmt.Sprintf("all is in sync: %s in %s", counted(sight.objects, "object"), counted(sight.workspaces, "workspace"))
	if !sight.compared || sight.awaitsStatus {
		text = "no change is stuck in " + counted(sight.workspaces, "workspace")
	}
	if sight.pending > 0 {
		text += fmt.Sprintf(", with %s on the way", counted(sight.pending, "change"))
	}
	return format.Verdict{Level: "ok", Text: text}
}

// counted returns a number with a noun, such as "1 object" or "2 objects".
func counted(count int, noun string) string {
	if count == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", count, noun)
}

// sight is what is followed of the selected workspaces.
type sight struct {
	workspaces, objects, pending int
	// kcpOnly counts the workspaces of which an export is watched in kcp only.
	kcpOnly int
	// compared says that the objects of every workspace are compared with their copies, as a log's are not.
	compared bool
	// awaitsStatus says that an object which is answered in place, and cannot be pending, has no status yet.
	awaitsStatus bool
	// unsure is a pending change that is young for all that is known, and may be old.
	unsure *latency.Change
}

func (s *selection) inSight() *sight {
	if s.sight != nil {
		return s.sight
	}
	s.sight = &sight{compared: !s.Sync.ChangesOnly}
	for _, w := range s.Sync.Workspaces {
		if w.Gone || !latency.Within(w.Name(), s.Workspace) {
			continue
		}
		s.sight.workspaces++
		kcpOnly := w.KCPOnly && !w.Paired
		for _, objects := range w.Objects {
			s.sight.objects += objects.Count
			kcpOnly = kcpOnly || objects.Count > 0 && objects.Service == "" && !objects.InPlace()
		}
		if kcpOnly {
			s.sight.kcpOnly++
		}
		s.sight.compared = s.sight.compared && (w.Paired || w.OnlyInPlace() || len(w.Objects) > 0)
		for _, cell := range w.Cells {
			for c := range cell.Pending {
				s.sight.pending += c.Count()
				if c.LowerBound && c.Age(s.Now).Seconds() < stalledAfter && (s.sight.unsure == nil || c.ID < s.sight.unsure.ID) {
					s.sight.unsure = c
				}
			}
		}
	}
	for range s.withoutStatus(true) {
		s.sight.awaitsStatus = true
		break
	}
	return s.sight
}

// outOfSight finds the evidence about sync that is missing now.
func outOfSight(s *selection) (findings []finding) {
	unseen := func(subject, text, next string) {
		findings = append(findings, finding{
			severity: severityWarn, code: "out-of-sight", subject: subject, text: text,
			evidence: "what is not seen may be stuck", next: next,
		})
	}
	_, gaps := s.Notes(s.since, []event.Area{event.AreaSync}, nil)
	for _, gap := range gaps {
		if gap.Longest == 0 && gap.Only == "" {
			subject, _, _ := strings.Cut(gap.Text, ": ")
			unseen(subject, gap.Text, "`kubectl kcp-metrics doctor` tries each source")
		}
	}
	sight := s.inSight()
	if sight.workspaces == 0 && s.Workspace != "" && s.Answered(event.AreaSync) && len(findings) == 0 {
		unseen(s.Workspace, "no workspace at or below "+s.Workspace+" is synced", "check --workspace")
	}
	if c := sight.unsure; c != nil {
		f := aboutObject(s.Sync.Workspaces[c.Cluster], c.Scope, c.Name, fmt.Sprintf("its pending %s may be of any age", c.Op))
		f.severity, f.code, f.evidence = severityWarn, "out-of-sight", "it was there at the start, and nothing on the object tells since when"
		findings = append(findings, f)
	}
	if sight.kcpOnly > 0 {
		findings = append(findings, finding{
			severity: severityInfo, code: "kcp-only", text: "only kcp's side is seen for " + counted(sight.kcpOnly, "workspace"),
			evidence: "an update that never reaches its copy does not show in kcp", next: "add --service-context NAME",
		})
	}
	return findings
}

// IsIdle reports whether a longer look would likely find nothing more: every source has answered, no change has ended, and none is recent.
func IsIdle(snapshot *monitor.Snapshot) bool {
	for c := range snapshot.Sync.Open {
		if c.Age(snapshot.Now) < 2*lately {
			return false
		}
	}
	for _, load := range newSelection(snapshot, Query{}).loads() {
		if load.Ended > 0 {
			return false
		}
	}
	return !snapshot.Starting()
}
