// Package match pairs the objects in kcp, the origins, with their copies in service clusters. It tells when
// each change starts and ends, and what else is amiss. docs/latency.md gives the rules.
//
// It is pure: all that it emits follows from the observations and times that it is given.
package match

import (
	"iter"
	"strings"
	"unique"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
)

// Config is what a matcher needs for all of its life.
type Config struct {
	// Resource is PLURAL.GROUP, as kcp names it.
	Resource string
	Marks    Marks
	Sink     event.Sink
	// NextID returns an id that no other change of the run has.
	NextID func() uint64
	// ShardOf returns the shard on which a workspace is bound to the export, or "".
	ShardOf func(cluster string) string
	// Errors, if set, holds the failed passes in the syncer's log.
	Errors *ErrorLog
	// SeesAllObjects says that the matcher is given every workspace's objects, so that a copy's name can tell one from the rest.
	SeesAllObjects bool
	// Trace, if set, is told each step of each change, as for klog.InfoS.
	Trace func(message string, keysAndValues ...any)
}

// Matcher follows one resource of one export. It is not safe for concurrent use.
type Matcher struct {
	Config
	ownership

	// agent is the name of the syncer that the export says it has.
	agent string
	// kcpOnly says that no service cluster is in sight. services then has one nameless entry.
	kcpOnly       bool
	expectsCopies bool
	shards        map[string]*side
	services      []*service
	workspaces    map[string]*workspace

	// uncompared says that a side was out of sight when the two were last compared in full.
	uncompared bool
	// unsettled holds the objects that have open changes, or that changed while a side was out of sight.
	unsettled map[*object]bool
	// due holds the objects to look at again when their grace is over, in order of that time.
	due []recheck
	// recounted holds the workspaces whose number of objects has changed since that was last told.
	recounted map[*workspace]bool
	// origins counts the objects in kcp, and passedOver those of them that the syncer seems to skip.
	origins, passedOver int
	notes               map[string]string
	// packing is putAway's buffer, and spare the object that it packed last.
	packing []byte
	spare   *object

	// warned holds the origins that have Warning Events, and toldErrors the error that each pending change was last given, by its id.
	warned             map[originKey]*warned
	toldErrors         map[uint64]string
	failuresReviewedAt instant
}

// side is a place where objects are watched: a shard, or a service cluster.
type side struct {
	// listed says that it has been seen at some time, and live that it is now.
	listed, live bool
	// listedAt is when it was last listed, and lostAt when it last went out of sight.
	listedAt, lostAt instant
	// hasHadObjects says that it has shown one. missing holds, while a list comes in parts, those that it has yet to show again.
	hasHadObjects bool
	missing       map[originKey]bool
	// skew is how far its clock is ahead of ours.
	skew instant
	// newestPickup is the newest object on a shard that the syncer has picked up, and unpicked holds those that wait for it.
	newestPickup creation
	unpicked     map[*object]bool
	// warningsListed says that a shard's Warning Events have been listed.
	warningsListed bool
}

type service struct {
	side
	Service
	// serves says that it holds a copy of one of the export's objects. otherAgent names another syncer that has copies there.
	serves     bool
	otherAgent string
	answers    answers
	// resource is its own name for the resource.
	resource string
	schema   Schema
	// rewritten holds the fields that the syncer is known to have written with another result, as through a webhook.
	rewritten map[path]bool
	// unexplained counts the objects that differed from their copies at the last list, for reasons that could not be told.
	unexplained int
}

type workspace struct {
	cluster string
	// shard is nil until one of its origins is seen.
	shard   *side
	objects map[string]stored
	// entries holds the managedFields entries that its packed objects refer to.
	entries []unique.Handle[entry]
	// namespaces holds the filters that refuse each namespace. It is filled only where a filter asks.
	namespaces map[string]uint64
	// counts holds the number of objects for each service, and told what was last emitted of it.
	counts, told []int
}

// object is an origin with its copies. It is kept for as long as any of them exists.
type object struct {
	*workspace
	name      string
	origin    version
	refusedBy uint64
	links     []link
	// countedFor is one more than the index of the service under which it is counted, or 0.
	countedFor         uint8
	isDue, isUnsettled bool
}

type recheck struct {
	*object
	at instant
}

// New returns a matcher. It watches nothing until it is given a Layout.
func New(config Config) *Matcher {
	return &Matcher{
		Config: config, ownership: ownership{marks: config.Marks},
		shards: map[string]*side{}, workspaces: map[string]*workspace{}, recounted: map[*workspace]bool{}, notes: map[string]string{},
		unsettled: map[*object]bool{}, warned: map[originKey]*warned{},
	}
}

// SawOrigin takes an event of a shard's watch.
func (m *Matcher) SawOrigin(shard string, seen Observation, now Moment) {
	where, o := m.shards[shard], m.find(seen)
	if where == nil || !seen.exists && (o == nil || o.shard != where) {
		return
	}
	if o != nil && o.origin.exists && seen.exists && o.origin.uid != seen.uid {
		m.setOrigin(o, version{}, now) // it was deleted and made again
	}
	o = m.object(seen)
	o.shard, o.refusedBy = where, seen.refusedBy
	where.hasHadObjects = true
	m.setOrigin(o, seen.version, now)
	m.putAway(o)
}

func (m *Matcher) setOrigin(o *object, next version, now Moment) {
	old := o.origin
	o.origin = next
	if next.exists && !old.exists {
		m.origins++
	} else if old.exists && !next.exists {
		m.origins--
	}
	for p := range m.pairs(o) {
		if m.kcpOnly {
			p.changedInKCPOnly(old, now)
		} else {
			p.originChanged(old, now)
		}
	}
	m.review(o, now.latest)
}

// SawCopy takes an event of a service cluster's watch.
func (m *Matcher) SawCopy(index int, seen Observation, now Moment) {
	if !m.watches(index) {
		return
	}
	if seen.name == "" {
		seen.name = m.originNameOf(index, seen)
	}
	if seen.name == "" || !seen.exists && m.find(seen) == nil {
		return
	}
	o := m.object(seen)
	p := pair{&o.links[index], m, o, index}
	if p.copy.exists && seen.exists && p.copy.uid != seen.uid {
		p.setCopy(version{}, now) // it was deleted and made again
	}
	if seen.path != "" && seen.exists && !p.copy.exists {
		m.Sink(now.latest.time(), event.Path{Cluster: seen.cluster, Path: seen.path, FromCopy: true})
	}
	p.copyName, p.service().hasHadObjects = seen.copyName, true
	p.setCopy(seen.version, now)
	m.review(o, now.latest)
	m.putAway(o)
	m.sawAgent(index, seen.agent, now.latest)
}

// originNameOf finds the origin of a copy that has lost its annotations. A merge patch that removes
// an origin's last annotation removes all of the copy's, until the syncer puts its own back.
func (m *Matcher) originNameOf(index int, seen Observation) string {
	if w := m.workspaces[seen.cluster]; w != nil {
		for o := range m.objectsOf(w) {
			if o.links[index].copyName == seen.copyName {
				return o.name
			}
		}
	}
	return ""
}

func (m *Matcher) watches(index int) bool {
	return !m.kcpOnly && index < len(m.services) && m.services[index].Published
}

func (m *Matcher) find(seen Observation) *object {
	if w := m.workspaces[seen.cluster]; w != nil {
		return m.open(w, seen.name)
	}
	return nil
}

func (m *Matcher) workspace(cluster string) *workspace {
	w := m.workspaces[cluster]
	if w == nil {
		w = &workspace{cluster: cluster, objects: map[string]stored{}}
		m.workspaces[cluster] = w
	}
	return w
}

func (m *Matcher) object(seen Observation) *object {
	w := m.workspace(seen.cluster)
	o := m.open(w, seen.name)
	if o == nil {
		o = m.newObject(w, seen.name)
		w.objects[o.name] = stored{object: o}
	}
	return o
}

// release forgets a workspace of which nothing is left.
func (m *Matcher) release(w *workspace) {
	if len(w.objects)+len(w.namespaces) == 0 && !m.recounted[w] {
		delete(m.workspaces, w.cluster)
	}
}

// objectsOf yields a workspace's objects, and puts each away after its turn.
func (m *Matcher) objectsOf(w *workspace) iter.Seq[*object] {
	return func(yield func(*object) bool) { m.visit(w, noObject, yield) }
}

func (m *Matcher) allObjects(yield func(*object) bool) { m.objectsExcept(noObject)(yield) }

func noObject(packed) bool { return false }

// objectsExcept is allObjects without the packed ones that skip accepts.
func (m *Matcher) objectsExcept(skip func(packed) bool) iter.Seq[*object] {
	return func(yield func(*object) bool) {
		for _, w := range m.workspaces {
			if !m.visit(w, skip, yield) {
				return
			}
		}
	}
}

func (m *Matcher) visit(w *workspace, skip func(packed) bool, yield func(*object) bool) (goOn bool) {
	for name, s := range w.objects {
		if s.packed != "" && skip(s.packed) {
			continue
		}
		o := m.open(w, name)
		goOn := yield(o)
		m.putAway(o)
		if !goOn {
			return false
		}
	}
	return true
}

func (m *Matcher) pairs(o *object) iter.Seq[pair] {
	return func(yield func(pair) bool) {
		for i := range o.links {
			if !yield(pair{&o.links[i], m, o, i}) {
				return
			}
		}
	}
}

// namespace returns the object's namespace in kcp, or "".
func (o *object) namespace() string { return o.name[:max(0, strings.IndexByte(o.name, '/'))] }
