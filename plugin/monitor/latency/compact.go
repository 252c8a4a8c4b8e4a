package latency

import (
	"math"
	"slices"
)

// Compact is a distribution that takes four bytes for each bucket in use. It is quicker to add to than a Dist and a
// fraction of its size, but even a few samples are only within accuracy. The zero Compact is empty.
type Compact struct {
	counts bucketCounts
	count  int
	max    float64
	// borrowed says that counts belongs to another distribution, and must be copied before it is changed.
	borrowed bool
}

// Count returns the number of samples.
func (c *Compact) Count() int { return c.count }

// Add takes one sample, which must not be negative.
func (c *Compact) Add(seconds float64) {
	c.own()
	c.counts.add(bucketOf(0, seconds, false))
	c.count, c.max = c.count+1, max(c.max, seconds)
}

// Merge adds another distribution's samples. An empty one only borrows them, so it is valid until the other changes.
func (c *Compact) Merge(other *Compact) {
	if c.count == 0 {
		*c = *other
		c.borrowed = true
		return
	}
	c.own()
	for _, each := range other.counts {
		c.counts.addMany(each.bucket, each.count)
	}
	c.count, c.max = c.count+other.count, max(c.max, other.max)
}

func (c *Compact) own() {
	if c.borrowed {
		c.counts, c.borrowed = slices.Clone(c.counts), false
	}
}

// Quantile returns the sample of rank ceil(q*n), and whether there is any.
func (c *Compact) Quantile(q float64) (float64, bool) {
	rank := rankOf(q, c.count)
	if rank >= c.count {
		return c.max, c.count > 0
	}
	for _, each := range c.counts {
		rank -= int(each.count)
		switch {
		case rank > 0:
		case each.bucket == 0:
			return 0, true
		default:
			return math.Min(each.bucket.seconds(), c.max), true
		}
	}
	return c.max, true
}
