package match_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/match"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/syncer/syncagent/agenttest"
)

// failingWorld is a world whose agent writes a Warning Event for each failed pass, as client-go's recorder does.
type failingWorld struct {
	*world
	warning match.Warning
}

func newFailingWorld(tb testing.TB) *failingWorld {
	tb.Helper()
	w := &failingWorld{world: newWorld(tb, "")}
	w.Errors, w.SeesAllObjects = &match.ErrorLog{}, true
	return w
}

func (w *failingWorld) start() {
	w.world.start()
	w.SawWarnings(testShard, true, slices.DeleteFunc([]match.Warning{w.warning}, func(w match.Warning) bool { return w.Count == 0 }), nil, w.now)
}

func (w *failingWorld) failOnce() {
	second := w.now.Truncate(time.Second)
	if w.warning.Count == 0 {
		w.warning = match.Warning{Key: "w.1", Cluster: "a", Name: "default/w", UID: string(w.objects[inKCP].GetUID()), First: second}
	}
	w.warning.Last = second
	w.warning.Count++
	if w.deliver != nil {
		w.SawWarnings(testShard, false, []match.Warning{w.warning}, nil, w.now)
	}
}

// failFor fails a pass, and each retry that controller-runtime makes within some milliseconds.
func (w *failingWorld) failFor(ms int) {
	for pause := 5; ms > 0; pause *= 2 {
		w.failOnce()
		w.after(min(pause, ms))
		ms -= pause
	}
}

func (w *failingWorld) shows(want ...string) {
	w.tb.Helper()
	if got := w.amiss(); !slices.Equal(got, want) {
		w.tb.Errorf("got %q, want %q", got, want)
	}
}

func TestFailingShowsAlikeWhenItBeganBeforeTheRun(t *testing.T) {
	refuse := func(w *failingWorld) {
		w.update(`"size":666`)
		w.failFor(60_000)
	}
	for _, c := range []struct {
		name    string
		trouble func(*failingWorld)
		want    []string
	}{
		{"a refused update", refuse, []string{"failing 1m0s", "update 1m0s"}},
		{"a related resource, with nothing to copy", func(w *failingWorld) { w.failFor(60_000) }, []string{"failing 1m0s"}},
		{"a refused update that was mended", func(w *failingWorld) {
			refuse(w)
			w.update(`"size":2`)
			w.sync()
		}, nil},
		{"conflicts that a retry got past", func(w *failingWorld) {
			for i := range 12 {
				w.after(3000)
				w.update(fmt.Sprint(`"size":`, i+2))
				w.failOnce()
				w.sync()
			}
		}, nil},
		{"the agent died, and its retries are overdue", func(w *failingWorld) {
			w.update(`"size":666`)
			w.failFor(3000)
			w.after(57_000)
		}, []string{"update 1m0s"}},
		{"an earlier object of the name failed", func(w *failingWorld) {
			w.warning = match.Warning{Key: "w.0", Cluster: "a", Name: "default/w", UID: "another", First: w.now, Count: 1}
			w.failFor(60_000)
		}, nil},
		{"it failed, was mended, and fails again", func(w *failingWorld) {
			refuse(w)
			w.update(`"size":2`)
			w.sync()
			w.objects[0].SetGeneration(w.objects[inKCP].GetGeneration()) // or a late start could not rule out an older update
			w.after(100_000 - w.now.Nanosecond()/int(time.Millisecond) + 500)
			refuse(w)
		}, []string{"failing 1m0s", "update 1m0s"}},
	} {
		for _, late := range []bool{false, true} {
			t.Run(fmt.Sprint(c.name, ", late ", late), func(t *testing.T) {
				w := newFailingWorld(t)
				w.settled(`"size":1`)
				if !late {
					w.start()
				}
				w.after(500)
				c.trouble(w)
				w.after(900)
				if late {
					w.start()
				}
				w.Finish(w.now)
				w.shows(c.want...)
			})
		}
	}
}

func TestRemovingTheRefusedFieldEndsTheFailure(t *testing.T) {
	w := newFailingWorld(t)
	w.settled(`"size":1`)
	w.start()
	w.update(`"color":"refused"`)
	w.failFor(60_000)
	w.update(`"color":null`)
	w.after(4000)
	w.shows()
}

func TestAWriteDoesNotHideARelatedResourceThatFailsOn(t *testing.T) {
	w := newFailingWorld(t)
	w.settled(`"size":1`)
	w.start()
	w.failFor(60_000)
	w.update(`"size":2`)
	w.sync()
	w.failOnce()
	w.after(30_000)
	w.shows("failing 1m29s")
}

func TestOnlyThePassesThatFailDuringTheRunCount(t *testing.T) {
	w := newFailingWorld(t)
	w.settled(`"size":1`)
	w.failFor(1000)
	w.start()
	w.failOnce()
	w.failOnce()
	w.SawWarnings(testShard, true, []match.Warning{w.warning}, nil, w.now) // a second list repeats them
	w.after(2000)
	errors := 0
	for _, cell := range w.snapshot.Sync.Workspaces["a"].Cells {
		errors += cell.Troubles().Errors
	}
	if errors != 2 {
		t.Errorf("got %d errors, want 2", errors)
	}
}

func TestAHealthyAgentWithConflictsIsNeverFailing(t *testing.T) {
	for seed := range uint64(30) {
		random, w := rand.New(rand.NewPCG(seed, 0)), newFailingWorld(t)
		w.settled(`"size":1`)
		w.start()
		for i := range 30 {
			w.update(fmt.Sprint(`"size":`, i+2))
			w.failFor(random.IntN(4) * random.IntN(100))
			w.sync()
			for range random.IntN(20) {
				w.after(250)
				w.shows()
			}
		}
	}
}

// The agent's default name for the copy of default/bad, as its log showed it.
const copyOfBad = "2747cabbb481a433679f-253187e44fe2620d7c21"

func TestALineOfTheLogIsTiedOnlyOnEvidence(t *testing.T) {
	refusal := func(name, text string) event.AgentError {
		return event.AgentError{Text: text, CopyResource: "widgets.example.com", CopyName: name}
	}
	const one, two = 9, 8 // the seconds of the last Warnings of the workspaces one and two
	for _, c := range []struct {
		name string
		// waiting holds the workspaces in which default/bad has no copy.
		waiting    []string
		withEvents bool
		lines      map[int][]event.AgentError
		want       []string
	}{
		{"it names the only such copy", []string{"one"}, false, map[int][]event.AgentError{5: {refusal(copyOfBad, "A")}}, []string{"one: A"}},
		{"it names another copy", []string{"one"}, true, map[int][]event.AgentError{one: {refusal("other", "A")}}, nil},
		{"it is older than the object", []string{"one"}, false, map[int][]event.AgentError{-5: {refusal(copyOfBad, "A")}}, nil},
		{"it is another service cluster's", []string{"one"}, true, map[int][]event.AgentError{one: {{Service: "west", Text: "A"}}}, nil},
		{"two copies have the name", []string{"one", "two"}, false, map[int][]event.AgentError{one: {refusal(copyOfBad, "A")}}, nil},
		{"their Events tell the two apart", []string{"one", "two"}, true,
			map[int][]event.AgentError{one: {refusal(copyOfBad, "A")}, two: {refusal(copyOfBad, "B")}}, []string{"one: A", "two: B"}},
		{"it names nothing, and is alone in the Event's second", []string{"one"}, true, map[int][]event.AgentError{one: {{Text: "A"}, refusal("other", "B")}}, []string{"one: A"}},
		{"two such lines share the second", []string{"one"}, true, map[int][]event.AgentError{one: {{Text: "A"}, {Text: "B"}}}, nil},
		{"it names nothing, and there are no Events", []string{"one"}, false, map[int][]event.AgentError{one: {{Text: "A"}}}, nil},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := newRig(t, agenttest.PublishedResource(""))
			r.Errors, r.SeesAllObjects = &match.ErrorLog{}, true
			created := r.now
			second := func(n int) time.Time { return created.Add(time.Duration(n) * time.Second) }
			var origins []string
			var warnings []match.Warning
			for i, cluster := range c.waiting {
				origins = append(origins, agenttest.Widget{Cluster: cluster, Name: "bad", At: created}.Original())
				warnings = append(warnings, match.Warning{Key: cluster, Cluster: cluster, Name: "default/bad", UID: "kcp-0", First: created, Last: second(one - i), Count: 12})
			}
			for n, lines := range c.lines {
				for _, line := range lines {
					r.Errors.Add(second(n).Add(time.Second/2), line)
				}
			}
			r.after(10_000).listKCP(origins...)
			r.listService(0)
			if c.withEvents {
				r.SawWarnings(testShard, true, warnings, nil, r.now)
			}
			var got []string
			for change := range r.after(1000).snapshot.Sync.Open {
				if change.LastError != "" {
					got = append(got, change.Cluster+": "+change.LastError)
				}
			}
			slices.Sort(got)
			if !slices.Equal(got, c.want) {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}
