package match_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/tidwall/gjson"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/match"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/latency"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/syncer/syncagent"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/syncer/syncagent/agenttest"
)

const (
	testShard = "shard"
	// inKCP stands for kcp where a service's index may stand.
	inKCP = -1
)

// rig drives a matcher as the feeds do, on a clock of its own.
type rig struct {
	*match.Matcher
	tb              testing.TB
	layout          match.Layout
	snapshot        *monitor.Snapshot
	now             time.Time
	origins, copies match.Digester
	schema          match.Schema
	// skew is how far the service clusters' clocks are ahead.
	skew  time.Duration
	bound map[string]string
	// open holds the changes that are pending, and outcomes those that were counted.
	open     map[uint64]opened
	outcomes []outcome
}

type opened struct {
	event.Started
	at time.Time
}

type outcome struct {
	opened
	end  event.Ended
	took time.Duration
}

// newRig returns a matcher with a service for each PublishedResource. Nothing is listed yet.
func newRig(tb testing.TB, resources ...string) *rig {
	tb.Helper()
	r := &rig{tb: tb, snapshot: monitor.NewSnapshot(latency.Options{}), now: time.Unix(1e9, 0), open: map[uint64]opened{}, bound: map[string]string{}, schema: defaults{}}
	var id uint64
	r.Matcher = match.New(match.Config{
		Resource: "widgets.example.com", Marks: syncagent.Marks(nil), Sink: r.take,
		NextID: func() uint64 { id++; return id }, ShardOf: func(cluster string) string { return r.bound[cluster] },
	})
	published := make([]*syncagent.Published, len(resources))
	for i, text := range resources {
		if err := json.Unmarshal([]byte(text), &published[i]); err != nil {
			tb.Fatal(err)
		}
	}
	var filters syncagent.Filters
	r.layout = match.Layout{Agent: "agent", Shards: []string{testShard}}
	for i := range published {
		r.layout.Services = append(r.layout.Services, filters.Add(fmt.Sprint("service", i), published[i:i+1]))
	}
	r.copies = match.Digester{Marks: syncagent.Marks(cmp.Or(published...)), Mutations: syncagent.MutationsOf(published)}
	r.origins, r.copies.Copies = r.copies, true
	r.origins.Refusals = filters.RefusalsOfObject
	r.Arrange(r.layout, r.now)
	return r
}

// defaults is a schema with some defaults, as JSON by their paths.
type defaults map[string]string

func (d defaults) Default(names []string) gjson.Result {
	return gjson.Parse(d[strings.Join(names, ".")])
}

func (defaults) BuiltIn() bool { return false }

func (r *rig) take(at time.Time, e event.Event) {
	r.snapshot.Apply(at, e)
	switch e := e.(type) {
	case event.Started:
		r.open[e.ID] = opened{e, at}
	case event.Ended:
		c, isOpen := r.open[e.ID]
		if !isOpen {
			r.tb.Fatalf("change %d ends, and is not open", e.ID)
		}
		delete(r.open, e.ID)
		if e.Outcome != event.Withdrawn {
			r.outcomes = append(r.outcomes, outcome{c, e, at.Sub(c.at)})
		}
	}
}

// ended tells each counted change, as "OP landed MILLISECONDS", "OP dropped MILLISECONDS" or "OP REASON".
func (r *rig) ended() (all []string) {
	for _, o := range r.outcomes {
		if o.end.Outcome == event.Untimed {
			all = append(all, fmt.Sprint(o.Op, " ", o.end.Reason))
		} else {
			all = append(all, fmt.Sprint(o.Op, " ", o.end.Outcome, " ", o.took.Milliseconds()))
		}
	}
	return all
}

func lowerBound(is bool) string { return map[bool]string{true: ">"}[is] }

// pending tells the open changes, as "OP SERVICE", with ">" after those whose age is a lower bound.
func (r *rig) pending() (all []string) {
	for _, c := range r.open {
		all = append(all, strings.TrimSpace(fmt.Sprint(c.Op, " ", c.Service))+lowerBound(c.LowerBound))
	}
	slices.Sort(all)
	return all
}

// amiss tells the pending changes and the conditions, each with its age in whole seconds.
func (r *rig) amiss() (all []string) {
	age := func(since time.Time, isLowerBound bool) string {
		return lowerBound(isLowerBound) + r.now.Sub(since).Truncate(time.Second).String()
	}
	for _, c := range r.open {
		all = append(all, fmt.Sprint(c.Op, " ", age(c.at, c.LowerBound)))
	}
	for _, w := range r.snapshot.Sync.Workspaces {
		for _, c := range w.Conditions {
			all = append(all, strings.Join(strings.Fields(fmt.Sprint(c.State, " ", age(c.Since, c.LowerBound), " ", c.Finalizers, " ", c.Manager, " ", c.Field)), " "))
		}
	}
	slices.Sort(all)
	return all
}

func (r *rig) observe(side int, objects ...string) (all []match.Observation) {
	d := &r.copies
	if side == inKCP {
		d = &r.origins
	}
	for _, object := range objects {
		if seen, ok := d.Digest(gjson.Parse(object)); ok {
			all = append(all, seen)
		}
	}
	return all
}

// listKCP and listService give each object as a part of its own, as those of a long list come.
func (r *rig) listKCP(objects ...string) {
	for _, object := range objects {
		r.ListedOrigins(testShard, match.List{Objects: r.observe(inKCP, object), More: true, At: r.now})
	}
	r.ListedOrigins(testShard, match.List{At: r.now})
}

func (r *rig) listService(index int, objects ...string) {
	for _, object := range objects {
		r.ListedCopies(index, match.List{Objects: r.observe(index, object), More: true, At: r.now, Resource: "widgets.example.com"})
	}
	r.ListedCopies(index, match.List{At: r.now, Skew: r.skew, Resource: "widgets.example.com", Schema: r.schema})
}

// listEmpty starts the run with no objects anywhere.
func (r *rig) listEmpty() *rig {
	r.listKCP()
	for i := range r.layout.Services {
		r.listService(i)
	}
	return r
}

// see shows an object on a side.
func (r *rig) see(side int, object string, deleted bool) {
	for _, seen := range r.observe(side, object) {
		if deleted {
			seen = seen.Deleted()
		}
		if side == inKCP {
			r.SawOrigin(testShard, seen, match.At(r.now))
		} else {
			r.SawCopy(side, seen, match.At(r.now))
		}
	}
}

// after lets milliseconds pass, with a tick at least every second.
func (r *rig) after(ms int) *rig {
	for ; ms > 1000; ms -= 1000 {
		r.now = r.now.Add(time.Second)
		r.Tick(r.now)
	}
	r.now = r.now.Add(time.Duration(ms) * time.Millisecond)
	r.Tick(r.now)
	return r
}

func (r *rig) kcp(w agenttest.Widget)      { r.see(inKCP, w.Original(), false) }
func (r *rig) kcpGone(w agenttest.Widget)  { r.see(inKCP, w.Original(), true) }
func (r *rig) copy(w agenttest.Widget)     { r.see(0, w.Copy(), false) }
func (r *rig) copyGone(w agenttest.Widget) { r.see(0, w.Copy(), true) }

// synced starts the run with an object that is the same on both sides.
func (r *rig) synced(w agenttest.Widget) {
	r.listKCP(w.Original())
	r.listService(0, w.Copy())
	r.after(10_000)
}
