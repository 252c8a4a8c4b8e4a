// Package agent follows the process of a syncer: its pods, its Lease and its log. They time nothing, and only help
// to tell why changes wait. An agent is one instance of the syncer, which the exports that it serves name.
package agent

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source/task"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/syncer"
)

// patience is the longest that a run waits for anything here to answer.
const patience = 2 * time.Second

// Source follows the agents of one syncer that SawAgent names.
type Source struct {
	source.Env
	Services []*kube.Cluster
	// Syncer must have a Process.
	Syncer syncer.Syncer
	// LogFile, if set, is read in place of the pods' logs.
	LogFile string
	// Unmasked leaves field values in the errors. It is not for a run that is recorded.
	Unmasked bool
	// SawError, if set, is told of each error, with its time on the agent's clock. Those of the past come before their log is reported as OK.
	SawError func(at time.Time, e event.AgentError)

	clusters []*cluster

	mu    sync.Mutex
	names []string
	// disabled holds the last event.Disabled of each resource.
	disabled map[string][]string
}

// Start implements source.Source. It must come before the first call of SawAgent.
func (s *Source) Start() func(context.Context) {
	var runs []func(context.Context)
	for _, service := range s.Services {
		c := &cluster{Source: s, in: service, named: make(chan struct{}, 1), leases: map[string]*leaseReader{}}
		s.clusters, runs = append(s.clusters, c), append(runs, c.run)
	}
	if s.LogFile != "" {
		runs = append(runs, s.followFile())
	}
	return task.All(runs...)
}

// SawAgent takes the name of the agent that serves a followed export. It announces what will be read of it, and does not block.
func (s *Source) SawAgent(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if name == "" || slices.Contains(s.names, name) {
		return
	}
	s.names = append(s.names, name)
	if len(s.clusters) == 0 {
		s.Emit(event.Agent{Name: name, Lease: event.Lease{Name: s.Syncer.Process.LeaseName(name)}})
	}
	for _, c := range s.clusters {
		c.add(name)
	}
}

// SawDisabled emits what is disabled of a resource, if that has changed.
func (s *Source) SawDisabled(e event.Disabled) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if slices.Equal(s.disabled[e.Resource], e.Publications) {
		return
	}
	if s.disabled == nil {
		s.disabled = map[string][]string{}
	}
	s.disabled[e.Resource] = e.Publications
	s.Emit(e)
}

// announce adds a row of health that no view depends on.
func (s *Source) announce(name string) *reporter {
	return &reporter{row: s.Announce(event.Health{Area: event.AreaSync, Name: name, Optional: true, Helper: true, Configuration: true, OnlyExplains: true})}
}

// reporter is a source.Reporter that does not stay starting for long.
type reporter struct {
	row *source.Reporter

	mu       sync.Mutex
	answered bool
}

// report says that the source is OK, or why it is not.
func (r *reporter) report(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.answered = err == nil || source.Explain(err).Code != http.StatusTooManyRequests // a throttled source is still starting
	r.row.Report(err)
}

// limitStart reports a failure unless something is reported soon. The returned function ends its wait.
func (r *reporter) limitStart() (stop func()) {
	timer := time.AfterFunc(patience, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		if !r.answered {
			r.row.Report(&source.Error{State: event.Unreachable, Detail: "no answer in " + patience.String() + "; the run goes on without it until there is one"})
		}
	})
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.answered = true
		timer.Stop()
	}
}
