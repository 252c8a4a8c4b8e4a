package requests

import (
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
)

// Query asks for groups of requests.
type Query struct {
	// By must hold the fields that Keep looks at.
	By Fields
	// Window is the time to cover. With a zero From, that is the whole run.
	Window Span
	// Workspace keeps a workspace and those below it, and Keep, if set, the keys that it accepts.
	Workspace string
	Keep      func(*Key) bool
	// OnlyBusiest says that the counts of the largest groups are enough.
	OnlyBusiest bool
	// TrendSlots, if not 0, asks for each group's trend.
	TrendSlots int
}

// Result answers a query. It is valid until the store changes.
type Result struct {
	// Groups may be split by more fields than were asked for.
	Groups map[Key]*Group
	// Other holds the groups that were too many to keep. A group may lack up to Missed requests, which are then in Other.
	Other  *Stats
	Missed int
	// Unplaced counts the requests that are left out because it is not known whether they lie in the workspace.
	Unplaced int
	// Span is the time that is covered, and All counts every request in it, whether selected or not.
	Span Span
	All  Counts
	// Short says that Span is less than was asked for, as older requests are no longer kept.
	Short bool
}

// Read answers a query from a grouping of the whole run if there is one that fits, and otherwise from the recent requests.
func (s *Store) Read(q Query) Result {
	result := Result{Span: s.Span, All: s.All}
	source := s.groupingFor(q)
	if source == nil {
		source = s.groupRecent(q, &result)
	}
	result.Groups, result.Other, result.Missed, result.Unplaced = source.groups, &source.other, source.missed, source.unplaced
	if q.Workspace == "" && q.Keep == nil {
		return result
	}
	result.Groups = map[Key]*Group{}
	for key, group := range source.groups {
		where := inside // a request outside the workspace is in no group without its cluster
		if key.Cluster != "" {
			where = s.place(key.Cluster, q.Workspace)
		}
		switch {
		case q.Keep != nil && !q.Keep(&key):
		case where == inside:
			result.Groups[key] = group
		case where == unknown:
			result.Unplaced += group.Count
		}
	}
	return result
}

// groupingFor returns the smallest grouping of the whole run that answers a query, or nil.
func (s *Store) groupingFor(q Query) (best *grouping) {
	allAreRecent := s.recent != nil && s.recent.lost.IsZero()
	if !q.Window.From.Before(s.Span.From) && !q.Window.From.IsZero() || q.Workspace != s.workspace || q.TrendSlots > 0 && allAreRecent {
		return nil
	}
	for _, g := range append([]*grouping{s.withoutWorkspaces}, s.groupings...) {
		if g == nil || g.onlyBusiest != q.OnlyBusiest || g.fields&q.By != q.By || q.Keep != nil && g.missed > 0 && s.recent != nil {
			continue // Keep cannot look into folded groups
		}
		if best == nil || g.fields == q.By || best.fields != q.By && len(g.groups) < len(best.groups) {
			best = g
		}
	}
	return best
}

func (s *Store) groupRecent(q Query, result *Result) *grouping {
	g := newGrouping(q.By, q.OnlyBusiest)
	result.All = Counts{}
	place := func(cluster string) placement { return s.place(cluster, q.Workspace) }
	var since time.Time
	since, result.Span, result.Short = s.recentSpan(q.Window)
	if s.recent == nil {
		return g
	}
	from, length := result.Span.From, max(1, result.Span.To.Sub(result.Span.From))
	var key Key
	s.recent.after(since, func(r *event.Request) {
		result.All.Add(r)
		key = keyOf(r)
		if q.Keep != nil && !q.Keep(&key) {
			return
		}
		switch place(r.Cluster) {
		case outside:
			return
		case unknown:
			g.unplaced++
			return
		case inside:
		}
		group := g.add(key.only(q.By), r, place)
		if q.TrendSlots > 0 {
			if group.Trend == nil {
				group.Trend = make([]int, q.TrendSlots)
			}
			slot := int(float64(q.TrendSlots) * float64(r.At.Sub(from)) / float64(length))
			group.Trend[min(max(slot, 0), q.TrendSlots-1)]++
		}
	})
	return g
}

// recentSpan returns after when the recent requests are whole within a window, what they then cover, and whether that is short of the window.
func (s *Store) recentSpan(window Span) (since time.Time, span Span, short bool) {
	since, span = window.From, s.Span
	switch {
	case s.recent == nil:
		since, short = s.Span.To, true
	case s.recent.lost.After(since):
		since, short = s.recent.lost, true
	}
	if since.After(span.From) {
		span.From = since
	}
	if !window.From.IsZero() && window.To.After(span.To) {
		span.To = window.To
	}
	return since, span, short
}

// History returns the timeline of the recent requests that a query selects, and the time that it covers.
func (s *Store) History(q Query) (Timeline, Span) {
	timeline := newTimeline()
	since, span, _ := s.recentSpan(q.Window)
	if s.recent == nil {
		return timeline, span
	}
	var key Key
	s.recent.after(since, func(r *event.Request) {
		key = keyOf(r)
		if (q.Keep == nil || q.Keep(&key)) && s.place(r.Cluster, q.Workspace) == inside {
			timeline.add(r)
		}
	})
	return timeline, span
}
