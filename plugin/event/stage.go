package event

import (
	"slices"
	"time"
)

// Stage is a part of the time that a tenant waits for a change. docs/speed.md defines each.
type Stage uint8

// The stages, in the order in which a change passes them.
const (
	StagePickup Stage = iota
	StageCopy
	StageProvider
	StageStatus
	StageCleanup
	StageTotal
	// StageCount is the number of stages.
	StageCount
)

var stageNames = [StageCount]string{"pickup", "copy", "provider", "status", "cleanup", "total"}

func (s Stage) String() string { return stageNames[s] }

// StageNamed returns the stage of that name, and whether there is one.
func StageNamed(name string) (Stage, bool) {
	i := slices.Index(stageNames[:], name)
	return Stage(max(i, 0)), i >= 0 //nolint:gosec // it is in range
}

// StageTimes are the samples that come with the end of a change. 0 is no sample.
type StageTimes struct {
	// Copy is the part of a create after its pickup.
	Copy time.Duration
	// Provider and Total come with a status, and are of the create or update that it answers.
	Provider, Total time.Duration
}

// Staged gives the time of a stage that no Started and Ended tell.
type Staged struct {
	Scope
	Stage Stage
	// Took is 0 if nothing is known of it.
	Took time.Duration
	// Untimed says that the stage gave no sample, and that Took is the least that it lasted.
	Untimed bool
	// ID is that of the pending create, for a pickup.
	ID uint64
}

// Unanswered says that a provider has owed a copy a status since the event's time. In place, it says
// that an object has had no status since it was made, and that its kind cannot be pending.
type Unanswered struct {
	Scope
	// Name is as in Started.
	Name string `json:"name"`
	// Over takes that back.
	Over bool `json:"over,omitempty"`
}

// WithoutStages says that the input holds no Staged, Unanswered or StageTimes, as in a recording of an older release.
type WithoutStages struct{}

func (Staged) event()        {}
func (Unanswered) event()    {}
func (WithoutStages) event() {}
