package event

// ObjectState is a lasting way in which an object and its copy disagree, other than by a pending change.
type ObjectState string

// The states of an object.
const (
	// Terminating objects are being deleted, and finalizers hold them.
	Terminating ObjectState = "terminating"
	// Drifted objects have a copy on which someone other than the syncer changed a synced field.
	Drifted ObjectState = "drifted"
	// Orphaned copies have no origin.
	Orphaned ObjectState = "orphaned"
	// Failing objects have Warning Events of the syncer, which say that its passes over them fail now.
	Failing ObjectState = "failing"
)

// ObjectStates returns the states, in the order of their columns.
func ObjectStates() []ObjectState { return []ObjectState{Failing, Terminating, Drifted, Orphaned} }

// Condition says that an object has been in a state since the event's time. It replaces the object's
// earlier condition in that scope, and an empty State removes that. Failing stands apart, as an object may be failing
// and in another state too: it replaces only itself, and Over removes it.
type Condition struct {
	Scope
	// Name and Copy are as in Started.
	Name string `json:"name"`
	Copy string `json:"copy,omitempty"`
	// CopyResource is as in Objects.
	CopyResource string      `json:"copy_resource,omitempty"`
	State        ObjectState `json:"state,omitempty"`
	Over         bool        `json:"over,omitempty"`
	// LowerBound says that the state may be older.
	LowerBound bool `json:"lower_bound,omitempty"`
	// Finalizers lists those that hold a terminating object, with commas between them.
	Finalizers string `json:"finalizers,omitempty"`
	// Manager and Field tell who changed what on a drifted copy, in lists of the same form.
	Manager string `json:"manager,omitempty"`
	Field   string `json:"field,omitempty"`
	// Error is why a failing object's last pass failed, if the syncer's log tells.
	Error string `json:"error,omitempty"`
}

func (Condition) event() {}
