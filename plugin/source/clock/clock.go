// Package clock is the one clock that times both sides of a sync.
package clock

import (
	"context"
	"fmt"
	"sync"
	"time"
)

const (
	heartbeat = 250 * time.Millisecond
	// longestBlink is the longest that the process may stand still before its stamps are distrusted.
	longestBlink = 1500 * time.Millisecond
)

// PauseError says that the process stood still, so whatever it sees next may be old.
type PauseError struct {
	From   time.Time
	Length time.Duration
}

func (e *PauseError) Error() string {
	return fmt.Sprintf("this process was suspended, or its clock jumped, for %s", e.Length.Round(time.Second))
}

// Clock runs evenly from the wall time of its start, whatever the wall clock does later.
type Clock struct {
	read  func() (wall time.Time, elapsed time.Duration)
	start time.Time

	mu          sync.Mutex
	lastWall    time.Time
	lastElapsed time.Duration
	awake       context.Context
	pause       context.CancelCauseFunc
}

// New returns a clock on the system's time. It beats until ctx ends, to notice pauses.
func New(ctx context.Context) *Clock {
	origin := time.Now()
	c := From(func() (time.Time, time.Duration) {
		now := time.Now()
		return now.Round(0), now.Sub(origin)
	})
	go func() {
		for Sleep(ctx, heartbeat) {
			c.Now()
		}
	}()
	return c
}

// From returns a clock on the given wall and monotonic readings.
func From(read func() (wall time.Time, elapsed time.Duration)) *Clock {
	c := &Clock{read: read}
	c.lastWall, c.lastElapsed = read()
	c.start = c.lastWall.Add(-c.lastElapsed)
	c.awake, c.pause = context.WithCancelCause(context.Background())
	return c
}

// Now returns the time, in the whole microseconds that a recording keeps.
func (c *Clock) Now() time.Time {
	now, _ := c.Stamp()
	return now
}

// Stamp returns the time, and a context that ends with a *PauseError at the next pause.
func (c *Clock) Stamp() (time.Time, context.Context) {
	c.mu.Lock()
	defer c.mu.Unlock()
	wall, elapsed := c.read()
	// A stopped process shows in the monotonic clock; a sleeping machine, in the wall clock alone.
	if gap := max(elapsed-c.lastElapsed, wall.Sub(c.lastWall)); gap > longestBlink {
		c.pause(&PauseError{From: c.at(c.lastElapsed), Length: gap})
		c.awake, c.pause = context.WithCancelCause(context.Background())
	}
	c.lastWall, c.lastElapsed = wall, elapsed
	return c.at(elapsed), c.awake
}

func (c *Clock) at(elapsed time.Duration) time.Time {
	return c.start.Add(elapsed).Truncate(time.Microsecond)
}

// Sleep waits, and reports whether ctx is still alive.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err() == nil
}
