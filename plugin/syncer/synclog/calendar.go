package synclog

import "time"

// calendar gives klog's dates the year that they lack. They lack a zone too, and are read as UTC.
type calendar struct {
	// now places the first date: it is the latest such day that is not in the future.
	now time.Time

	month, day int
	start      time.Time
	// leapt is a year in which a February 29 was seen that the guessed year does not have.
	leapt int
}

// midnight returns the start of a day. After the first, it is the one nearest to the day before.
func (c *calendar) midnight(month, day int) time.Time {
	if month == c.month && day == c.day && !c.start.IsZero() {
		return c.start
	}
	horizon := c.start.AddDate(0, 6, 0)
	if c.start.IsZero() {
		horizon = c.now.AddDate(0, 0, 1)
	}
	start := time.Date(horizon.Year(), time.Month(month), day, 0, 0, 0, 0, time.UTC)
	if start.After(horizon) {
		start = time.Date(horizon.Year()-1, time.Month(month), day, 0, 0, 0, 0, time.UTC)
	}
	switch {
	case month == 2 && start.Month() == time.March:
		c.leapt = start.Year()
	case month > 2 && start.Year() == c.leapt:
		start = start.AddDate(0, 0, 1)
	}
	c.month, c.day, c.start = month, day, start
	return start
}
