package match

import (
	"slices"
	"strings"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
)

// This file finds the objects that are terminating, drifted or orphaned.

// mostFieldsNamed bounds the fields that one condition lists.
const mostFieldsNamed = 5

type condition struct {
	event.Condition
	since Moment
	shown bool
}

// reviewCondition shows what is amiss with a pair once it has lasted for the grace, and takes it back at once.
func (p pair) reviewCondition(at instant) {
	shard := p.shard()
	if p.m.kcpOnly || shard == nil || !shard.live || !p.service().live {
		return // what was last known stays
	}
	found := p.findCondition(shard, at)
	if was := p.condition; found != nil && was != nil && found.State == was.State {
		found.since, found.shown = was.since, was.shown && found.Condition == was.Condition
	}
	p.setCondition(found, at)
}

func (p pair) setCondition(next *condition, at instant) {
	if next == nil && p.condition == nil {
		return
	}
	told := event.Condition{Scope: p.m.scope(p.o.cluster, p.index), Name: p.o.name}
	wasShown := p.condition != nil && p.condition.shown
	p.condition = next
	// A drift that names its manager is a fact. The rest may be a race between the watches, or a delete that takes its usual moment.
	lasting := next != nil && (next.Manager != "" || at-next.since.latest >= grace || next.since.lowerBound())
	switch {
	case lasting && !next.shown:
		next.shown = true
		e := next.Condition
		e.Scope, e.Name, e.LowerBound = told.Scope, told.Name, next.since.lowerBound()
		e.Copy, e.CopyResource = p.copyName, p.service().resource
		p.m.Sink(next.since.latest.time(), e)
	case !lasting && wasShown:
		p.m.Sink(at.time(), told)
	}
	if next != nil && !lasting {
		p.m.recheck(p.o, at)
	}
}

// shard returns the shard of the pair's workspace, or nil if that workspace is not in sight.
func (p pair) shard() *side {
	if p.o.shard != nil {
		return p.o.shard
	}
	return p.m.shards[p.m.ShardOf(p.o.cluster)]
}

func (p pair) findCondition(shard *side, at instant) *condition {
	origin, s := p.o.origin, p.service()
	unseen := Moment{0, at, event.BeforeStart}
	// What has no timestamp began just now if it was watched, and at some time before if a list shows it.
	firstSight := exactly(at)
	if at <= max(shard.listedAt, s.listedAt) || p.o.shard == nil && p.past == nil {
		firstSight = unseen
	}
	switch {
	case p.copy.exists && !origin.exists && (s.SharesCopies || s.otherAgent != "" && !s.serves):
		return nil
	case p.copy.deletion != nil:
		return terminating(p.copy.deletion, unseen.narrowed(p.copy.deletion.at, s.skew))
	case p.copy.exists && !origin.exists:
		return &condition{Condition: event.Condition{State: event.Orphaned}, since: firstSight}
	case !p.responsible():
		return nil
	case origin.deletion != nil && origin.pickedUp && !p.copy.exists && len(p.down.open) == 0:
		// The syncer has yet to take its own finalizer off.
		return terminating(origin.deletion, firstSight.narrowed(origin.deletion.at, shard.skew))
	case origin.alive() && p.copy.exists && !slices.Equal(origin.down, p.copy.down):
		return p.drift(firstSight, unseen)
	}
	return nil
}

func terminating(d *deletion, since Moment) *condition {
	return &condition{Condition: event.Condition{State: event.Terminating, Finalizers: d.finalizers}, since: since}
}

// drift returns the synced fields that another manager has changed or removed on the copy, or nil.
func (p pair) drift(firstSight, unseen Moment) *condition {
	var managers, fields []string
	since := firstSight
	for _, e := range unmutated(diff(p.copy.down, p.o.origin.down)) {
		if e.to == absent || p.down.touches(e.path) {
			continue
		}
		if other, found := p.m.otherOwner(p.copy, e.path); found && (!other.whole || !e.has(inListFlag)) {
			managers, fields = append(managers, other.name()), append(fields, spell(other.field))
			since = earlier(since, unseen.narrowed(other.at, p.service().skew))
		} else if names := p.removedFromCopy(e); names != nil {
			fields = append(fields, spell(names))
		}
	}
	if fields == nil {
		return nil
	}
	return &condition{Condition: event.Condition{State: event.Drifted, Manager: listed(managers), Field: listed(fields)}, since: since}
}

// removedFromCopy returns the path of a field in words, if someone has taken it off the copy.
// One that a webhook takes out of the syncer's write is still listed as the syncer's.
func (p pair) removedFromCopy(e edit) []string {
	schema, owners := p.service().schema, p.m.owners(p.o.origin, e.path)
	if e.from != absent || e.has(inListFlag) || owners == nil || owners[0].whole || p.m.syncerOn(p.copy) == "" || p.m.owners(p.copy, e.path) != nil {
		return nil
	}
	if names := owners[0].field; names[0] == "metadata" || schema != nil && !schema.BuiltIn() { // a built-in kind drops zero values
		return names
	}
	return nil
}

func spell(names []string) string { return strings.ReplaceAll(strings.Join(names, "."), ".[]", "[]") }

func listed(names []string) string {
	slices.Sort(names)
	names = slices.Compact(names)
	if len(names) > mostFieldsNamed {
		names = append(names[:mostFieldsNamed], "…")
	}
	return strings.Join(names, ",")
}
