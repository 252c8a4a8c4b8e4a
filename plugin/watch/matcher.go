package watch

import (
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

func newMatcher(resource string, sink event.Sink, nextID func() uint64) *matcher {
	return &matcher{
		resource: resource, sink: sink, nextID: nextID,
		shards: map[string]*side{}, objects: map[key]*object{}, namespaces: map[key]uint64{},
		counts: map[event.Scope]int{}, recounted: map[event.Scope]bool{},
	}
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
