package synclog

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net/url"
	"strconv"
	"strings"
	"time"
)

const (
	// measureEvery is how long a measurement of a node's clock is good for. It is repeated when the log is next opened.
	measureEvery = 10 * time.Minute
	// offsetMargin is added to a correction, so that a clock that runs a little fast does not need one for each line.
	offsetMargin = 5 * time.Millisecond
)

// nodeClock relates the clock of a pod's node, which stamps its log, to the plugin's.
type nodeClock struct {
	// offset is how far the node's clock is ahead.
	offset   time.Duration
	measured time.Time
	// awaitsLine says that the log has no recent line to measure by. So the next one is seen as it is written.
	awaitsLine bool
}

// measureClock finds the node's clock to about a second. The Date header cannot tell it: that is the API server's.
// But the kubelet applies sinceSeconds by its own clock, so the least value that returns the last line is that line's age.
// If a request fails, the offset stays as it is.
func (s *stream) measureClock(ctx context.Context) {
	if s.env.Clock.Now().Sub(s.clock.measured) < measureEvery {
		return
	}
	// The last line is older than tooShort seconds, and no older than enough.
	tooShort, enough := 0, int(lookBack.Seconds())
	var least, most time.Duration
	var last time.Time
	for seconds := enough; ; seconds = nextAge(tooShort, enough) {
		asked := s.env.Clock.Now()
		stamp, err := s.lastStamp(ctx, seconds)
		answered, age := s.env.Clock.Now(), time.Duration(seconds)*time.Second
		switch {
		case err != nil:
			return
		case stamp.IsZero() && last.IsZero():
			s.clock.awaitsLine = s.log.Last.IsZero()
			return
		case stamp.IsZero():
			tooShort, least = seconds, max(least, last.Add(age).Sub(answered))
		case last.IsZero():
			last, least, most = stamp, stamp.Sub(answered), stamp.Add(age).Sub(asked)
		default:
			last, enough = stamp, seconds
			least, most = max(least, stamp.Sub(answered)), min(most, stamp.Add(age).Sub(asked))
		}
		if enough-tooShort <= 1 {
			break
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.clock.measured, s.clock.awaitsLine = s.env.Clock.Now(), false
	if s.clock.offset < least || s.clock.offset > most {
		s.setOffset(least) // too low an offset is corrected by the lines that follow
	}
}

// nextAge halves the range, but tries one second first, which settles it for a busy log.
func nextAge(tooShort, enough int) int {
	if tooShort == 0 {
		return 1
	}
	return (tooShort + enough) / 2
}

// lastStamp returns the kubelet's stamp of the log's last line, or the zero time if that is older than some seconds.
func (s *stream) lastStamp(ctx context.Context, seconds int) (time.Time, error) {
	ctx, cancel := context.WithTimeout(ctx, s.log.Server.Timeout())
	defer cancel()
	query := url.Values{"tailLines": {"1"}, "sinceSeconds": {strconv.Itoa(seconds)}}
	in, err := s.log.Open(ctx, query)
	if err != nil {
		return time.Time{}, err
	}
	defer in.Close()
	stamp, err := bufio.NewReader(in).ReadSlice(' ')
	if len(stamp) == 0 && errors.Is(err, io.EOF) {
		return time.Time{}, nil
	}
	return time.Parse(time.RFC3339Nano, strings.TrimSpace(string(stamp)))
}

// correctClock takes the stamp of a line that has just arrived. No line arrives before it is written.
func (s *stream) correctClock(stamp, arrived time.Time) {
	least := stamp.Sub(arrived)
	if s.clock.awaitsLine || least > s.clock.offset {
		s.clock.awaitsLine = false
		s.setOffset(least + offsetMargin)
	}
}

// setOffset also moves what is open, so that the time between any two lines stays as the log has it.
func (s *stream) setOffset(offset time.Duration) {
	offset = offset.Truncate(time.Microsecond) // as fine as a recording
	for _, syncer := range s.matcher.syncers {
		syncer.shift(&s.clock, s.clock.offset-offset)
	}
	s.clock.offset = offset
}

// shift moves the times that came from one node's clock.
func (s *syncTarget) shift(clock *nodeClock, by time.Duration) {
	if s.lastClock == clock {
		s.now, s.swept = s.now.Add(by), s.swept.Add(by)
		if !s.restartedAt.IsZero() {
			s.restartedAt = s.restartedAt.Add(by)
		}
	}
	for _, it := range s.items {
		if it.clock == clock {
			it.began, it.touched = it.began.Add(by), it.touched.Add(by)
		}
		for _, c := range []*change{it.queued, it.running} {
			if c == nil || c.clock != clock {
				continue
			}
			c.start = c.start.Add(by)
			if c.ID != 0 {
				s.sink(c.start, c.Started)
			}
		}
	}
}
