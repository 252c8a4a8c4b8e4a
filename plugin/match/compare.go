package match

import (
	"cmp"
	"slices"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
)

// This file finds the changes whose start was not seen, by comparing each origin with its copy after a list.

// compareAll compares both sides in full.
func (m *Matcher) compareAll(at instant) {
	m.uncompared = false
	for _, shard := range m.shards {
		m.uncompared = m.uncompared || shard.listed && !shard.live
	}
	for _, s := range m.services {
		s.unexplained, m.uncompared = 0, m.uncompared || s.listed && !s.live
	}
	if slices.ContainsFunc(m.services, func(s *service) bool { return s.listed }) {
		m.compareObjects(at)
	} else {
		m.reviewUnsettled(at) // there is nothing to compare with yet
	}
	m.passOver(at)
	m.reviewFailures(at)
	m.flush(at)
}

func (m *Matcher) compareObjects(at instant) {
	for o := range m.objectsExcept(func(p packed) bool { return !p.differs() }) {
		for p := range m.pairs(o) {
			p.learnRewrites()
		}
	}
	for o := range m.objectsExcept(packed.isInSyncAndCounted) {
		for p := range m.pairs(o) {
			p.compare(Moment{0, at, event.BeforeStart})
		}
		m.review(o, at)
	}
}

// compare opens a change for each difference that no open change explains. It began within unseen.
func (p pair) compare(unseen Moment) {
	origin := p.o.origin
	if p.m.kcpOnly || !p.selected || !origin.exists || !p.inSight() {
		return
	}
	switch {
	case origin.deletion != nil:
		if p.copy.alive() && !p.down.has(event.Delete) {
			p.open(&p.down, &change{op: event.Delete, start: unseen.narrowed(origin.deletion.at, p.o.shard.skew)}, "the origin is being deleted, and the copy is not")
		}
	case !p.copy.alive():
		if p.recall().copyWent != 0 {
			p.m.recheck(p.o, unseen.latest) // for missCopy
		} else if !p.down.has(event.Create) {
			p.openFirst(&p.down, &change{op: event.Create, start: p.missingSince(unseen)}, "the origin has no copy")
		}
	default:
		p.compareSpec(unseen)
		p.compareStatus(unseen)
	}
}

// missingSince returns since when an origin has needed the copy that it lacks.
func (p pair) missingSince(unseen Moment) Moment {
	origin, skew := p.o.origin, p.o.shard.skew
	created := unseen.narrowed(origin.created, skew)
	switch {
	case p.copy.deletion != nil:
		return later(created, unseen.narrowed(p.copy.deletion.at, p.service().skew))
	case origin.lastWriteByAnyone(true) != 0: // its status came from a copy, and nothing tells when that went
		return Moment{unseen.narrowed(origin.lastWriteByAnyone(true), skew).earliest, unseen.latest, unseen.doubt}
	case p.service().FiltersObjects: // its labels may have come to pass the filter later
		for _, f := range origin.down {
			if f.parent == labelsPath() {
				created.latest = max(created.latest, unseen.narrowed(max(origin.created, p.m.writtenAt(origin, f.path)), skew).latest)
			}
		}
	}
	return created
}

// missCopy opens a create for a copy that was seen to go while its origin stays.
func (p pair) missCopy(now instant) {
	went, patience := p.recall().copyWent, grace
	if went == 0 || !p.selected || !p.o.origin.alive() || p.copy.alive() || !p.inSight() || p.down.has(event.Create) {
		return
	}
	if p.unlabelled() {
		patience = instant(p.m.Marks.LosesLabelsFor.Microseconds())
	}
	if now-went < patience {
		p.m.recheck(p.o, now)
		return
	}
	p.openFirst(&p.down, &change{op: event.Create, start: Moment{went, went, event.CopyDeleted}}, "the copy was deleted, and the origin stays")
}

// compareSpec opens a change for what the syncer has yet to write on the copy.
func (p pair) compareSpec(unseen Moment) {
	if slices.Equal(p.o.origin.down, p.copy.down) {
		return
	}
	edits, certain := p.unsynced()
	edits = slices.DeleteFunc(edits, func(e edit) bool { return p.down.touches(e.path) })
	if !certain || len(edits) > 0 && p.m.syncerOn(p.copy) == "" {
		p.service().unexplained++
	}
	c := &change{op: event.Update, start: unseen}
	var removed bool
	for _, e := range edits {
		written := p.m.writtenAt(p.o.origin, e.path)
		switch {
		case p.madeAgain():
			c.op, c.start = event.Create, unseen.narrowed(p.o.origin.created, p.o.shard.skew)
		case e.to == absent:
			removed = true
		case p.syncerIsBehind(e, written, p.service().rewritten[e.path]):
			c.start = earlier(c.start, unseen.narrowed(written, p.o.shard.skew))
		default:
			continue
		}
		c.edits = append(c.edits, e)
	}
	if len(c.edits) == 0 {
		return
	}
	// A removal leaves no time behind, and a later write of one manager hides its earlier ones.
	lastSync := unseen.narrowed(p.syncerWroteAt(), p.service().skew)
	severalWrites := p.o.origin.generation > p.copy.generation+1 && mayRepeat(lastSync, c.start, unseen)
	if c.op == event.Update && (removed || severalWrites) {
		c.start.earliest = min(c.start.earliest, lastSync.earliest)
	}
	p.openFirst(&p.down, c, "fields differ, and the syncer has not written since the origin did")
}

// unsynced returns what a syncer would have to write to make the copy hold the origin's fields. It leaves out
// what others added to the copy. certain is false if a field could not be told from a default.
func (p pair) unsynced() (edits []edit, certain bool) {
	certain = true
	edits = slices.DeleteFunc(differences(p.copy.down, p.o.origin.down), func(e edit) bool {
		if e.to != absent {
			return false
		}
		names := p.ownedBySyncer(e.path)
		if names != nil && names[0] != "metadata" && p.service().schema == nil {
			certain = false
			return true
		}
		return names == nil || p.isDefault(e.path)
	})
	return edits, certain
}

// ownedBySyncer returns the path of a field of the copy in words, if the syncer itself wrote that very field.
func (p pair) ownedBySyncer(field path) []string {
	syncer := p.m.syncerOn(p.copy)
	for _, o := range p.m.owners(p.copy, field) {
		if o.name() == syncer && !o.whole {
			return o.field
		}
	}
	return nil
}

// madeAgain reports whether the copy was last written for an earlier origin of this name.
func (p pair) madeAgain() bool {
	return p.m.syncerOn(p.copy) != "" && (!p.o.origin.pickedUp && p.lead(p.o.origin.created) > -second || p.lead(p.o.origin.created) >= 2*second)
}

// lead returns by how much a write in kcp came after the syncer's last write on the copy.
func (p pair) lead(written timestamp) instant {
	return written.instant(p.o.shard.skew) - p.syncerWroteAt().instant(p.service().skew)
}

// syncerIsBehind reports whether a field differs because the syncer has not written since the origin did.
//
// Timestamps have whole seconds, and a healthy syncer writes within one. So where the two are close, a field that
// is known to be rewritten differs for that reason. Within the same second, the generations must show a missed write too.
func (p pair) syncerIsBehind(e edit, written timestamp, knownRewritten bool) bool {
	origin := p.o.origin
	// The syncer brings a status back only after it has synced the spec.
	if written == 0 || p.m.syncerOn(p.copy) == "" || origin.lastWrite(p.m.syncerOn(origin), true) > written {
		return false
	}
	switch lead := p.lead(written); {
	case lead >= 2*second:
		return true
	case knownRewritten || lead < -second*3/2:
		return false
	case lead >= second/2:
		return true
	}
	parent := origin.down.find(e.path).parent
	countsInGeneration := parent != labelsPath() && parent != annotationsPath()
	return countsInGeneration && !e.has(listFlag) && origin.generation > p.copy.generation
}

// learnRewrites notes the fields that differ although the syncer has written them.
func (p pair) learnRewrites() {
	if !p.o.origin.alive() || !p.copy.alive() || p.o.shard == nil || slices.Equal(p.o.origin.down, p.copy.down) || p.madeAgain() {
		return
	}
	s := p.service()
	for _, e := range differences(p.copy.down, p.o.origin.down) {
		if e.to == absent || s.rewritten[e.path] || p.ownedBySyncer(e.path) == nil || p.down.touches(e.path) {
			continue
		}
		// Where the origin has had more writes than the copy, the difference may be one that was missed.
		written := p.m.writtenAt(p.o.origin, e.path)
		if !p.syncerIsBehind(e, written, false) && (p.o.origin.generation <= p.copy.generation || p.lead(written) <= -2*second) {
			if s.rewritten == nil {
				s.rewritten = map[path]bool{}
			}
			s.rewritten[e.path] = true
		}
	}
}

// compareStatus opens a change for a status that has not come back.
func (p pair) compareStatus(unseen Moment) {
	origin := p.o.origin
	edits := differences(origin.up, p.copy.up)
	if len(edits) == 0 || len(p.up.open) > 0 {
		return
	}
	start := unseen
	for _, e := range edits {
		start = earlier(start, unseen.narrowed(p.m.writtenAt(p.copy, e.path), p.service().skew))
	}
	lastSync := unseen.narrowed(cmp.Or(origin.lastWriteByAnyone(true), origin.created), p.o.shard.skew)
	start = later(start, lastSync)
	if mayRepeat(lastSync, start, unseen) {
		start.earliest = lastSync.earliest
	}
	p.open(&p.up, &change{op: event.Status, start: start, edits: edits}, "the status differs")
}

// mayRepeat reports whether earlier unsynced writes may hide behind a write, as managedFields keeps only a manager's last.
// Say a status is written every minute, and was last written 40 s ago. The writes are then at least 40 s apart,
// so an earlier one can be unsynced only if the last sync was more than 40 s before this one.
func mayRepeat(lastSync, write, now Moment) bool {
	return write.latest-lastSync.latest > max(now.latest-write.latest, ageAccuracy)
}

// earlier returns whichever of two moments is known to be the earlier one by its end.
func earlier(a, b Moment) Moment {
	if b.latest < a.latest || b.latest == a.latest && b.earliest > a.earliest {
		return b
	}
	return a
}

// later returns the moment at which two things had both happened.
func later(a, b Moment) Moment {
	return Moment{max(a.earliest, b.earliest), max(a.latest, b.latest), a.doubt}
}
