package source

import (
	"errors"
	"fmt"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
)

// Error is a classified failure: the state that it puts a source in, and one line with the cause and the next step.
type Error struct {
	State  event.State
	Detail string
	// Code is the HTTP status, if there was an answer.
	Code       int
	Denied     *event.Denial
	RetryAfter time.Duration
	// Since is when the failure began, if that was before it was noticed.
	Since time.Time
	// Cause is the error that this one explains, if any.
	Cause error
}

func (e *Error) Error() string { return e.Detail }
func (e *Error) Unwrap() error { return e.Cause }

// Absent returns an error that says that something does not exist.
func Absent(format string, args ...any) error {
	return &Error{State: event.Absent, Detail: fmt.Sprintf(format, args...)}
}

// Expected is for something that must exist, such as a target that the user named. It turns Absent, which is
// no failure, into Unreachable, and leaves other errors as they are.
func Expected(err error) error {
	if Is(err, event.Absent) {
		return errors.New(err.Error())
	}
	return err
}

// Explain returns any error as an *Error.
func Explain(err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok {
		return e
	}
	return &Error{State: event.Unreachable, Detail: err.Error(), Cause: err}
}

// Is reports whether err puts a source in the given state.
func Is(err error, state event.State) bool { return err != nil && Explain(err).State == state }
