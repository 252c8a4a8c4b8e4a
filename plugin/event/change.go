package event

import (
	"strings"
	"time"
)

// Source names a way to measure sync latency.
type Source string

// The sources of sync latency. Their samples are never merged.
const (
	FromWatch   Source = "watch"
	FromLogs    Source = "logs"
	FromMetrics Source = "metrics"
)

// Op is the kind of a change.
type Op string

// The kinds of change.
const (
	Create Op = "create"
	Update Op = "update"
	Delete Op = "delete"
	Status Op = "status"
	// Pickup and RoundTrip are what kcp's side alone can tell.
	Pickup    Op = "pickup"
	RoundTrip Op = "round_trip"
	// Upsync has no done line in the log, so its time is only the wait in the queue.
	Upsync Op = "upsync"
)

// Down reports whether the change travels from kcp to a service cluster.
func (o Op) Down() bool { return o == Create || o == Update || o == Delete }

// Scope is the set of objects of one resource, in one workspace, that one service syncs.
type Scope struct {
	Source   Source `json:"source"`
	Cluster  string `json:"cluster"`
	Service  string `json:"service,omitempty"`
	Resource string `json:"resource,omitempty"`
}

// Started opens a change, which is pending until it ends. Its time is the change's start.
// Sent again with the same ID, it replaces what was known.
type Started struct {
	ID uint64
	Op Op
	Scope
	// Name and Copy are "namespace/name" or "name", in kcp and on the service cluster.
	Name, Copy string
	// Inexact says that the change began before it was seen: its age is a lower bound.
	Inexact bool
}

// Outcome is how a change ended.
type Outcome string

// The ways in which a change ends.
const (
	Landed Outcome = "landed"
	// Dropped changes can no longer land.
	Dropped Outcome = "dropped"
	// Untimed changes give no sample: one end was not seen as it happened, or nothing was left to sync.
	Untimed Outcome = "untimed"
)

// Ended closes a change.
type Ended struct {
	ID      uint64
	Outcome Outcome
	// Wait is the part of the latency before the pass that landed it. Only logs tell it.
	Wait time.Duration
	// Copy is the name on the service cluster, if it was not known at the start.
	Copy string
}

// Failed says that an attempt to sync an open change failed.
type Failed struct {
	ID    uint64 `json:"id"`
	Error string `json:"error"`
	// Past says that it failed before the run began: the error is kept, and not counted.
	Past bool `json:"past,omitempty"`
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
}

// Workspace gives what is known of a logical cluster. An empty Path keeps the one known before.
type Workspace struct {
	Cluster string `json:"cluster"`
	Path    string `json:"path,omitempty"`
	// Paired says that both sides of one of its exports are watched; Alone, that only kcp's side of one is.
	Paired bool `json:"paired,omitempty"`
	Alone  bool `json:"alone,omitempty"`
	Gone   bool `json:"gone,omitempty"`
}

// Path names a logical cluster, and does not say that anything is synced for it.
type Path struct {
	Cluster string `json:"cluster"`
	Path    string `json:"path"`
}

func (Started) event()   {}
func (Ended) event()     {}
func (Failed) event()    {}
func (Retried) event()   {}
func (Objects) event()   {}
func (Workspace) event() {}
func (Path) event()      {}

// IsClusterID reports whether a name has the form of a logical cluster's id: "root", or 16 digits and small letters.
func IsClusterID(name string) bool {
	return name == "root" || len(name) == 16 && strings.Trim(name, "0123456789abcdefghijklmnopqrstuvwxyz") == ""
}
