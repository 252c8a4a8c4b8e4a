package requests

import (
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
)

// mostSlots bounds the slots of a timeline that hold requests.
const mostSlots = 240

// Timeline holds requests by when they completed, in slots that widen as it grows. They may come in any order.
type Timeline struct {
	// Slots holds those that have requests. Slot n starts n*Width seconds after 1970.
	Slots map[int64]*Stats
	Width int64
}

func newTimeline() Timeline { return Timeline{Slots: map[int64]*Stats{}, Width: 1} }

// SpanOf returns the time that a slot covers.
func (t *Timeline) SpanOf(slot int64) Span {
	return Span{time.Unix(slot*t.Width, 0), time.Unix((slot+1)*t.Width, 0)}
}

// SlotAt returns the number of the slot that covers a time.
func (t *Timeline) SlotAt(at time.Time) int64 { return at.Unix() / t.Width }

func (t *Timeline) add(r *event.Request) {
	t.slot(t.SlotAt(r.At)).add(r)
	for len(t.Slots) > mostSlots {
		narrow := t.Slots
		t.Slots, t.Width = map[int64]*Stats{}, 2*t.Width
		for n, stats := range narrow {
			t.slot(n / 2).Merge(stats)
		}
	}
}

func (t *Timeline) slot(n int64) *Stats {
	stats := t.Slots[n]
	if stats == nil {
		stats = &Stats{}
		t.Slots[n] = stats
	}
	return stats
}
