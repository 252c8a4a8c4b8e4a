package latency

import (
	"sort"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
)

// Waits sums up untimed changes. The longest wait among them lies between AtLeast and AtMost.
type Waits struct {
	Count           int
	AtLeast, AtMost time.Duration
}

func (w Waits) plus(other Waits) Waits {
	return Waits{w.Count + other.Count, max(w.AtLeast, other.AtLeast), max(w.AtMost, other.AtMost)}
}

// Untimed holds untimed changes by their reason. It is nil while there are none.
type Untimed map[event.Reason]Waits

// Total adds up all reasons.
func (u Untimed) Total() (total Waits) {
	for _, waits := range u {
		total = total.plus(waits)
	}
	return total
}

func (u *Untimed) add(reason event.Reason, waits Waits) {
	if *u == nil {
		*u = Untimed{}
	}
	(*u)[reason] = (*u)[reason].plus(waits)
}

type untimedRecord struct {
	at     time.Time
	reason event.Reason
	Waits
}

func (c *Cell) addUntimed(r untimedRecord, retain bool) {
	c.troubles.Untimed.add(r.reason, r.Waits)
	if retain {
		c.recentUntimed = append(c.recentUntimed, r)
	}
}

func (c *Cell) untimedSince(t time.Time) []untimedRecord {
	return c.recentUntimed[sort.Search(len(c.recentUntimed), func(i int) bool { return !c.recentUntimed[i].at.Before(t) }):]
}

// AddUntimedTo adds up the untimed changes since a time. The zero time means the whole run.
func (c *Cell) AddUntimedTo(u *Untimed, since time.Time) {
	if since.IsZero() {
		for reason, waits := range c.troubles.Untimed {
			u.add(reason, waits)
		}
		return
	}
	for _, r := range c.untimedSince(since) {
		u.add(r.reason, r.Waits)
	}
}
