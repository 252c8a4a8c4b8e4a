package match

import (
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

// This file answers questions about one object that the matcher has been given.

// Difference is a synced field that an origin and its copy do not have alike. A list is one field.
type Difference struct {
	// Field is as spec.size.
	Field        string
	Origin, Copy Written
	// Rewritten says that the syncer changes the field on purpose, so that the values tell nothing.
	Rewritten bool
	// AfterSync says that the origin's value was written clearly later than the syncer last wrote the copy.
	AfterSync bool
}

// Written is a field on one side. Value is JSON, and empty if the field is not set. The rest is zero if managedFields does not tell.
type Written struct {
	Value, Manager string
	At             time.Time
}

// Selects reports whether a service cluster's filters let an origin through.
func (m *Matcher) Selects(origin Observation, service int) bool {
	o := m.find(origin)
	return o != nil && m.watches(service) && m.selects(o, service)
}

// Differences spells out how an origin differs from its copy in a service cluster, leaving out the copy's defaults.
// The matcher keeps no values, so it takes the objects that it was given digests of.
func (m *Matcher) Differences(seen Observation, service int, origin, itsCopy gjson.Result) (all []Difference) {
	o := m.find(seen)
	if o == nil || o.shard == nil || !m.watches(service) || !o.links[service].copy.exists {
		return nil
	}
	p, inOrigin, inCopy := pair{&o.links[service], m, o, service}, members{}, members{}
	inOrigin.add(0, nil, origin)
	inCopy.add(0, nil, itsCopy)
	down := diff(p.copy.down, o.origin.down)
	for i, e := range slices.Concat(down, diff(p.copy.up, o.origin.up)) {
		from, to, goesDown := inOrigin[e.path], inCopy[e.path], i < len(down)
		names := from.names
		if names == nil {
			names = to.names
		}
		// An object that only one side has is told by its members.
		if !from.isLeaf() && !to.isLeaf() || goesDown && e.to == absent && p.isDefault(e.path) {
			continue
		}
		written := m.writtenAt(o.origin, e.path)
		all = append(all, Difference{
			Field: spell(names), Rewritten: e.mutated(),
			Origin: m.written(o.origin, e.path, from.value, o.shard.skew), Copy: m.written(p.copy, e.path, to.value, p.service().skew),
			AfterSync: goesDown && written != 0 && m.syncerOn(p.copy) != "" && p.lead(written) >= 2*second,
		})
	}
	slices.SortFunc(all, func(a, b Difference) int { return strings.Compare(a.Field, b.Field) })
	return all
}

func (m *Matcher) written(v version, field path, value gjson.Result, skew instant) Written {
	if value.Type == gjson.Null {
		return Written{}
	}
	w := Written{Value: value.Get("@ugly").Raw}
	if owners := m.owners(v, field); owners != nil {
		last := latestOf(owners)
		w.Manager = last.name()
		if last.at != 0 {
			w.At = last.at.instant(skew).time()
		}
	}
	return w
}

// members holds an object's values by their paths, down to its lists.
type members map[path]member

type member struct {
	names []string
	value gjson.Result
}

func (all members) add(p path, names []string, object gjson.Result) {
	object.ForEach(func(name, value gjson.Result) bool {
		inner := member{append(slices.Clip(names), name.Str), value}
		all[p.child(name.Str)] = inner
		if !inner.isLeaf() {
			all.add(p.child(name.Str), inner.names, value)
		}
		return true
	})
}

func (m member) isLeaf() bool {
	return m.names != nil && (!m.value.IsObject() || len(m.names) > deepest || len(m.value.Map()) == 0)
}
