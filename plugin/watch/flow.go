package watch

import (
	"slices"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
)

// instant is a time in microseconds; 0 is never. It is a third of the size of a time.Time.
type instant int64

func instantOf(t time.Time) instant { return instant(t.UnixMicro()) }

func (i instant) time() time.Time { return time.UnixMicro(int64(i)) }

const (
	millisecond instant = 1000
	// raceWindow is how far one watch may run ahead of the other, for a landing to be seen before its change.
	raceWindow = 5000 * millisecond
	// guessWindow is the same for a rewritten field, where only the timing ties the two together.
	guessWindow = 250 * millisecond
	// grace is how long a change that seems unable to land is kept, in case its write is under way.
	grace = 2000 * millisecond
)

// moment is when something was seen. A late one may have happened well before.
type moment struct {
	at   instant
	late bool
}

// change is a change that has not landed.
type change struct {
	op      event.Op
	start   moment
	touched []touch
	// before is the sum of the origin's fields without this change, or 0.
	before uint64
	// quiet changes are timed if they land, and are never pending.
	quiet bool
	// id is not 0 while the change is shown as pending.
	id uint64
	// named says that it was shown with the name of its copy.
	named bool
}

// flow is the changes of one object on their way in one direction, oldest first.
type flow struct {
	open []*change
	// doomed is when the changes that were open then lost their way to land.
	doomed moment
	// early holds the paths at which the other side changed with no change to explain it.
	early   []uint32
	earlyAt instant
	// unclaimed says that this landed nothing.
	unclaimed bool
	// undone says that the changes are doomed because the origin is back at what the other side has.
	undone bool
}

// holds reports whether the other side has the values that a change set.
func holds(other fields, touched []touch) bool {
	return !slices.ContainsFunc(touched, func(t touch) bool { return !other.get(t.path).same(t.value) })
}

// arrivedFirst reports whether the other side was seen to take a change just before the change itself was.
func (f *flow) arrivedFirst(c *change, other fields) bool {
	age := c.start.at - f.earlyAt
	isEarly := func(t touch) bool { return slices.Contains(f.early, t.path) }
	if age > raceWindow || !slices.ContainsFunc(c.touched, isEarly) {
		return false
	}
	if !c.quiet && holds(other, c.touched) {
		return true
	}
	return f.unclaimed && age < guessWindow && !slices.ContainsFunc(c.touched, func(t touch) bool {
		value := other.get(t.path)
		return !value.same(t.value) && (!isEarly(t) || value.same(t.was))
	})
}

// settled reports whether the open changes, taken together, leave nothing to sync.
func (f *flow) settled(origin, other fields) bool {
	if f.open[0].before == origin.sum() {
		return true
	}
	for _, c := range slices.Backward(f.open) {
		if c.op == event.Create || c.op == event.Delete {
			return false
		}
		if !c.quiet && slices.ContainsFunc(c.touched, func(t touch) bool { return !other.get(t.path).same(origin.get(t.path)) }) {
			return false
		}
	}
	return true
}

// landed returns how many of the open changes the other side holds, now that it has changed by moved.
// born says that it has only just come to be.
//
// A field that took the very value which a change set proves that change, and so all before it.
// Later ones count as landed for as long as the other side agrees with them too. A field that
// took a value which the origin never had is being rewritten, and agrees with any change to it.
func (f *flow) landed(other fields, moved []touch, born bool) (count int, unexplained []uint32) {
	open := f.open
	if i := slices.IndexFunc(open, func(c *change) bool { return c.op == event.Delete }); i >= 0 {
		open = open[:i]
	}
	if born && len(open) > 0 && open[0].op == event.Create {
		count = 1
	}
	var rewritten []uint32
	for _, m := range moved {
		proves, foreign := explain(open, m, born)
		if count = max(count, proves); proves == 0 {
			unexplained = append(unexplained, m.path)
		}
		if foreign {
			rewritten = append(rewritten, m.path)
		}
	}
	stirred := count > 0 || born
	var unmet []uint32
	for i := count; i < len(open); i++ {
		c := open[i]
		hit := slices.ContainsFunc(c.touched, func(t touch) bool { return slices.Contains(rewritten, t.path) })
		if stirred = stirred || hit; c.quiet && !hit {
			continue
		}
		for _, t := range c.touched {
			unmet = slices.DeleteFunc(unmet, func(path uint32) bool { return path == t.path })
			if !c.quiet && !other.get(t.path).same(t.value) && !slices.Contains(rewritten, t.path) {
				unmet = append(unmet, t.path)
			}
		}
		if stirred && len(unmet) == 0 {
			count = i + 1
		}
	}
	return count, unexplained
}

// explain returns how many changes a moved field proves, or else whether its value is foreign to the origin.
func explain(open []*change, moved touch, born bool) (proves int, foreign bool) {
	first := true
	for i, c := range open {
		for _, t := range c.touched {
			switch {
			case t.path != moved.path:
			case c.quiet:
				return 0, true
			case first && t.was.same(moved.value):
				return 0, false // it is only catching up with what came before
			case t.value.same(moved.value):
				return i + 1, false
			case first:
				// A new copy has defaults, which say nothing of a field that the origin did not have.
				first, foreign = false, !born || t.was != absent
			}
		}
	}
	return 0, foreign
}

// noteEarly remembers moves of the other side whose change may be about to be seen.
func (f *flow) noteEarly(at instant, paths []uint32, unclaimed bool) {
	if at-f.earlyAt > raceWindow {
		f.early = nil
	}
	if len(paths) == 0 {
		return
	}
	for _, path := range paths {
		if !slices.Contains(f.early, path) {
			f.early = append(f.early[max(0, len(f.early)-255):], path)
		}
	}
	f.earlyAt, f.unclaimed = at, unclaimed
}
