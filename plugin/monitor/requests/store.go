// Package requests adds up the requests of audit logs, in memory that does not grow with their number.
//
// A distribution for each combination of all fields would not fit. So the whole run is kept only in the groupings
// that a command has asked for, and any other question is answered from the most recent requests.
package requests

import (
	"cmp"
	"slices"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/latency"
)

// The names that stand for no one workspace or client.
const (
	// NoWorkspace is for wildcard and health requests.
	NoWorkspace = "(none)"
	// OtherName is for the groups that were too many to keep.
	OtherName = "(other)"
)

// Store holds the requests of a run.
type Store struct {
	// All counts every request, and Span runs from the first to the last. Neither is limited to Options.Workspace.
	All  Counts
	Span Span
	// HasRequests says that the run has had one, though this slice of it may have none.
	HasRequests bool
	// HasWorkspaces says that some request had a logical cluster, as none has on plain Kubernetes.
	HasWorkspaces bool
	// Timeline holds the requests that were known, when they came, to be within Options.Workspace. It is empty without Options.RequestTimeline.
	Timeline Timeline

	options       latency.Options
	workspace     string
	keepsTimeline bool
	pathOf        func(cluster string) (string, bool)
	groupings     []*grouping
	// withoutWorkspaces is the default grouping of a plain Kubernetes log. It goes with the first request that has a workspace.
	withoutWorkspaces *grouping
	recent            *recent
}

// NewStore returns an empty store. pathOf tells the path of a logical cluster, as far as it is known by then.
func NewStore(options latency.Options, pathOf func(cluster string) (string, bool)) *Store {
	s := &Store{options: options, workspace: options.Workspace, keepsTimeline: options.RequestTimeline, pathOf: pathOf, Timeline: newTimeline()}
	groupings := options.RequestsBy
	if groupings == nil {
		groupings = [][]string{nil}
	}
	for _, names := range groupings {
		if len(names) == 0 {
			s.withoutWorkspaces = newGrouping(User, false)
		}
		fields := cmp.Or(FieldsNamed(names...), Workspace)
		if !slices.ContainsFunc(s.groupings, func(g *grouping) bool { return g.fields == fields }) {
			s.groupings = append(s.groupings, newGrouping(fields, false))
		}
	}
	for _, names := range options.BusiestRequestsBy {
		s.groupings = append(s.groupings, newGrouping(FieldsNamed(names...), true))
	}
	if options.Retain > 0 {
		s.recent = &recent{}
	} else if options.RetainRequests > 0 {
		s.recent = &recent{retain: options.RetainRequests}
	}
	return s
}

// BeginSlice forgets all requests. Rates are then over the slice, and not from its first request to its last.
func (s *Store) BeginSlice(at time.Time) {
	next := NewStore(s.options, s.pathOf)
	next.HasRequests, next.HasWorkspaces, next.Span = s.HasRequests, s.HasWorkspaces, Span{at, at}
	*s = *next
}

// EndSlice has Span reach to the end of a slice.
func (s *Store) EndSlice(at time.Time) {
	if s.HasRequests && at.After(s.Span.To) {
		s.Span.To = at
	}
}

// Name returns a logical cluster's path, or its id where the path is not known.
func (s *Store) Name(cluster string) string {
	path, _ := s.pathOf(cluster)
	return cmp.Or(path, cluster)
}

// AwaitsPath reports whether the name of a logical cluster is only its id. Root and the system's clusters have no other.
func AwaitsPath(name string) bool { return name != "root" && event.IsClusterID(name) }

// placement says where a logical cluster lies, seen from a selected workspace.
type placement int

const (
	inside placement = iota
	outside
	// unknown is for a cluster whose path a later line may tell.
	unknown
)

func (s *Store) place(cluster, workspace string) placement {
	if workspace == "" || cluster == workspace {
		return inside
	}
	switch name := s.Name(cluster); {
	case latency.Within(name, workspace):
		return inside
	case AwaitsPath(name):
		return unknown
	}
	return outside
}

// Add folds in a batch.
func (s *Store) Add(batch event.Requests) {
	place := func(cluster string) placement { return s.place(cluster, s.workspace) }
	if s.recent != nil {
		s.recent.add(batch)
	}
	for i := range batch {
		r := &batch[i]
		s.HasRequests = true
		if s.Span.From.IsZero() || r.At.Before(s.Span.From) {
			s.Span.From = r.At
		}
		if r.At.After(s.Span.To) {
			s.Span.To = r.At
		}
		s.All.Add(r)
		if r.Cluster != "" {
			s.HasWorkspaces, s.withoutWorkspaces = true, nil
		}
		where := place(r.Cluster)
		if where == outside {
			continue
		}
		// Until a cluster's path is known, its requests stay apart, so that Read can still take or leave them.
		key, apart := keyOf(r), Workspace
		if where == inside {
			apart = 0
		}
		if where == inside && s.keepsTimeline {
			s.Timeline.add(r)
		}
		for _, g := range s.groupings {
			g.add(key.only(g.fields|apart), r, place)
		}
		if s.withoutWorkspaces != nil {
			s.withoutWorkspaces.add(key.only(User), r, place)
		}
	}
}
