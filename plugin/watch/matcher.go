package watch

import (
	"slices"
	"strings"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
)

// matcher pairs the objects of one resource of one export with their copies. It is pure: all that
// it emits follows from the sightings and times that it is given.
type matcher struct {
	resource string
	sink     event.Sink
	nextID   func() uint64

	// agent is the name of the agent that the export says it has.
	agent    string
	alone    bool
	shards   map[string]*side
	services []*service
	objects  map[key]*object
	// namespaces holds the services that refuse each namespace, where a filter asks.
	namespaces map[key]uint64
	due        []recheck
	counts     map[event.Scope]int
	recounted  map[event.Scope]bool
}

// side is a place where objects are watched.
type side struct {
	// listed says that it has been seen at some time, and live that it is now.
	listed, live bool
}

type service struct {
	side
	offer
	// serves says that it holds a copy of one of the export's objects. stranger names another agent that has copies there.
	serves   bool
	stranger string
	// resource is its own name for the resource.
	resource string
	noted    bool
}

// offer is what a service cluster publishes of a resource.
type offer struct {
	name                         string
	published, filtersNamespaces bool
}

type object struct {
	key
	state
	refusedBy uint64
	// shard is nil until the object is seen in kcp.
	shard *side
	links []link
	// counted is one more than the index of the service under which it is counted, or 0.
	counted int
}

type recheck struct {
	o  *object
	at instant
}

// layout is where a resource lives.
type layout struct {
	agent  string
	shards []string
	// offers has an entry for each service cluster, or none if kcp's side is watched alone.
	offers []offer
}

func newMatcher(resource string, sink event.Sink, nextID func() uint64) *matcher {
	return &matcher{
		resource: resource, sink: sink, nextID: nextID,
		shards: map[string]*side{}, objects: map[key]*object{}, namespaces: map[key]uint64{},
		counts: map[event.Scope]int{}, recounted: map[event.Scope]bool{},
	}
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
				*p.link = link{}
			}
		}
		m.inKCP(o, o.state, moment{at, true})
	}
	m.flushCounts(at)
}

func (m *matcher) forget(o *object, at instant) {
	for p := range m.pairings(o) {
		p.withdraw(at)
		*p.link = link{}
	}
	o.state = state{}
	m.review(o, at)
}

func (m *matcher) pairings(o *object) func(func(pairing) bool) {
	return func(yield func(pairing) bool) {
		for i := range o.links {
			if !yield(pairing{&o.links[i], m, o, i}) {
				return
			}
		}
	}
}

func (m *matcher) object(k key) *object {
	o, ok := m.objects[k]
	if !ok {
		o = &object{key: k, links: make([]link, len(m.services))}
		m.objects[k] = o
	}
	return o
}

// sawInKCP takes an object as a shard shows it.
func (m *matcher) sawInKCP(url string, s sighting, now moment) {
	shard := m.shards[url]
	if o := m.objects[s.key]; shard == nil || !s.exists && (o == nil || o.shard != shard) {
		return
	} else if o != nil && o.exists && s.exists && o.uid != s.uid {
		m.inKCP(o, state{}, moment{now.at, true}) // deleted and made again, unseen
	}
	o := m.object(s.key)
	o.shard, o.refusedBy = shard, s.refusedBy
	m.inKCP(o, s.state, now)
}

func (m *matcher) inKCP(o *object, next state, now moment) {
	old := o.state
	o.state = next
	for p := range m.pairings(o) {
		if m.alone {
			p.changedAlone(old, now)
			continue
		}
		if p.originChanged(old, now); now.late {
			p.judge(now.at)
		}
	}
	m.review(o, now.at)
}

// sawCopy takes a copy as a service cluster shows it.
func (m *matcher) sawCopy(index int, s sighting, now moment) {
	if !m.watches(index) || !s.exists && m.objects[s.key] == nil {
		return
	}
	if service := m.services[index]; s.agent != m.agent && s.agent != "" && m.agent != "" && service.stranger == "" {
		service.stranger = s.agent
		defer m.reviewAll(now.at)
	}
	o := m.object(s.key)
	p := pairing{&o.links[index], m, o, index}
	if p.copy.exists && s.exists && p.copy.uid != s.uid {
		old := p.copy
		p.copy = state{}
		p.copyChanged(old, moment{now.at, true})
	}
	old := p.copy
	if s.path != "" && !old.exists && s.exists {
		m.sink(now.at.time(), event.Path{Cluster: s.cluster, Path: s.path})
	}
	if p.copy = s.state; s.copyName != "" {
		p.copyName = s.copyName
	}
	if p.copyChanged(old, now); now.late {
		p.judge(now.at)
	}
	m.review(o, now.at)
}

func (m *matcher) watches(index int) bool {
	return !m.alone && index < len(m.services) && m.services[index].published
}

// listedInKCP takes all of a shard's objects.
func (m *matcher) listedInKCP(url string, all []sighting, at instant) {
	shard := m.shards[url]
	if shard == nil {
		return
	}
	m.relist(shard, all, at, func(o *object) bool { return o.shard == shard && o.exists },
		func(s sighting) { m.sawInKCP(url, s, moment{at, true}) })
}

// listedCopies takes all of a service cluster's copies.
func (m *matcher) listedCopies(index int, resource string, all []sighting, at instant) {
	if !m.watches(index) {
		return
	}
	m.services[index].resource = resource
	m.relist(&m.services[index].side, all, at, func(o *object) bool { return o.links[index].copy.exists },
		func(s sighting) { m.sawCopy(index, s, moment{at, true}) })
}

func (m *matcher) relist(where *side, all []sighting, at instant, wasThere func(*object) bool, saw func(sighting)) {
	where.live = false // nothing is judged by half a list
	missing := map[key]bool{}
	for k, o := range m.objects {
		if wasThere(o) {
			missing[k] = true
		}
	}
	for _, s := range all {
		delete(missing, s.key)
		saw(s)
	}
	for k := range missing {
		saw(sighting{key: k})
	}
	where.listed, where.live = true, true
	for _, o := range m.objects {
		for p := range m.pairings(o) {
			// What seemed unable to land may have done so unseen.
			p.down.doomed.late, p.up.doomed.late = p.down.doomed.at != 0, p.up.doomed.at != 0
			if !m.alone {
				p.judge(at)
			}
		}
		m.review(o, at)
	}
	m.flushCounts(at)
}

// lostShard and lostService say that nothing is seen there until it is listed again.
func (m *matcher) lostShard(url string, at instant) {
	if shard := m.shards[url]; shard != nil && shard.live {
		shard.live = false
		m.reviewAll(at)
	}
}

func (m *matcher) lostService(index int) {
	if m.watches(index) {
		m.services[index].live = false
	}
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
