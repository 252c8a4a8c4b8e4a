package lifecycle

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
)

// timestampStep is the precision of a server's timestamps.
const timestampStep = time.Second

// moment is when something happened: at latest, or, if there is a doubt, at some time since earliest.
type moment struct {
	earliest, latest time.Time
	doubt            event.Reason
}

func exactly(at time.Time) moment { return moment{earliest: at, latest: at} }

// tracker times the objects of one watch. It reads no clock and no network, and is not safe for concurrent use.
type tracker struct {
	sink   event.Sink
	nextID func() uint64
	// pathOf names a logical cluster.
	pathOf func(cluster string) string
	// unseenSince is when the run began, or when the watch was last lost. What was created since then is counted, even if it cannot be timed.
	unseenSince time.Time
	// skew is how far the server's clock is ahead.
	skew   time.Duration
	listed bool
	// objects is by UID.
	objects map[string]*tracked
}

// tracked is all that is kept of an object.
type tracked struct {
	// scope is as in Object.
	scope event.LifecycleScope
	// wait is nil while the object is usable.
	wait *wait
}

// wait is a create, a delete or a failure that has not ended.
type wait struct {
	state State
	start moment
	// told is what was last emitted.
	told event.Unsettled
	// phases holds the seconds that a create has spent in each phase before the present one, which began at phaseStart.
	// It is nil if they are not known.
	phases     map[string]float64
	phaseStart time.Time
}

// list takes all the objects that there are.
func (t *tracker) list(objects []Object, now time.Time) {
	unseen := moment{t.unseenSince, now, event.InGap}
	left := t.objects
	t.objects = make(map[string]*tracked, len(objects))
	for _, o := range objects {
		known := left[o.UID]
		delete(left, o.UID)
		switch {
		case known != nil:
			t.objects[o.UID] = known
			t.saw(o, unseen)
		case t.listed || o.Created.Add(-t.skew).After(t.unseenSince):
			t.saw(o, t.narrowed(unseen, o.Created))
		default:
			t.found(o, now)
		}
	}
	for _, uid := range slices.Sorted(maps.Keys(left)) {
		t.remove(left[uid], unseen)
	}
	t.listed = true
}

// narrowed moves the beginning of a doubtful moment up to a server's timestamp, allowing for the error of the skew.
func (t *tracker) narrowed(m moment, stamp time.Time) moment {
	if at := stamp.Add(-t.skew - timestampStep/2); at.After(m.earliest) && at.Before(m.latest) {
		m.earliest = at
	}
	return m
}

// found takes an object that was there before the run.
func (t *tracker) found(o Object, now time.Time) {
	object := &tracked{scope: o.LifecycleScope}
	t.objects[o.UID] = object
	if o.State == Usable {
		return
	}
	start := moment{now, now, event.BeforeStart}
	if at := o.Since.Add(-t.skew); !o.Since.IsZero() && at.Before(now) {
		start.earliest, start.latest = at, slices.MinFunc([]time.Time{at.Add(timestampStep), now}, time.Time.Compare)
	}
	t.begin(object, o, start)
	object.wait.told.LowerBound = o.Since.IsZero()
	t.tell(object, o.Hold)
}

// saw takes a new object, or a new version of one.
func (t *tracker) saw(o Object, now moment) {
	object := t.objects[o.UID]
	if object == nil {
		object = &tracked{}
		t.objects[o.UID] = object
		if o.State != Creating { // no object is made that way, so its create went unseen
			now = t.narrowed(moment{t.unseenSince, now.latest, cmp.Or(now.doubt, event.InGap)}, o.Created)
		}
		t.begin(object, Object{Name: o.Name, State: Creating, Hold: o.Hold}, now)
	}
	object.scope = o.LifecycleScope
	if w := object.wait; w != nil {
		w.enter(o.Hold.Phase, now)
		switch {
		case w.state == o.State, w.state == Creating && o.State == Failing && o.Kind == event.WorkspaceKind: // it has yet to be Ready
		case w.state == Creating && o.State == Deleting && now.doubt == "":
			t.end(object, event.Dropped, now)
		default:
			t.end(object, event.Landed, now)
		}
	}
	if object.wait == nil && o.State != Usable {
		t.begin(object, o, t.narrowed(now, o.Since))
	}
	if object.wait != nil {
		t.tell(object, o.Hold)
	}
}

// gone takes the deletion of an object.
func (t *tracker) gone(uid string, now moment) {
	if object := t.objects[uid]; object != nil {
		delete(t.objects, uid)
		t.remove(object, now)
	}
}

func (t *tracker) remove(object *tracked, now moment) {
	if object.wait != nil && object.wait.state != Deleting {
		t.end(object, event.Dropped, now)
	}
	if object.wait == nil { // the whole delete went unseen, or no finalizer made it wait
		t.begin(object, Object{State: Deleting}, now)
	}
	t.end(object, event.Landed, now)
}

// close ends all that waits, as the watch has been taken away.
func (t *tracker) close(now time.Time) {
	for _, object := range t.waiting() {
		t.end(object, event.Untimed, moment{now, now, event.Unwatched})
	}
	t.objects = nil
}

// rename tells again of the waiting objects whose parent's path has become known.
func (t *tracker) rename() {
	for _, object := range t.waiting() {
		t.tell(object, object.wait.told.Hold)
	}
}

func (t *tracker) waiting() (objects []*tracked) {
	for _, object := range t.objects {
		if object.wait != nil {
			objects = append(objects, object)
		}
	}
	slices.SortFunc(objects, func(a, b *tracked) int { return cmp.Compare(a.wait.told.ID, b.wait.told.ID) })
	return objects
}

func (t *tracker) begin(object *tracked, o Object, start moment) {
	w := &wait{state: o.State, start: start, told: event.Unsettled{ID: t.nextID(), Name: o.Name, Op: o.State.Op(), Hold: event.Hold{Phase: o.Hold.Phase}}}
	if o.State == Creating {
		w.phases, w.phaseStart = map[string]float64{}, start.latest
	}
	object.wait = w
}

// enter notes the phase of a new version.
func (w *wait) enter(phase string, now moment) {
	switch {
	case w.phases == nil || phase == w.told.Phase:
	case now.doubt != "":
		w.phases = nil
	default:
		// A Workspace has no phase until kcp first looks at it, and waits to be scheduled then too.
		w.phases[cmp.Or(w.told.Phase, "Scheduling")] += max(0, now.latest.Sub(w.phaseStart)).Seconds()
		w.phaseStart = now.latest
	}
}

func (t *tracker) scopeOf(object *tracked) event.LifecycleScope {
	scope := object.scope
	scope.Parent = t.pathOf(scope.Parent)
	return scope
}

// tell emits what an object waits for, if that has changed.
func (t *tracker) tell(object *tracked, hold event.Hold) {
	w := object.wait
	e := w.told
	e.LifecycleScope, e.Hold = t.scopeOf(object), hold
	if e != w.told {
		w.told = e
		t.sink(w.start.earliest, e)
	}
}

// end closes an object's wait. One that landed is untimed if either of its ends is in doubt.
func (t *tracker) end(object *tracked, outcome event.Outcome, now moment) {
	w := object.wait
	object.wait = nil
	e := event.Settled{ID: w.told.ID, LifecycleScope: t.scopeOf(object), Op: w.told.Op, Outcome: outcome, Seconds: max(0, now.earliest.Sub(w.start.latest)).Seconds()}
	switch doubt := cmp.Or(w.start.doubt, now.doubt); {
	case w.state == Failing:
		e.Outcome = event.Withdrawn
	case outcome == event.Dropped:
	case doubt != "":
		e.Outcome, e.Reason, e.AtMost = event.Untimed, cmp.Or(now.doubt, doubt), max(0, now.latest.Sub(w.start.earliest)).Seconds()
	case e.Kind == event.WorkspaceKind:
		e.Phases = w.phases
	}
	t.sink(now.latest, e)
}
