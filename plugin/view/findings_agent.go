package view

// agentRules returns the rules about the syncer's process.
func agentRules() []rule { return nil }

// agentIsSilent reports whether the agent of a service cluster is down, has no leader, or syncs nothing.
func (s *selection) agentIsSilent(string) bool { return false }
