package latency

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
)

// showSlots prints each slot's backlog, followed by "+n" if n changes landed in it.
func showSlots(slots []Slot) string {
	var parts []string
	for _, slot := range slots {
		part := fmt.Sprint(slot.Backlog)
		for _, dist := range slot.Latency {
			part += fmt.Sprint("+", dist.Count())
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, " ")
}

func TestTimeline(t *testing.T) {
	path := func(path string) event.Path { return event.Path{Cluster: "a", Path: path} }
	tick := event.Tick{}
	for _, c := range []struct {
		name, within string
		steps        []step
		want         string
	}{
		{"a slot holds its peak", "", []step{{0, update(1)}, {1, update(2)}, {1.5, lands(1)}, {3, lands(2)}, {4, tick}}, "1 2+1 1 1+1 0"},
		{"a change that is dated back counts now", "", []step{{0, tick}, {2, tick}, {-5, update(1)}}, "0 0 1"},
		{"another workspace", "root:x", []step{{0, path("root:y")}, {0, update(1)}, {1, lands(1)}}, "0 0"},
		{"the path turns out to be within", "root:x", []step{{0, update(1)}, {1, path("root:x:y")}, {1, tick}, {2, lands(1)}, {3, tick}}, "0 1 1+1 0"},
		{"the path turns out to be outside", "a", []step{{0, update(1)}, {0, path("root:y")}, {0, tick}, {1, lands(1)}}, "1 0"},
	} {
		expect(t, c.name, showSlots(storeOf(Options{Workspace: c.within}, c.steps...).Timeline.Slots), c.want)
	}
}

func TestALongRunGetsWiderSlots(t *testing.T) {
	s := storeOf(Options{}, step{0, update(1)}, step{0, lands(1)}, step{1, update(2)}, step{1, update(3)}, step{1, lands(2)}, step{2, lands(3)}, step{239, event.Tick{}})
	expect(t, "the width after 239 s", s.Timeline.Width, time.Second)
	s.Apply(at(240), event.Tick{})
	expect(t, "the width after 240 s", s.Timeline.Width, 2*time.Second)
	expect(t, "slots", len(s.Timeline.Slots), 121)
	expect(t, "the first three", showSlots(s.Timeline.Slots[:3]), "2+2 1+1 0")
}

func TestPeak(t *testing.T) {
	timeline := Timeline{Start: start, Width: 2 * time.Second, Slots: []Slot{{Backlog: 9}, {Backlog: 2}, {Backlog: 4}}}
	for since, want := range map[float64]int{-1: 9, 1.9: 9, 2: 4, 6: 0} {
		expect(t, fmt.Sprint("since second ", since), timeline.Peak(at(since)), want)
	}
}

func TestHistory(t *testing.T) {
	// The four slots are 2 s wide, from second 10 to 18.
	for _, c := range []struct {
		name  string
		steps []step
		want  string
	}{
		{"landed", []step{{12, update(1)}, {16, lands(1)}}, "0 1 1 0+1"},
		{"within one slot", []step{{12, update(1)}, {13, lands(1)}}, "0 0+1 0 0"},
		{"started before", []step{{1, update(1)}, {12, lands(1)}}, "1 0+1 0 0"},
		{"landed before", []step{{1, update(1)}, {9, lands(1)}}, "0 0 0 0"},
		{"landed at the very end", []step{{14, update(1)}, {18, lands(1)}}, "0 0 1 0+1"},
		{"dropped", []step{{10, update(1)}, {14, drops(1)}}, "1 1 0 0"},
		{"an upsync", []step{{10, event.Started{ID: 1, Op: event.Upsync, Scope: logged}}, {14, lands(1)}}, "1 1 0 0"},
		{"pending, with attempts", []step{{12, update(1)}, {14, event.Failed{ID: 1}}, {16, event.Retried{ID: 1}}}, "0 1 1 1"},
	} {
		cells := storeOf(Options{Retain: time.Hour}, c.steps...).Workspaces["a"].Cells
		expect(t, c.name, showSlots(History(cells, at(10), at(18), 4).Slots), c.want)
	}
}
