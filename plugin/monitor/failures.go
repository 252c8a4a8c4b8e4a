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

// UnobservedInPlace returns the shards on which a watch of objects that are answered in place is failing or still starting.
// Unobserved leaves out those that are optional.
func (s *Snapshot) UnobservedInPlace() map[string]bool {
	shards := map[string]bool{}
	for _, source := range s.sources {
		if source.InPlace && (source.State.Failing() || source.State == event.Starting) {
			shards[source.Shard] = true
		}
	}
	return shards
}
