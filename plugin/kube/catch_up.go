package kube

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source/clock"
)

// This file decides when a watch is up to date, so that its events can be timed.

const (
	// shortestReplay and longestReplay bound how long a server is given to begin a replay.
	shortestReplay = 100 * time.Millisecond
	longestReplay  = time.Second
	// replayPause is the longest pause between two events of one replay.
	replayPause = 20 * time.Millisecond
	// superviseEvery is how often a timed watch looks at its link.
	superviseEvery = 200 * time.Millisecond
)

// replay is the burst with which a new watch begins. Nothing marks its end, so that is told by time.
type replay struct {
	reason event.Reason
	// Its events happened since from. They arrive before until, which a steady burst can move up to limit.
	from, until, limit time.Time
}

// afterList is the replay of what happened while a list was under way.
func afterList(asked, now time.Time, reason event.Reason) replay {
	until := now.Add(min(now.Sub(asked), longestReplay))
	return replay{reason: reason, from: asked, until: until, limit: until}
}

// afterBreak is the replay of what happened since a watch broke. A server replays much faster than things happened.
func afterBreak(broke, now time.Time) replay {
	gap := now.Sub(broke)
	until := now.Add(min(max(gap/10, shortestReplay), longestReplay))
	return replay{reason: event.InGap, from: broke, until: until, limit: until.Add(gap / 2)}
}

func (r *replay) includes(now time.Time) bool { return now.Before(r.until) }

func (r *replay) extend(now time.Time) {
	if next := now.Add(replayPause); next.After(r.until) && next.Before(r.limit) {
		r.until = next
	}
}

// supervise tells the handler and the report when an open watch has caught up, and when its events are held up.
func (s *Stream) supervise(ctx, awake context.Context, opened time.Time, skew time.Duration) {
	var told linkStatus
	for pause := time.Duration(0); clock.Sleep(ctx, pause); {
		now := s.Clock.Now()
		if awake.Err() != nil {
			return // it is this process that stood still, and not the link
		}
		status := s.link.status(now)
		if differs(status.roundTrip, told.roundTrip) || differs(status.jitter, told.jitter) {
			told = status
			s.Measured(status.roundTrip, status.jitter)
		}
		pause = s.review(now, opened, status.heldSince, skew)
		if pause == 0 && s.link == nil {
			return
		}
		pause = min(cmp.Or(pause, superviseEvery), superviseEvery)
	}
}

// differs reports whether a measured time is worth telling again.
func differs(now, told time.Duration) bool {
	return told == 0 && now > 0 || (now-told).Abs() > told/4+2*time.Millisecond
}

// review returns how much longer the replay lasts.
func (s *Stream) review(now, opened, heldSince time.Time, skew time.Duration) time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case !heldSince.IsZero():
		if s.lostSince.IsZero() {
			s.lose(heldSince)
		}
		if now.Sub(s.lostSince) > noticeable && (s.isUp || now.Sub(opened) > noticeable) {
			s.reportFailure(fmt.Errorf("events from %s are held up: the network is stuck or too slow for them, or that server has stopped", s.Endpoint.Host()))
		}
	case s.replay.includes(now):
		return s.replay.until.Sub(now)
	default:
		if !s.lostSince.IsZero() {
			s.lostSince = time.Time{}
			s.Handler.CaughtUp(skew)
		}
		if !s.isUp {
			s.isUp = true
			s.Report(nil)
		}
	}
	return 0
}
