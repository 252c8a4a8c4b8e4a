package monitor_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/latency"
)

// timedEvent is an event at a second of the run.
type timedEvent struct {
	second int
	event  event.Event
}

// runSecond returns a time in a run that starts at noon.
func runSecond(second int) time.Time { return time.Date(2026, 1, 1, 12, 0, second, 0, time.UTC) }

func snapshotAfter(options latency.Options, events ...timedEvent) *monitor.Snapshot {
	s := monitor.NewSnapshot(options)
	for _, e := range events {
		s.Apply(runSecond(e.second), e.event)
	}
	return s
}

// goesThrough gives a source a new state every 10 s. The detail of a state is "is" and its name.
func goesThrough(source event.Health, states ...event.State) (events []timedEvent) {
	for i, state := range states {
		source.State, source.Detail = state, "is "+string(state)
		events = append(events, timedEvent{10 * i, source})
	}
	return events
}

func expectEqual[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func snapshotOfSources(sources ...event.Health) *monitor.Snapshot {
	s := monitor.NewSnapshot(latency.Options{})
	for _, source := range sources {
		source.Detail = string(source.State)
		s.Apply(runSecond(0), source)
	}
	return s
}

func TestFailureNamesTheSourceThatMattersMost(t *testing.T) {
	first := event.Health{Area: event.AreaSync, Name: "a", State: event.Forbidden}
	optional, helper, absent, metrics, starting := first, first, first, first, first
	optional.Optional, helper.Helper, absent.State, metrics.Area, starting.State = true, true, event.Absent, event.AreaMetrics, event.Starting
	for _, c := range []struct {
		name string
		a, b event.Health
		want string
	}{
		{"one has answered", first, event.Health{State: event.OK}, "<nil>"},
		{"all are starting", starting, event.Health{State: event.Starting}, "<nil>"},
		{"a helper's answer is none", first, event.Health{State: event.OK, Helper: true}, "a: forbidden"},
		{"nor is that of a target that nobody asked for", first, event.Health{Area: event.AreaMetrics, State: event.OK, Optional: true}, "a: forbidden"},
		{"an optional one fails after a required helper answered", optional, event.Health{State: event.OK, Helper: true}, "<nil>"},
		{"required before optional", optional, event.Health{Area: event.AreaPods, State: event.Absent}, "b: absent"},
		{"sync before other areas", metrics, event.Health{Area: event.AreaSync, State: event.Absent}, "b: absent"},
		{"failing before absent", absent, event.Health{Area: event.AreaSync, State: event.Unreachable, Helper: true}, "b: unreachable"},
		{"helpers last", helper, event.Health{Area: event.AreaSync, State: event.Unreachable}, "b: unreachable"},
		{"then by name", first, event.Health{Area: event.AreaSync, State: event.Unreachable}, "a: forbidden"},
	} {
		c.b.Name = "b"
		expectEqual(t, c.name, fmt.Sprint(snapshotOfSources(c.a, c.b).Failure()), c.want)
	}
}

func TestStartingAndAnsweredGoByArea(t *testing.T) {
	s := snapshotOfSources(event.Health{Area: event.AreaSync, State: event.Starting}, event.Health{Area: event.AreaPods, State: event.OK})
	for _, c := range []struct {
		areas              []event.Area
		starting, answered bool
	}{
		{nil, true, true},
		{[]event.Area{event.AreaSync}, true, false},
		{[]event.Area{event.AreaPods}, false, true},
		{[]event.Area{event.AreaNodes}, false, false},
	} {
		expectEqual(t, fmt.Sprint("starting in ", c.areas), s.Starting(c.areas...), c.starting)
		expectEqual(t, fmt.Sprint("answered in ", c.areas), s.Answered(c.areas...), c.answered)
	}
}

func TestWhichShardsAreNotSeen(t *testing.T) {
	for _, c := range []struct {
		name        string
		source      event.Health
		alpha, beta bool
	}{
		{"answering", event.Health{Area: event.AreaSync, State: event.OK}, false, false},
		{"a source of all shards fails", event.Health{Area: event.AreaSync, State: event.Unreachable}, true, true},
		{"one shard is starting", event.Health{Area: event.AreaSync, State: event.Starting, Shard: "alpha"}, true, false},
		{"an optional source fails", event.Health{Area: event.AreaSync, State: event.Unreachable, Optional: true}, false, false},
		{"another area fails", event.Health{Area: event.AreaPods, State: event.Unreachable}, false, false},
	} {
		unobserved := snapshotOfSources(c.source).Unobserved()
		expectEqual(t, c.name+": alpha", unobserved("alpha"), c.alpha)
		expectEqual(t, c.name+": beta", unobserved("beta"), c.beta)
	}
}

func TestUncertaintyAddsTheWorstJitterOfEachSide(t *testing.T) {
	s := snapshotOfSources(event.Health{Name: "alpha", Shard: "alpha"}, event.Health{Name: "beta", Shard: "beta"}, event.Health{Name: "east"})
	for _, delay := range []event.Delay{
		{Name: "alpha", RoundTrip: 3, Jitter: 0.5}, {Name: "alpha", RoundTrip: 2, Jitter: 0.125},
		{Name: "beta", Jitter: 0.25}, {Name: "east", Jitter: 1}, {Name: "unknown", Jitter: 9},
	} {
		s.Apply(runSecond(1), delay)
	}
	expectEqual(t, "uncertainty", s.Uncertainty(), 1.5)
	expectEqual(t, "the latest round trip", s.SourceOf(event.Target{Name: "alpha"}).RoundTrip, 2)
}

func TestWhatIsKeptOfATargetThatHasGone(t *testing.T) {
	for _, c := range []struct {
		name         string
		area         event.Area
		forget, kept bool
	}{
		{"a component stays part of the run", event.AreaMetrics, false, true},
		{"unless the run forgets", event.AreaMetrics, true, false},
		{"a kubelet does not", event.AreaVolumes, false, false},
	} {
		events := []timedEvent{{0, event.Scrape{Target: event.Target{Area: c.area, Name: "pod"}}}}
		events = append(events, goesThrough(event.Health{Area: c.area, Name: "pod"}, event.OK, event.Gone)...)
		s := snapshotAfter(latency.Options{Forget: c.forget}, events...)
		expectEqual(t, c.name, len(s.Targets()) == 1, c.kept)
		expectEqual(t, c.name+": sources expected to answer", len(s.Sources()), 0)
		for _, target := range s.Targets() {
			expectEqual(t, c.name+": marked as gone", target.Gone, true)
		}
	}
}

func TestAWatchThatHasGoneIsForgottenOnceNoWindowReachesIt(t *testing.T) {
	// It goes at second 10.
	events := goesThrough(event.Health{Area: event.AreaSync, Name: "widgets"}, event.OK, event.Gone)
	for _, c := range []struct {
		options latency.Options
		now     int
		kept    bool
	}{
		{latency.Options{}, 9000, true},
		{latency.Options{Forget: true}, 70, true},
		{latency.Options{Forget: true}, 71, false},
		{latency.Options{Forget: true, Retain: time.Hour}, 3610, true},
		{latency.Options{Forget: true, Retain: time.Hour}, 3611, false},
	} {
		s := snapshotAfter(c.options, events...)
		s.Apply(runSecond(c.now), event.Tick{})
		expectEqual(t, fmt.Sprintf("%+v", c), s.SourceOf(event.Target{Area: event.AreaSync, Name: "widgets"}) != nil, c.kept)
	}
}

func TestNotesAboutASource(t *testing.T) {
	const noSample = "; what changed meanwhile gives no sample"
	watch, pods := event.Health{Area: event.AreaSync, Name: "s"}, event.Health{Area: event.AreaPods, Name: "s"}
	optional, configuration := watch, watch
	optional.Optional, configuration.Configuration = true, true
	ok, down := event.OK, event.Unreachable
	replaced := append(goesThrough(watch, ok, event.Gone),
		timedEvent{10, event.Health{Area: event.AreaSync, Name: "s", State: event.Starting}},
		timedEvent{12, event.Health{Area: event.AreaSync, Name: "s", State: ok}})
	for _, c := range []struct {
		name   string
		events []timedEvent
		note   string
		// gaps holds Longest for each note about missing data.
		gaps string
	}{
		{"answering", goesThrough(watch, event.Starting, ok), "", "[]"},
		{"starting", goesThrough(watch, event.Starting), "s: no answer yet: is starting", "[0s]"},
		{"never reached", goesThrough(watch, down), "s: is unreachable", "[0s]"},
		{"absent", goesThrough(watch, event.Absent), "s: is absent", "[]"},
		{"optional", goesThrough(optional, down), "s: is unreachable", "[]"},
		{"failing", goesThrough(watch, ok, down, event.Forbidden), "s: not seen since 12:00:10Z: is forbidden", "[0s]"},
		{"one gap", goesThrough(watch, ok, down, ok), "s: gap from 12:00:10Z to 12:00:20Z (is unreachable)" + noSample, "[10s]"},
		{"two gaps", goesThrough(watch, down, down, ok, down, ok), "s: 2 gaps, the last gap from 12:00:30Z to 12:00:40Z (is unreachable)" + noSample, "[20s]"},
		{"a gap in another area", goesThrough(pods, ok, down, ok), "s: gap from 12:00:10Z to 12:00:20Z (is unreachable)", "[0s]"},
		{"a gap in configuration", goesThrough(configuration, ok, down, ok), "", "[]"},
		{"configuration fails after an answer", goesThrough(configuration, ok, down), "s: not seen since 12:00:10Z: is unreachable", "[]"},
		{"gone while failing", goesThrough(watch, ok, down, event.Gone), "s: not seen from 12:00:10Z until it was taken away at 12:00:20Z: is unreachable", "[0s]"},
		{"replaced at once", replaced, "s: gap from 12:00:10Z to 12:00:12Z (what it watches was changed)" + noSample, "[2s]"},
		{"back much later", goesThrough(watch, ok, event.Gone, event.Starting, ok), "", "[]"},
		{"an area that is not read", goesThrough(event.Health{Area: event.AreaNodes}, down), "", "[]"},
	} {
		notes, gaps := snapshotAfter(latency.Options{}, c.events...).Notes(time.Time{}, []event.Area{event.AreaSync, event.AreaPods}, nil)
		var longest []time.Duration
		for _, gap := range gaps {
			longest = append(longest, gap.Longest)
		}
		expectEqual(t, c.name, strings.Join(notes, "\n"), c.note)
		expectEqual(t, c.name+": gaps", fmt.Sprint(longest), c.gaps)
	}
}

func TestSourcesThatFailAlikeShareANote(t *testing.T) {
	for names, want := range map[string]string{"ba": "a, b", "abcdef": "a, b, c, d, e, f", "abcdefg": "a, b, c, d, e and 2 more"} {
		var sources []event.Health
		for _, name := range names {
			sources = append(sources, event.Health{Area: event.AreaVolumes, Name: string(name), State: event.Forbidden})
		}
		notes, _ := snapshotOfSources(sources...).Notes(time.Time{}, []event.Area{event.AreaVolumes}, nil)
		expectEqual(t, names, strings.Join(notes, "\n"), want+": forbidden")
	}
}
