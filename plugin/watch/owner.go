package watch

import (
	"fmt"
	"slices"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
)

// This file decides which service cluster an object belongs to, and counts the objects of each.

// takes reports whether a service publishes the object's resource with filters that let it through.
func (m *matcher) takes(o *object, index int) bool {
	s, refusedBy := m.services[index], o.refusedBy
	if namespace := o.namespace(); s.filtersNamespaces && namespace.name != "" {
		refusals, known := m.namespaces[namespace]
		if !known {
			return false
		}
		refusedBy |= refusals
	}
	return s.published && refusedBy&(1<<index) == 0
}

// sees reports whether both of an object's sides are in sight.
func (m *matcher) sees(o *object, index int) bool {
	return o.shard != nil && o.shard.live && m.services[index].live
}

// owes reports whether an object's changes are pending against a service.
//
// Two clusters may publish the same resource for different exports, and nothing but their copies
// tells which is whose. So one that has never held a copy from this export owes nothing
// if another one has, or if its own copies come from another agent.
func (m *matcher) owes(o *object, index int) bool {
	s := m.services[index]
	if o.shard == nil || !s.listed || !o.links[index].taken {
		return false
	}
	for i, other := range m.services {
		if !s.serves && other.serves && o.links[i].taken {
			return false
		}
	}
	return s.serves || s.stranger == ""
}

// review brings what is shown of an object up to date, and lets go of one that has left no trace.
func (m *matcher) review(o *object, at instant) {
	counted, revealing := 0, false
	for p := range m.pairings(o) {
		p.copy.share(o.state)
		if s := m.services[p.service]; !s.serves && p.copy.exists && o.exists {
			s.serves, revealing = true, true
		}
	}
	for p := range m.pairings(o) {
		if p.show(at); counted == 0 && o.exists && m.owes(o, p.service) {
			counted = p.service + 1
		}
	}
	if counted != o.counted {
		m.count(o, -1)
		o.counted = counted
		m.count(o, 1)
	}
	if !o.exists && !slices.ContainsFunc(o.links, link.inUse) {
		delete(m.objects, o.key)
	}
	if revealing {
		m.reviewAll(at)
	}
}

func (l link) inUse() bool { return l.copy.exists || len(l.down.open)+len(l.up.open) > 0 }

func (m *matcher) reviewAll(at instant) {
	for _, o := range m.objects {
		m.review(o, at)
	}
}

func (m *matcher) count(o *object, n int) {
	if o.counted > 0 {
		scope := m.scope(o.cluster, o.counted-1)
		m.counts[scope] += n
		m.recounted[scope] = true
	}
}

func (m *matcher) scope(cluster string, service int) event.Scope {
	return event.Scope{Source: event.FromWatch, Cluster: cluster, Service: m.services[service].name, Resource: m.resource}
}

func (m *matcher) flushCounts(at instant) {
	for scope := range m.recounted {
		objects := event.Objects{Scope: scope, Count: m.counts[scope]}
		if i := slices.IndexFunc(m.services, func(s *service) bool { return s.name == scope.Service }); i >= 0 {
			objects.CopyResource = m.services[i].resource
		}
		if m.sink(at.time(), objects); objects.Count == 0 {
			delete(m.counts, scope)
		}
	}
	clear(m.recounted)
	m.noteStrangers(at)
}

func (m *matcher) noteStrangers(at instant) {
	for _, s := range m.services {
		strange := s.stranger != "" && !s.serves && len(m.counts) == 0 && m.hasObjects()
		if strange == s.noted {
			continue
		}
		note := event.Note{Area: event.AreaSync, Key: "stranger " + m.resource + s.name + m.agent}
		if s.noted = strange; strange {
			note.Text = fmt.Sprintf("%s in %s are synced by agent %q, not by %q; name that agent's cluster with --service-context", m.resource, s.name, s.stranger, m.agent)
		}
		m.sink(at.time(), note)
	}
}

func (m *matcher) hasObjects() bool {
	for _, o := range m.objects {
		if o.exists {
			return true
		}
	}
	return false
}
