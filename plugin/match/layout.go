package match

import (
	"slices"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
)

// MostServices is the number of service clusters that a matcher can follow.
const MostServices = 64

// Layout is where a resource lives.
type Layout struct {
	// Agent is the name of the syncer that the export says it has.
	Agent  string
	Shards []string
	// Services has an entry for each service cluster, or none if only kcp is watched.
	Services []Service
	// ExpectsCopies says that only kcp is watched although service clusters were given, so that evidence is missing.
	ExpectsCopies bool
}

// Service is what a service cluster publishes of a resource.
type Service struct {
	Name      string
	Published bool
	// Filters has a bit for each of its filters. It takes the origins that pass any of them, or all if it has none.
	Filters uint64
	// FiltersObjects and FiltersNamespaces say that it selects origins by their own labels, or their namespace's.
	FiltersObjects, FiltersNamespaces bool
	// SharesCopies says that copies of the same kind are made for another resource too, so that one without an origin may be no orphan.
	SharesCopies bool
	// RenamesCopies says that its copies are not named as Marks.CopyName says.
	RenamesCopies bool
}

// Arrange takes a new layout. What is no longer watched is forgotten; the zero Layout forgets all.
func (m *Matcher) Arrange(l Layout, now time.Time) {
	at, kcpOnly := instantOf(now), len(l.Services) == 0
	if kcpOnly {
		l.Services = []Service{{Published: true}}
	}
	for name, shard := range m.shards {
		if !slices.Contains(l.Shards, name) || kcpOnly != m.kcpOnly {
			m.forgetShard(shard, at)
			delete(m.shards, name)
		}
	}
	for i, s := range m.services {
		if s.Published && (kcpOnly != m.kcpOnly || !l.Services[i].Published) {
			m.forgetService(i, at)
		}
	}
	if kcpOnly != m.kcpOnly || m.services == nil {
		m.flush(at)
		m.kcpOnly, m.services = kcpOnly, make([]*service, len(l.Services))
		clear(m.workspaces)
		clear(m.unsettled)
		m.due = nil
	}
	m.agent, m.expectsCopies = l.Agent, l.ExpectsCopies
	for i, published := range l.Services {
		if m.services[i] == nil || !published.Published {
			m.services[i] = &service{side: side{listed: kcpOnly, live: kcpOnly}}
		}
		m.services[i].Service = published
	}
	for _, name := range l.Shards {
		if m.shards[name] == nil {
			m.shards[name] = &side{}
		}
	}
	for o := range m.allObjects {
		m.reselect(o, at)
	}
	m.reviewFailures(at)
	m.flush(at)
}

func (m *Matcher) forgetShard(shard *side, at instant) {
	shard.live = false
	for _, w := range m.workspaces {
		if w.shard != shard {
			continue
		}
		for o := range m.objectsOf(w) {
			for p := range m.pairs(o) {
				p.endUnwatched(at)
			}
			if o.origin.exists {
				m.origins--
			}
			o.origin = version{}
		}
		w.shard = nil
		for o := range m.objectsOf(w) {
			m.review(o, at)
		}
	}
}

func (m *Matcher) forgetService(index int, at instant) {
	m.services[index].Published = false
	for o := range m.allObjects {
		p := pair{&o.links[index], m, o, index}
		p.endUnwatched(at)
		*p.link = link{}
		m.review(o, at)
	}
}

// endUnwatched ends all that is shown of a pair, as it can no longer be followed.
func (p pair) endUnwatched(at instant) {
	p.expireBefore(at, at)
	for _, c := range slices.Concat(p.down.open, p.up.open) {
		if c.state == passedOver {
			p.m.passedOver--
		}
		if c.state == waiting && !c.optional {
			p.untimed(c, event.Unwatched, exactly(at))
		} else {
			p.expired(c)
		}
	}
	p.down, p.up, p.past, p.selected = flow{}, flow{}, nil, false
	p.setCondition(nil, at)
	p.forgetStages(at)
}

// reselect applies the filters to an origin again, after something other than the origin has changed.
func (m *Matcher) reselect(o *object, at instant) {
	for p := range m.pairs(o) {
		switch selected := m.selects(o, p.index); {
		case !o.origin.exists || m.kcpOnly || selected == p.selected:
		case selected:
			p.selected = true
			p.compare(Moment{at, at, event.BeforeStart})
		default:
			p.selected = false
			p.dropAll(exactly(at))
		}
	}
	m.review(o, at)
}

// Namespace is a namespace in kcp, with a bit for each filter that refuses it.
type Namespace struct {
	Cluster, Name string
	RefusedBy     uint64
}

// SawNamespaces takes namespaces that exist, and others that have gone.
func (m *Matcher) SawNamespaces(present, gone []Namespace, now time.Time) {
	for _, n := range gone {
		if w := m.workspaces[n.Cluster]; w != nil {
			delete(w.namespaces, n.Name)
			m.release(w)
		}
	}
	changed := map[*workspace]map[string]bool{}
	for _, n := range present {
		w := m.workspace(shared(n.Cluster))
		refusedBy, known := w.namespaces[n.Name]
		if known && refusedBy == n.RefusedBy {
			continue
		}
		if w.namespaces == nil {
			w.namespaces = map[string]uint64{}
		}
		if changed[w] == nil {
			changed[w] = map[string]bool{}
		}
		w.namespaces[n.Name], changed[w][n.Name] = n.RefusedBy, true
	}
	for w, namespaces := range changed {
		for o := range m.objectsOf(w) {
			if namespaces[o.namespace()] {
				m.reselect(o, instantOf(now))
			}
		}
	}
}

// SawBinding says that what Config.ShardOf returns for a workspace has changed.
func (m *Matcher) SawBinding(cluster string, now time.Time) {
	if w := m.workspaces[cluster]; w != nil && w.shard == nil {
		for o := range m.objectsOf(w) {
			m.review(o, instantOf(now))
		}
	}
}
