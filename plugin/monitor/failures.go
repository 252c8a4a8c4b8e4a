package monitor

import (
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/latency"
)

// SeesFailures returns a function that reports whether a workspace's Warning Events are being watched.
// Where they are not, it is unknown how many objects are failing.
func (s *Snapshot) SeesFailures() func(*latency.Workspace) bool {
	watched := map[string]bool{}
	for _, source := range s.sources {
		if source.Warnings && source.State != event.Gone {
			othersOK, anyOther := watched[source.Shard]
			watched[source.Shard] = source.State == event.OK && (othersOK || !anyOther)
		}
	}
	return func(w *latency.Workspace) bool { return w.SeesEvents && watched[w.Shard] }
}
