package view

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/format"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/latency"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/requests"
)

// This file finds the workspace or the user that makes most of the load in an audit log.

// On a calm server, whoever does anything makes most of the load. So it must also be this much.
const (
	// leastHeavyRate is in requests a second. It is client-go's default limit.
	leastHeavyRate  = 5
	leastHeavyCount = 200
	// leastHeavyTime is in seconds of the server's time, and leastHeavyBusy in those a second.
	leastHeavyTime = 30
	leastHeavyBusy = 0.5
)

// KeepingForFindings adds what the findings read of an audit log to a store's options.
func KeepingForFindings(options latency.Options) latency.Options {
	options.BusiestRequestsBy = [][]string{{"workspace", "origin"}, {"user", "origin"}, {"workspace", "user", "verb", "resource", "origin"}}
	options.RetainRequests = time.Minute
	return options
}

// heavyLoad looks at the whole window. Load that began lately is lost in a long log, so it then looks at the last minute.
func heavyLoad(s *selection) []finding {
	if s.Requests.All.Count == 0 {
		return nil
	}
	found := s.heavyLoadIn(requests.Span{From: s.since, To: s.Now})
	lastMinute := requests.Span{From: s.Requests.Span.To.Add(-time.Minute), To: s.Requests.Span.To}
	isWarning := func(f finding) bool { return f.severity == severityWarn }
	if !slices.ContainsFunc(found, isWarning) && lastMinute.From.After(s.since) && lastMinute.From.After(s.Requests.Span.From) {
		if recent := s.heavyLoadIn(lastMinute); len(found) == 0 || slices.ContainsFunc(recent, isWarning) {
			return recent
		}
	}
	return found
}

func (s *selection) heavyLoadIn(window requests.Span) (findings []finding) {
	workspace := s.heaviest(window, requests.Workspace, func(key *requests.Key) string { return s.Requests.Name(key.Cluster) })
	user := s.heaviest(window, requests.User, func(key *requests.Key) string { return key.User })
	if workspace != nil {
		f := workspace.finding("busy-workspace", "workspace "+workspace.name)
		f.workspace = workspace.name
		f.next = "`kubectl kcp-metrics dump api --from LOG --workspace " + format.ShellWord(workspace.name) + " --by user,verb,resource` tells who asks for what" + f.next
		findings = append(findings, f)
	}
	// A user who makes that workspace's load is named in its finding.
	if user != nil && (workspace == nil || workspace.commonest.User != user.name) {
		f := user.finding("busy-client", "user "+user.name)
		f.subject = user.name
		f.next = "`kubectl kcp-metrics dump api --from LOG --by user,agent,verb,resource` tells which program asks for what" + f.next
		findings = append(findings, f)
	}
	return findings
}

// heavyClient is a workspace or a user that makes most of the load. Its counts leave out the control plane's own requests.
type heavyClient struct {
	name string
	requests.Counts
	all  requests.Counts
	span requests.Span
	// commonest is the user, verb and resource that most of its requests have, and commonestCount their number.
	commonest      requests.Key
	commonestCount int
}

// heaviest returns who makes over half of the requests, or takes over half of the server's time, or nil.
func (s *selection) heaviest(window requests.Span, field requests.Fields, nameOf func(*requests.Key) string) *heavyClient {
	q := requests.Query{By: field | requests.Origin, Window: window, Workspace: s.Workspace, OnlyBusiest: true}
	result := s.Requests.Read(q)
	byName := map[string]*heavyClient{}
	for key, group := range result.Groups {
		if name := nameOf(&key); name != "" && key.Origin != event.OriginSystem {
			byName[name] = cmp.Or(byName[name], &heavyClient{name: name, all: result.All, span: result.Span})
			byName[name].Merge(&group.Counts)
		}
	}
	var found *heavyClient
	for _, c := range byName {
		if c.makesMostRequests() || found == nil && c.takesMostTime() {
			found = c
		}
	}
	if found == nil {
		return nil
	}
	q.By = field | requests.Origin | requests.User | requests.Verb | requests.Resource
	counts := map[requests.Key]int{}
	for key, group := range s.Requests.Read(q).Groups {
		if key.Origin != event.OriginSystem && nameOf(&key) == found.name {
			counts[requests.Key{User: key.User, Verb: key.Verb, Resource: key.Resource}] += group.Count
		}
	}
	if len(counts) > 0 {
		found.commonest = slices.MinFunc(slices.Collect(maps.Keys(counts)), func(a, b requests.Key) int {
			return cmp.Or(counts[b]-counts[a], cmp.Compare(a.User, b.User), cmp.Compare(a.Verb, b.Verb), cmp.Compare(a.Resource, b.Resource))
		})
		found.commonestCount = counts[found.commonest]
	}
	return found
}

func (c *heavyClient) makesMostRequests() bool {
	return 2*c.Count > c.all.Count && float64(c.Count) >= max(leastHeavyCount, leastHeavyRate*c.span.Seconds())
}

func (c *heavyClient) takesMostTime() bool {
	return 2*c.ServerTime > c.all.ServerTime && c.ServerTime >= max(leastHeavyTime, leastHeavyBusy*c.span.Seconds())
}

// finding is a warning only with a sign of waste or harm: the only busy tenant, or a provider at work, makes most of the load too.
func (c *heavyClient) finding(code, who string) finding {
	f := finding{severity: severityInfo, code: code, text: fmt.Sprintf("%s makes %.0f%% of the API requests", who, shareOf(c.Count, c.all.Count).Number)}
	if !c.makesMostRequests() {
		f.text = fmt.Sprintf("%s takes %.0f%% of the time that the server spends on requests", who, 100*c.ServerTime/c.all.ServerTime)
	}
	f.evidence = fmt.Sprintf("%d of all %d requests in the %s until %s, and none of those is the control plane's own; they took %s of the server's %s",
		c.Count, c.all.Count, format.Seconds.Format(c.span.Seconds()), event.TimeOfDay(c.span.To), format.Seconds.Format(c.ServerTime), format.Seconds.Format(c.all.ServerTime))
	if c.commonestCount > 0 {
		f.evidence += fmt.Sprintf("; %d are %s %s by %s", c.commonestCount, c.commonest.Verb, c.commonest.Resource, cmp.Or(c.commonest.User, "an unknown user"))
	}
	polls := c.commonest.Verb == "list" || c.commonest.Verb == "get" && c.Provider == 0
	switch refused := c.Errors + c.Throttled + c.Denied; {
	case 2*refused > c.Count:
		f.severity, f.text = severityWarn, f.text+", and most of them fail"
		f.next = "; --by code tells how they fail"
	case polls && 2*c.commonestCount > c.Count:
		f.severity, f.text = severityWarn, fmt.Sprintf("%s, likely from a loop that %ss %s", f.text, c.commonest.Verb, c.commonest.Resource)
		f.next = "; a client that polls should watch instead"
	case 100*c.all.Throttled > c.all.Count:
		f.severity, f.text = severityWarn, fmt.Sprintf("%s, while the server throttles %s", f.text, counted(c.all.Throttled, "request"))
	}
	return f
}
