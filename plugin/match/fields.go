package match

import (
	"cmp"
	"slices"

	"github.com/cespare/xxhash/v2"
)

// path is the hash of a field's path. All items of a list have the same one.
type path uint32

// child returns the path of a member of an object.
func (p path) child(name string) path { return path(shorten(mix(uint64(p), xxhash.Sum64String(name)))) }

// item returns the path of a list's items.
func (p path) item() path { return p.child("[]") }

func labelsPath() path { return path(0).child("metadata").child("labels") }

func annotationsPath() path { return path(0).child("metadata").child("annotations") }

// digest stands for a field's value, which is never kept. Its lowest bits are flags.
//
// A field inside a list, such as containers[].image, has the sum of the digests in all the items. So sorting
// a list changes none of them, and an item that a webhook adds shifts each by the same amount every time.
// The list itself is a field too, whose digest covers its whole content in order.
type digest uint32

const (
	absent digest = 0
	// mutatedFlag marks a field that the syncer rewrites on purpose, so that the two sides' values differ.
	mutatedFlag digest = 1 << 0
	listFlag    digest = 1 << 1
	inListFlag  digest = 1 << 2
	flags              = mutatedFlag | listFlag | inListFlag
)

func (d digest) has(flag digest) bool { return d&flag != 0 }

func (d digest) hash() digest { return d &^ flags }

func (d digest) same(other digest) bool { return d.hash() == other.hash() }

type field struct {
	path, parent path
	value        digest
}

// fields are an object's values, objects and lists, in order of their paths.
type fields []field

func (f fields) find(p path) field {
	i, found := slices.BinarySearchFunc(f, p, func(f field, p path) int { return cmp.Compare(f.path, p) })
	if !found {
		return field{}
	}
	return f[i]
}

func (f fields) get(p path) digest { return f.find(p).value }

// sum identifies the state of the unmutated fields. It is never 0.
func (f fields) sum() uint64 {
	var sum uint64
	for _, field := range f {
		if !field.value.has(mutatedFlag) {
			sum += mix(uint64(field.path), uint64(field.value))
		}
	}
	return sum | 1
}

func (f fields) hasLabels() bool {
	labels := labelsPath()
	return slices.ContainsFunc(f, func(f field) bool { return f.parent == labels })
}

// edit is a difference in one field.
type edit struct {
	path     path
	from, to digest
}

func (e edit) has(flag digest) bool { return e.from.has(flag) || e.to.has(flag) }

func (e edit) mutated() bool { return e.has(mutatedFlag) }

// diff returns the edits that turn one set of fields into another, in order of their paths.
func diff(from, to fields) []edit {
	var edits []edit
	for len(from) > 0 || len(to) > 0 {
		switch {
		case len(to) == 0 || len(from) > 0 && from[0].path < to[0].path:
			edits, from = append(edits, edit{from[0].path, from[0].value, absent}), from[1:]
		case len(from) == 0 || to[0].path < from[0].path:
			edits, to = append(edits, edit{to[0].path, absent, to[0].value}), to[1:]
		default:
			if !from[0].value.same(to[0].value) {
				edits = append(edits, edit{to[0].path, from[0].value, to[0].value})
			}
			from, to = from[1:], to[1:]
		}
	}
	return edits
}

// differences returns the edits that would make the target equal the source, taking each list as a whole.
func differences(target, source fields) []edit {
	return slices.DeleteFunc(diff(target, source), func(e edit) bool { return e.has(mutatedFlag | inListFlag) })
}

// unmutated returns the edits that the other side will show as they are.
func unmutated(edits []edit) []edit {
	if !slices.ContainsFunc(edits, edit.mutated) {
		return edits
	}
	return slices.DeleteFunc(slices.Clone(edits), edit.mutated)
}

func touches(edits []edit, p path) bool {
	_, found := editAt(edits, p)
	return found
}

func editAt(edits []edit, p path) (edit, bool) {
	i, found := slices.BinarySearchFunc(edits, p, func(e edit, p path) int { return cmp.Compare(e.path, p) })
	if !found {
		return edit{}, false
	}
	return edits[i], true
}

// combined returns the edits that do what two sets of them do in turn.
func combined(first, then []edit) []edit {
	all := slices.Concat(first, then)
	slices.SortStableFunc(all, byPath)
	merged := all[:0]
	for _, e := range all {
		if last := len(merged) - 1; last >= 0 && merged[last].path == e.path {
			merged[last].to = e.to
		} else {
			merged = append(merged, e)
		}
	}
	return slices.DeleteFunc(merged, func(e edit) bool { return e.from.same(e.to) })
}

func mix(a, b uint64) uint64 {
	h := (a*0x9e3779b97f4a7c15 + b) * 0xbf58476d1ce4e5b9
	return h ^ h>>31
}

// shorten keeps the low half of a number that is only ever compared with its like.
func shorten(n uint64) uint32 { return uint32(n & (1<<32 - 1)) }

func byPath(a, b edit) int { return cmp.Compare(a.path, b.path) }
