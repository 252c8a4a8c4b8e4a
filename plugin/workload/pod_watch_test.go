package workload

import (
	"errors"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source/clock"
)

func TestAReaderThatJoinsLateIsToldHowTheWatchStands(t *testing.T) {
	list := func(w *podWatch) {
		w.apply(kube.Update[event.Pod]{Whole: true, Items: []event.Pod{{Name: "db", Node: "n1", Claims: []string{"data"}}, {Name: "web", Node: "n2"}}})
	}
	fail := func(w *podWatch) { w.reportFailure(errors.New("down")) }
	for name, test := range map[string]struct {
		before []func(*podWatch)
		state  event.State
		pods   []string
	}{
		"starting":  {nil, event.Starting, nil},
		"listed":    {[]func(*podWatch){list}, event.OK, []string{"/db"}},
		"failed":    {[]func(*podWatch){fail}, event.Unreachable, nil},
		"broken":    {[]func(*podWatch){list, fail}, event.Unreachable, []string{"/db"}},
		"recovered": {[]func(*podWatch){fail, list}, event.OK, []string{"/db"}},
	} {
		var state event.State
		var pods []string
		env := source.Env{Clock: clock.New(t.Context()), Sink: func(_ time.Time, e event.Event) {
			if health := e.(event.Health); health.Name == "late" {
				state = health.State
			}
		}}
		var w podWatch
		firstRuns := w.join(&podReader{reporter: env.Announce(event.Health{Name: "first"})})
		for _, step := range test.before {
			step(&w)
		}
		lateRuns := w.join(&podReader{
			reporter:    env.Announce(event.Health{Name: "late"}),
			claimsMoved: func(held kube.Store[event.Pod]) { pods = slices.Sorted(maps.Keys(held)) },
		})
		if !firstRuns || lateRuns {
			t.Errorf("%s: the first reader runs the watch: %t, and the late one: %t", name, firstRuns, lateRuns)
		}
		if state != test.state || !slices.Equal(pods, test.pods) {
			t.Errorf("%s: it is %s with %q, want %s with %q", name, state, pods, test.state, test.pods)
		}
	}
}
