package match

import "slices"

// This file bounds the memory of an object that keeps changing while nothing lands.

// mostOpen is the number of changes that one direction of one object keeps with their fields. Older ones are folded together.
const mostOpen = 64

// backlog holds the starts of folded changes: closely enough to time each within half a percent.
type backlog struct {
	batches []batch
	// timed counts the changes in the batches, and untimed those whose start was not seen.
	timed, untimed int32
}

// batch is some changes that began at about the same time.
type batch struct {
	first instant
	// spread is the milliseconds from the first start to the last.
	spread, count uint32
}

func (b batch) last() instant { return b.first + instant(b.spread)*millisecond }

func (b batch) middle() instant { return (b.first + b.last()) / 2 }

func (b *backlog) count() int { return int(b.timed) + int(b.untimed) }

func (b *backlog) add(start Moment) {
	if !start.exact() {
		b.untimed++
		return
	}
	if len(b.batches) == cap(b.batches) {
		b.compact(start.latest)
	}
	b.batches = append(b.batches, batch{first: start.latest, count: 1})
	b.timed++
}

// compact joins the batches whose spread is within 1% of their age. Their number then grows with the logarithm of the wait.
func (b *backlog) compact(now instant) {
	joined := b.batches[:0]
	for _, next := range b.batches {
		i := len(joined) - 1
		if i < 0 || next.last()-joined[i].first > (now-next.last())/100 {
			joined = append(joined, next)
			continue
		}
		joined[i].spread = shorten(uint64(max(0, next.last()-joined[i].first) / millisecond))
		joined[i].count += next.count
	}
	// With a quarter to spare, the cost of compacting is spread evenly over the changes.
	b.batches = slices.Grow(joined, len(joined)/4)
}

// fold makes a change stand for the next one too.
func (c *change) fold(next *change) {
	c.edits = combined(c.edits, next.edits)
	c.later.add(next.start)
	c.metadataOnly = c.metadataOnly && next.metadataOnly
	c.later.batches = append(c.later.batches, next.later.batches...)
	c.later.timed += next.later.timed
	c.later.untimed += next.later.untimed
}
