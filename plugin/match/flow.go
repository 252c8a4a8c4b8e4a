package match

import (
	"slices"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
)

// flow is the changes of one object on their way in one direction, oldest first.
type flow struct {
	open []*change
	// early is what the syncer wrote on the other side with no change to explain it, or nil.
	early *earlyWrite
}

// earlyWrite is what a syncer wrote before any change that explains it was seen, as the two watches race.
type earlyWrite struct {
	edits []edit
	at    Moment
	// landedOthers says that the write has landed a change already, and these edits are what is left of it.
	landedOthers bool
}

// write is what one event changed on the side that a flow leads to.
type write struct {
	edits  []edit
	result fields
	by     writer
	// creates says that the object was not there before.
	creates bool
}

// landedBy returns how many of some open changes a write lands, and the edits that none of them explains.
//
// A field that takes the value which a change set proves that change, and so all before it. Later ones land
// too for as long as the result agrees with them. A field to which the syncer gives a value that the origin
// never had is being rewritten, as by a webhook, and agrees with any change to it.
func landedBy(w write, open []*change) (count int, unexplained []edit) {
	if w.creates && len(open) > 0 && open[0].op == event.Create {
		count = 1
	}
	var rewritten []edit
	for _, e := range w.edits {
		proves, isRewritten := explain(open, e, w)
		count = max(count, proves)
		if isRewritten {
			rewritten = append(rewritten, e)
		}
		if proves == 0 || isRewritten {
			unexplained = append(unexplained, e)
		}
	}
	isRewritten := func(e edit) bool { return touches(rewritten, e.path) }
	evidence := count > 0 || w.creates
	var missing []path
	for i := count; i < len(open); i++ {
		c := open[i]
		hit := slices.ContainsFunc(c.edits, isRewritten)
		evidence = evidence || slices.ContainsFunc(c.edits, func(e edit) bool { return touches(w.edits, e.path) })
		if c.optional && !hit {
			continue
		}
		for _, e := range c.edits {
			missing = slices.DeleteFunc(missing, func(p path) bool { return p == e.path })
			if !c.optional && !w.result.get(e.path).same(e.to) && !isRewritten(e) {
				missing = append(missing, e.path)
			}
		}
		if evidence && len(missing) == 0 {
			count = i + 1
		}
	}
	return count, unexplained
}

// explain returns how many changes one edit of a write proves, and whether its value is a rewritten one.
func explain(open []*change, written edit, w write) (proves int, rewritten bool) {
	first, before := -1, absent
	for i, c := range open {
		e, found := editAt(c.edits, written.path)
		switch {
		case !found:
			continue
		case c.optional:
			return 0, w.by == theSyncer
		case first < 0 && e.from.same(written.to):
			return 0, false // the other side is only catching up with what came before
		case first < 0:
			first, before = i, e.from
		}
		// Where a webhook adds an item to a list, the sums differ, and yet move by the same amount.
		movedAlike := e.has(inListFlag) && e.to.hash()-before.hash() == written.to.hash()-written.from.hash()
		if e.to.same(written.to) || movedAlike {
			return i + 1, false
		}
	}
	switch {
	case first < 0 || w.by != theSyncer:
		return 0, false
	case w.creates: // a new copy has defaults, which say nothing of a field that the origin did not have
		return 0, before != absent
	}
	return first + 1, true
}

// mostEarlyEdits bounds what is remembered of writes that no change explains.
const mostEarlyEdits = 256

// noteEarly remembers the edits of a write whose change may be about to be seen.
func (f *flow) noteEarly(edits []edit, landedOthers bool, now Moment) {
	if f.early != nil && now.latest-f.early.at.latest > raceWindow {
		f.early = nil
	}
	if len(edits) == 0 {
		return
	}
	if f.early != nil && len(f.early.edits) < mostEarlyEdits {
		edits = slices.Concat(edits, slices.DeleteFunc(f.early.edits, func(e edit) bool { return touches(edits, e.path) }))
		slices.SortFunc(edits, byPath)
	}
	f.early = &earlyWrite{edits, now, landedOthers}
}

// arrivedFirst reports whether the other side was seen to take a change just before the change itself was.
func (f *flow) arrivedFirst(c *change, other fields) bool {
	if f.early == nil {
		return false
	}
	lead := c.start.earliest - f.early.at.latest
	isEarly := func(e edit) bool { return touches(f.early.edits, e.path) }
	if lead > raceWindow || !slices.ContainsFunc(c.edits, isEarly) {
		return false
	}
	if !c.optional && c.heldBy(other) {
		return true
	}
	disagrees := func(e edit) bool {
		value := other.get(e.path)
		return !value.same(e.to) && (!isEarly(e) || value.same(e.from))
	}
	return !f.early.landedOthers && lead < guessWindow && !slices.ContainsFunc(c.edits, disagrees)
}

// waiting returns the open changes from the first that waits.
func (f *flow) waiting() []*change {
	if i := slices.IndexFunc(f.open, isWaiting); i >= 0 {
		return f.open[i:]
	}
	return nil
}

// touches reports whether an open change is to a field.
func (f *flow) touches(p path) bool {
	return slices.ContainsFunc(f.open, func(c *change) bool { return touches(c.edits, p) })
}

func (f *flow) has(op event.Op) bool { return slices.ContainsFunc(f.open, hasOp(op)) }

func (f *flow) remove(from, to int) {
	f.open = slices.Delete(f.open, from, to)
	if len(f.open) == 0 {
		f.open = nil
	}
}

// open adds a change to the end of a flow.
func (p pair) open(f *flow, c *change, why string) {
	p.trace("opened", c, why)
	f.open = append(f.open, c)
}

// openFirst adds a change that is older than those which were seen.
func (p pair) openFirst(f *flow, c *change, why string) {
	p.trace("opened", c, why)
	f.open = append([]*change{c}, f.open...)
}
