package match_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/match"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/syncer/syncagent/agenttest"
)

// write is a version of an object as one side's watch shows it, at a time in milliseconds.
type write struct {
	at, side int
	widget   agenttest.Widget
	gone     bool
	// version counts the origin's changes that it holds.
	version int
}

// simulate plays one object through a syncer that delays and coalesces. Each watch lags on its own, which reorders the two.
func simulate(random *rand.Rand, name string) (writes []write) {
	w := agenttest.Widget{Cluster: "a", Name: name}
	values := make([]int, 3)
	var versions []write
	for at, i, count := random.IntN(1000), 0, 1+random.IntN(8); i <= count; at, i = at+1+random.IntN(600), i+1 {
		values[random.IntN(len(values))] = i + 1
		w.Spec = fmt.Sprintf(`"a":%d,"nested":{"b":%d},"list":[{"c":%d}],"color":"c%d"`, values[0], values[1], values[2], i)
		w.Deleting = i == count
		versions = append(versions, write{at: at, side: inKCP, widget: w, version: i})
	}
	writes = slices.Clone(versions)
	// A pass reads the latest version, and writes it some time later.
	for at, done := versions[0].at, -1; done < len(versions)-1; {
		at = max(at, versions[done+1].at)
		if done >= 0 {
			at += random.IntN(900)
		}
		for done+1 < len(versions) && versions[done+1].at <= at {
			done++
		}
		at += 1 + random.IntN(30)
		copied := versions[done].widget
		copied.Spec = strings.Replace(copied.Spec, `"color":"`, `"default":true,"color":"dark-`, 1)
		writes = append(writes, write{at: at, widget: copied, gone: copied.Deleting, version: done})
	}
	last := writes[len(writes)-1]
	writes = append(writes, write{at: last.at + 1 + random.IntN(30), side: inKCP, widget: last.widget, gone: true, version: last.version})
	seen := map[int]int{}
	for i := range writes {
		writes[i].at = max(writes[i].at+random.IntN(60), seen[writes[i].side]+1)
		seen[writes[i].side] = writes[i].at
	}
	return writes
}

// truth applies the definition to version numbers, which the matcher never sees.
func truth(writes []write) (ended []string) {
	for _, change := range writes {
		if change.side >= 0 || change.gone {
			continue
		}
		op := event.Update
		if change.version == 0 {
			op = event.Create
		} else if change.widget.Deleting {
			op = event.Delete
		}
		landing := writes[slices.IndexFunc(writes, func(w write) bool { return w.side == 0 && w.version >= change.version })]
		ended = append(ended, fmt.Sprint(op, " landed ", max(0, landing.at-change.at)))
	}
	return ended
}

func TestSimulatedSyncer(t *testing.T) {
	for seed := range uint64(1500) {
		random := rand.New(rand.NewPCG(seed, 0))
		var writes []write
		var want []string
		for i := range 3 {
			own := simulate(random, fmt.Sprint("w", i))
			writes, want = append(writes, own...), append(want, truth(own)...)
		}
		slices.SortStableFunc(writes, func(a, b write) int { return a.at - b.at })
		r, now := newRig(t, agenttest.PublishedResource(projection)).listEmpty(), 0
		for _, w := range writes {
			object := w.widget.Copy()
			if w.side < 0 {
				object = w.widget.Original()
			}
			r.after(w.at-now).see(w.side, object, w.gone)
			now = w.at
		}
		r.after(10_000)
		slices.Sort(want)
		if got := slices.Sorted(slices.Values(r.ended())); !slices.Equal(got, want) {
			t.Fatalf("seed %d:\n got %q\nwant %q", seed, got, want)
		}
		if left := len(r.open) + r.Held(); left > 0 {
			t.Fatalf("seed %d: %d things are still held after every object has gone", seed, left)
		}
	}
}

// Whatever happens, in any order, each change ends once, and nothing is held after all has gone.
func TestChaosLeavesNothingBehind(t *testing.T) {
	for seed := range uint64(600) {
		random := rand.New(rand.NewPCG(seed, 1))
		r := newRig(t, agenttest.PublishedResource(projection), agenttest.PublishedResource(goldOnly)).listEmpty()
		for range 150 {
			w := agenttest.Widget{
				Cluster: "a", Name: fmt.Sprint(random.IntN(2)), Life: random.IntN(8) / 7, Deleting: random.IntN(6) == 0, Unpicked: random.IntN(4) == 0,
				Spec: fmt.Sprintf(`"size":%d,"color":"%d"`, random.IntN(3), random.IntN(2)), Status: fmt.Sprintf(`"n":%d`, random.IntN(3)),
				Labels: []string{"", `"tier":"gold"`}[random.IntN(2)],
			}
			service := random.IntN(2)
			switch r.after(random.IntN(1200)); random.IntN(16) {
			case 0:
				r.LostShard(testShard, r.now)
			case 1:
				r.LostService(service, r.now)
			case 2:
				r.listKCP(w.Original())
			case 3:
				r.listService(service, w.Copy())
			case 4:
				offers := []match.Service{{Name: "service0", Published: random.IntN(3) > 0}, {Name: "service1", Published: random.IntN(3) > 0}}
				r.Arrange(match.Layout{Shards: []string{testShard}[:min(1, random.IntN(5))], Services: offers[:2*min(1, random.IntN(4))]}, r.now)
			case 5, 6, 7, 8, 9:
				r.see(inKCP, w.Original(), random.IntN(5) == 0)
			default:
				r.see(service, w.Copy(), random.IntN(5) == 0)
			}
			if len(r.open) != r.snapshot.Sync.Pending() {
				t.Fatalf("seed %d: the store disagrees on what is pending", seed)
			}
		}
		if seed%2 == 0 {
			r.Arrange(match.Layout{}, r.now)
		} else {
			r.listEmpty()
		}
		if r.after(10_000); r.Held() > 0 || r.amiss() != nil {
			t.Fatalf("seed %d: %d things are held, and %q is shown", seed, r.Held(), r.amiss())
		}
	}
}
