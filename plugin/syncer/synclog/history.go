package synclog

import (
	"cmp"
	"slices"
	"time"
)

// remembered is the number of a syncer's latest lines, at least, that are known again when they are repeated.
const remembered = 1 << 17

// history holds one syncer's latest lines, in the order of time.
type history struct {
	targetKey string
	lines     []lineID
}

type lineID struct {
	unixMicro int64
	hash      uint64
}

func (a lineID) compare(b lineID) int {
	return cmp.Or(cmp.Compare(a.unixMicro, b.unixMicro), cmp.Compare(a.hash, b.hash))
}

// add reports whether a line was added before, and how much older it is than the newest.
func (h *history) add(e *entry) (repeated bool, behind time.Duration) {
	if len(h.lines) == 2*remembered {
		h.lines = slices.Delete(h.lines, 0, remembered)
	}
	id, n := lineID{e.at.UnixMicro(), e.hash}, len(h.lines)
	if n == 0 || id.unixMicro > h.lines[n-1].unixMicro {
		h.lines = append(h.lines, id)
		return false, 0
	}
	behind = e.at.Sub(time.UnixMicro(h.lines[n-1].unixMicro)).Abs()
	i, repeated := slices.BinarySearchFunc(h.lines, id, lineID.compare)
	if !repeated && behind <= longestStepBack { // an older one would move much of the list
		h.lines = slices.Insert(h.lines, i, id)
	}
	return repeated, behind
}
