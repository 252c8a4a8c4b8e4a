package match

import (
	"fmt"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
)

// This file decides which service cluster an object belongs to, and counts the objects of each.

// selects reports whether a service publishes the object's resource with filters that let it through.
// A namespace that has not been seen yet passes for now.
func (m *Matcher) selects(o *object, index int) bool {
	s, refusedBy := m.services[index], o.refusedBy|o.namespaces[o.namespace()]
	return s.Published && (s.Filters == 0 || s.Filters&^refusedBy != 0)
}

// awaitsNamespace reports whether the service filters by namespace, and the origin's has not been seen yet.
func (p pair) awaitsNamespace() bool {
	if !p.service().FiltersNamespaces || p.o.namespace() == "" {
		return false
	}
	_, seen := p.o.namespaces[p.o.namespace()]
	return !seen
}

// takesOrigin reports whether the service's filters are known to let the origin through.
func (p pair) takesOrigin() bool { return p.o.shard != nil && p.selected && !p.awaitsNamespace() }

// inSight reports whether both the origin's shard and the service cluster are being watched.
func (p pair) inSight() bool { return p.o.shard != nil && p.o.shard.live && p.service().live }

// lostSight reports whether a side of the pair was in sight once, and is not now.
func (p pair) lostSight() bool {
	shard := p.shard()
	return shard != nil && shard.listed && !shard.live || p.service().listed && !p.service().live
}

// lostAt returns when the pair last went out of sight.
func (p pair) lostAt() instant {
	if p.o.shard == nil {
		return p.service().lostAt
	}
	return max(p.o.shard.lostAt, p.service().lostAt)
}

// responsible reports whether the service cluster should sync the origin.
//
// Say east and west both publish widgets, each for an export of its own. Only their copies tell which export is whose.
// So if east has copies of this export's objects and west has none, or only another agent's, west is not responsible.
func (p pair) responsible() bool {
	s := p.service()
	if !s.listed || !p.takesOrigin() {
		return false
	}
	for i, other := range p.m.services {
		if !s.serves && other.serves && p.o.links[i].selected {
			return false
		}
	}
	return s.serves || s.otherAgent == ""
}

func (m *Matcher) sawAgent(index int, agent string, at instant) {
	if s := m.services[index]; s.otherAgent == "" && agent != "" && m.agent != "" && agent != m.agent {
		s.otherAgent = agent
		m.reviewAll(at)
	}
}

// countFor moves an object to the count of a service, given as one more than its index, or out of all counts with 0.
func (m *Matcher) countFor(o *object, service int) {
	was := int(o.countedFor)
	if service == was {
		return
	}
	if o.counts == nil {
		o.counts, o.told = make([]int, len(m.services)), make([]int, len(m.services))
	}
	if was > 0 {
		o.counts[was-1]--
	}
	if service > 0 {
		o.counts[service-1]++
	}
	o.countedFor, m.recounted[o.workspace] = uint8(service), true //nolint:gosec // at most MostServices
}

// flush tells the counts and notes that have changed.
func (m *Matcher) flush(at instant) {
	for w := range m.recounted {
		for i, count := range w.counts {
			if count != w.told[i] {
				w.told[i] = count
				m.Sink(at.time(), event.Objects{Scope: m.scope(w.cluster, i), Count: count, CopyResource: m.services[i].resource, Uncompared: m.expectsCopies})
			}
		}
		delete(m.recounted, w)
		m.release(w)
	}
	for _, s := range m.services {
		m.note(at, "other agent "+s.Name, true, s.otherAgent != "" && m.origins > 0 && !m.served(), func() string {
			return fmt.Sprintf("%s in %s are synced by agent %q, not by %q; name that agent's cluster with --service-context", m.Resource, s.Name, s.otherAgent, m.agent)
		})
		m.note(at, "unexplained "+s.Name, true, s.unexplained > 0, func() string {
			return fmt.Sprintf("%d of %s differ from their copies in %s, and without managedFields or the OpenAPI schema it cannot be told why", s.unexplained, m.Resource, s.Name)
		})
	}
	m.note(at, "unpublished", true, m.expectsCopies && m.origins > 0, func() string {
		return fmt.Sprintf("%s are not compared with their copies, as no service cluster given publishes them; add that cluster with --service-context, or choose exports with --export", m.Resource)
	})
	m.note(at, "passed over", false, m.passedOver > 0, func() string {
		return fmt.Sprintf("%d of %s were not picked up while newer ones were, likely as a filter skips them; they are not counted as pending", m.passedOver, m.Resource)
	})
}

// served reports whether any service cluster can be the one that syncs the export.
func (m *Matcher) served() bool {
	for _, s := range m.services {
		if s.Published && (s.serves || s.otherAgent == "") {
			return true
		}
	}
	return false
}

// note emits a note while it applies, and takes it back afterwards.
func (m *Matcher) note(at instant, key string, isGap, applies bool, text func() string) {
	note := event.Note{Area: event.AreaSync, Gap: isGap}
	if applies {
		note.Text = text()
	}
	if m.notes[key] != note.Text {
		m.notes[key], note.Key = note.Text, key+" "+m.Resource+" "+m.agent
		m.Sink(at.time(), note)
	}
}
