package lifecycle

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source"
)

var began = time.Date(2026, 8, 1, 12, 0, 0, 0, time.UTC)

func second(n float64) time.Time { return began.Add(time.Duration(n * float64(time.Second))) }

// bench is a tracker, with what it has emitted.
type bench struct {
	*tracker
	settled []event.Settled
	since   map[uint64]time.Time
}

func newBench() *bench {
	b := &bench{since: map[uint64]time.Time{}}
	b.tracker = &tracker{nextID: new(source.IDs).Next, pathOf: func(cluster string) string { return cluster }, unseenSince: began, sink: func(at time.Time, e event.Event) {
		switch e := e.(type) {
		case event.Unsettled:
			b.since[e.ID] = at
		case event.Settled:
			delete(b.since, e.ID)
			b.settled = append(b.settled, e)
		}
	}}
	return b
}

func workspace(state State, phase string, created float64) Object {
	return Object{
		LifecycleScope: event.LifecycleScope{Kind: event.WorkspaceKind, Parent: "root"}, Name: "a", UID: "1",
		State: state, Hold: event.Hold{Phase: phase}, Created: second(created), Since: second(created),
	}
}

func TestHowOperationsEnd(t *testing.T) {
	scheduling, initializing, ready := workspace(Creating, "Scheduling", 10), workspace(Creating, "Initializing", 10), workspace(Usable, "Ready", 10)
	deleting, unavailable := workspace(Deleting, "Deleting", 10), workspace(Failing, "Unavailable", 10)
	at := func(n float64) moment { return exactly(second(n)) }
	for name, c := range map[string]struct {
		listed []Object
		then   func(*bench)
		want   []string
	}{
		"a whole life": {then: func(b *bench) {
			b.saw(scheduling, at(10))
			b.saw(initializing, at(10.25))
			b.saw(initializing, at(10.5))
			b.saw(ready, at(11))
			b.saw(deleting, at(20))
			b.gone("1", at(23))
		}, want: []string{"create landed  1-0 map[Initializing:0.75 Scheduling:0.25]", "delete landed  3-0 map[]"}},
		"deleted before it is ready": {then: func(b *bench) {
			b.saw(scheduling, at(10))
			b.saw(deleting, at(12))
		}, want: []string{"create dropped  2-0 map[]"}},
		"an end that is seen late": {then: func(b *bench) {
			b.saw(scheduling, at(10))
			b.saw(ready, moment{second(11), second(15), event.SeenLate})
		}, want: []string{"create untimed late 1-5 map[]"}},
		"unavailable on the way": {then: func(b *bench) {
			b.saw(scheduling, at(10))
			b.saw(unavailable, at(11))
			b.saw(ready, at(14))
		}, want: []string{"create landed  4-0 map[Scheduling:1 Unavailable:3]"}},
		"stuck before the run": {listed: []Object{workspace(Creating, "Initializing", -100)}, then: func(b *bench) {
			b.saw(ready, at(5))
		}, want: []string{"create untimed before_start 104-105 map[]"}},
		"a failure that passes": {listed: []Object{workspace(Usable, "Ready", -100)}, then: func(b *bench) {
			b.saw(unavailable, at(11))
			b.saw(ready, at(14))
		}, want: []string{" withdrawn  3-0 map[]"}},
		"made within a gap": {then: func(b *bench) {
			b.unseenSince = second(10)
			b.list([]Object{ready}, second(12))
		}, want: []string{"create untimed gap 0-2 map[]"}},
		"deleted within a gap": {listed: []Object{workspace(Usable, "Ready", -100)}, then: func(b *bench) {
			b.unseenSince = second(10)
			b.list(nil, second(13))
		}, want: []string{"delete untimed gap 0-3 map[]"}},
		"taken out of sight": {then: func(b *bench) {
			b.saw(scheduling, at(10))
			b.close(second(12))
		}, want: []string{"create untimed unwatched 2-2 map[]"}},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench()
			b.list(c.listed, began)
			c.then(b)
			var got []string
			for _, e := range b.settled {
				got = append(got, fmt.Sprintf("%s %s %s %v-%v %v", e.Op, e.Outcome, e.Reason, e.Seconds, e.AtMost, e.Phases))
			}
			if !slices.Equal(got, c.want) {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestAnOldWaitIsAgedByTheServersClock(t *testing.T) {
	b := newBench()
	b.skew = time.Hour
	b.list([]Object{workspace(Deleting, "Deleting", 3600-90)}, began)
	if got := b.since[1]; !got.Equal(second(-90)) || len(b.settled) > 0 {
		t.Errorf("it waits since %v, and %v ended; want 90 s before the run, and none", got, b.settled)
	}
}

func TestAFirstListCountsWhatWasMadeDuringTheRun(t *testing.T) {
	b, old := newBench(), workspace(Usable, "Ready", -5)
	old.UID = "2"
	b.list([]Object{old, workspace(Usable, "Ready", 10)}, second(11))
	if len(b.settled) != 1 || b.settled[0].Outcome != event.Untimed {
		t.Errorf("got %+v, want one untimed create", b.settled)
	}
}

// Whenever a gap falls, a create is counted once, and is either timed exactly or bounded truly.
func TestAGapNeverMakesACreateWrong(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for i := range 2000 {
		made, lost := float64(1+random.IntN(40))/4, float64(random.IntN(40))/4+0.125
		done, back := made+float64(1+random.IntN(20))/4, lost+float64(1+random.IntN(20))/4
		version := func(at float64) Object {
			o := workspace(Creating, "Initializing", float64(int(made)))
			if at >= done {
				o.State, o.Hold.Phase = Usable, "Ready"
			}
			o.UID = strconv.Itoa(i)
			return o
		}
		b := newBench()
		b.list(nil, began)
		for _, at := range slices.Sorted(slices.Values([]float64{made, done, back})) {
			switch {
			case at == back && at > made:
				b.unseenSince = second(lost)
				b.list([]Object{version(at)}, second(at))
			case at != back && (at < lost || at > back):
				b.saw(version(at), exactly(second(at)))
			}
		}
		if len(b.settled) != 1 || len(b.since) > 0 {
			t.Fatalf("made %v, ready %v, gap %v to %v: ended %+v", made, done, lost, back, b.settled)
		}
		e, took := b.settled[0], done-made
		if e.Outcome == event.Landed && e.Seconds != took || e.Outcome != event.Landed && (e.Seconds > took || e.AtMost < took) {
			t.Fatalf("made %v, ready %v, gap %v to %v: got %+v", made, done, lost, back, e)
		}
	}
}
