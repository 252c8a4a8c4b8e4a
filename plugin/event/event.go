// Package event defines what sources emit. Everything after a source is a pure
// function of these events, so a replay prints what the live run printed.
package event

import "time"

// Event is one of the types in this package.
type Event interface{ event() }

// Sink takes an event and the time it happened. It is safe for concurrent use.
type Sink func(at time.Time, e Event)

// TimeOfDay is how notes and screens tell when something happened. It is in UTC, so that a replay reads the same anywhere.
func TimeOfDay(at time.Time) string { return at.UTC().Format("15:04:05Z") }

// Tick says only that time has passed, so that a backlog ages while nothing arrives.
type Tick struct{}

// End says that observation stopped: changes that are still open age no further.
type End struct {
	// Service limits that to one service, as when one syncer's log ends before another's.
	Service string `json:"service,omitempty"`
}

// ChangesOnly says that the run tells neither of conditions nor of untimed changes, as in a recording of format version 1.
type ChangesOnly struct{}

// Label describes the run: a context, a version, or a label that the user gave.
type Label struct {
	Key   string `json:"key"`
	Value string `json:"value"`
}

// The labels that every live run has.
const (
	ContextLabel = "context"
	ServerLabel  = "server"
)

func (Tick) event()        {}
func (End) event()         {}
func (Label) event()       {}
func (ChangesOnly) event() {}
