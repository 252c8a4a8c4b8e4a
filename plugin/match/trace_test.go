package match_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/syncer/syncagent/agenttest"
)

func TestTraceTellsEachStepWithItsCause(t *testing.T) {
	lines := readCapture(t, "troubles")
	r := newRig(t, agenttest.PublishedResource("")).listEmpty()
	steps := map[string][]string{}
	r.Trace = func(message string, keysAndValues ...any) {
		value := func(key string) string { return fmt.Sprint(keysAndValues[slices.Index(keysAndValues, any(key))+1]) }
		steps[value("name")] = append(steps[value("name")], message+": "+value("op")+": "+value("why"))
	}
	r.play(lines)
	created := []string{
		"change opened: create: the origin was created, or came to pass a filter",
		"change landed: create: the syncer wrote it, or a later change",
	}
	for name, want := range map[string][]string{
		"never": created[:1],
		"frozen": slices.Concat(created, []string{
			"change opened: update: synced fields changed",
			"change landed: update: the syncer wrote it, or a later change",
		}),
		"undone": slices.Concat(created, []string{
			"change opened: update: synced fields changed",
			"change opened: update: synced fields changed",
			"change undone: update: the other side has what its origin has now",
			"change undone: update: the other side has what its origin has now",
			"change dropped: update: it stayed undone",
			"change untimed: update: needless",
		}),
	} {
		if got := steps["default/"+name]; !slices.Equal(got, want) {
			t.Errorf("%s:\n got %q\nwant %q", name, got, want)
		}
	}
}
