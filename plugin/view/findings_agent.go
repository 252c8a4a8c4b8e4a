package view

// agentRules returns the rules about the syncer's process.
func agentRules() []rule { return nil }
