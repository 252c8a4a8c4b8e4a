package match

import (
	"cmp"
	"slices"
	"strings"
	"unique"

	"github.com/tidwall/gjson"
)

// This file reads metadata.managedFields, which tells who wrote a field, and when.

// manager is an entry of managedFields. Objects of one kind mostly have the same entries but for their
// times, so the rest is shared. It is decoded only for the few objects whose two sides differ.
type manager struct {
	entry unique.Handle[entry]
	// at is the manager's last write to any of its fields. A write that only removes fields does not count.
	at timestamp
}

type entry struct {
	name, fieldsV1 string
	status         bool
}

func (m manager) name() string { return m.entry.Value().name }

func (m manager) writesStatus() bool { return m.entry.Value().status }

// entryText is the JSON of an entry, before and after its time.
type entryText struct {
	entry         unique.Handle[entry]
	before, after string
}

// timeIn returns the time in another entry's JSON, and whether the rest of it is this one's.
func (e entryText) timeIn(text string) (at timestamp, isSame bool) {
	rest, startsAlike := strings.CutPrefix(text, e.before)
	stamp, endsAlike := strings.CutSuffix(rest, e.after)
	if e.before == "" || !startsAlike || !endsAlike {
		return 0, false
	}
	at = parseTimestamp(stamp)
	return at, at != 0
}

// readManagers reads managedFields. Its entries are mostly those of the previous object, which are quicker to compare than to parse.
func (d *Digester) readManagers(managedFields gjson.Result) []manager {
	managers := make([]manager, 0, 8)
	managedFields.ForEach(func(_, item gjson.Result) bool {
		if len(managers) == len(d.entries) {
			d.entries = append(d.entries, entryText{})
		}
		previous := &d.entries[len(managers)]
		at, isSame := previous.timeIn(item.Raw)
		if !isSame {
			*previous, at = readEntry(item.Raw)
		}
		managers = append(managers, manager{previous.entry, at})
		return true
	})
	return slices.Clone(managers)
}

func readEntry(text string) (read entryText, at timestamp) {
	var e entry
	text = strings.Clone(text) // parts of it are kept
	gjson.Parse(text).ForEach(func(name, value gjson.Result) bool {
		switch name.Str {
		case "manager":
			e.name = value.Str
		case "fieldsV1":
			e.fieldsV1 = value.Raw
		case "subresource":
			e.status = value.Str == "status"
		case "time":
			at = parseTimestamp(value.Str)
			if at != 0 {
				read.before, read.after = text[:value.Index+1], text[value.Index+len(value.Raw)-1:] // with the quotes
			}
		}
		return true
	})
	read.entry = unique.Make(e)
	return read, at
}

// lastWrite returns when a manager last wrote the object's status, or the rest of it.
func (v version) lastWrite(name string, status bool) (at timestamp) {
	for _, m := range v.managers {
		if m.name() == name && m.writesStatus() == status {
			at = max(at, m.at)
		}
	}
	return at
}

// lastWriteByAnyone is lastWrite for all managers.
func (v version) lastWriteByAnyone(status bool) (at timestamp) {
	for _, m := range v.managers {
		if m.writesStatus() == status {
			at = max(at, m.at)
		}
	}
	return at
}

// ownedFields is a decoded entry.
type ownedFields struct {
	// names holds the path of each owned field in words. A list is owned by anyone who owns something in it.
	names map[path][]string
	// isSyncer says that the entry owns the syncer's finalizer, or its pairing label.
	isSyncer bool
}

// mostDecoded bounds the decoded entries that are kept.
const mostDecoded = 512

// ownership answers who owns which field.
type ownership struct {
	marks   Marks
	decoded map[unique.Handle[entry]]*ownedFields
}

func (o *ownership) of(m manager) *ownedFields {
	if owned, ok := o.decoded[m.entry]; ok {
		return owned
	}
	if len(o.decoded) >= mostDecoded || o.decoded == nil {
		o.decoded = map[unique.Handle[entry]]*ownedFields{}
	}
	fieldsV1 := m.entry.Value().fieldsV1
	owned := &ownedFields{names: map[path][]string{}}
	owned.add(0, nil, gjson.Parse(fieldsV1))
	owned.isSyncer = owned.names[labelsPath().child(o.marks.PairingLabel)] != nil || strings.Contains(fieldsV1, `"v:\"`+o.marks.Finalizer+`\""`)
	o.decoded[m.entry] = owned
	return owned
}

// add takes a node of FieldsV1. Its keys are "f:NAME" for a member, "." for the node itself, and others for a list's items.
func (owned *ownedFields) add(p path, names []string, node gjson.Result) {
	hasMembers := false
	node.ForEach(func(key, inner gjson.Result) bool {
		name, isMember := strings.CutPrefix(key.Str, "f:")
		switch {
		case len(names) >= deepest:
		case isMember:
			hasMembers = true
			owned.add(p.child(name), append(slices.Clip(names), name), inner)
		case strings.HasPrefix(key.Str, "k:") && !inner.Get(`\.`).Exists(): // it changed an item that another made
			owned.add(p.item(), append(slices.Clip(names), "[]"), inner)
		}
		return true
	})
	if !hasMembers && names != nil {
		owned.names[p] = names
	}
}

// syncerOn returns the name of the syncer's field manager on an origin or a copy, or "" if it cannot be told.
func (o *ownership) syncerOn(v version) string {
	for _, m := range v.managers {
		if o.of(m).isSyncer {
			return m.name()
		}
	}
	return ""
}

// owner is a manager of a field.
type owner struct {
	manager
	// field is the path of what it owns: that field, or a map that holds it and is owned as a whole.
	field []string
	whole bool
}

// owners returns the managers of a field of an object.
func (o *ownership) owners(v version, p path) (owners []owner) {
	for inner := p; p != 0 && owners == nil; p = max(v.down.find(p).parent, v.up.find(p).parent) {
		for _, m := range v.managers {
			if names := o.of(m).names[p]; names != nil {
				owners = append(owners, owner{m, names, p != inner})
			}
		}
	}
	return owners
}

// otherOwner returns who last wrote a field, if another manager owns it and the syncer does not.
func (o *ownership) otherOwner(v version, p path) (owner, bool) {
	syncer, owners := o.syncerOn(v), o.owners(v, p)
	if syncer == "" || owners == nil || slices.ContainsFunc(owners, func(o owner) bool { return o.name() == syncer }) {
		return owner{}, false
	}
	return latestOf(owners), true
}

func latestOf(owners []owner) owner {
	return slices.MaxFunc(owners, func(a, b owner) int { return cmp.Compare(a.at, b.at) })
}

// writtenAt returns when a field was last written, as far as the object tells, or 0.
func (o *ownership) writtenAt(v version, p path) timestamp {
	if owners := o.owners(v, p); owners != nil {
		return latestOf(owners).at
	}
	return 0
}

// writer is who made a write.
type writer uint8

const (
	// unknownWriter is for a write that only removes fields, which leaves no trace in managedFields.
	unknownWriter writer = iota
	theSyncer
	anotherManager
)

// landingCause says why a write landed a change.
func (w writer) landingCause() string {
	return [...]string{"its fields were removed on the other side", "the syncer wrote it, or a later change", "another manager wrote the same values"}[w]
}

// writerOf tells who made the edits that lie between two versions of an object, in its status or in the rest.
func (o *ownership) writerOf(edits []edit, old, now version, status bool) writer {
	syncer := o.syncerOn(now)
	if syncer == "" || now.lastWrite(syncer, status) > old.lastWrite(syncer, status) {
		return theSyncer
	}
	if slices.ContainsFunc(now.managers, func(m manager) bool { return m.name() != syncer && m.writesStatus() == status }) {
		for _, e := range edits {
			if _, found := o.otherOwner(now, e.path); found {
				return anotherManager
			}
		}
	}
	if slices.ContainsFunc(edits, func(e edit) bool { return e.to != absent }) {
		return theSyncer
	}
	return unknownWriter
}
