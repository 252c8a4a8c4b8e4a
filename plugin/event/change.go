package event

import (
	"slices"
	"strings"
	"time"
)

// LatencySource names a way to measure sync latency.
type LatencySource string

// The sources of sync latency. Their samples are never merged.
const (
	FromWatch   LatencySource = "watch"
	FromLogs    LatencySource = "logs"
	FromMetrics LatencySource = "metrics"
)

// Op is the kind of a change.
type Op string

// The kinds of change.
const (
	Create Op = "create"
	Update Op = "update"
	Delete Op = "delete"
	Status Op = "status"
	// Pickup and RoundTrip are what kcp's side alone can tell. An object that is answered in place has only the latter.
	Pickup    Op = "pickup"
	RoundTrip Op = "round_trip"
	// Upsync has no done line in the log, so its time is only the wait in the queue.
	Upsync Op = "upsync"
)

// Down reports whether the change travels from kcp to a service cluster.
func (o Op) Down() bool { return o == Create || o == Update || o == Delete }

// Scope is the set of objects of one resource, in one workspace, that one service syncs.
type Scope struct {
	Source   LatencySource `json:"source"`
	Cluster  string        `json:"cluster"`
	Service  string        `json:"service,omitempty"`
	Resource string        `json:"resource,omitempty"`
	// Provider is the export, as PATH:NAME, if its controller answers on the objects in kcp. There is no Service then.
	Provider string `json:"provider,omitempty"`
}

// InPlace reports whether the objects are answered in kcp, and have no copies.
func (s Scope) InPlace() bool { return s.Provider != "" }

// Started opens a change, which is pending until it ends. Its time is the change's start.
// Sent again with the same ID, it replaces what was known.
type Started struct {
	ID uint64
	Op Op
	Scope
	// Name and Copy are "namespace/name" or "name", in kcp and on the service cluster.
	Name, Copy string
	// LowerBound says that the change may be older than its start says.
	LowerBound bool
	// PickedUp says that the origin of a create has the syncer's finalizer.
	PickedUp bool
	// More is the number of further changes to the object that this one stands for.
	More int
}

// Outcome is how a change ended.
type Outcome string

// The ways in which a change ends.
const (
	Landed Outcome = "landed"
	// Dropped changes can no longer land.
	Dropped Outcome = "dropped"
	// Untimed changes give no sample, for a Reason.
	Untimed Outcome = "untimed"
	// Withdrawn takes a Started back, and counts nothing. If it was a change, it will be started again.
	Withdrawn Outcome = "withdrawn"
)

// Reason is why a change is untimed.
type Reason string

// The reasons.
const (
	// BeforeStart changes began before their watch or log did.
	BeforeStart Reason = "before_start"
	// InGap changes began or ended while a watch was broken.
	InGap Reason = "gap"
	// SeenLate changes began or ended while events were held up on their way to the plugin.
	SeenLate Reason = "late"
	// Undone changes were taken back by their writer within a second.
	Undone Reason = "undone"
	// Needless changes set what the other side had already.
	Needless Reason = "needless"
	// Mutated changes touch only fields that the syncer rewrites, and did not show on the other side.
	Mutated Reason = "mutated"
	// CopyDeleted is for making a copy again that someone deleted.
	CopyDeleted Reason = "copy_deleted"
	// Unwatched changes were pending when their resource or shard stopped being watched. They may wait still.
	Unwatched Reason = "unwatched"
)

// Ended closes a change.
type Ended struct {
	ID      uint64
	Outcome Outcome
	// Wait is the part of the latency before the pass that landed it. Only logs tell it.
	Wait time.Duration
	// Copy is the name on the service cluster, if it was not known at the start.
	Copy string
	// Reason is set on untimed changes. They waited between AtLeast and AtMost.
	Reason          Reason
	AtLeast, AtMost time.Duration
	Stages          StageTimes
}

// HasLanded reports whether the other side took the change, be it timed or not.
func (e Ended) HasLanded() bool {
	return e.Outcome == Landed || e.Outcome == Untimed && slices.Contains([]Reason{BeforeStart, InGap, SeenLate, CopyDeleted}, e.Reason)
}

// Failed says that an attempt to sync an open change failed.
type Failed struct {
	ID    uint64 `json:"id"`
	Error string `json:"error"`
	// Past says that it failed before the run began, or that FailedPasses counts it: the error is kept, and not counted.
	Past bool `json:"past,omitempty"`
}

// FailedPasses says that the syncer's Warning Events tell of more passes that failed in a scope.
type FailedPasses struct {
	Scope
	Count int `json:"count"`
}

// Retried says that an open change is being tried again.
type Retried struct {
	ID uint64 `json:"id"`
}

// Objects gives the number of objects in a scope.
type Objects struct {
	Scope
	Count int `json:"count"`
	// CopyResource is what the service cluster calls the resource.
	CopyResource string `json:"copy_resource,omitempty"`
	// Uncompared says that they have copies in a service cluster that is not among those given.
	Uncompared bool `json:"uncompared,omitempty"`
}

// Workspace gives what is known of a logical cluster. An empty Path keeps the one known before.
type Workspace struct {
	Cluster string `json:"cluster"`
	Path    string `json:"path,omitempty"`
	// Paired says that both sides of one of its exports are watched; KCPOnly, that only kcp's side of one is.
	Paired  bool `json:"paired,omitempty"`
	KCPOnly bool `json:"alone,omitempty"`
	Gone    bool `json:"gone,omitempty"`
	// InPlace says that one of its exports is answered in place.
	InPlace bool `json:"in_place,omitempty"`
	// Shard is the shard that it lives on.
	Shard string `json:"shard,omitempty"`
	// SeesEvents says that each of its bindings to a syncer's export has accepted the claim through which its Events are watched.
	SeesEvents bool `json:"sees_events,omitempty"`
	// Unaccepted holds the permission claims that its bindings have not accepted.
	Unaccepted []Claims `json:"unaccepted,omitempty"`
}

// OnlyInPlace reports whether all of its exports are answered in place.
func (w Workspace) OnlyInPlace() bool { return w.InPlace && !w.Paired && !w.KCPOnly }

// EventsClaim is the permission claim through which an export sees its tenants' Events.
const EventsClaim = "events"

// Claims are some of the permission claims that an export makes of one binding.
type Claims struct {
	Binding string `json:"binding"`
	// Export is PATH:NAME.
	Export    string   `json:"export"`
	Resources []string `json:"resources"`
}

// Path names a logical cluster, and does not say that anything is synced for it.
type Path struct {
	Cluster string `json:"cluster"`
	Path    string `json:"path"`
	// FromCopy says that a service cluster gave the path. It never replaces one that is known.
	FromCopy bool `json:"from_copy,omitempty"`
}

func (Started) event()      {}
func (Ended) event()        {}
func (Failed) event()       {}
func (FailedPasses) event() {}
func (Retried) event()      {}
func (Objects) event()      {}
func (Workspace) event()    {}
func (Path) event()         {}

// IsClusterID reports whether a name has the form of a logical cluster's id: "root", or 16 digits and small letters.
func IsClusterID(name string) bool {
	return name == "root" || len(name) == 16 && strings.Trim(name, "0123456789abcdefghijklmnopqrstuvwxyz") == ""
}
