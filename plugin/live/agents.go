package live

import (
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/agent"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/watch"
)

// agentSources returns a source for the process of each of a watcher's syncers, and connects the two.
func (s *Session) agentSources(watcher *watch.Watcher) (sources []source.Source) {
	watcher.Listeners = map[string]watch.Listener{}
	for _, each := range watcher.Syncers {
		if each.Process != nil {
			agents := &agent.Source{Env: s.env, Services: s.services, Syncer: each, LogFile: s.AgentLog, Unmasked: s.UnmaskedErrors, SawError: watcher.SawAgentError}
			watcher.Listeners[each.Name] = agents
			sources = append(sources, agents)
		}
	}
	return sources
}
