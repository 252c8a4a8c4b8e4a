package event

// AgentError is a failed pass in a syncer's log. Its time is that of the line.
type AgentError struct {
	// Service is the context of the cluster that the syncer runs in. It is empty for a log in a file, which does not tell.
	Service string `json:"service,omitempty"`
	// Text is the error.
	Text string `json:"text"`
	// CopyResource and CopyName are set if an API server's refusal in it names an object. They are PLURAL.GROUP, and a name without its namespace.
	CopyResource string `json:"copy_resource,omitempty"`
	CopyName     string `json:"copy_name,omitempty"`
}

func (AgentError) event() {}
