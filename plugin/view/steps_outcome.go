package view

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/kcp-metrics/kubectl-kcp-metrics/format"
)

// This file decides whether a step of a bench has held.

// DefaultCondition is what a step must meet unless it is told otherwise.
const DefaultCondition = "down_p99<1s"

const stepHeld, stepUnknown, stepOverloaded = "held", "unknown", "overloaded"

// stepStates holds them from the best to the worst.
var stepStates = []string{stepHeld, stepUnknown, stepOverloaded}

// stepCondition is an upper limit on a column of steps.
type stepCondition struct {
	column[stepRow]
	bound   float64
	orEqual bool
}

var conditionSyntax = regexp.MustCompile(`^\s*([\w-]+)\s*<(=?)\s*(\S+)\s*$`)

// CheckCondition returns why text is no condition for a step, or nil.
func CheckCondition(text string) error {
	_, err := parseCondition(text)
	return err
}

func parseCondition(text string) (c stepCondition, err error) {
	match := conditionSyntax.FindStringSubmatch(text)
	if match == nil {
		return c, fmt.Errorf("%q is not COLUMN<BOUND; say what must hold, as in '%s', in quotes", text, DefaultCondition)
	}
	i := slices.IndexFunc(stepMeasures, func(c column[stepRow]) bool { return format.Find([]format.Column{c.Column}, match[1]) == 0 })
	if i < 0 {
		return c, fmt.Errorf("steps has no column %q of numbers; use one such as down_p50, down_p99, down_max, request_p99, peak_backlog or cpu", match[1])
	}
	c.column, c.orEqual = stepMeasures[i], match[2] != ""
	c.bound, err = c.Unit.Parse(match[3])
	return c, err
}

func (c stepCondition) allows(value float64) bool {
	return value < c.bound || c.orEqual && value == c.bound
}

// outcome returns the step's state and, unless it has held, why.
func (r *stepRow) outcome() (state, why string) {
	if state, why := r.sendingOutcome(); state != stepHeld || r.Prefix == "" {
		return state, why
	}
	condition, err := parseCondition(r.Condition)
	if err != nil {
		return stepUnknown, "its condition cannot be read: " + err.Error()
	}
	value, troubles := condition.of(r), r.sync.troubles
	// A wait counts against the condition if that is on a latency, and otherwise only once it is a stall.
	tooLong := func(seconds float64) bool {
		return condition.Quantile > 0 && !condition.allows(seconds) || condition.Quantile == 0 && seconds >= stalledAfter
	}
	switch {
	case value.Known() && !condition.allows(value.Number):
		return stepOverloaded, fmt.Sprintf("%s was %s", condition.Name, value.Display(condition.Unit))
	case r.sync.pending > 0 && tooLong(r.sync.oldest.Number):
		return stepOverloaded, fmt.Sprintf("%s had not arrived after %s", counted(r.sync.pending, "change"), r.sync.oldest.Display(format.Seconds))
	case troubles.Dropped > 0:
		return stepOverloaded, counted(troubles.Dropped, "change") + " never arrived"
	case r.sync.pending > 0:
		return stepUnknown, counted(r.sync.pending, "change") + " had yet to arrive"
	case r.seen < r.Sent.Accepted:
		return stepUnknown, fmt.Sprintf("only %d of %d writes were seen to be synced", r.seen, r.Sent.Accepted)
	case tooLong(troubles.Untimed.Total().AtMost.Seconds()):
		return stepUnknown, "an untimed change may have waited " + format.Seconds.Format(troubles.Untimed.Total().AtMost.Seconds())
	case !value.Known():
		return stepUnknown, condition.Name + " was not measured"
	}
	return stepHeld, ""
}

// sendingOutcome is outcome, for whether the writes were sent as asked.
func (r *stepRow) sendingOutcome() (state, why string) {
	sent := r.Sent
	switch {
	case sent == nil || sent.Accepted+sent.Failed+sent.Unsent < sent.Planned:
		return stepUnknown, "it was not sent to its end"
	case sent.Failed > 0:
		return stepOverloaded, fmt.Sprintf("%d of %d writes failed (%s)", sent.Failed, sent.Planned, sent.Failure)
	case sent.Unsent > 0 || sent.Late > sent.Planned/100:
		return stepOverloaded, fmt.Sprintf("%d of %d writes were not accepted within a second of their time", sent.Late+sent.Unsent, sent.Planned)
	}
	if planned := float64(sent.Planned) / r.Rate; sent.Seconds-planned > max(0.02*planned, 0.25) {
		return stepOverloaded, fmt.Sprintf("this process could send only %s writes a second", format.PerSecond.Format(float64(sent.Accepted)/sent.Seconds))
	}
	return stepHeld, ""
}
