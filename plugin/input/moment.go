package input

import (
	"errors"
	"time"
)

// Moment is a point in a run. The zero Moment is none. It is the value of a flag.
type Moment struct {
	text string
	// One of these is set. timeOfDay has no date.
	offset          time.Duration
	time, timeOfDay time.Time
}

// Set reads an offset from the run's start, an RFC 3339 time, or a time of day as notes give it.
func (m *Moment) Set(text string) error {
	if offset, err := time.ParseDuration(text); err == nil && offset >= 0 {
		*m = Moment{text: text, offset: offset}
	} else if at, err := time.Parse(time.RFC3339, text); err == nil {
		*m = Moment{text: text, time: at}
	} else if at, err := time.Parse("15:04:05Z07:00", text); err == nil {
		*m = Moment{text: text, timeOfDay: at}
	} else {
		return errors.New("give an offset from the start such as 90s, or a time with its zone such as 14:03:00Z or 2026-08-30T14:03:00+02:00")
	}
	return nil
}

func (m *Moment) String() string { return m.text }

// Type names the value in a flag's help.
func (*Moment) Type() string { return "WHEN" }

// IsSet reports whether it was given.
func (m *Moment) IsSet() bool { return m.text != "" }

// earlyByUpTo is how long before a run's start a time of day may lie, and still be of that day and not the next.
const earlyByUpTo = time.Hour

// in returns the time that the moment is in a run.
func (m *Moment) in(start time.Time) time.Time {
	switch {
	case !m.time.IsZero():
		return m.time
	case m.timeOfDay.IsZero():
		return start.Add(m.offset)
	}
	const day = 24 * time.Hour
	earliest := start.Add(-earlyByUpTo)
	at := earliest.Truncate(day).Add(m.timeOfDay.Sub(m.timeOfDay.Truncate(day)))
	if at.Before(earliest) {
		return at.Add(day)
	}
	return at
}
