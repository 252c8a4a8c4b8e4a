package requests

import (
	"slices"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/latency"
)

// Fields is a set of the things that requests can be grouped by.
type Fields uint8

// The fields, in the order of fieldNames.
const (
	Workspace Fields = 1 << iota
	User
	Agent
	Verb
	Resource
	Code
	Origin
)

var fieldNames = []string{"workspace", "user", "agent", "verb", "resource", "code", "origin"}

// FieldsNamed returns the fields with these names. It ignores other names.
func FieldsNamed(names ...string) (fields Fields) {
	for i, name := range fieldNames {
		if slices.Contains(names, name) {
			fields |= 1 << i
		}
	}
	return fields
}

// Key is what the requests of a group have in common. The fields that they are not grouped by are empty.
type Key struct {
	Cluster, User, Agent, Verb, Resource string
	Code                                 int
	Origin                               event.Origin
}

func keyOf(r *event.Request) Key {
	return Key{r.Cluster, r.User, r.Agent, r.Verb, r.Resource, r.Code, r.Origin}
}

func (k *Key) only(fields Fields) Key {
	return Key{
		keptIf(fields&Workspace, k.Cluster), keptIf(fields&User, k.User), keptIf(fields&Agent, k.Agent), keptIf(fields&Verb, k.Verb),
		keptIf(fields&Resource, k.Resource), keptIf(fields&Code, k.Code), keptIf(fields&Origin, k.Origin),
	}
}

func keptIf[T any](field Fields, value T) (kept T) {
	if field != 0 {
		return value
	}
	return kept
}

// Counts says how many requests there were, how they ended, and who made them.
type Counts struct {
	Count int
	// Errors have a 5xx code, Throttled 429, and Denied 401 or 403. For WithoutCode the log tells none.
	Errors, Throttled, Denied, WithoutCode int
	// System, Provider and Tenant count the requests of each origin.
	System, Provider, Tenant int
	// ServerTime is the sum of the latencies, in seconds.
	ServerTime float64
}

// Add counts one request.
func (c *Counts) Add(r *event.Request) {
	c.Count++
	c.ServerTime += r.Latency.Seconds()
	switch {
	case r.Code >= 500:
		c.Errors++
	case r.Code == 429:
		c.Throttled++
	case r.Code == 401, r.Code == 403:
		c.Denied++
	case r.Code == 0:
		c.WithoutCode++
	}
	switch r.Origin {
	case event.OriginSystem:
		c.System++
	case event.OriginProvider:
		c.Provider++
	case event.OriginTenant:
		c.Tenant++
	}
}

// Merge adds other counts.
func (c *Counts) Merge(o *Counts) {
	*c = Counts{
		c.Count + o.Count, c.Errors + o.Errors, c.Throttled + o.Throttled, c.Denied + o.Denied, c.WithoutCode + o.WithoutCode,
		c.System + o.System, c.Provider + o.Provider, c.Tenant + o.Tenant, c.ServerTime + o.ServerTime,
	}
}

// Stats is the counts and the latencies of some requests.
type Stats struct {
	Counts
	Latency latency.Compact
}

func (s *Stats) add(r *event.Request) {
	s.Add(r)
	if r.Timed {
		s.Latency.Add(r.Latency.Seconds())
	}
}

// Merge adds other requests. The result is valid until those change.
func (s *Stats) Merge(other *Stats) {
	s.Counts.Merge(&other.Counts)
	s.Latency.Merge(&other.Latency)
}

// Group is the requests that have one key.
type Group struct {
	Stats
	// Trend counts them in equal parts of the time that a result covers. It is nil unless it was asked for and is known.
	Trend []int
	// missed is the most requests with this key that may have been folded before the group was made.
	missed int
}

const (
	// MostGroups bounds the groups of one grouping.
	MostGroups = 40_000
	// mostBusiest does so where only the largest are asked for. Their counts are then short by under 0.1% of all requests.
	mostBusiest = 4096
)

// grouping adds up requests by some of their fields, in bounded memory.
//
// When it is full, its smallest groups are folded into one. So a client that comes late and is busy still gets
// a group, which it would not if the groups went to whoever came first. This is Manku and Motwani's lossy counting.
type grouping struct {
	fields Fields
	// onlyBusiest keeps fewer groups, and no latencies.
	onlyBusiest bool
	groups      map[Key]*Group
	// other holds the folded groups. unplaced counts those of their requests that it leaves out, as they may lie outside the selected workspace.
	other    Stats
	unplaced int
	// missed is the most requests that one key can have in other.
	missed int
}

func newGrouping(fields Fields, onlyBusiest bool) *grouping {
	return &grouping{fields: fields, onlyBusiest: onlyBusiest, groups: map[Key]*Group{}}
}

// add adds a request to the group of a key, for which it makes room if it is new, and returns that group.
func (g *grouping) add(key Key, r *event.Request, place func(cluster string) placement) *Group {
	found := g.groups[key]
	if found == nil {
		if len(g.groups) == MostGroups || g.onlyBusiest && len(g.groups) == mostBusiest {
			g.foldSmallest(place)
		}
		found = &Group{missed: g.missed}
		g.groups[key] = found
	}
	if g.onlyBusiest {
		found.Add(r)
	} else {
		found.add(r)
	}
	return found
}

// foldSmallest folds at least a quarter of the groups. Those of one size go together, so that the result does not depend on a map's order.
func (g *grouping) foldSmallest(place func(cluster string) placement) {
	size := func(group *Group) int { return group.Count + group.missed }
	sizes := make([]int, 0, len(g.groups))
	for _, group := range g.groups {
		sizes = append(sizes, size(group))
	}
	slices.Sort(sizes)
	g.missed = sizes[len(sizes)/4]
	for key, group := range g.groups {
		if size(group) > g.missed {
			continue
		}
		delete(g.groups, key)
		switch {
		case key.Cluster == "" || place(key.Cluster) == inside:
			g.other.Merge(&group.Stats)
		case place(key.Cluster) == unknown:
			g.unplaced += group.Count
		}
	}
}

// Span is a stretch of time.
type Span struct{ From, To time.Time }

// Seconds returns its length.
func (s Span) Seconds() float64 { return s.To.Sub(s.From).Seconds() }
