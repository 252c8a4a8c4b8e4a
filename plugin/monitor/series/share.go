package series

import (
	"slices"
	"time"
)

// foundTogetherWithin is the most by which the first scrapes of replicas differ if they were found together.
// A replica that is first scraped later than that may be the replacement of another.
const foundTogetherWithin = time.Second

// Shares gives, for each target, the part of a window for which it ran. Weighted by that, rates can be added up:
// a pod that answered 100 requests a second and the pod that replaced it make 100, not 200.
// A target that is not in the map ran throughout.
type Shares map[*Target]float64

// SharesOf returns the targets' shares of the time since. Time in which no replica of a component
// was measured, as between one pod's last scrape and the next one's first, is left out and not taken for idle.
func SharesOf(targets []*Target, since time.Time) Shares {
	var run period
	groups := map[string][]*Target{}
	for _, t := range targets {
		if !t.Saved {
			run = run.extendedBy(period{t.first, t.At})
			groups[t.Group] = append(groups[t.Group], t)
		}
	}
	shares := Shares{}
	for _, replicas := range groups {
		var extent period
		var measured []period
		lifetimes := make([]period, len(replicas))
		for i, t := range replicas {
			lifetimes[i] = t.lifetime(replicas, run).since(since)
			extent = extent.extendedBy(lifetimes[i])
			if t.Scrapes > 1 {
				measured = append(measured, lifetimes[i])
			}
		}
		whole := run.since(since).length() - (extent.length() - lengthOfUnion(measured))
		for i, t := range replicas {
			if whole > 0 {
				shares[t] = min(1, float64(lifetimes[i].length())/float64(whole))
			}
		}
	}
	return shares
}

// Weigh returns a reading that counts by its target's share once it is added to that of another target.
func (s Shares) Weigh(r Reading) Reading {
	if share, ok := s[r.target]; ok {
		r.weightedRate = r.Rate.Value * share
	}
	return r
}

// lifetime returns the part of a run in which the target ran. That starts with the run, even if the target was found later,
// unless its process started during the run or it may replace a replica that has gone. Failed scrapes do not end it.
func (t *Target) lifetime(replicas []*Target, run period) period {
	mayReplace := func(other *Target) bool { return other.Gone && t.first.Sub(other.first) > foundTogetherWithin }
	lifetime := run
	if t.started.After(run.from) || slices.ContainsFunc(replicas, mayReplace) {
		lifetime.from = t.first
	}
	if t.Gone {
		lifetime.to = t.At
	}
	return lifetime
}

type period struct{ from, to time.Time }

func (p period) length() time.Duration { return p.to.Sub(p.from) }

func (p period) since(t time.Time) period { return period{latest(p.from, t), latest(p.to, t)} }

// extendedBy returns the shortest period that holds both. The zero period holds nothing.
func (p period) extendedBy(other period) period {
	if p.from.IsZero() || other.from.Before(p.from) {
		p.from = other.from
	}
	return period{p.from, latest(p.to, other.to)}
}

func lengthOfUnion(periods []period) (length time.Duration) {
	slices.SortFunc(periods, func(a, b period) int { return a.from.Compare(b.from) })
	var end time.Time
	for _, p := range periods {
		length += p.since(end).length()
		end = latest(end, p.to)
	}
	return length
}
