package match_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/syncer/syncagent/agenttest"
)

// This file tests each time limit of docs/latency.md from both sides.

func (r *rig) expect(what string, got []string, want ...string) {
	r.tb.Helper()
	if !slices.Equal(got, want) {
		r.tb.Errorf("%s: got %q, want %q", what, got, want)
	}
}

func plainRig(t *testing.T) *rig {
	t.Helper()
	return newRig(t, agenttest.PublishedResource(""))
}

func TestConclusionsWaitForTwoSeconds(t *testing.T) {
	for _, c := range []struct {
		name    string
		trouble func(*rig)
		shows   func(*rig) []string
		want    []string
	}{
		{"a deleted copy", func(r *rig) { r.copyGone(size1) }, (*rig).amiss, []string{"create 2s"}},
		{"an orphan", func(r *rig) { r.kcpGone(size1) }, (*rig).amiss, []string{"orphaned 2s"}},
		{"a dropped delete", func(r *rig) { r.kcpGone(size1) }, (*rig).ended, []string{"delete dropped 0"}},
	} {
		r := plainRig(t)
		r.synced(size1)
		c.trouble(r)
		r.expect(c.name+" at 1999 ms", c.shows(r.after(1999)))
		r.expect(c.name+" at 2 s", c.shows(r.after(1)), c.want...)
	}
}

func TestTimeLimits(t *testing.T) {
	undoAfter := func(ms int) func(*rig) {
		return func(r *rig) {
			r.synced(size1)
			r.kcp(size2)
			r.after(ms).kcp(size1)
		}
	}
	landingFirstBy := func(ms int) func(*rig) {
		return func(r *rig) {
			r.synced(size1)
			r.copy(size2)
			r.after(ms).kcp(size2)
		}
	}
	copyFirstBy := func(ms int) func(*rig) {
		return func(r *rig) {
			r.listEmpty().copy(size1)
			r.after(ms).kcp(size1)
		}
	}
	copyGoneFirstBy := func(ms int) func(*rig) {
		return func(r *rig) {
			r.synced(size1)
			r.copy(deleting)
			r.now = r.now.Add(time.Duration(ms) * time.Millisecond)
			r.kcp(deleting)
		}
	}
	loseServiceAfter := func(ms int) func(*rig) {
		return func(r *rig) {
			r.synced(size1)
			r.kcp(size2)
			r.copy(status(`"n":1`))
			r.LostService(0, r.after(ms).now)
		}
	}
	run(t, []scenario{
		{name: "undone within a second", play: undoAfter(999), ended: []string{"update undone", "update needless"}},
		{name: "undone after a second", play: undoAfter(1000), ended: []string{"update dropped 1000", "update needless"}},
		{name: "a landing that leads by 250 ms", play: landingFirstBy(250), ended: []string{"update landed 0"}},
		{name: "a landing that leads by more", play: landingFirstBy(251), ended: []string{"update late"}},
		{name: "a copy that leads by under 5 s", play: copyFirstBy(4999), ended: []string{"create late"}},
		{name: "a copy that is 5 s older than its origin", play: copyFirstBy(5000), ended: []string{"create needless"}},
		{name: "a copy's delete that leads by under 5 s", play: copyGoneFirstBy(4999), ended: []string{"delete late"}},
		{name: "a copy that began to go 5 s before", play: copyGoneFirstBy(5000), ended: []string{"delete needless"}},
		{name: "a change of a second ago may have reached a lost side", play: loseServiceAfter(1000), pending: []string{"status service0"}},
		{name: "an older one stays pending", play: loseServiceAfter(1001), pending: []string{"status service0", "update service0"}},
		{name: "each undone change has its own 2 s", pending: []string{"update service0"}, ended: []string{"status undone", "status needless", "update landed 600"}, play: func(r *rig) {
			r.synced(size1)
			r.copy(status(`"n":1`))
			r.after(10).copy(size1)
			r.after(1500).kcp(size2)
			r.after(10).kcp(size1)
			r.after(590).copy(size2)
		}},
	})
}

func TestALandingThatLeadsMayHaveTakenAsLongAsItsLead(t *testing.T) {
	r := plainRig(t)
	r.synced(size1)
	r.copy(size2)
	r.after(900).kcp(size2)
	if end := r.outcomes[0].end; end.AtLeast != 0 || end.AtMost != 900*time.Millisecond {
		t.Errorf("got %+v", end)
	}
}

func TestSixtyFourChangesAreKeptOneByOne(t *testing.T) {
	r := plainRig(t)
	r.listKCP(size1.Original())
	r.listService(0)
	for size := range 100 {
		r.after(10).kcp(spec(fmt.Sprint(`"size":`, size+2)))
		if want := min(size+2, 64); len(r.open) != want {
			t.Fatalf("after %d updates and a create: %d are kept", size+1, len(r.open))
		}
	}
}

func TestFoldedChangesAreTimedAlthoughTheFirstBeganBeforeTheRun(t *testing.T) {
	r := plainRig(t)
	r.listKCP(size1.Original())
	r.listService(0, status(`"beat":0`).Copy())
	for beat := 1; beat <= 100; beat++ {
		r.after(10).copy(status(fmt.Sprint(`"beat":`, beat)))
	}
	r.kcp(status(`"beat":100`))
	counts := map[event.Outcome]int{}
	for _, o := range r.outcomes {
		counts[o.end.Outcome] += 1 + o.More
	}
	if counts[event.Landed] != 100 || counts[event.Untimed] != 1 {
		t.Errorf("got %v", counts)
	}
}

// stale describes an origin whose size differs from its copy's when the run starts.
type stale struct {
	// lead is how long after the syncer's write on the copy the origin was written.
	lead time.Duration
	// moreWrites says that the origin has the higher generation, and isNew that it was created by that write.
	moreWrites, isNew, unpicked bool
	status                      string
}

// objects returns both sides. The service cluster's clock is behind by the part of the lead that is no whole second.
func (s stale) objects(r *rig, name string) (origin, copied string) {
	synced, whole := r.now.Add(-time.Minute), s.lead.Truncate(time.Second)
	r.skew = s.lead - whole
	w := agenttest.Widget{Cluster: "a", Name: name, Spec: `"size":1`, Status: s.status, At: synced, Generation: 1}
	copied = w.Copy()
	w.Spec, w.At, w.Unpicked = `"size":2`, synced.Add(whole), s.unpicked
	if s.moreWrites {
		w.Generation++
	}
	if s.isNew {
		return w.Original(), copied
	}
	created := func(at time.Time) string { return `"creationTimestamp":"` + at.UTC().Format(time.RFC3339) }
	return strings.Replace(w.Original(), created(w.At), created(synced.Add(-time.Hour)), 1), copied
}

func TestWhatADifferenceAtTheStartMeans(t *testing.T) {
	const update, create = "update service0", "create service0"
	rewritten, rewrittenLongAgo := stale{}, stale{lead: -2 * time.Second, moreWrites: true}
	for _, c := range []struct {
		name    string
		objects []stale
		want    []string
	}{
		{"written in the same second: a webhook", []stale{rewritten}, nil},
		{"written just after", []stale{{lead: 499 * time.Millisecond}}, nil},
		{"written half a second after", []stale{{lead: 500 * time.Millisecond}}, []string{update}},
		{"written after, with the status in the same second", []stale{{lead: time.Second, status: `"n":1`}}, []string{update}},
		{"a missed generation", []stale{{lead: -1500 * time.Millisecond, moreWrites: true}}, []string{update}},
		{"a missed generation, but the syncer wrote well after", []stale{{lead: -1501 * time.Millisecond, moreWrites: true}}, nil},
		{"another object shows that the field is rewritten", []stale{rewritten, {lead: time.Second}}, nil},
		{"so does one with more generations", []stale{rewrittenLongAgo, {lead: time.Second}}, nil},
		{"which does not explain two seconds", []stale{rewritten, {lead: 2 * time.Second}}, []string{update}},
		{"created a second after the copy", []stale{{lead: time.Second, isNew: true}}, []string{update}},
		{"created two seconds after", []stale{{lead: 2 * time.Second, isNew: true}}, []string{create}},
		{"created in the same second, and not picked up", []stale{{isNew: true, unpicked: true}}, []string{create}},
		{"created before, and not picked up", []stale{{lead: -time.Second, isNew: true, unpicked: true}}, nil},
	} {
		r := plainRig(t)
		var origins, copies []string
		for i, s := range c.objects {
			origin, copied := s.objects(r, fmt.Sprint("w", i))
			origins, copies = append(origins, origin), append(copies, copied)
		}
		r.listKCP(origins...)
		r.listService(0, copies...)
		r.expect(c.name, r.pending(), c.want...)
	}
}

func TestChangesThatAreNeverPendingAreBoundedToo(t *testing.T) {
	for name, r := range map[string]*rig{
		"round trips":   newRig(t),
		"mutated paths": newRig(t, agenttest.PublishedResource(projection)),
	} {
		r.synced(size1)
		for i := range 500 {
			r.after(10).kcp(edited(spec(fmt.Sprintf(`"size":1,"color":"%d"`, i)), func(w *agenttest.Widget) { w.Generation = i + 1 }))
		}
		if r.OpenChanges() != 64 || len(r.open) > 0 {
			t.Errorf("%s: %d changes are kept, and %d pending", name, r.OpenChanges(), len(r.open))
		}
	}
}

func TestAShortHoldAtTheEndOfARunHidesNothing(t *testing.T) {
	for name, play := range map[string]func(*rig){
		"held before the two sides are compared": func(r *rig) {
			r.listKCP(size1.Original())
			r.LostShard(testShard, r.after(10).now)
			r.listService(0)
		},
		"held afterwards": func(r *rig) {
			r.listKCP(size1.Original())
			r.listService(0)
			r.LostService(0, r.after(10).now)
		},
	} {
		r := plainRig(t)
		play(r)
		r.expect(name+", while held", r.after(200).pending())
		r.Finish(r.now)
		r.expect(name, r.pending(), "create service0>")
	}
}
