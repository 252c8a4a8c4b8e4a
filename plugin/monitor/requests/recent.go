package requests

import (
	"time"
	"unique"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
)

// MostRecent is the number of requests that are kept one by one, for windows. That is 16 MB, and five minutes at 1,600 a second.
const MostRecent = 500_000

// recent holds the requests that were read last, in a ring.
type recent struct {
	entries []entry
	next    int
	// lost is the latest completion among the requests that were overwritten.
	lost time.Time
}

type entry struct {
	unixMicro int64
	// latency is negative for a request that was not timed.
	latency time.Duration
	// The cluster is apart from the rest of the key, as few pairs of the two repeat.
	cluster unique.Handle[string]
	rest    unique.Handle[Key]
}

func (h *recent) add(r *event.Request) {
	rest := keyOf(r)
	rest.Cluster = ""
	e := entry{r.At.UnixMicro(), -1, unique.Make(r.Cluster), unique.Make(rest)}
	if r.Timed {
		e.latency = r.Latency
	}
	if len(h.entries) < MostRecent {
		h.entries = append(h.entries, e)
		return
	}
	if at := time.UnixMicro(h.entries[h.next].unixMicro); at.After(h.lost) {
		h.lost = at
	}
	h.entries[h.next], h.next = e, (h.next+1)%MostRecent
}

// after yields the requests that completed after a time. Each is valid until the next.
func (h *recent) after(since time.Time, yield func(*event.Request)) {
	var r event.Request
	start := since.UnixMicro()
	for _, e := range h.entries {
		if e.unixMicro <= start {
			continue
		}
		k := e.rest.Value()
		r = event.Request{
			At: time.UnixMicro(e.unixMicro), Cluster: e.cluster.Value(), User: k.User, Agent: k.Agent, Verb: k.Verb, Resource: k.Resource,
			Code: k.Code, Origin: k.Origin, Latency: max(0, e.latency), Timed: e.latency >= 0,
		}
		yield(&r)
	}
}
