package match_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/match"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/syncer/syncagent/agenttest"
)

func spec(members string) agenttest.Widget {
	return agenttest.Widget{Cluster: "a", Name: "w", Spec: members}
}

func status(members string) agenttest.Widget {
	w := spec(`"size":1`)
	w.Status = members
	return w
}

func edited(w agenttest.Widget, edit func(*agenttest.Widget)) agenttest.Widget {
	edit(&w)
	return w
}

var (
	size1, size2, size3 = spec(`"size":1`), spec(`"size":2`), spec(`"size":3`)
	deleting            = edited(size1, func(w *agenttest.Widget) { w.Deleting = true })
	reborn              = edited(size2, func(w *agenttest.Widget) { w.Life = 1 })
	gold                = edited(size1, func(w *agenttest.Widget) { w.Labels = `"tier":"gold"` })
)

const goldOnly = `,"filter":{"resource":{"matchLabels":{"tier":"gold"}}}`

type scenario struct {
	name string
	// published holds the rest of each service's PublishedResource. nil is one plain service, and empty is none.
	published      []string
	play           func(*rig)
	ended, pending []string
}

func run(t *testing.T, scenarios []scenario) {
	t.Helper()
	for _, s := range scenarios {
		t.Run(s.name, func(t *testing.T) {
			if s.published == nil {
				s.published = []string{""}
			}
			var resources []string
			for _, more := range s.published {
				resources = append(resources, agenttest.PublishedResource(more))
			}
			r := newRig(t, resources...)
			s.play(r)
			if r.after(60_000); !slices.Equal(r.ended(), s.ended) || !slices.Equal(r.pending(), s.pending) {
				t.Errorf("ended %q and pending %q, want %q and %q", r.ended(), r.pending(), s.ended, s.pending)
			}
		})
	}
}

func TestWhatLands(t *testing.T) {
	run(t, []scenario{
		{name: "a superseded change counts from its own start", ended: []string{"update landed 300", "update landed 200"}, play: func(r *rig) {
			r.synced(size1)
			r.kcp(size2)
			r.after(100).kcp(size3)
			r.after(200).copy(size3)
		}},
		{name: "an earlier version lands only itself", ended: []string{"update landed 300"}, pending: []string{"update service0"}, play: func(r *rig) {
			r.synced(size1)
			r.kcp(size2)
			r.after(100).kcp(size3)
			r.after(200).copy(size2)
		}},
		{name: "a delete supersedes all, and the clean-up is no latency", ended: []string{"update landed 150", "delete landed 50"}, play: func(r *rig) {
			r.synced(size1)
			r.kcp(size2)
			r.after(100).kcp(deleting)
			r.after(50).copy(deleting)
			r.after(10).copy(edited(deleting, func(w *agenttest.Widget) { w.Status = `"phase":"Deleting"` }))
			r.after(9000).copyGone(deleting)
			r.after(10).kcpGone(deleting)
		}},
		{name: "landings seen first are samples of 0", ended: []string{"create landed 0", "update landed 0", "status landed 0", "delete landed 0"}, play: func(r *rig) {
			r.listEmpty().copy(size2)
			r.after(3).kcp(size2)
			r.after(500).copy(size1)
			r.after(3).kcp(size1)
			r.after(500).kcp(status(`"ready":1`))
			r.after(3).copy(status(`"ready":1`))
			r.after(500).copyGone(size1)
			r.after(3).kcp(deleting)
		}},
		{name: "defaults and the provider's own edits land nothing", ended: []string{"update landed 700"}, play: func(r *rig) {
			r.synced(size1)
			r.kcp(size2)
			r.after(100).copy(spec(`"size":1,"zone":"a"`))
			r.after(600).copy(spec(`"size":2,"zone":"a"`))
		}},
		{name: "a rewritten field lands on its next change", ended: []string{"update landed 40", "update landed 60"}, play: func(r *rig) {
			r.synced(spec(`"image":"a"`))
			r.kcp(spec(`"image":"b"`))
			r.after(40).copy(spec(`"image":"mirror/b"`))
			r.after(100).kcp(spec(`"image":"c"`))
			r.after(60).copy(spec(`"image":"mirror/c"`))
		}},
		{name: "a pinned field does not hold up the rest of its change", ended: []string{"update landed 40"}, play: func(r *rig) {
			r.synced(spec(`"size":9,"color":"red"`))
			r.kcp(spec(`"size":20,"color":"blue"`))
			r.after(40).copy(spec(`"size":9,"color":"blue"`))
		}},
		{name: "catching up with the past lands nothing", pending: []string{"update service0"}, play: func(r *rig) {
			r.listKCP(size2.Original())
			r.listService(0, size1.Copy())
			r.after(10).kcp(size3)
			r.after(10).copy(size2)
		}},
		{name: "labels, removed fields and empty objects go down", ended: []string{"update landed 10", "update landed 20", "update landed 30"}, play: func(r *rig) {
			r.synced(size1)
			for i, w := range []agenttest.Widget{gold, spec(``), spec(`"tls":{}`)} {
				r.after(1000).kcp(w)
				r.after(10 * (i + 1)).copy(w)
			}
		}},
		{name: "a value that the copy has long had is no change", ended: []string{"update needless"}, play: func(r *rig) {
			r.listKCP(size1.Original())
			r.listService(0, spec(`"size":1,"zone":"a"`).Copy())
			r.after(10).kcp(spec(`"size":1,"zone":"a"`))
		}},
		{name: "removing the last label takes the copy out of the watch for 5 s", ended: []string{"update landed 20"}, play: func(r *rig) {
			r.synced(gold)
			r.kcp(size1)
			r.after(20).copyGone(gold)
			r.after(5000).copy(size1)
		}},
		{name: "a copy that has lost its annotations is still the same copy", ended: []string{"update landed 20"}, play: func(r *rig) {
			r.synced(size1)
			r.kcp(size2)
			r.after(20).see(0, strings.Replace(size2.Copy(), `"annotations"`, `"none"`, 1), false)
			r.after(5000).copy(size2)
		}},
		{name: "equal names in two workspaces, and cluster-scoped", ended: []string{"create landed 70"}, pending: []string{"create service0", "create service0"}, play: func(r *rig) {
			other := edited(size1, func(w *agenttest.Widget) { w.Cluster = "b" })
			global := edited(size1, func(w *agenttest.Widget) { w.Namespace = "-" })
			r.listEmpty().kcp(size1)
			r.kcp(other)
			r.after(30).kcp(global)
			r.after(70).copy(global)
		}},
	})
}

func TestMutations(t *testing.T) {
	published := []string{projection}
	run(t, []scenario{
		{name: "a change to only a mutated path is timed if it lands", published: published, ended: []string{"update landed 25"}, play: func(r *rig) {
			r.synced(spec(`"color":"a"`))
			r.kcp(spec(`"color":"b"`))
			r.after(25).copy(spec(`"color":"dark-b"`))
		}},
		{name: "and is never pending, nor timed by a later change", published: published, ended: []string{"update mutated", "update landed 25"}, play: func(r *rig) {
			r.synced(spec(`"color":"a"`))
			r.kcp(spec(`"color":"b"`))
			r.after(600_000).kcp(spec(`"color":"b","size":2`))
			r.after(25).copy(spec(`"color":"a","size":2`))
		}},
		{name: "the empty status that a rule writes has no origin", published: published, ended: []string{"status landed 30"}, play: func(r *rig) {
			r.synced(size1)
			r.kcp(status(`"phase":""`))
			r.after(100).copy(status(`"phase":"Ready"`))
			r.after(30).kcp(status(`"phase":"Available"`))
		}},
		{name: "a mutated status that differs at the start is not pending", published: published, play: func(r *rig) {
			r.listKCP(status(`"phase":"Available","n":1`).Original())
			r.listService(0, status(`"phase":"Ready","n":1`).Copy())
		}},
		{name: "nor is what a rule adds or deletes", published: []string{`,"mutation":{"status":[{"template":{"path":"status.info.a\\.b"}},{"delete":{"path":"status.list.0"}}]}`}, play: func(r *rig) {
			r.listKCP(status(`"info":{"a.b":"x"},"list":[2]`).Original())
			r.listService(0, status(`"list":[1,2]`).Copy())
		}},
	})
}

func TestWhatIsDropped(t *testing.T) {
	run(t, []scenario{
		{name: "undone before it syncs", ended: []string{"update dropped 1400", "update needless"}, play: func(r *rig) {
			r.synced(size1)
			r.kcp(size2)
			r.after(1400).kcp(size1)
			r.after(100).copy(spec(`"size":1,"zone":"a"`))
		}},
		{name: "undone while its write is under way", ended: []string{"update landed 30", "update landed 45"}, play: func(r *rig) {
			r.synced(size1)
			r.kcp(size2)
			r.after(10).kcp(size1)
			r.after(20).copy(size2)
			r.after(25).copy(size1)
		}},
		{name: "deleted unseen, and made again", ended: []string{"create dropped 500", "delete dropped 0", "create landed 80"}, play: func(r *rig) {
			r.listEmpty().kcp(size1)
			r.after(500).kcpGone(size1)
			r.after(100).kcp(reborn)
			r.after(80).copy(reborn)
		}},
		{name: "made again while the service's watch lags", ended: []string{"delete landed 60", "create landed 30"}, play: func(r *rig) {
			r.synced(size1)
			r.kcp(deleting)
			r.after(20).kcpGone(deleting)
			r.after(20).kcp(reborn)
			r.after(20).copyGone(size1)
			r.after(10).copy(reborn)
		}},
		{name: "its finalizer was taken off by force", ended: []string{"delete dropped 900"}, play: func(r *rig) {
			r.synced(size1)
			r.kcp(deleting)
			r.after(900).kcpGone(deleting)
		}},
	})
}

func TestStartAndGaps(t *testing.T) {
	other := func(name string, w agenttest.Widget) agenttest.Widget {
		w.Name = name
		return w
	}
	run(t, []scenario{
		{name: "what differs at the start is pending", pending: []string{"create service0>", "delete service0>", "status service0>"}, play: func(r *rig) {
			r.listKCP(size1.Original(), other("x", deleting).Original(), other("y", size1).Original())
			r.listService(0, other("x", size1).Copy(), other("y", status(`"n":1`)).Copy(), other("orphan", status(`"n":1`)).Copy())
		}},
		{name: "and gives no sample", ended: []string{"create before_start"}, play: func(r *rig) {
			r.listService(0)
			r.listKCP(size1.Original())
			r.after(100).copy(size1)
		}},
		{name: "nothing is pending against a service that was never seen", play: func(r *rig) {
			r.listKCP(size1.Original())
			r.kcp(size2)
		}},
		{name: "what landed in a gap gives no sample, and what lands later does", ended: []string{"update gap", "create landed 9000"}, play: func(r *rig) {
			r.synced(size1)
			r.kcp(size2)
			r.kcp(other("x", size1))
			r.LostService(0, r.now)
			r.after(8000).listService(0, size2.Copy())
			r.after(1000).copy(other("x", size1))
		}},
		{name: "what started in a gap gives no sample", ended: []string{"update gap"}, play: func(r *rig) {
			r.synced(size1)
			r.LostShard(testShard, r.now)
			r.after(8000).listKCP(size2.Original())
			r.after(50).copy(size2)
		}},
		{name: "a landing that is seen well before its change is no sample of 0", ended: []string{"update late"}, play: func(r *rig) {
			r.synced(size1)
			r.copy(size2)
			r.after(900).kcp(size2)
		}},
		{name: "nothing waits for a side whose events are held up, and it waits again afterwards", ended: []string{"update landed 9000"}, play: func(r *rig) {
			r.synced(size1)
			r.kcp(size2)
			r.LostService(0, r.after(100).now)
			held := len(r.after(7900).open)
			r.ServiceCaughtUp(0, r.now, 0)
			if held != 0 || len(r.open) != 1 {
				r.tb.Errorf("%d pending while held, and %d afterwards", held, len(r.open))
			}
			r.after(1000).copy(size2)
		}},
		{name: "a whole life that is replayed late is not dropped", ended: []string{"create late", "delete late"}, play: func(r *rig) {
			since := r.listEmpty().now
			r.LostShard(testShard, since)
			r.after(50).copy(size1)
			r.after(50).copyGone(size1)
			late := match.Between(since, r.after(9000).now, event.SeenLate)
			seen := r.observe(inKCP, size1.Original(), deleting.Original())
			r.SawOrigin(testShard, seen[0], late)
			r.SawOrigin(testShard, seen[1], late)
			r.ShardCaughtUp(testShard, r.now, 0)
			r.kcpGone(deleting)
		}},
		{name: "copies of a lost shard are not compared", play: func(r *rig) {
			r.synced(size1)
			r.LostShard(testShard, r.now)
			r.after(10).copy(status(`"n":1`))
		}},
		{name: "a whole life while the service is out of sight is not dropped", ended: []string{"create gap", "delete gap"}, play: func(r *rig) {
			r.listEmpty().LostService(0, r.now)
			r.kcp(size1)
			r.after(100).kcp(deleting)
			r.after(100).kcpGone(deleting)
			r.after(500).listService(0)
		}},
		{name: "made again in a gap", ended: []string{"delete gap"}, pending: []string{"create service0>"}, play: func(r *rig) {
			r.synced(size1)
			r.LostShard(testShard, r.now)
			r.after(10).copyGone(size1)
			r.after(8000).listKCP(reborn.Original())
		}},
		{name: "a copy that someone deletes is missing", pending: []string{"create service0"}, play: func(r *rig) {
			r.synced(size1)
			r.copyGone(size1)
		}},
	})
}

func TestWhichServiceClusterIsResponsible(t *testing.T) {
	run(t, []scenario{
		{name: "two services each take a part", published: []string{goldOnly, `,"filter":{"resource":{"matchExpressions":[{"key":"tier","operator":"DoesNotExist"}]}}`},
			pending: []string{"create service1"}, ended: []string{"create landed 20"}, play: func(r *rig) {
				r.listEmpty().kcp(gold)
				r.kcp(edited(size1, func(w *agenttest.Widget) { w.Name = "plain" }))
				r.after(20).copy(gold)
			}},
		{name: "an object counts from when the filter takes it", published: []string{goldOnly}, ended: []string{"create landed 20"}, play: func(r *rig) {
			r.listEmpty().kcp(size1)
			r.after(9000).kcp(gold)
			r.after(20).copy(gold)
			r.after(9000).kcp(size2)
			r.copy(status(`"n":1`))
		}},
		{name: "a namespace filter", published: []string{`,"filter":{"namespace":{"matchLabels":{"sync":"on"}}}`}, pending: []string{"create service0"}, play: func(r *rig) {
			r.listEmpty().SawNamespaces([]match.Namespace{{Cluster: "a", Name: "default"}, {Cluster: "a", Name: "off", RefusedBy: 1}}, nil, r.now)
			r.kcp(size1)
			r.kcp(edited(size1, func(w *agenttest.Widget) { w.Namespace = "off" }))
		}},
		{name: "an object that is seen before its namespace", published: []string{`,"filter":{"namespace":{"matchLabels":{"sync":"on"}}}`}, ended: []string{"create landed 25"}, play: func(r *rig) {
			r.listEmpty().kcp(size1)
			r.kcp(edited(size1, func(w *agenttest.Widget) { w.Namespace = "off" }))
			r.SawNamespaces([]match.Namespace{{Cluster: "a", Name: "default"}, {Cluster: "a", Name: "off", RefusedBy: 1}}, nil, r.after(5).now)
			r.after(20).copy(size1)
		}},
		{name: "the same resource is published for another export too", published: []string{"", ""}, ended: []string{"create landed 20"}, pending: []string{"update service0"}, play: func(r *rig) {
			r.listEmpty().kcp(size1)
			r.after(20).copy(size1)
			r.kcp(size2)
		}},
		{name: "both do sync it", published: []string{"", ""}, ended: []string{"create landed 20", "create landed 50"}, play: func(r *rig) {
			r.listEmpty().kcp(size1)
			r.after(20).copy(size1)
			r.after(30).see(1, size1.Copy(), false)
		}},
		{name: "the service has only another agent's copies", play: func(r *rig) {
			r.listKCP(size1.Original())
			r.listService(0, strings.Replace(edited(size1, func(w *agenttest.Widget) { w.Cluster = "b" }).Copy(), `"agent"`, `"another"`, 1))
		}},
		{name: "its PublishedResource goes", ended: []string{"create unwatched"}, play: func(r *rig) {
			r.listEmpty().kcp(size1)
			r.Arrange(match.Layout{Shards: []string{testShard}, Services: []match.Service{{Name: "service0"}}}, r.now)
		}},
	})
}

func TestKCPOnly(t *testing.T) {
	fresh := edited(size1, func(w *agenttest.Widget) { w.Unpicked = true })
	run(t, []scenario{
		{name: "pickup and round trip", published: []string{}, ended: []string{"pickup landed 15", "round_trip landed 215"}, play: func(r *rig) {
			r.listEmpty().kcp(fresh)
			r.after(15).kcp(size1)
			r.after(10).kcp(status(`"phase":""`))
			r.after(190).kcp(status(`"phase":"Ready"`))
			r.after(100).kcp(edited(status(`"phase":"Ready"`), func(w *agenttest.Widget) { w.Generation, w.Spec = 2, `"size":2` }))
		}},
		{name: "one that a filter skips is not, once a newer one is picked up", published: []string{}, ended: []string{"pickup landed 15"}, play: func(r *rig) {
			newer := edited(fresh, func(w *agenttest.Widget) { w.Name, w.At = "newer", r.now.Add(time.Second) })
			r.listEmpty().kcp(edited(fresh, func(w *agenttest.Widget) { w.At = r.now }))
			r.after(1000).kcp(newer)
			r.after(15).kcp(edited(newer, func(w *agenttest.Widget) { w.Unpicked = false }))
		}},
		{name: "an older one that is picked up tells nothing", published: []string{}, pending: []string{"pickup"}, play: func(r *rig) {
			older := edited(size1, func(w *agenttest.Widget) { w.Name, w.At = "older", r.now.Add(-time.Hour) })
			r.listKCP(older.Original(), edited(fresh, func(w *agenttest.Widget) { w.At = r.now.Add(-time.Minute) }).Original())
		}},
		{name: "a create that is not picked up is pending", published: []string{}, pending: []string{"pickup"}, play: func(r *rig) { r.listEmpty().kcp(fresh) }},
	})
}

func TestStatusGoesDownWithoutItsSubresource(t *testing.T) {
	run(t, []scenario{{name: "as an update", ended: []string{"update landed 10"}, play: func(r *rig) {
		r.origins.StatusGoesDown, r.copies.StatusGoesDown = true, true
		r.synced(size1)
		r.kcp(status(`"n":1`))
		r.after(10).copy(status(`"n":1`))
	}}})
}

func TestDeepNestingIsComparedAsAWhole(t *testing.T) {
	deep := func(leaf string) agenttest.Widget {
		return spec(`"a":` + strings.Repeat("[", 200_000) + leaf + strings.Repeat("]", 200_000))
	}
	run(t, []scenario{{name: "and still lands", ended: []string{"update landed 10"}, play: func(r *rig) {
		r.synced(deep("1"))
		r.kcp(deep("2"))
		r.after(10).copy(deep("2"))
	}}})
}

func TestAMutationOfOneItemOfAList(t *testing.T) {
	published := []string{`,"mutation":{"spec":[{"regex":{"path":"spec.items.1.name"}}]}`}
	update := func(first, second string) func(*rig) {
		return func(r *rig) {
			r.synced(spec(`"items":[{"name":"a"},{"name":"b"}]`))
			r.kcp(spec(`"items":[{"name":"` + first + `"},{"name":"` + second + `"}]`))
		}
	}
	run(t, []scenario{
		{name: "leaves that item out", published: published, play: update("a", "x")},
		{name: "and no other", published: published, play: update("x", "b"), pending: []string{"update service0"}},
	})
}

func TestAListThatBreaksOffStartsAgain(t *testing.T) {
	r := newRig(t, agenttest.PublishedResource(""))
	stays, goes := agenttest.Widget{Cluster: "web", Name: "stays"}, agenttest.Widget{Cluster: "web", Name: "goes"}
	r.listService(0, stays.Copy())
	r.ListedOrigins(testShard, match.List{Objects: r.observe(inKCP, goes.Original()), More: true, At: r.now})
	r.LostShard(testShard, r.now)
	r.listKCP(stays.Original())
	if shown := r.after(5000).amiss(); shown != nil {
		t.Errorf("an origin that went between the two lists shows as %q", shown)
	}
}
