package live

import (
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/agent"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/syncer"
)

// FollowAgent starts the source of one agent's pods, Lease and log, for a run that watches no export. Without a name, it reads only Config.AgentLog.
func (s *Session) FollowAgent(of syncer.Syncer, name string) {
	if of.Process == nil {
		return
	}
	source := &agent.Source{Env: s.env, Services: s.services, Syncer: of, LogFile: s.AgentLog, Unmasked: s.UnmaskedErrors}
	run := source.Start()
	source.SawAgent(name)
	s.run(run)
}
