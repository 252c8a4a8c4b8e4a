package watch

import (
	"cmp"
	"slices"
)

// digest stands for a field's value, which is never kept.
type digest uint32

const (
	absent digest = 0
	// mutatedBit marks a field that a PublishedResource rewrites, so that the two sides' values differ.
	mutatedBit digest = 1
	presentBit digest = 2
)

func (d digest) mutated() bool { return d&mutatedBit != 0 }

func (d digest) same(other digest) bool { return d|mutatedBit == other|mutatedBit }

type field struct {
	path  uint32
	value digest
}

// fields are an object's leaves and containers, in order of their paths' hashes.
type fields []field

func (f fields) get(path uint32) digest {
	if i, found := slices.BinarySearchFunc(f, path, func(f field, path uint32) int { return cmp.Compare(f.path, path) }); found {
		return f[i].value
	}
	return absent
}

// sum identifies the state of the unmutated fields. It is never 0.
func (f fields) sum() uint64 {
	var sum uint64
	for _, field := range f {
		if !field.value.mutated() {
			sum += mix(uint64(field.path), uint64(field.value))
		}
	}
	return sum | 1
}

// touch is a change to one field.
type touch struct {
	path       uint32
	was, value digest
}

func (t touch) mutated() bool { return t.was.mutated() || t.value.mutated() }

func diff(old, now fields) []touch {
	var touched []touch
	for len(old) > 0 || len(now) > 0 {
		switch {
		case len(now) == 0 || len(old) > 0 && old[0].path < now[0].path:
			touched, old = append(touched, touch{old[0].path, old[0].value, absent}), old[1:]
		case len(old) == 0 || now[0].path < old[0].path:
			touched, now = append(touched, touch{now[0].path, absent, now[0].value}), now[1:]
		default:
			if !old[0].value.same(now[0].value) {
				touched = append(touched, touch{now[0].path, old[0].value, now[0].value})
			}
			old, now = old[1:], now[1:]
		}
	}
	return touched
}

// unmutated returns the touches that the other side will show as they are.
func unmutated(touched []touch) []touch {
	if !slices.ContainsFunc(touched, touch.mutated) {
		return touched
	}
	return slices.DeleteFunc(slices.Clone(touched), touch.mutated)
}

func mix(a, b uint64) uint64 {
	h := (a*0x9e3779b97f4a7c15 + b) * 0xbf58476d1ce4e5b9
	return h ^ h>>31
}
