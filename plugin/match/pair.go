package match

import (
	"slices"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
)

// This file holds the rules of what starts and lands a change that is seen.

// link ties an origin to its copy in one service cluster.
type link struct {
	copy     version
	copyName string
	down, up flow
	// selected says that the service's filters let the origin through.
	selected bool
	// past is nil for most objects, which have nothing of the kind to remember.
	past      *past
	condition *condition
	// progress is nil unless a change has landed, and has a stage still to go.
	progress *progress
}

// past holds what happened to a pair with no change to explain it.
type past struct {
	// copyCame and copyWent are when the copy was made, and when it began to go.
	copyCame, copyWent instant
	// lastLabelWent is when the origin lost its last label.
	lastLabelWent instant
	// synced holds the fields of an origin that was deleted while its copy was up to date.
	synced fields
}

// pair is a link with all that it belongs to.
type pair struct {
	*link
	m     *Matcher
	o     *object
	index int
}

func (p pair) service() *service { return p.m.services[p.index] }

func (p pair) recall() past {
	if p.past == nil {
		return past{}
	}
	return *p.past
}

func (p pair) remember() *past {
	if p.past == nil {
		p.past = &past{}
	}
	return p.past
}

// originChanged takes the origin's new version.
func (p pair) originChanged(old version, now Moment) {
	origin, wasSelected := p.o.origin, p.selected
	if origin.exists {
		p.selected = p.m.selects(p.o, p.index)
	}
	if !p.selected {
		p.dropAll(now)
		return
	}
	if !p.o.shard.listed {
		return // what a first list shows is for compare
	}
	p.originStages(old, now)
	switch wasAlive := wasSelected && old.alive(); {
	case origin.alive() && !old.alive():
		p.created(event.Create, now.narrowed(origin.created, p.o.shard.skew))
	case origin.alive() && !wasSelected:
		p.created(event.Update, now.narrowed(origin.lastWriteByAnyone(false), p.o.shard.skew))
	case origin.alive():
		p.updated(&p.down, event.Update, old, now.narrowed(origin.lastWriteByAnyone(false), p.o.shard.skew))
		if len(p.down.open) > 0 && old.down.hasLabels() && !origin.down.hasLabels() {
			p.remember().lastLabelWent = now.latest
			p.landIfUnlabelled(now)
		}
	case wasAlive:
		p.deleted(old, now)
	}
	if origin.exists {
		p.written(&p.up, old, origin, now)
	} else {
		p.strand(&p.down, now)
		p.strand(&p.up, now)
	}
}

// created takes an origin that is new, or new to the filter. If a copy is there already, op is what it needs.
func (p pair) created(op event.Op, now Moment) {
	c := &change{op: op, start: now}
	copyCame := p.recall().copyCame
	switch {
	case !p.copy.alive():
		p.expire(&p.down, len(p.down.open)) // what an earlier object of this name left
		c.op = event.Create
	case copyCame != 0 && now.earliest-copyCame < raceWindow && len(p.down.open) == 0:
		p.down.noteEarly(diff(p.o.origin.down, p.copy.down), true, exactly(copyCame)) // the copy may be newer still
		p.past = nil
		c.op = event.Create
		p.trace("opened", c, "the origin was created")
		p.landed(c, seenFirst(exactly(copyCame)), "its copy was seen before the origin")
		return
	default:
		c.edits, _ = p.unsynced()
		// What the syncer wrote for the same value of the earlier origin is up to date, even if a webhook rewrote it.
		c.edits = slices.DeleteFunc(c.edits, func(e edit) bool {
			return p.recall().synced != nil && p.past.synced.get(e.path).same(e.to) && p.ownedBySyncer(e.path) != nil
		})
	}
	p.past = nil
	if p.copy.alive() {
		p.awaitStatus(now)
	}
	// While a delete is open, the copy may be about to go.
	if !p.copy.alive() || len(c.edits) > 0 || p.down.has(event.Delete) {
		p.open(&p.down, c, "the origin was created, or came to pass a filter")
	} else {
		p.needless(c)
	}
}

// awaitStatus opens a change for the status that a new origin has yet to get from an old copy.
func (p pair) awaitStatus(start Moment) {
	p.discardWaiting(&p.up, start.latest) // they are from while there was no origin
	p.expire(&p.up, len(p.up.open))
	if edits := differences(p.o.origin.up, p.copy.up); len(edits) > 0 {
		p.open(&p.up, &change{op: event.Status, start: start, edits: edits}, "a new origin lacks the status of its old copy")
	}
}

func (p pair) deleted(old version, now Moment) {
	if p.o.origin.deletion != nil {
		now = now.narrowed(p.o.origin.deletion.at, p.o.shard.skew)
	}
	copyWent, upToDate := p.recall().copyWent, p.down.waiting() == nil
	p.past = nil
	p.open(&p.down, &change{op: event.Delete, start: now}, "the origin is being deleted")
	switch {
	case p.copy.alive() && upToDate:
		p.remember().synced = old.down
	case p.copy.alive():
	case copyWent != 0 && now.earliest-copyWent < raceWindow:
		p.land(&p.down, len(p.down.open), landing{at: seenFirst(exactly(copyWent)), why: "the copy was seen to go before the origin"})
	case p.copy.exists: // it was on its way out already
		last := len(p.down.open) - 1
		p.needless(p.down.open[last])
		p.down.remove(last, last+1)
		p.strand(&p.down, now)
	}
}

// setCopy takes the copy's new version.
func (p pair) setCopy(next version, now Moment) {
	old := p.copy
	p.copy = next
	switch {
	case next.alive():
		if !old.alive() {
			old = version{}
			p.copyCame(now)
		}
		p.written(&p.down, old, next, now)
		// What a first list shows is for compare. Without its origin in sight, a copy may yet turn out to be selected.
		if p.service().listed && (p.selected || !p.o.origin.exists) {
			p.updated(&p.up, event.Status, old, now.narrowed(next.lastWriteByAnyone(true), p.service().skew))
		}
	case old.alive():
		p.copyWent(now)
	}
}

func (p pair) copyCame(now Moment) {
	p.expire(&p.up, len(p.up.open))
	p.past = nil
	if !p.o.origin.alive() && len(p.down.open) == 0 && p.service().listed {
		p.remember().copyCame = now.latest
	}
}

func (p pair) copyWent(now Moment) {
	if p.copy.deletion != nil {
		now = now.narrowed(p.copy.deletion.at, p.service().skew)
	}
	if i := slices.IndexFunc(p.down.open, hasOp(event.Delete)); i >= 0 {
		p.past = nil
		p.land(&p.down, i+1, landing{at: now, why: "the delete reached the copy"})
		if p.o.origin.alive() { // it was made again, and the old copy's status was never for it
			p.discardWaiting(&p.up, now.latest)
		}
	} else {
		p.remember().copyWent = now.latest
		p.landIfUnlabelled(now)
		p.m.recheck(p.o, now.latest)
	}
	p.strand(&p.up, now) // the syncer brings no status back during a delete
}

// unlabelled reports whether the copy has only left the watch. A merge patch that removes an origin's
// last label removes all of the copy's, the pairing label too, until the syncer puts its own back.
func (p pair) unlabelled() bool {
	r := p.recall()
	return p.m.Marks.LosesLabelsFor > 0 && !p.copy.exists && r.copyWent != 0 && r.lastLabelWent != 0 && r.lastLabelWent-r.copyWent < raceWindow
}

func (p pair) landIfUnlabelled(now Moment) {
	if p.unlabelled() {
		now.earliest, now.latest = min(now.earliest, p.past.copyWent), p.past.copyWent
		p.land(&p.down, len(p.down.open), landing{at: now, why: "removing the last label took the copy out of the watch"})
	}
}

// ends returns the fields at the start of a flow, and those at its end.
func (p pair) ends(f *flow) (source, target fields) {
	if f == &p.up {
		return p.copy.up, p.o.origin.up
	}
	return p.o.origin.down, p.copy.down
}

// updated opens a change for what differs between the old version at the start of a flow and the present one.
func (p pair) updated(f *flow, op event.Op, was version, now Moment) {
	source, target := p.ends(f)
	old := was.down
	if f == &p.up {
		old = was.up
	}
	edits := diff(old, source)
	if len(edits) == 0 {
		return
	}
	c := &change{op: op, start: now, edits: unmutated(edits), sumBefore: old.sum()}
	if len(c.edits) == 0 {
		c.edits, c.optional = edits, true
	}
	if f == &p.down {
		c.metadataOnly = was.generation != 0 && was.generation == p.o.origin.generation
	} else if was.exists || !now.exact() { // a new copy's status is only its defaults
		p.answeredBy(c)
	}
	p.open(f, c, "synced fields changed")
	defer p.limit(f)
	if !p.copy.exists || !p.o.origin.exists {
		return
	}
	waiting := f.waiting()
	backAtStart := !c.optional && waiting[0].sumBefore == source.sum()
	switch {
	case !backAtStart && f.arrivedFirst(c, target):
		f.early.landedOthers = true
		p.land(f, len(f.open), landing{seenFirst(f.early.at), f.early.edits, "the syncer's write was seen before the change"})
	case c.optional:
	case backAtStart || p.leavesNothingToSync(f, waiting):
		p.undo(f, waiting, now)
	case !now.exact() && p.landedUnseen(f, c):
		p.land(f, len(f.open), landing{at: seenFirst(now), why: "the syncer has written since"})
	}
}

// leavesNothingToSync reports whether the other side has every field that some changes touch as their origin has it now.
func (p pair) leavesNothingToSync(f *flow, changes []*change) bool {
	source, target := p.ends(f)
	differs := func(e edit) bool {
		wanted := source.get(e.path)
		return !target.get(e.path).same(wanted) && (wanted != absent || f != &p.down || !p.isDefault(e.path))
	}
	for _, c := range slices.Backward(changes) {
		if c.op == event.Delete || c.op == event.Create && !p.copy.alive() || !c.optional && slices.ContainsFunc(c.edits, differs) {
			return false
		}
	}
	return true
}

// undo takes the waiting changes of a flow, which together change nothing.
func (p pair) undo(f *flow, waiting []*change, now Moment) {
	if len(waiting) == 1 && !slices.ContainsFunc(f.open, (*change).ending) {
		p.needless(waiting[0])
		f.remove(len(f.open)-1, len(f.open))
		return
	}
	for _, c := range waiting {
		p.moveTo(c, undone, now, "the other side has what its origin has now")
	}
	p.m.recheck(p.o, now.latest)
}

// landedUnseen reports whether a change that is seen late has landed already, with a rewritten value.
func (p pair) landedUnseen(f *flow, c *change) bool {
	if f != &p.down || !slices.ContainsFunc(c.edits, func(e edit) bool { return !p.copy.down.get(e.path).same(e.from) }) {
		return false
	}
	return p.syncerWroteAt().instant(p.service().skew)+second > c.start.earliest
}

func (p pair) syncerWroteAt() timestamp { return p.copy.lastWrite(p.m.syncerOn(p.copy), false) }

// written lands the changes that a write at the end of a flow shows.
func (p pair) written(f *flow, old, next version, now Moment) {
	isStatus := f == &p.up
	w := write{creates: !old.exists, result: next.down}
	if isStatus {
		w.result, old.down = next.up, old.up
	}
	if w.creates && len(f.open) == 0 {
		return
	}
	w.edits = diff(old.down, w.result)
	if len(w.edits) == 0 && !w.creates && now.exact() {
		return
	}
	w.by = p.m.writerOf(w.edits, old, next, isStatus)
	from, to := lastLife(f.open)
	count, unexplained := landedBy(w, f.open[from:to])
	if from > 0 && (count == 0 || w.creates) { // the watch may lag, and show a write for the first life
		from, to = 0, slices.IndexFunc(f.open, hasOp(event.Delete))
		count, unexplained = landedBy(w, f.open[:to])
	}
	if !now.exact() && !isStatus && !w.creates {
		count = max(count, p.olderThanSyncersWrite(f.open[from:to], old))
	}
	if !w.creates && w.by != anotherManager {
		f.noteEarly(unexplained, count > 0, now)
	}
	if count > 0 {
		p.expire(f, from)
		p.land(f, count, landing{now, w.edits, w.by.landingCause()})
	}
}

// lastLife returns the range of open changes since the origin was last made, up to its delete.
// If a write lands one of them, an earlier delete of that name never reached the copy.
func lastLife(open []*change) (from, to int) {
	for i, c := range slices.Backward(open) {
		if c.op == event.Delete && c.state == stranded && i+1 < len(open) {
			from = i + 1
			break
		}
	}
	if i := slices.IndexFunc(open[from:], hasOp(event.Delete)); i >= 0 {
		return from, from + i
	}
	return from, len(open)
}

// olderThanSyncersWrite counts the changes that began before a write of the syncer which fell into a gap.
// Another manager may have overwritten it since, so that no field tells of it.
func (p pair) olderThanSyncersWrite(open []*change, old version) (count int) {
	wroteAt := p.syncerWroteAt()
	if wroteAt <= old.lastWrite(p.m.syncerOn(p.copy), false) {
		return 0
	}
	for count < len(open) && open[count].start.latest < wroteAt.instant(p.service().skew)-second {
		count++
	}
	return count
}

// limit keeps the number of open changes of a flow bounded.
func (p pair) limit(f *flow) {
	if len(f.open) <= mostOpen {
		return
	}
	for i, c := range f.open[:len(f.open)-1] {
		next := f.open[i+1]
		switch {
		case c.optional && c.op != event.RoundTrip:
			p.untimed(c, event.Mutated, next.start)
			f.remove(i, i+1)
			return
		case c.op == next.op && c.state == next.state && c.optional == next.optional:
			p.hide(next, next.start.latest)
			p.endStages(next, event.Untimed, next.start)
			c.fold(next)
			f.remove(i+1, i+2)
			if c.id != 0 {
				p.announce(c)
			}
			return
		}
	}
}
