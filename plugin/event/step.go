package event

// A bench is a series of steps. Each sends writes at one rate, and waits for them to land before the next begins.

// StepBegan opens a step, which lasts until the next one does.
type StepBegan struct {
	// Step names it: by its number, or by what it does.
	Step string `json:"step"`
	// Rate is the writes a second that were asked for. It is 0 for making the objects, which is not measured.
	Rate float64 `json:"rate"`
	// Prefix starts the name of every object that the bench has made. It is empty if no sync is measured.
	Prefix string `json:"prefix,omitempty"`
	// Condition is what must be true for the step to have held, such as down_p99<1s.
	Condition string `json:"condition,omitempty"`
	// Searches says that the rates are chosen to find the highest that holds.
	Searches bool `json:"searches,omitempty"`
}

// StepSent says that each of the step's writes has been answered or given up.
type StepSent struct {
	// Planned is the sum of Accepted, Failed and Unsent, unless the step was interrupted.
	Planned  int `json:"planned"`
	Accepted int `json:"accepted"`
	Failed   int `json:"failed,omitzero"`
	// Unsent writes were left out, as too many others were still unanswered.
	Unsent int `json:"unsent,omitzero"`
	// Late writes were accepted, but over a second after their planned start.
	Late int `json:"late,omitzero"`
	// Seconds is how long the sending took, and never less than was planned.
	Seconds float64 `json:"seconds"`
	// RequestP50 and RequestP99 are in seconds, from a write's planned start until its answer.
	RequestP50 float64 `json:"request_p50"`
	RequestP99 float64 `json:"request_p99"`
	// Failure is the HTTP status of the first write that failed. Its message is left out, as that may quote a value.
	Failure string `json:"failure,omitempty"`
	// Cause is the finding that best explained any trouble at the time.
	Cause string `json:"cause,omitempty"`
}

func (StepBegan) event() {}
func (StepSent) event()  {}
