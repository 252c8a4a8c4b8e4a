package match_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/match"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/syncer/syncagent/agenttest"
)

// This file tests what the matcher tells besides changes: counts, notes, paths and conditions.

// collect returns a function that gives the events of one type since its last call, each as a text.
func collect[E event.Event](r *rig, text func(E) string) func() []string {
	var all []string
	r.Sink = func(at time.Time, e event.Event) {
		if typed, ok := e.(E); ok {
			all = append(all, text(typed))
		}
		r.take(at, e)
	}
	return func() (taken []string) {
		taken, all = all, nil
		return taken
	}
}

// firstWords returns enough of a note to tell which it is, and nothing for one that is taken back.
func firstWords(n event.Note) string {
	words := strings.Fields(n.Text)
	return strings.Join(words[:min(len(words), 6)], " ")
}

func named(name string, w agenttest.Widget) agenttest.Widget {
	w.Name = name
	return w
}

func TestObjectsAreCountedOnceForTheirFirstServiceCluster(t *testing.T) {
	r := newRig(t, agenttest.PublishedResource(""), agenttest.PublishedResource(""))
	counts := collect(r, func(e event.Objects) string { return fmt.Sprint(e.Service, " ", e.Count) })
	r.listEmpty().kcp(size1)
	r.kcp(named("other", size1))
	r.after(100)
	r.expect("two objects", counts(), "service0 2")
	r.kcp(size2)
	r.after(100)
	r.expect("an update", counts())
	r.kcpGone(size2)
	r.after(100)
	r.expect("a delete", counts(), "service0 1")
}

func TestANoteTellsOfAnotherAgentsCluster(t *testing.T) {
	r := plainRig(t)
	notes := collect(r, firstWords)
	r.listKCP()
	r.listService(0, strings.Replace(edited(size1, func(w *agenttest.Widget) { w.Cluster = "b" }).Copy(), `"agent"`, `"another"`, 1))
	r.expect("without origins", notes())
	r.kcp(size1)
	r.after(100)
	r.expect("with an origin", notes(), "widgets.example.com in service0 are synced by")
	r.copy(size1)
	r.after(100)
	r.expect("once it has a copy", notes(), "")
}

func TestANoteCountsWhatWasPassedOver(t *testing.T) {
	r := newRig(t)
	notes := collect(r, firstWords)
	r.listEmpty().kcp(edited(size1, func(w *agenttest.Widget) { w.Unpicked, w.At = true, r.now }))
	r.kcp(edited(size1, func(w *agenttest.Widget) { w.Name, w.At = "newer", r.now.Add(time.Second) }))
	r.expect("pending at 999 ms", r.after(999).pending(), "pickup")
	r.expect("notes at 999 ms", notes())
	r.expect("pending at 1 s", r.after(1).pending())
	r.expect("notes at 1 s", notes(), "1 of widgets.example.com were not picked")
	r.Arrange(match.Layout{Agent: "agent"}, r.now)
	r.after(100)
	r.expect("once the shard has gone", notes(), "")
}

func TestACopyWithoutManagedFieldsCannotBeExplained(t *testing.T) {
	for members, want := range map[string][]string{
		`"size":2`:            {"1 of widgets.example.com differ from their"},
		`"size":1,"node":"a"`: nil,
	} {
		r := plainRig(t)
		notes := collect(r, firstWords)
		r.listKCP(size1.Original())
		r.listService(0, strings.Replace(spec(members).Copy(), "managedFields", "ignored", 1))
		r.expect(members, notes(), want...)
	}
}

func TestACopyTellsItsWorkspacesPath(t *testing.T) {
	r := newRig(t, agenttest.PublishedResource(`,"enableWorkspacePaths":true`))
	paths := collect(r, func(e event.Path) string { return e.Cluster + " " + e.Path })
	r.listEmpty().copy(named("pathless", size1))
	r.see(0, strings.Replace(size1.Copy(), `"annotations":{`, `"annotations":{"`+agenttest.PathKey+`":"root:a",`, 1), false)
	r.expect("paths", paths(), "a root:a")
}

func TestAChangeTellsItsCopysNameOnceThatIsKnown(t *testing.T) {
	r := plainRig(t)
	r.listEmpty().kcp(size1)
	r.copy(size1)
	r.kcp(size2)
	r.copy(size2)
	var got []string
	for _, o := range r.outcomes {
		got = append(got, fmt.Sprintf("%s: %q, then %q", o.Op, o.Copy, o.end.Copy))
	}
	r.expect("names", got, `create: "", then "a/copy-of-w"`, `update: "a/copy-of-w", then ""`)
}

func TestADriftShowsAtOnceAndFollowsItsManager(t *testing.T) {
	w := newWorld(t, "")
	w.settled(`"size":1`)
	w.start()
	w.editCopy("first", `"size":2`)
	w.expect("the first edit", w.amiss(), "drifted 0s first spec.size")
	w.after(5000)
	w.editCopy("second", `"size":3`)
	w.expect("the second edit", w.amiss(), "drifted 5s second spec.size")
}

func TestWithoutASchemaOnlyARemovedLabelIsADrift(t *testing.T) {
	w := newWorld(t, "")
	w.schema = nil
	w.settled(`"size":1,"color":"red"`)
	w.write(inKCP, "tenant", `{"metadata":{"labels":{"a":"b"}}}`)
	w.sync()
	w.start()
	w.after(100)
	w.write(0, "other", `{"metadata":{"labels":{"a":null}},"spec":{"color":null}}`)
	w.expect("drift", w.after(3000).amiss(), "drifted 3s metadata.labels.a")
}
