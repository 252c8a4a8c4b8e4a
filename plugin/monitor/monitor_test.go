package monitor_test

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/latency"
)

func TestEventsAreFoldedAndPassedOnUntilAReset(t *testing.T) {
	var passedOn []event.Event
	m := monitor.New(latency.Options{Retain: time.Hour}, func(_ time.Time, e event.Event) { passedOn = append(passedOn, e) })
	m.Emit(runSecond(0), event.Label{Key: "k", Value: "first"})
	m.Emit(runSecond(1), event.Label{Key: "k", Value: "second"})
	expectEqual(t, "passed on", fmt.Sprint(passedOn), "[{k first} {k second}]")
	m.Read(func(s *monitor.Snapshot) { expectEqual(t, "the label", s.Labels["k"], "second") })
	m.Reset()
	m.Read(func(s *monitor.Snapshot) {
		expectEqual(t, "labels after a reset", len(s.Labels), 0)
		expectEqual(t, "Retain after a reset", s.Retain, time.Hour)
	})
}

func TestAwaitEndsWithItsConditionOrItsContext(t *testing.T) {
	for answersAfter, want := range map[time.Duration]time.Duration{3 * time.Second: 3 * time.Second, time.Hour: time.Minute} {
		synctest.Test(t, func(t *testing.T) {
			m, began := monitor.New(latency.Options{}, nil), time.Now()
			defer time.AfterFunc(answersAfter, func() { m.Emit(time.Now(), event.Health{State: event.OK}) }).Stop()
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			m.Await(ctx, func(s *monitor.Snapshot) bool { return s.Answered() })
			expectEqual(t, fmt.Sprint("an answer after ", answersAfter), time.Since(began).Truncate(50*time.Millisecond), want)
		})
	}
}

func TestTheStartAndEndOfARun(t *testing.T) {
	for _, c := range []struct {
		name       string
		next       timedEvent
		start, now int
	}{
		{"a later event", timedEvent{20, event.Tick{}}, 10, 20},
		{"a change from before the run", timedEvent{5, event.Started{}}, 10, 10},
		{"a source that began earlier", timedEvent{5, event.Health{}}, 5, 10},
	} {
		s := snapshotAfter(latency.Options{}, timedEvent{10, event.Tick{}}, c.next)
		s.Apply(time.Time{}, event.Health{}) // as from a file without times
		expectEqual(t, c.name+": start", s.Start, runSecond(c.start))
		expectEqual(t, c.name+": now", s.Now, runSecond(c.now))
	}
}

func TestInventoryUpdates(t *testing.T) {
	type pods = event.Inventory[event.Pod]
	a, b := event.Pod{Namespace: "n", Name: "a"}, event.Pod{Namespace: "n", Name: "b"}
	for _, c := range []struct {
		name string
		next pods
		want string
	}{
		{"added", pods{Service: "east", Items: []event.Pod{b}}, "[n/a n/b]"},
		{"removed", pods{Service: "east", Removed: []string{"n/a"}}, "[]"},
		{"listed again", pods{Service: "east", Whole: true, Items: []event.Pod{b}}, "[n/b]"},
		{"in another cluster", pods{Service: "west", Whole: true, Items: []event.Pod{b}}, "[n/a]"},
	} {
		east := snapshotAfter(latency.Options{}, timedEvent{0, pods{Service: "east", Items: []event.Pod{a}}}, timedEvent{1, c.next}).Clusters["east"]
		expectEqual(t, c.name, fmt.Sprint(slices.Sorted(maps.Keys(east.Pods))), c.want)
		expectEqual(t, c.name+": nodes were never listed", east.Nodes == nil, true)
	}
}

func TestALaterNoteReplacesOneWithItsKey(t *testing.T) {
	for _, c := range []struct {
		name        string
		next        event.Note
		notes, gaps string
	}{
		{"replaced", event.Note{Area: event.AreaSync, Key: "a", Text: "new", Gap: true}, "[new]", "[{new 0s }]"},
		{"removed", event.Note{Area: event.AreaSync, Key: "a"}, "[]", "[]"},
		{"one for every view", event.Note{Area: event.AreaAll, Key: "b", Text: "new"}, "[old new]", "[]"},
		{"one for another area", event.Note{Area: event.AreaPods, Key: "a", Text: "new"}, "[old]", "[]"},
	} {
		s := snapshotAfter(latency.Options{}, timedEvent{0, event.Note{Area: event.AreaSync, Key: "a", Text: "old"}}, timedEvent{1, c.next})
		notes, gaps := s.Notes(time.Time{}, []event.Area{event.AreaSync}, nil)
		expectEqual(t, c.name, fmt.Sprint(notes), c.notes)
		expectEqual(t, c.name+": gaps", fmt.Sprint(gaps), c.gaps)
	}
}
