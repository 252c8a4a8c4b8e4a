package requests

import (
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
)

// MostRecent is the number of requests that are kept one by one, for windows. That is 43 MB, and five minutes at 1,000 a second.
const MostRecent = 300_000

// recent holds the batches that were read last.
type recent struct {
	// retain, if not 0, drops requests that are older, even while there is room.
	retain  time.Duration
	batches []recentBatch
	count   int
	// lost is the latest completion among the requests that were dropped.
	lost time.Time
}

type recentBatch struct {
	event.Requests
	latest time.Time
}

func (h *recent) add(batch event.Requests) {
	var latest time.Time
	for i := range batch {
		if batch[i].At.After(latest) {
			latest = batch[i].At
		}
	}
	h.batches, h.count = append(h.batches, recentBatch{batch, latest}), h.count+len(batch)
	for len(h.batches) > 1 && (h.count > MostRecent || h.retain > 0 && latest.Sub(h.batches[0].latest) > h.retain) {
		first := h.batches[0]
		if first.latest.After(h.lost) {
			h.lost = first.latest
		}
		h.batches[0] = recentBatch{} // the array would keep its requests alive
		h.batches, h.count = h.batches[1:], h.count-len(first.Requests)
	}
}

// after yields the requests that completed after a time.
func (h *recent) after(since time.Time, yield func(*event.Request)) {
	for _, batch := range h.batches {
		for i := 0; i < len(batch.Requests) && batch.latest.After(since); i++ {
			if r := &batch.Requests[i]; r.At.After(since) {
				yield(r)
			}
		}
	}
}
