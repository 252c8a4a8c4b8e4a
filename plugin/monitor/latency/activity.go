package latency

import "time"

// Activity sums up the changes that ended in some time, without the cost of their distribution.
type Activity struct {
	// Landed counts those that gave a sample, and Ended all of them.
	Landed, Ended int
	// Slowest is the longest latency among the samples, in seconds.
	Slowest float64
}

// Add sums other into a.
func (a *Activity) Add(other Activity) {
	*a = Activity{a.Landed + other.Landed, a.Ended + other.Ended, max(a.Slowest, other.Slowest)}
}

// Activity returns what happened since a time. The zero time means the whole run.
func (c *Cell) Activity(since time.Time) (a Activity) {
	if since.IsZero() {
		landed := c.samples.Latency.Count()
		return Activity{landed, landed + c.troubles.Dropped + c.troubles.Untimed.Total().Count, c.samples.Latency.max}
	}
	for _, r := range c.since(since) {
		switch r.kind {
		case landed, landedWithWait:
			a.Add(Activity{r.count(), r.count(), r.seconds})
		case dropped:
			a.Ended += r.count()
		}
	}
	for _, r := range c.untimedSince(since) {
		a.Ended += r.Count
	}
	return a
}
