package audit

import (
	"maps"
	"time"
)

// longestRequest is well above an API server's timeout of one minute.
const longestRequest = 2 * time.Minute

// unfinished counts the requests in one log that were received, and whose end it lacks.
type unfinished struct {
	// open holds when each request was received, by its requestID.
	open           map[uint64]time.Time
	now, lastSweep time.Time
	count          int
}

func (u *unfinished) take(e *entry) {
	if e.At.After(u.now) {
		u.now = e.At
	}
	switch {
	case e.stage != received:
		delete(u.open, e.requestID)
	case u.now.Sub(e.At) < time.Second: // in a log that is newest first, its end has come already
		if u.open == nil {
			u.open = map[uint64]time.Time{}
		}
		if len(u.open) < mostRemembered {
			u.open[e.requestID] = e.At
		}
	}
	if u.now.Sub(u.lastSweep) > longestRequest {
		u.sweep()
	}
}

// sweep counts and forgets the requests that can no longer end.
func (u *unfinished) sweep() {
	before := len(u.open)
	maps.DeleteFunc(u.open, func(_ uint64, at time.Time) bool { return u.now.Sub(at) > longestRequest })
	u.count += before - len(u.open)
	u.lastSweep = u.now
}
