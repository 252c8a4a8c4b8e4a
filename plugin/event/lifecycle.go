package event

// LifecycleKind is one of kcp's own kinds whose creates and deletes are timed.
type LifecycleKind string

// The kinds.
const (
	WorkspaceKind LifecycleKind = "workspace"
	BindingKind   LifecycleKind = "binding"
)

// LifecycleScope holds what Workspaces and APIBindings are grouped by.
type LifecycleScope struct {
	Kind LifecycleKind `json:"kind"`
	// Parent is the workspace that the object is in: its path, or its cluster id where the path is not known.
	Parent string `json:"parent"`
	// Type is a Workspace's WorkspaceType, and Export an APIBinding's APIExport. Both are PATH:NAME.
	Type   string `json:"type,omitempty"`
	Export string `json:"export,omitempty"`
	// Shard holds a Workspace's content, or the APIBinding. It is empty until a Workspace is scheduled.
	Shard string `json:"shard,omitempty"`
}

// Hold is what keeps a Workspace or an APIBinding from being usable, or from going. Any part may be empty.
type Hold struct {
	Phase string `json:"phase,omitempty"`
	// Condition is the type of the most telling condition that is not true. Reason and Message are its own.
	Condition string `json:"condition,omitempty"`
	Reason    string `json:"reason,omitempty"`
	Message   string `json:"message,omitempty"`
	// Initializers hold a create, and Terminators and Finalizers a delete. Each is a list with commas.
	Initializers string `json:"initializers,omitempty"`
	Terminators  string `json:"terminators,omitempty"`
	Finalizers   string `json:"finalizers,omitempty"`
}

// Unsettled says that a Workspace or an APIBinding has been waiting since the event's time.
// Sent again with the same ID, it replaces what was known.
type Unsettled struct {
	ID uint64 `json:"id"`
	LifecycleScope
	Name string `json:"name"`
	// Op is Create or Delete. It is empty for an object that fails: a Workspace that has become Unavailable,
	// or an APIBinding that was Bound and has become invalid.
	Op Op `json:"op,omitempty"`
	// LowerBound says that it may have waited for longer.
	LowerBound bool `json:"lower_bound,omitzero"`
	Hold
}

// Settled ends the Unsettled with the same ID. There is none if the whole operation went unseen.
type Settled struct {
	ID uint64 `json:"id"`
	LifecycleScope
	Op Op `json:"op,omitempty"`
	// Outcome is Withdrawn for an object that no longer fails, and Dropped for a create that a delete cut short.
	Outcome Outcome `json:"outcome"`
	// Seconds is how long it took. An untimed one has a Reason, and took between Seconds and AtMost.
	Seconds float64 `json:"seconds"`
	AtMost  float64 `json:"at_most,omitzero"`
	Reason  Reason  `json:"reason,omitempty"`
	// Phases splits the Seconds of a Workspace's create that landed.
	Phases map[string]float64 `json:"phases,omitempty"`
}

// LifecycleSight tells which Workspaces and APIBindings are watched. It replaces the one before.
type LifecycleSight struct {
	// Workspaces and Bindings say that some of that kind have been listed.
	Workspaces bool `json:"workspaces,omitzero"`
	Bindings   bool `json:"bindings,omitzero"`
	// AllBindings says that every APIBinding is watched. Otherwise, all those on Shards are, and those of Exports.
	AllBindings bool     `json:"all_bindings,omitzero"`
	Shards      []string `json:"shards,omitempty"`
	Exports     []string `json:"exports,omitempty"`
}

// Sees reports whether any objects of a kind are watched.
func (s LifecycleSight) Sees(kind LifecycleKind) bool {
	if kind == WorkspaceKind {
		return s.Workspaces
	}
	return s.Bindings
}

func (Unsettled) event()      {}
func (Settled) event()        {}
func (LifecycleSight) event() {}
