package source

import "sync/atomic"

// IDs gives each change of a run an id of its own. The zero IDs is ready, and it is safe for concurrent use.
type IDs struct{ last atomic.Uint64 }

// Next returns an unused id, which is never 0.
func (ids *IDs) Next() uint64 { return ids.last.Add(1) }

// Reserve keeps Next from returning an id that was given out elsewhere, as one in a recording.
func (ids *IDs) Reserve(id uint64) {
	for {
		last := ids.last.Load()
		if last >= id || ids.last.CompareAndSwap(last, id) {
			return
		}
	}
}
