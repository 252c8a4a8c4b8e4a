package match_test

import (
	"fmt"
	"slices"
	"sort"
	"strings"
	"testing"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/match"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/syncer/syncagent/agenttest"
)

func sidecarFirst(spec map[string]any) {
	if list, _ := spec["containers"].([]any); len(list) > 0 && list[0].(map[string]any)["image"] != "sidecar" {
		spec["containers"] = append([]any{map[string]any{"image": "sidecar"}}, list...)
	}
}

func sortedZones(spec map[string]any) {
	zones, _ := spec["zones"].([]any)
	sort.Slice(zones, func(i, j int) bool { return zones[i].(string) < zones[j].(string) })
}

func mirrored(spec map[string]any) {
	spec["image"] = "mirror/" + strings.TrimPrefix(spec["image"].(string), "mirror/")
}

// Each trouble is made half a second past a whole one, and looked at 60.75 s later. A timestamp
// hides up to a second, so the age is 60 s whether it was watched or is told by the objects.
func TestTroubleShowsAlikeWhenItBeganBeforeTheRun(t *testing.T) {
	for _, c := range []struct {
		name, spec string
		webhook    func(map[string]any)
		trouble    func(*world)
		// late is what a late start shows, if that is not the same.
		want, late []string
	}{
		{name: "nothing", trouble: func(*world) {}},
		{name: "an update", want: []string{"update 1m0s"}, trouble: func(w *world) { w.update(`"size":2`) }},
		{name: "a label", want: []string{"update 1m0s"}, trouble: func(w *world) { w.write(inKCP, "tenant", `{"metadata":{"labels":{"a":"b"}}}`) }},
		{name: "an item of a list", spec: `,"zones":["a"]`, want: []string{"update 1m0s"}, trouble: func(w *world) { w.update(`"zones":["a","b"]`) }},
		{name: "a key of a map that is owned whole", spec: `,"selector":{"a":"1"}`, want: []string{"update 1m0s"}, trouble: func(w *world) { w.update(`"selector":{"a":"2"}`) }},
		{name: "a removed field", spec: `,"color":"red"`, want: []string{"update 1m0s"}, late: []string{"update >0s"}, trouble: func(w *world) { w.update(`"color":null`) }},
		{name: "a removed field that has its default", spec: `,"zone":"a"`, trouble: func(w *world) { w.update(`"zone":null`) }},
		{name: "a removed field that has another value", spec: `,"zone":"b"`, want: []string{"update 1m0s"}, late: []string{"update >0s"}, trouble: func(w *world) { w.update(`"zone":null`) }},
		{name: "a status", want: []string{"status 1m0s"}, trouble: func(w *world) { w.report(`"n":1`) }},
		{name: "a delete", want: []string{"delete 1m0s"}, trouble: func(w *world) { w.delete(inKCP) }},
		{name: "a deleted copy", want: []string{"create 1m0s"}, late: []string{"create >0s"}, trouble: func(w *world) {
			w.report(`"n":1`)
			w.sync()
			w.delete(0)
		}},
		{name: "made again with a new spec", want: []string{"create 1m0s"}, trouble: func(w *world) {
			w.forceDelete()
			w.create(`"size":2`)
		}},
		{name: "made again with the same spec", trouble: func(w *world) {
			w.forceDelete()
			w.create(`"size":1`)
		}},
		{name: "a provider's finalizer", want: []string{"terminating 1m0s example.com/keep"}, trouble: func(w *world) {
			w.write(0, "operator", `{"metadata":{"finalizers":["example.com/keep"]}}`)
			w.delete(inKCP)
			w.sync()
		}},
		{name: "the agent's own finalizer", want: []string{"terminating 1m0s " + agentFinalizer}, trouble: func(w *world) {
			w.delete(inKCP)
			w.pass()
		}},
		{name: "an orphan, whose status goes nowhere", want: []string{"orphaned 1m0s"}, late: []string{"orphaned >0s"}, trouble: func(w *world) {
			w.forceDelete()
			w.report(`"n":1`)
		}},
		{name: "an edited copy", want: []string{"drifted 1m0s kubectl-edit spec.size"}, trouble: func(w *world) { w.editCopy("kubectl-edit", `"size":9`) }},
		{name: "an edited item", spec: `,"ports":[{"name":"a","port":1}]`, want: []string{"drifted 1m0s other spec.ports[].port"}, trouble: func(w *world) {
			w.editCopy("other", `"ports":[{"name":"a","port":2}]`)
		}},
		{name: "an edited list", spec: `,"zones":["a"]`, want: []string{"drifted 1m0s other spec.zones"}, trouble: func(w *world) { w.editCopy("other", `"zones":["b"]`) }},
		{name: "a field taken off the copy", spec: `,"color":"red"`, want: []string{"drifted 1m0s spec.color"}, late: []string{"drifted >0s spec.color"}, trouble: func(w *world) {
			w.editCopy("other", `"color":null`)
		}},
		{name: "what a provider adds is its own", spec: `,"ports":[{"name":"a","port":1}]`, trouble: func(w *world) {
			w.editCopy("other", `"node":"n1","ports":[{"name":"a","port":1},{"name":"b","port":2}]`)
		}},
		{name: "an autoscaler writes while an update waits", want: []string{"update 1m0s"}, trouble: func(w *world) {
			w.update(`"size":10`)
			w.editCopy("autoscaler", `"size":4`)
		}},
		{name: "an autoscaler writes after the update", want: []string{"drifted 1m0s autoscaler spec.size"}, trouble: func(w *world) {
			w.update(`"size":10`)
			w.sync()
			w.editCopy("autoscaler", `"size":4`)
		}},
		{name: "a webhook adds a sidecar", spec: `,"containers":[{"image":"a"}]`, webhook: sidecarFirst, trouble: func(w *world) {
			w.update(`"containers":[{"image":"b"},{"image":"c"}]`)
			w.sync()
		}},
		{name: "a webhook sorts, and two updates are one write", spec: `,"zones":["b","a"]`, webhook: sortedZones, trouble: func(w *world) {
			w.update(`"zones":["c","a"]`)
			w.update(`"zones":["d","c","a"]`)
			w.sync()
		}},
		{name: "a webhook rewrites a value", spec: `,"image":"a"`, webhook: mirrored, trouble: func(w *world) {
			w.update(`"image":"b"`)
			w.sync()
		}},
		{name: "and its update waits", spec: `,"image":"a"`, webhook: mirrored, want: []string{"update 1m0s"}, trouble: func(w *world) { w.update(`"image":"b"`) }},
		{name: "a tenant's labels are only labels", trouble: func(w *world) {
			w.write(inKCP, "tenant", `{"metadata":{"labels":{"kcp.io/cluster":"b","`+agenttest.NameKey+`":"x","`+agenttest.NamespaceKey+`":"y"}}}`)
			w.sync()
		}},
	} {
		for _, skew := range []time.Duration{0, 30 * time.Second, -time.Hour} {
			for _, late := range []bool{false, true} {
				w := newWorld(t, "")
				w.webhook, w.skew, w.schema = c.webhook, skew, defaults{"spec.zone": `"a"`}
				w.settled(`"size":1` + c.spec)
				if !late {
					w.start()
				}
				w.after(500)
				c.trouble(w)
				w.after(60_750)
				want := c.want
				if late {
					w.start()
					if c.late != nil {
						want = c.late
					}
				}
				if got := w.amiss(); !slices.Equal(got, want) {
					t.Errorf("%s, started late: %v, skew %s: got %q, want %q", c.name, late, skew, got, want)
				}
			}
		}
	}
}

func TestWhoseWriteLands(t *testing.T) {
	for _, c := range []struct {
		name, spec string
		webhook    func(map[string]any)
		play       func(*world)
		want       []string
	}{
		{name: "not an autoscaler's", want: []string{"update landed 13600"}, play: func(w *world) {
			w.update(`"size":10`)
			w.after(500)
			w.editCopy("autoscaler", `"size":4`)
			w.after(13_090)
		}},
		{name: "nor one that only removes the field", want: []string{"update landed 5010"}, play: func(w *world) {
			w.update(`"size":10`)
			w.editCopy("other", `"size":null`)
			w.after(5000)
		}},
		{name: "a shifted list", spec: `,"containers":[{"image":"a"}]`, webhook: sidecarFirst, want: []string{"update landed 10"}, play: func(w *world) {
			w.update(`"containers":[{"image":"b"}]`)
		}},
		{name: "a sorted list", spec: `,"zones":["a"]`, webhook: sortedZones, want: []string{"update landed 10"}, play: func(w *world) { w.update(`"zones":["c","b","a"]`) }},
		{name: "a syncer that catches up on a shifted list", spec: `,"containers":[{"image":"a"}]`, webhook: sidecarFirst, want: []string{"update landed 100", "update landed 3010"}, play: func(w *world) {
			w.update(`"containers":[{"image":"b"}]`)
			read := w.objects[inKCP]
			w.after(100)
			w.update(`"containers":[{"image":"c"}]`)
			read, w.objects[inKCP] = w.objects[inKCP], read
			w.pass()
			w.objects[inKCP] = read
			w.after(3000)
		}},
		{name: "made again under a frozen agent", want: []string{"delete dropped 0", "create landed 7020"}, play: func(w *world) {
			w.forceDelete()
			w.create(`"size":2`)
			w.after(7000)
		}},
		{name: "made again, and the agent is back at once", want: []string{"delete dropped 0", "create landed 20"}, play: func(w *world) {
			w.forceDelete()
			w.create(`"size":2`)
		}},
		{name: "a flap is no drop, and does not slow what follows", want: []string{"status undone", "status needless", "status landed 10"}, play: func(w *world) {
			w.report(`"ready":false`)
			w.after(5)
			w.report(`"ready":null`)
			w.after(1500)
			if len(w.open) > 0 {
				t.Errorf("a flap is pending: %q", w.pending())
			}
			w.report(`"n":1`)
		}},
		{name: "a syncer's write in a gap that another overwrote", want: []string{"update gap"}, play: func(w *world) {
			w.update(`"size":10`)
			w.LostService(0, w.after(100).now)
			w.deliver = nil
			w.after(3000)
			w.sync()
			w.editCopy("autoscaler", `"size":1`)
			w.after(3000).listService(0, w.list(0)...)
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := newWorld(t, "")
			w.webhook = c.webhook
			w.settled(`"size":1` + c.spec)
			w.start()
			c.play(w)
			w.sync()
			if w.after(10_000); !slices.Equal(w.ended(), c.want) || len(w.open) > 0 {
				t.Errorf("ended %q and pending %q, want %q", w.ended(), w.pending(), c.want)
			}
		})
	}
}

func TestAgesOfWhatWasThereAtTheStart(t *testing.T) {
	for _, c := range []struct {
		name, published string
		play            func(*world)
		want            string
	}{
		{name: "a create that never landed", want: "create 9m59s", play: func(w *world) {
			w.create(`"size":666`)
			w.pass()
		}},
		{name: "an update in the second of the last sync", want: "update 9m59s", play: func(w *world) {
			w.create(`"size":1`)
			w.sync()
			w.update(`"size":666`)
		}},
		{name: "a label that passed the filter later", published: goldOnly, want: "create >9m59s", play: func(w *world) {
			w.settled(`"size":1`)
			w.delete(0)
			w.write(inKCP, "labeller", `{"metadata":{"labels":{"tier":"gold"}}}`)
		}},
		{name: "a later update hides the first that waits", want: "update >9m59s", play: func(w *world) {
			w.settled(`"size":1`)
			w.update(`"size":2`)
			w.after(3_600_000)
			w.update(`"size":3`)
		}},
		{name: "a beat hides the first status that waits", want: "status >9m59s", play: func(w *world) {
			w.settled(`"size":1`)
			w.report(`"beat":1`)
			w.after(3_600_000)
			w.report(`"beat":2`)
		}},
	} {
		w := newWorld(t, c.published)
		c.play(w)
		w.after(600_000)
		if w.start(); !slices.Equal(w.amiss(), []string{c.want}) {
			t.Errorf("%s: got %q, want %q", c.name, w.amiss(), c.want)
		}
	}
}

// While kcp's events are held, the agent syncs three updates in 10 ms each. None may then seem to have waited for seconds.
func TestReplayedChangesProveNoWait(t *testing.T) {
	w := newWorld(t, "")
	w.settled(`"size":1`)
	w.start()
	since := w.now
	w.LostShard(testShard, since)
	var held []string
	w.deliver = func(side int, object string, deleted bool) {
		if side == inKCP {
			held = append(held, object)
		} else {
			w.see(side, object, deleted)
		}
	}
	for size := 2; size <= 4; size++ {
		w.update(fmt.Sprint(`"size":`, size))
		w.sync()
		w.after(3000)
	}
	for _, seen := range w.observe(inKCP, held...) {
		w.SawOrigin(testShard, seen, match.Between(since, w.now, event.SeenLate))
	}
	for _, o := range w.outcomes {
		if o.end.Outcome != event.Untimed || o.end.AtLeast > 10*time.Millisecond || o.end.AtMost < 10*time.Millisecond {
			t.Errorf("got %+v", o.end)
		}
	}
	if len(w.outcomes) != 3 {
		t.Errorf("ended %q", w.ended())
	}
}

func TestWhatCannotBeExplainedIsMissingData(t *testing.T) {
	w := newWorld(t, "")
	w.settled(`"size":1,"color":"red"`)
	w.update(`"color":null`)
	w.schema = nil
	w.start()
	if _, gaps := w.snapshot.Notes(time.Time{}, []event.Area{event.AreaSync}, nil); len(gaps) != 1 || len(w.open) > 0 {
		t.Errorf("gaps %v, pending %q", gaps, w.pending())
	}
}

func TestOrphansNeedTheirWorkspaceInSight(t *testing.T) {
	w := newWorld(t, "")
	w.settled(`"size":1`)
	w.forceDelete()
	delete(w.bound, "a")
	if w.start(); w.amiss() != nil {
		t.Fatalf("in an unknown workspace: %q", w.amiss())
	}
	w.bound["a"] = testShard
	if w.SawBinding("a", w.after(100).now); !slices.Equal(w.amiss(), []string{"orphaned >0s"}) {
		t.Fatalf("once it is bound: %q", w.amiss())
	}
	if w.delete(0); w.amiss() != nil {
		t.Errorf("once the copy has gone: %q", w.amiss())
	}
}

func TestAnOriginMadeAgainNeedsNoSyncForAValueThatAWebhookRewrites(t *testing.T) {
	w := newWorld(t, "")
	w.webhook = mirrored
	w.settled(`"image":"a"`)
	w.start()
	w.forceDelete()
	w.create(`"image":"a"`)
	w.expect("amiss", w.after(5000).amiss())
}
