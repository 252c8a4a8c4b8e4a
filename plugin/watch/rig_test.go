package watch

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/tidwall/gjson"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/latency"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/standin"
)

const testShard = "shard"

// rig drives a matcher as the feeds do, on a clock of its own.
type rig struct {
	*matcher
	snapshot         *monitor.Snapshot
	now              instant
	inKCP, inService digester
	// ended tells each change that was shown, as "OP OUTCOME MILLISECONDS"; open holds those that are pending.
	ended []string
	open  map[uint64]opened
}

type opened struct {
	event.Started
	at time.Time
}

// newRig returns a matcher with a service for each PublishedResource. Nothing is listed yet.
func newRig(tb testing.TB, resources ...string) *rig {
	tb.Helper()
	r := &rig{snapshot: monitor.NewSnapshot(latency.Options{}), now: 1e15, open: map[uint64]opened{}}
	var id uint64
	r.matcher = newMatcher("widgets.example.com", r.take, func() uint64 { id++; return id })
	l := layout{agent: "agent", shards: []string{testShard}}
	published, filters := make([]*Published, len(resources)), make([]labels.Selector, len(resources))
	for i, text := range resources {
		if err := json.Unmarshal([]byte(text), &published[i]); err != nil {
			tb.Fatal(err)
		}
		filters[i] = selector(published[i].Spec.Filter.Resource)
		l.offers = append(l.offers, offer{name: fmt.Sprint("service", i), published: true, filtersNamespaces: published[i].Spec.Filter.Namespace != nil})
	}
	r.inKCP, r.inService = digester{mutations: mutationsOf(published), filters: filters}, digester{isCopy: true, mutations: mutationsOf(published)}
	r.arrange(l, r.now)
	return r
}

func (r *rig) take(at time.Time, e event.Event) {
	r.snapshot.Apply(at, e)
	switch e := e.(type) {
	case event.Started:
		r.open[e.ID] = opened{e, at}
	case event.Ended:
		c := r.open[e.ID]
		if delete(r.open, e.ID); e.Outcome != event.Untimed {
			r.ended = append(r.ended, fmt.Sprint(c.Op, " ", e.Outcome, " ", at.Sub(c.at).Milliseconds()))
		}
	}
}

// pending tells the open changes, as "OP SERVICE", with ">" after those whose age is a lower bound.
func (r *rig) pending() (all []string) {
	for _, c := range r.open {
		all = append(all, strings.TrimSpace(fmt.Sprint(c.Op, " ", c.Service))+map[bool]string{true: ">"}[c.Inexact])
	}
	slices.Sort(all)
	return all
}

func sightings(d *digester, objects []string) (all []sighting) {
	for _, object := range objects {
		s, _ := d.sight(gjson.Parse(object))
		all = append(all, s)
	}
	return all
}

func (r *rig) listKCP(objects ...string) {
	r.listedInKCP(testShard, sightings(&r.inKCP, objects), r.now)
}

func (r *rig) listService(index int, objects ...string) {
	r.listedCopies(index, "widgets.example.com", sightings(&r.inService, objects), r.now)
}

// listEmpty starts the run with no objects anywhere.
func (r *rig) listEmpty() *rig {
	r.listKCP()
	for i := range r.services {
		r.listService(i)
	}
	return r
}

// see shows an object on a side: a service's index, or -1 for kcp.
func (r *rig) see(side int, object string, deleted bool) {
	d := &r.inService
	if side < 0 {
		d = &r.inKCP
	}
	s := sightings(d, []string{object})[0]
	if deleted {
		s.state = state{}
	}
	if side < 0 {
		r.sawInKCP(testShard, s, moment{at: r.now})
	} else {
		r.sawCopy(side, s, moment{at: r.now})
	}
}

// after lets milliseconds pass.
func (r *rig) after(ms int) *rig {
	r.now += instant(ms) * millisecond
	r.tick(r.now, false)
	return r
}

func (r *rig) kcp(w standin.Widget)      { r.see(-1, w.Original(), false) }
func (r *rig) kcpGone(w standin.Widget)  { r.see(-1, w.Original(), true) }
func (r *rig) copy(w standin.Widget)     { r.see(0, w.Copy(), false) }
func (r *rig) copyGone(w standin.Widget) { r.see(0, w.Copy(), true) }

// synced starts the run with an object that is the same on both sides.
func (r *rig) synced(w standin.Widget) {
	r.listKCP(w.Original())
	r.listService(0, w.Copy())
	r.after(10_000)
}
