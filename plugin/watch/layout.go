package watch

import (
	"slices"
	"strings"
)

// offer is what a service cluster publishes of a resource.
type offer struct {
	name                         string
	published, filtersNamespaces bool
}

// layout is where a resource lives.
type layout struct {
	agent  string
	shards []string
	// offers has an entry for each service cluster, or none if kcp's side is watched alone.
	offers []offer
}

// arrange takes a new layout. What is no longer watched is forgotten.
func (m *matcher) arrange(l layout, at instant) {
	offers := l.offers
	if len(offers) == 0 {
		offers = []offer{{published: true}}
	}
	if alone := len(l.offers) == 0; alone != m.alone || m.services == nil {
		for _, o := range m.objects {
			m.forget(o, at)
		}
		m.alone, m.services = alone, make([]*service, len(offers))
	}
	m.agent = l.agent
	for i, offer := range offers {
		if m.services[i] == nil || !offer.published {
			m.services[i] = &service{side: side{listed: m.alone, live: m.alone}}
		}
		m.services[i].offer = offer
	}
	for url, shard := range m.shards {
		if !slices.Contains(l.shards, url) {
			m.listedInKCP(url, nil, at)
			shard.live = false
			delete(m.shards, url)
		}
	}
	for _, url := range l.shards {
		if m.shards[url] == nil {
			m.shards[url] = &side{}
		}
	}
	m.refilter(at)
}

// refilter judges every object again, after what decides who takes it has changed.
func (m *matcher) refilter(at instant) {
	for _, o := range m.objects {
		for p := range m.pairings(o) {
			if !m.services[p.service].published {
				p.withdraw(at)
			}
		}
		m.inKCP(o, o.state, moment{at, true})
	}
	m.flushCounts(at)
}

func (m *matcher) forget(o *object, at instant) {
	for p := range m.pairings(o) {
		p.withdraw(at)
	}
	o.state = state{}
	m.review(o, at)
}

// sawNamespaces takes the services that refuse each of some namespaces.
func (m *matcher) sawNamespaces(refusedBy map[key]uint64, gone []key, at instant) {
	for _, k := range gone {
		delete(m.namespaces, k)
	}
	changed := map[key]bool{}
	for k, refusals := range refusedBy {
		if known, ok := m.namespaces[k]; !ok || known != refusals {
			m.namespaces[k], changed[k] = refusals, true
		}
	}
	if len(changed) == 0 {
		return
	}
	for _, o := range m.objects {
		if changed[o.namespace()] {
			m.inKCP(o, o.state, moment{at, true})
		}
	}
}

// namespace returns the key of the object's namespace. Its name is empty if it has none.
func (o *object) namespace() key {
	return key{o.cluster, o.name[:max(0, strings.IndexByte(o.name, '/'))]}
}
