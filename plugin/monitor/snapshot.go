package monitor

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/latency"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/lifecycle"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/requests"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/series"
)

// Snapshot is the state of a run: all of its events, folded.
type Snapshot struct {
	// Start is when the run began, and Now the latest time of any event.
	Start, Now time.Time
	// SliceStart is Start if the snapshot holds only a later slice of the run, and otherwise zero.
	SliceStart time.Time
	Labels     map[string]string
	Sync       *latency.Store
	Lifecycle  *lifecycle.Store
	Requests   *requests.Store
	Histograms []event.Histogram
	Clusters   map[string]*Cluster
	Agents     Agents
	// Steps holds those of a bench, in order.
	Steps []*Step
	// Retain is how far back a window can reach.
	Retain time.Duration

	forget  bool
	targets map[key]*series.Target
	sources map[key]*SourceHealth
	notes   map[key]datedNote
}

type datedNote struct {
	event.Note
	at time.Time
}

type key struct {
	area event.Area
	name string
}

// Cluster holds a service cluster's objects, by their keys. A map is nil until its kind was listed.
type Cluster struct {
	Pods       map[string]event.Pod
	Nodes      map[string]event.Node
	Namespaces map[string]event.Namespace
	// OneNamespace says that Pods holds one namespace only.
	OneNamespace bool
}

// NewSnapshot returns the state before any event.
func NewSnapshot(options latency.Options) *Snapshot {
	s := &Snapshot{
		Labels: map[string]string{}, Sync: latency.NewStore(options), Lifecycle: lifecycle.NewStore(options), Clusters: map[string]*Cluster{},
		Retain: options.Retain, forget: options.Forget,
		targets: map[key]*series.Target{}, sources: map[key]*SourceHealth{}, notes: map[key]datedNote{},
	}
	s.Requests = requests.NewStore(options, s.Sync.PathOf)
	return s
}

// Apply folds in one event. The zero time is for events from files that carry none.
func (s *Snapshot) Apply(at time.Time, e event.Event) {
	s.Agents.apply(at, e, s.Sync)
	// A change may have started before the run did, so only a Health event can move Start back.
	if _, isHealth := e.(event.Health); !at.IsZero() && (s.Start.IsZero() || isHealth && at.Before(s.Start) && s.SliceStart.IsZero()) {
		s.Start = at
	}
	if at.After(s.Now) {
		s.Now = at
	}
	switch e := e.(type) {
	case event.SliceBegan:
		s.beginSlice(at)
	case event.SliceEnded:
		s.endSlice(at)
	case event.Label:
		s.Labels[e.Key] = e.Value
	case event.Histogram:
		if !slices.Contains(s.Histograms, e) {
			s.Histograms = append(s.Histograms, e)
		}
	case event.Health:
		s.applyHealth(at, e)
	case event.Delay:
		if source := s.sources[key{e.Area, e.Name}]; source != nil {
			source.RoundTrip, source.worstJitter = e.RoundTrip, max(source.worstJitter, e.Jitter)
		}
	case event.Note:
		s.notes[key{e.Area, e.Key}] = datedNote{e, at}
		if e.Text == "" {
			delete(s.notes, key{e.Area, e.Key})
		}
	case event.Requests:
		s.Requests.Add(e)
	case event.Scrape:
		k := key{e.Target.Area, e.Target.Name}
		if s.targets[k] == nil {
			s.targets[k] = series.NewTarget(s.Retain)
		}
		s.targets[k].Add(at, e)
	case event.Inventory[event.Pod]:
		update(&s.cluster(e.Service).Pods, e.Whole, e.Items, e.Removed)
		s.cluster(e.Service).OneNamespace = e.Namespace != ""
	case event.Inventory[event.Node]:
		update(&s.cluster(e.Service).Nodes, e.Whole, e.Items, e.Removed)
	case event.Inventory[event.Namespace]:
		update(&s.cluster(e.Service).Namespaces, e.Whole, e.Items, e.Removed)
	case event.Unsettled, event.Settled, event.LifecycleSight:
		s.Lifecycle.Apply(at, e)
	case event.Tick:
		s.Lifecycle.Apply(at, e)
		if s.forget {
			s.forgetSources()
		}
		s.Sync.Apply(at, e)
	default:
		s.Sync.Apply(at, e)
	}
	s.applyToSteps(at, e)
}

// Targets returns the scraped targets, by name.
func (s *Snapshot) Targets() []*series.Target { return sorted(s.targets) }

func (s *Snapshot) cluster(service string) *Cluster {
	if s.Clusters[service] == nil {
		s.Clusters[service] = &Cluster{}
	}
	return s.Clusters[service]
}

func update[T interface{ Key() string }](known *map[string]T, whole bool, items []T, removed []string) {
	if whole || *known == nil {
		*known = make(map[string]T, len(items))
	}
	for _, item := range items {
		(*known)[item.Key()] = item
	}
	for _, k := range removed {
		delete(*known, k)
	}
}

func sorted[V any](m map[key]V) []V {
	keys := slices.SortedFunc(maps.Keys(m), func(a, b key) int { return cmp.Or(cmp.Compare(a.name, b.name), cmp.Compare(a.area, b.area)) })
	values := make([]V, len(keys))
	for i, k := range keys {
		values[i] = m[k]
	}
	return values
}
