// Package recording saves a run's events and plays them back. docs/recording.md gives the format.
package recording

import (
	"reflect"

	"github.com/go-json-experiment/json"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
)

// Signature starts the first line of a recording, once it is decompressed.
const Signature = `{"format":"kubectl-kcp-metrics recording"`

const (
	version = 2
	// LargestRecord is the most bytes that one line may have.
	LargestRecord = 64 << 20
	// window is how far back compression looks: far enough to find the scrape before.
	window = 8 << 20
)

// The kinds of record that are not a JSON object: the frequent ones, and a piece of a scrape's text.
const (
	kindStarted = "started"
	kindEnded   = "ended"
	kindStaged  = "staged"
	kindText    = "text"
)

// extras are the rare members of a started or ended record. They follow the others as one object.
type extras struct {
	More     int          `json:"more,omitzero"`
	PickedUp bool         `json:"picked_up,omitzero"`
	Provider string       `json:"provider,omitzero"`
	Reason   event.Reason `json:"reason,omitzero"`
	// AtLeast and AtMost are in microseconds.
	AtLeast int64 `json:"at_least,omitzero"`
	AtMost  int64 `json:"at_most,omitzero"`
}

// noExtras keeps their place in a record that has further members.
const noExtras = "{}"

// kind is an event that is saved as a JSON object.
type kind struct {
	name   string
	of     reflect.Type
	decode func(object string) (event.Event, error)
}

func kindOf[E event.Event](name string) kind {
	return kind{name, reflect.TypeFor[E](), func(object string) (event.Event, error) {
		var e E
		err := json.Unmarshal([]byte(object), &e)
		return e, err
	}}
}

var kinds = []kind{
	kindOf[event.Tick]("tick"),
	kindOf[event.Objects]("objects"),
	kindOf[event.Condition]("condition"),
	kindOf[event.Unanswered]("unanswered"),
	kindOf[event.WithoutStages]("without_stages"),
	kindOf[event.Failed]("failed"),
	kindOf[event.FailedPasses]("failed_passes"),
	kindOf[event.Retried]("retried"),
	kindOf[event.Workspace]("workspace"),
	kindOf[event.Path]("path"),
	kindOf[event.Scrape]("scrape"),
	kindOf[event.Histogram]("histogram"),
	kindOf[event.Health]("health"),
	kindOf[event.Delay]("delay"),
	kindOf[event.Note]("note"),
	kindOf[event.Label]("label"),
	kindOf[event.Inventory[event.Pod]]("pods"),
	kindOf[event.Inventory[event.Node]]("nodes"),
	kindOf[event.Inventory[event.Namespace]]("namespaces"),
	kindOf[event.Agent]("agent"),
	kindOf[event.AgentStarted]("agent_started"),
	kindOf[event.Disabled]("disabled"),
	kindOf[event.AgentError]("agent_error"),
	kindOf[event.Unsettled]("unsettled"),
	kindOf[event.Settled]("settled"),
	kindOf[event.LifecycleSight]("lifecycle_sight"),
	kindOf[event.StepBegan]("step_began"),
	kindOf[event.StepSent]("step_sent"),
	kindOf[event.End]("end"),
}
