package monitor

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/latency"
)

const (
	// mostErrors is the number of different errors that are kept.
	mostErrors = 100
	// LongestRetry is a little more than the longest pause that a controller makes between two tries.
	LongestRetry = 17 * time.Minute
)

// Agents holds what is known of the syncer's processes.
type Agents struct {
	// All is in order of service and name.
	All []event.Agent
	// Errors holds the errors that were seen last, in the order in which they were first seen.
	Errors []*AgentErrors
	// Disabled holds the publications that are switched off, by resource.
	Disabled map[string][]string
	// WatchedSince is when the first source of sync latency answered. No landing was seen before that.
	WatchedSince time.Time
	// Started is when a log last showed an agent starting its controllers.
	Started time.Time
	// landed and failed hold, by service, when a change last landed and when a pass last failed.
	landed, failed map[string]time.Time
}

// AgentErrors is a series of errors that differ at most in the object that they name.
type AgentErrors struct {
	// AgentError is the last of them.
	event.AgentError
	First, Last time.Time
	Count       int
}

// Includes reports whether an error's text is that of the series, but for the object that it names.
func (e *AgentErrors) Includes(text string) bool {
	if e.CopyName == "" {
		return text == e.Text
	}
	before, after, _ := strings.Cut(e.Text, `"`+e.CopyName+`"`)
	rest, found := strings.CutPrefix(text, before+`"`)
	_, rest, _ = strings.Cut(rest, `"`)
	return text == e.Text || found && rest == after
}

// LastLanded returns when a change last landed for a service, or the zero time. "" stands for any service.
func (a *Agents) LastLanded(service string) time.Time { return latest(a.landed, service) }

// LastPass is like LastLanded, and counts the passes that failed too.
func (a *Agents) LastPass(service string) time.Time {
	return later(a.LastLanded(service), latest(a.failed, service))
}

// latest returns a service's time. What is not tied to a service counts for each.
func latest(times map[string]time.Time, service string) (last time.Time) {
	for each, at := range times {
		if service == "" || each == "" || each == service {
			last = later(last, at)
		}
	}
	return last
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// apply folds in an event. It comes before changes does so, which then forgets a change that ends.
func (a *Agents) apply(at time.Time, e event.Event, changes *latency.Store) {
	if a.landed == nil {
		a.landed, a.failed, a.Disabled = map[string]time.Time{}, map[string]time.Time{}, map[string][]string{}
	}
	switch e := e.(type) {
	case event.Agent:
		i, known := slices.BinarySearchFunc(a.All, e, func(a, b event.Agent) int {
			return cmp.Or(cmp.Compare(a.Service, b.Service), cmp.Compare(a.Name, b.Name))
		})
		if known {
			a.All[i] = e
		} else {
			a.All = slices.Insert(a.All, i, e)
		}
	case event.Health:
		if a.WatchedSince.IsZero() && e.Area == event.AreaSync && e.State == event.OK && !e.Helper && !e.Optional {
			a.WatchedSince = at
		}
	case event.AgentStarted:
		a.Started = later(a.Started, at)
	case event.Disabled:
		a.Disabled[e.Resource] = e.Publications
	case event.AgentError:
		a.failed[e.Service] = later(a.failed[e.Service], at)
		if !e.Routine {
			a.addError(at, e)
		}
	case event.Ended:
		if c := changes.OpenChange(e.ID); c != nil && IsAgentsWork(c.Source, c.Op) && e.HasLanded() {
			a.landed[c.Service] = later(a.landed[c.Service], at)
		}
	}
}

// IsAgentsWork reports whether it takes an agent to land a change. A round trip may be any controller's.
func IsAgentsWork(source event.LatencySource, op event.Op) bool {
	return source == event.FromWatch && (op.Down() || op == event.Status || op == event.Pickup)
}

func (a *Agents) addError(at time.Time, e event.AgentError) {
	i := slices.IndexFunc(a.Errors, func(known *AgentErrors) bool { return known.Service == e.Service && known.Includes(e.Text) })
	if i >= 0 && at.Sub(a.Errors[i].Last) <= LongestRetry {
		known := a.Errors[i]
		known.Count++
		if at.Before(known.First) {
			known.First = at
		}
		if !at.Before(known.Last) {
			known.AgentError, known.Last = e, at
		}
		return
	}
	if i < 0 && len(a.Errors) == mostErrors {
		i = slices.Index(a.Errors, slices.MinFunc(a.Errors, func(a, b *AgentErrors) int { return a.Last.Compare(b.Last) }))
	}
	if i >= 0 {
		a.Errors = slices.Delete(a.Errors, i, i+1)
	}
	a.Errors = append(a.Errors, &AgentErrors{AgentError: e, First: at, Last: at, Count: 1})
}
