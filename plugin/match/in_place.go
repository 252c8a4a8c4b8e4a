package match

import (
	"cmp"
	"slices"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
)

// This file follows the objects that a controller answers in place. round_trips.go has the rules for one object.

// InPlaceConfig is what an InPlaceMatcher needs for all of its life.
type InPlaceConfig struct {
	// Export is PATH:NAME. The next four are as in Config.
	Export   string
	Resource string
	Sink     event.Sink
	NextID   func() uint64
	Trace    func(message string, keysAndValues ...any)
	// SawSyncer, if set, is called for the first object that has a syncer's finalizer. The matcher then forgets all, and takes no more.
	SawSyncer func(finalizer string)
}

// Answers is how a kind's controller shows that it has acted. Of the first three, each tells more than the one before.
type Answers uint8

const (
	// AnswersUnknown is for a kind that has shown no answer yet.
	AnswersUnknown Answers = iota
	// AnswersByStatus kinds change their status, and report no observed generation.
	AnswersByStatus
	// AnswersByGeneration kinds report the generation that was observed. Only they can be pending.
	AnswersByGeneration
	// AnswersNever kinds have a status without fields.
	AnswersNever
)

// InPlaceMatcher times the round trips of one resource of one export. It is not safe for concurrent use.
type InPlaceMatcher struct {
	InPlaceConfig
	answers Answers
	// onlyDeclared says that the schema has an observed generation, and that no object has shown yet whether it is used.
	onlyDeclared bool
	// isSynced says that SawSyncer has been called.
	isSynced bool
	shards   map[string]*side
	objects  map[objectName]*answered
	// undecided holds the objects on which time alone will decide something: see decide.
	undecided map[*answered]bool
	// counts holds each workspace's number of objects, and recounted the workspaces whose number has not been told.
	counts    map[string]int
	recounted map[string]bool
}

type objectName struct{ cluster, name string }

// answered is an object that is answered in place.
type answered struct {
	objectName
	inPlaceVersion
	shard *side
	// trips holds the round trips that have not ended, oldest first.
	trips []*roundTrip
	// deletedAt is when its delete was first seen.
	deletedAt instant
	// These say what the sink has been told.
	shownTerminating, shownWithoutStatus bool
}

// NewInPlace returns a matcher. It watches nothing until it is given shards.
func NewInPlace(config InPlaceConfig) *InPlaceMatcher {
	return &InPlaceMatcher{
		InPlaceConfig: config, shards: map[string]*side{}, objects: map[objectName]*answered{},
		undecided: map[*answered]bool{}, counts: map[string]int{}, recounted: map[string]bool{},
	}
}

// Arrange takes the shards of a layout. What is no longer watched is forgotten.
func (m *InPlaceMatcher) Arrange(l Layout, now time.Time) {
	if m.isSynced {
		return
	}
	at := instantOf(now)
	for name, shard := range m.shards {
		if slices.Contains(l.Shards, name) {
			continue
		}
		delete(m.shards, name)
		for _, o := range m.objects {
			if o.shard == shard {
				m.abandonTrips(o, event.Untimed, event.Unwatched, exactly(at))
				m.remove(o, at)
			}
		}
	}
	for _, name := range l.Shards {
		m.shards[name] = cmp.Or(m.shards[name], &side{})
	}
	m.tellCounts(at)
}

// Expect takes what the kind's schema tells of its answers.
// It must come before the first list. What the objects show counts for more.
func (m *InPlaceMatcher) Expect(answers Answers) {
	if len(m.objects) == 0 && m.answers == AnswersUnknown {
		m.answers, m.onlyDeclared = answers, answers == AnswersByGeneration
	}
}

// Know takes what objects that the matcher is not given have shown of the kind's answers. It must come before the first list.
func (m *InPlaceMatcher) Know(answers Answers) {
	if answers != AnswersUnknown {
		m.answers, m.onlyDeclared = answers, false
	}
}

// SawOrigin takes an event of a shard's watch.
func (m *InPlaceMatcher) SawOrigin(shard string, seen Observation, now Moment) {
	where, name := m.shards[shard], objectName{seen.cluster, seen.name}
	if where == nil || seen.exists && m.yieldsToSyncer(seen, now.latest) {
		return
	}
	o := m.objects[name]
	if o != nil && (!seen.exists && o.shard == where || seen.exists && o.uid != seen.inPlace.uid) {
		m.dropTrips(o, now)
		m.remove(o, now.latest)
		o = nil
	}
	if !seen.exists {
		return
	}
	if m.onlyDeclared && seen.inPlace.hasStatus && !seen.inPlace.reports {
		m.answers, m.onlyDeclared = AnswersUnknown, false
		for _, other := range m.objects {
			m.review(other, now.latest)
		}
	}
	if o == nil {
		o = &answered{objectName: name}
		m.objects[name] = o
		m.count(o.cluster, 1)
	}
	old := o.inPlaceVersion
	o.inPlaceVersion, o.shard = *seen.inPlace, where
	m.changed(o, old, now)
	if o.answerable && o.reports {
		m.learnToAwaitGenerations(now.latest)
	}
	m.review(o, now.latest)
}

// yieldsToSyncer reports whether an object shows that a syncer serves the resource. All that was told is then taken back.
func (m *InPlaceMatcher) yieldsToSyncer(seen Observation, at instant) bool {
	if seen.inPlace.syncerFinalizer == "" || m.SawSyncer == nil {
		return false
	}
	for _, o := range m.objects {
		m.remove(o, at)
	}
	m.tellCounts(at)
	clear(m.shards)
	m.isSynced = true
	m.SawSyncer(seen.inPlace.syncerFinalizer)
	return true
}

// learnToAwaitGenerations is for when an object reports its observed generation. Each object that lags behind its own is then pending.
func (m *InPlaceMatcher) learnToAwaitGenerations(at instant) {
	m.onlyDeclared = false
	if m.answers == AnswersByGeneration {
		return
	}
	m.answers = AnswersByGeneration
	for _, o := range m.objects {
		for _, trip := range o.trips {
			trip.statusChanged = Moment{}
		}
		if len(o.trips) == 0 && o.lags() {
			m.open(o, Moment{0, at, event.BeforeStart})
		}
		m.review(o, at)
	}
}

// ListedOrigins takes all of a shard's objects.
func (m *InPlaceMatcher) ListedOrigins(name string, list List) {
	shard, at := m.shards[name], instantOf(list.At)
	if shard == nil {
		return
	}
	m.LostShard(name, list.At)
	now := Moment{0, at, event.BeforeStart}
	if shard.listed {
		now = Moment{shard.lostAt, at, event.InGap}
	}
	shard.listed, shard.live, shard.skew = true, true, instant(list.Skew.Microseconds())
	present := make(map[objectName]bool, len(list.Objects))
	for _, seen := range list.Objects {
		present[objectName{seen.cluster, seen.name}] = true
		m.SawOrigin(name, seen, now)
	}
	for _, o := range m.objects {
		if o.shard == shard && !present[o.objectName] {
			m.SawOrigin(name, Observation{cluster: o.cluster, name: o.name}, now)
		}
	}
	m.tellCounts(at)
}

// LostShard says that a shard's events since a time are missing or late, until it is listed again or has caught up.
func (m *InPlaceMatcher) LostShard(name string, since time.Time) {
	if shard := m.shards[name]; shard != nil && shard.live {
		shard.live, shard.lostAt = false, instantOf(since)
		m.reviewShard(shard, shard.lostAt)
	}
}

// ShardCaughtUp says that a shard's watch is up to date again, and has missed nothing. skew is as in List.
func (m *InPlaceMatcher) ShardCaughtUp(name string, now time.Time, skew time.Duration) {
	if shard := m.shards[name]; shard != nil && shard.listed && !shard.live {
		shard.live, shard.skew = true, instant(skew.Microseconds())
		m.reviewShard(shard, instantOf(now))
	}
}

func (m *InPlaceMatcher) reviewShard(shard *side, at instant) {
	for _, o := range m.objects {
		if o.shard == shard && len(o.trips) > 0 {
			m.review(o, at)
		}
	}
}

// Tick draws the conclusions whose time has come. It should be called a few times a second.
func (m *InPlaceMatcher) Tick(now time.Time) {
	at := instantOf(now)
	m.decide(at-generationGrace, at)
}

// Finish ends the round trips that a status has answered, as the run is over. A shard that has only just
// gone out of sight is taken as it was last seen, as in Matcher.Finish.
func (m *InPlaceMatcher) Finish(now time.Time) {
	at := instantOf(now)
	for name, shard := range m.shards {
		if at-shard.lostAt < grace {
			m.ShardCaughtUp(name, now, shard.skew.duration())
		}
	}
	m.decide(at, at)
}

// decide takes a kind to answer by its status if that changed before a time, and no observed generation has followed.
// It also shows the deletes that have outlasted their grace.
func (m *InPlaceMatcher) decide(changedBefore, at instant) {
	for o := range m.undecided {
		if o.holdsAnswer() && o.trips[0].statusChanged.latest <= changedBefore {
			m.answers = AnswersByStatus
		}
	}
	for o := range m.undecided {
		m.review(o, at)
	}
	m.tellCounts(at)
}

// review brings what is shown of an object up to date.
func (m *InPlaceMatcher) review(o *answered, at instant) {
	if m.answers == AnswersByStatus {
		m.landByStatus(o)
	}
	for _, trip := range o.trips {
		// Of a shard that is out of sight, only what was overdue when it went is known to have had no answer.
		pending := m.answers == AnswersByGeneration && (o.shard.live || trip.start.latest < o.shard.lostAt-longestFlap)
		if pending && trip.id == 0 {
			m.announce(o, trip)
		} else if !pending {
			m.withdraw(trip, at)
		}
	}
	mayAnswer := m.answers == AnswersUnknown || m.answers == AnswersByStatus
	m.showWithoutStatus(o, mayAnswer && o.answerable && !o.hasStatus && o.deleted == 0, at)

	held := o.finalizers != "" && !o.shownTerminating
	if held && o.shard.live && at-o.deletedAt >= grace {
		m.showTerminating(o)
		held = false
	}
	if held || o.holdsAnswer() {
		m.undecided[o] = true
	} else {
		delete(m.undecided, o)
	}
}

func (m *InPlaceMatcher) showTerminating(o *answered) {
	o.shownTerminating = true
	m.Sink(o.deletedAt.time(), event.Condition{Scope: m.scope(o.cluster), Name: o.name, State: event.Terminating, Finalizers: o.finalizers})
}

// showWithoutStatus tells of an object that has never had a status, of a kind that cannot be pending.
func (m *InPlaceMatcher) showWithoutStatus(o *answered, shown bool, at instant) {
	if shown == o.shownWithoutStatus {
		return
	}
	o.shownWithoutStatus = shown
	if shown {
		at = Moment{0, at, event.BeforeStart}.narrowed(o.created, o.shard.skew).latest
	}
	m.Sink(at.time(), event.Unanswered{Scope: m.scope(o.cluster), Name: o.name, Over: !shown})
}

// remove forgets an object, and takes back what is still shown of it.
func (m *InPlaceMatcher) remove(o *answered, at instant) {
	for _, trip := range o.trips {
		m.withdraw(trip, at)
	}
	m.showWithoutStatus(o, false, at)
	if o.shownTerminating {
		m.Sink(at.time(), event.Condition{Scope: m.scope(o.cluster), Name: o.name})
	}
	delete(m.objects, o.objectName)
	delete(m.undecided, o)
	m.count(o.cluster, -1)
}

func (m *InPlaceMatcher) count(cluster string, more int) {
	m.counts[cluster] += more
	m.recounted[cluster] = true
}

func (m *InPlaceMatcher) tellCounts(at instant) {
	for cluster := range m.recounted {
		m.Sink(at.time(), event.Objects{Scope: m.scope(cluster), Count: m.counts[cluster]})
		if m.counts[cluster] == 0 {
			delete(m.counts, cluster)
		}
	}
	clear(m.recounted)
}

func (m *InPlaceMatcher) scope(cluster string) event.Scope {
	return event.Scope{Source: event.FromWatch, Cluster: cluster, Resource: m.Resource, Provider: m.Export}
}
