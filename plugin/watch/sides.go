package watch

import "github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kcp"

// Follows returns which sides of a resource are watched now, and whether any is. The resource is PLURAL.GROUP.
func (w *Watcher) Follows(resource string) (sides kcp.Sides, followed bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for key, r := range w.resources {
		switch {
		case key.name != resource:
		case key.syncer == nil:
			sides, followed = kcp.InPlace, true
		case len(r.layout.Services) > 0:
			return kcp.BothSides, true
		case !followed:
			sides, followed = kcp.KCPOnly, true
		}
	}
	return sides, followed
}
