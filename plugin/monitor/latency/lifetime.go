package latency

import (
	"cmp"
	"slices"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
)

// This file decides for how long workspaces and their samples are kept.

const (
	pruneEvery = 10 * time.Second
	// keepDeletedFor is how long a deleted workspace is remembered. Its objects are on other watches, whose events may lag.
	keepDeletedFor = time.Minute
)

// workspace returns the workspace of a logical cluster, creating it if it is new.
func (s *Store) workspace(cluster string) *Workspace {
	w := cmp.Or(s.Workspaces[cluster], s.deleted[cluster])
	if w == nil {
		w = &Workspace{Workspace: event.Workspace{Cluster: cluster, Path: s.paths[cluster]}}
		s.Workspaces[cluster] = w
	}
	return w
}

func (s *Store) setWorkspace(at time.Time, e event.Workspace) {
	w := s.workspace(e.Cluster)
	w.watched = true
	e.Path = cmp.Or(e.Path, w.Path)
	w.Workspace = e
	if !e.Gone {
		s.Workspaces[e.Cluster] = w
		delete(s.deleted, e.Cluster)
		return
	}
	w.goneAt, s.anyGone = at, true
	if s.options.Forget {
		s.deleted[e.Cluster] = w
		delete(s.Workspaces, e.Cluster)
	}
}

// prune drops the records that no window can reach, and the workspaces that Options says not to keep.
func (s *Store) prune(now time.Time) {
	s.pruned = now
	forget := func(from map[string]*Workspace, w *Workspace) {
		if w.Gone && now.Sub(w.goneAt) > keepDeletedFor {
			delete(from, w.Cluster)
			delete(s.paths, w.Cluster)
		}
	}
	for _, w := range s.deleted {
		forget(s.deleted, w)
	}
	for _, w := range s.Workspaces {
		empty := len(w.Conditions) == 0
		for _, c := range w.Cells {
			kept := c.since(now.Add(-s.options.Retain))
			c.recent = append(c.recent[:0], kept...)
			if len(kept) < cap(c.recent)*3/4 {
				c.recent = append([]record(nil), c.recent...)
			}
			c.recentUntimed = append([]untimedRecord(nil), c.untimedSince(now.Add(-s.options.Retain))...)
			empty = empty && c.Empty()
		}
		if empty {
			forget(s.Workspaces, w)
		}
		if s.options.ForgetIdleLogs > 0 && now.Sub(w.lastChange) > s.options.ForgetIdleLogs && w.idleAndOnlyInLogs() {
			delete(s.Workspaces, w.Cluster) // its path stays: it is looked up only once, and the workspace may come back
		}
	}
}

func (w *Workspace) noteChange(at time.Time) {
	if at.After(w.lastChange) {
		w.lastChange = at
	}
}

func (w *Workspace) idleAndOnlyInLogs() bool {
	watchedOrPending := func(c *Cell) bool { return c.Source != event.FromLogs || len(c.open) > 0 }
	return !w.watched && len(w.Objects) == 0 && len(w.Conditions) == 0 && !slices.ContainsFunc(w.Cells, watchedOrPending)
}
