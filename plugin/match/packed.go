package match

import (
	"encoding/binary"
	"slices"
	"strings"
	"unique"
)

// This file keeps the objects that are at rest, which most are. Packed into a string, one takes less than half
// the memory, and the garbage collector need not look into it. It is unpacked whenever the rules are to see it.

// stored is an object of a workspace. One of the two is set.
type stored struct {
	*object
	packed packed
}

// packed is an object at rest. It starts with two flags, which spare a comparison of all objects from unpacking most.
type packed string

// differs reports whether the object has an origin and a copy whose fields differ.
func (p packed) differs() bool { return p[0] == 1 }

// isInSyncAndCounted reports whether a review of the object could find nothing new.
func (p packed) isInSyncAndCounted() bool { return p[1] == 1 }

// mostEntries bounds the managedFields entries that a workspace's packed objects refer to. An object with a further one is not packed.
const mostEntries = 64

// open returns a workspace's object of a name, unpacked, or nil.
func (m *Matcher) open(w *workspace, name string) *object {
	s := w.objects[name]
	if s.packed == "" {
		return s.object
	}
	o := m.newObject(w, name)
	o.unpack(s.packed)
	w.objects[name] = stored{object: o}
	return o
}

// newObject returns an object that has neither an origin nor copies. It takes the memory of the last one that was packed.
func (m *Matcher) newObject(w *workspace, name string) *object {
	o := m.spare
	if o == nil || len(o.links) != len(m.services) {
		o = &object{links: make([]link, len(m.services))}
	}
	clear(o.links)
	*o, m.spare = object{workspace: w, name: name, links: o.links}, nil
	return o
}

// isAtRest reports whether its versions are all that there is to remember of an object.
func (o *object) isAtRest() bool {
	return !o.isDue && !o.isUnsettled && o.origin.deletion == nil && !slices.ContainsFunc(o.links, func(l link) bool {
		return len(l.down.open)+len(l.up.open) > 0 || l.down.early != nil || l.up.early != nil ||
			l.past != nil || l.condition != nil || l.progress != nil || l.copy.deletion != nil
	})
}

// putAway packs an object if it is at rest. The pointer must not be used afterwards.
func (m *Matcher) putAway(o *object) {
	if !o.isAtRest() || o.objects[o.name].object != o {
		return
	}
	p := packer{bytes: m.packing[:0], workspace: o.workspace}
	differs, hasAllCopies := false, true
	for i := range o.links {
		itsCopy := &o.links[i].copy
		differs = differs || o.origin.exists && itsCopy.exists && (!slices.Equal(itsCopy.down, o.origin.down) || !slices.Equal(itsCopy.up, o.origin.up))
		hasAllCopies = hasAllCopies && itsCopy.exists
	}
	p.flag(differs)
	p.flag(!differs && hasAllCopies && o.countedFor == 1) // under a later service, it could yet move to the count of an earlier one
	p.number(uint64(o.countedFor))
	p.number(o.refusedBy)
	p.version(&o.origin, &version{})
	for i := range o.links {
		l := &o.links[i]
		p.flag(l.selected)
		p.number(uint64(len(l.copyName)))
		p.bytes = append(p.bytes, l.copyName...)
		p.version(&l.copy, &o.origin)
	}
	m.packing = p.bytes
	if !p.isFull {
		o.objects[o.name], m.spare = stored{packed: packed(p.bytes)}, o
	}
}

func (o *object) unpack(from packed) {
	u := unpacker{rest: from[2:], workspace: o.workspace}
	o.countedFor = uint8(u.number()) //nolint:gosec // it was one
	o.refusedBy = u.number()
	o.origin = u.version(&version{})
	for i := range o.links {
		l := &o.links[i]
		l.selected = u.flag()
		l.copyName = u.text()
		l.copy = u.version(&o.origin)
	}
}

type packer struct {
	bytes []byte
	*workspace
	// isFull says that the workspace had no room for one of the object's entries.
	isFull bool
}

func (p *packer) number(n uint64) { p.bytes = binary.AppendUvarint(p.bytes, n) }

func (p *packer) word(n uint32) { p.bytes = binary.LittleEndian.AppendUint32(p.bytes, n) }

func (p *packer) flag(isSet bool) {
	if isSet {
		p.number(1)
	} else {
		p.number(0)
	}
}

// version leaves out the fields that another version, which is unpacked first, has too.
func (p *packer) version(v, other *version) {
	p.flag(v.exists)
	p.flag(v.pickedUp)
	for _, n := range [...]uint32{v.uid, v.generation, v.resourceVersion, uint32(v.created)} {
		p.word(n)
	}
	p.fields(v.down, other.down)
	p.fields(v.up, other.up)
	p.number(uint64(len(v.managers)))
	for _, m := range v.managers {
		p.entry(m.entry)
		p.word(uint32(m.at))
	}
}

func (p *packer) fields(all, others fields) {
	isSame := slices.Equal(all, others)
	p.flag(isSame)
	if isSame {
		return
	}
	p.number(uint64(len(all)))
	for _, f := range all {
		p.word(uint32(f.path))
		p.word(uint32(f.parent))
		p.word(uint32(f.value))
	}
}

func (p *packer) entry(e unique.Handle[entry]) {
	index := slices.Index(p.entries, e)
	if index < 0 && len(p.entries) < mostEntries {
		index, p.entries = len(p.entries), append(p.entries, e)
	}
	p.isFull = p.isFull || index < 0
	p.number(uint64(max(0, index)))
}

// unpacker reads what a packer has written, in the same order.
type unpacker struct {
	rest packed
	*workspace
}

func (u *unpacker) number() uint64 {
	n, length := binary.Uvarint([]byte(u.rest[:min(len(u.rest), binary.MaxVarintLen64)]))
	u.rest = u.rest[length:]
	return n
}

func (u *unpacker) word() uint32 {
	n := binary.LittleEndian.Uint32([]byte(u.rest[:4]))
	u.rest = u.rest[4:]
	return n
}

func (u *unpacker) flag() bool { return u.number() == 1 }

// text returns a string in memory of its own, as events keep it.
func (u *unpacker) text() string {
	length := u.number()
	text := strings.Clone(string(u.rest[:length]))
	u.rest = u.rest[length:]
	return text
}

func (u *unpacker) version(other *version) (v version) {
	v.exists, v.pickedUp = u.flag(), u.flag()
	v.uid, v.generation, v.resourceVersion, v.created = u.word(), u.word(), u.word(), timestamp(u.word())
	v.down, v.up = u.fields(other.down), u.fields(other.up)
	v.managers = make([]manager, u.number())
	for i := range v.managers {
		v.managers[i] = manager{u.entries[u.number()], timestamp(u.word())}
	}
	return v
}

func (u *unpacker) fields(others fields) fields {
	if u.flag() {
		return others
	}
	all := make(fields, u.number())
	for i := range all {
		all[i] = field{path(u.word()), path(u.word()), digest(u.word())}
	}
	return all
}
