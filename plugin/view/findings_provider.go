package view

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/latency"
)

// This file has the findings about providers' controllers, most of which answer on the objects in kcp.

const waitingForProvider = "waiting for their provider"

func inspectProvider(export string) string {
	return "check that the controller of " + export + " runs and serves each endpoint of the export, and read its log"
}

// byProvider groups objects by their export, in order of its name, and keeps the order within each.
func byProvider(objects []*stuckObject) (groups [][]*stuckObject) {
	byExport := map[string][]*stuckObject{}
	for _, o := range objects {
		byExport[o.Provider] = append(byExport[o.Provider], o)
	}
	for _, export := range slices.Sorted(maps.Keys(byExport)) {
		groups = append(groups, byExport[export])
	}
	return groups
}

// stuckRoundTrips finds provider-not-answering where several objects wait and none has been answered of late, and else object-stuck.
func stuckRoundTrips(s *selection) (findings []finding) {
	var single []*stuckObject
	for _, waiting := range byProvider(s.allStuck(true)) {
		oldest, youngest := waiting[0], waiting[len(waiting)-1]
		if len(waiting) == 1 || s.Sync.LastAnswered[oldest.Provider].After(s.Now.Add(-youngest.age)) {
			single = append(single, waiting...)
			continue
		}
		findings = append(findings, finding{
			severity: severityFail, code: "provider-not-answering", subject: oldest.Provider,
			text: fmt.Sprintf("the controller of %s is likely down or stuck: %s have had no answer for up to %s",
				oldest.Provider, counted(len(waiting), "object"), lasted(oldest.age, oldest.lowerBound)),
			evidence: fmt.Sprintf("the oldest is %s %s in %s; no answer to any object was seen in the last %s",
				oldest.Resource, oldest.name, oldest.workspace.Name(), lasted(min(youngest.age, s.Now.Sub(s.Start)), false)),
			next: inspectProvider(oldest.Provider),
		})
	}
	slices.SortFunc(single, oldestFirst)
	return append(findings, objectFindings(single, waitingForProvider, func(o *stuckObject) finding {
		f := aboutObject(o.workspace, o.Scope, o.name, "its provider's controller has not answered for "+lasted(o.age, o.lowerBound))
		f.severity, f.code = severityFail, "object-stuck"
		f.evidence = fmt.Sprintf("no observedGeneration in its status has reached its generation since %s; it is of the export %s",
			event.TimeOfDay(s.Now.Add(-o.age)), o.Provider)
		return f
	})...)
}

// withoutStatus yields selected objects whose provider has yet to write a status. In place, those have never had one,
// and are of the kinds that cannot be pending. Otherwise, their change has reached their copy.
func (s *selection) withoutStatus(inPlace bool) iter.Seq[*stuckObject] {
	return func(yield func(*stuckObject) bool) {
		for key, since := range s.Sync.Unanswered {
			w := s.Sync.Workspaces[key.Cluster]
			if key.InPlace() == inPlace && w != nil && latency.Within(w.Name(), s.Workspace) &&
				!yield(&stuckObject{Scope: key.Scope, workspace: w, name: key.Name, age: s.Now.Sub(since)}) {
				return
			}
		}
	}
}

// silentProviders finds provider-silent: objects that have no status, where nothing tells whether they should.
func silentProviders(s *selection) (findings []finding) {
	silent := slices.DeleteFunc(slices.SortedFunc(s.withoutStatus(true), oldestFirst), func(o *stuckObject) bool { return o.age.Seconds() < stalledAfter })
	if len(silent) == 0 {
		return nil
	}
	withStatus := s.inPlaceObjectsWithStatus()
	for _, objects := range byProvider(silent) {
		oldest := objects[0]
		f := finding{
			severity: severityWarn, code: "provider-silent", subject: oldest.Provider,
			text: fmt.Sprintf("the controller of %s has answered nothing, and may be down: it has written no status to %s in up to %s",
				oldest.Provider, counted(len(objects), "object"), lasted(oldest.age, false)),
			evidence: fmt.Sprintf("the oldest is %s %s in %s; no object of its kind reports an observedGeneration, so it is not known to be owed an answer",
				oldest.Resource, oldest.name, oldest.workspace.Name()),
			next: inspectProvider(oldest.Provider) + "; if that kind never has a status, ignore this",
		}
		if withStatus[oldest.Provider] > 0 {
			f.severity = severityInfo
			f.text = fmt.Sprintf("the controller of %s has written no status to %s in up to %s", oldest.Provider, counted(len(objects), "object"), lasted(oldest.age, false))
		}
		findings = append(findings, f)
	}
	return findings
}

// copiesWithoutAnswer finds provider-working: copies that are in sync, and whose status is still to come. That may take long in good health.
func copiesWithoutAnswer(s *selection) (findings []finding) {
	waiting := map[string][]*stuckObject{}
	for o := range s.withoutStatus(false) {
		if o.age.Seconds() >= stalledAfter {
			subject := o.Resource + " in " + o.Service
			waiting[subject] = append(waiting[subject], o)
		}
	}
	for _, subject := range slices.Sorted(maps.Keys(waiting)) {
		oldest := slices.MinFunc(waiting[subject], oldestFirst)
		findings = append(findings, finding{
			severity: severityInfo, code: "provider-working", subject: subject,
			text:     fmt.Sprintf("the provider of %s has yet to write the status of %s, after up to %s", subject, counted(len(waiting[subject]), "object"), lasted(oldest.age, false)),
			evidence: fmt.Sprintf("the oldest is %s in %s; its change has reached its copy", oldest.name, oldest.workspace.Name()),
			next:     "if that is longer than its work takes, check the provider's controller in " + oldest.Service,
		})
	}
	return findings
}

// inPlaceObjectsWithStatus counts, by export and over all workspaces, the objects that are not known to lack a status.
func (s *selection) inPlaceObjectsWithStatus() map[string]int {
	counts := map[string]int{}
	for _, w := range s.Sync.Workspaces {
		for _, objects := range w.Objects {
			counts[objects.Provider] += objects.Count
		}
	}
	for key := range s.Sync.Unanswered {
		counts[key.Provider]--
	}
	return counts
}

// providersUnseen finds provider-unseen: a watch that fails, of an export that the run can do without.
func providersUnseen(s *selection) (findings []finding) {
	for _, source := range s.Sources() {
		if source.InPlace && source.Optional && source.State.Failing() {
			findings = append(findings, finding{
				severity: severityInfo, code: "provider-unseen", subject: source.Name, text: "the watch of " + source.Name + " fails",
				evidence: cmp.Or(source.Detail, string(source.State)), next: "`kubectl kcp-metrics doctor` tries each source; --export follows only the exports that it names",
			})
		}
	}
	return findings
}
