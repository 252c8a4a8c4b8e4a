package inplace

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/match"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source"
)

// second returns a time of the test. The run starts at second 0.
func second(s int) time.Time { return time.Unix(1_800_000_000+int64(s), 0).UTC() }

// bucket is an object that was made at a second, and whose spec was last written at another.
type bucket struct {
	name                         string
	generation, created, written int
	status, metadata             string
}

func (b bucket) json() string {
	stamp := func(s int) string { return second(s).Format(time.RFC3339) }
	managers := fmt.Sprintf(`{"time":%q,"fieldsV1":{"f:spec":{}}},{"time":%q,"fieldsV1":{"f:metadata":{}}}`, stamp(b.written), stamp(-1))
	if b.status != "" {
		managers += fmt.Sprintf(`,{"time":%q,"subresource":"status"}`, stamp(-1))
	}
	return fmt.Sprintf(`{"metadata":{%s"name":%q,"annotations":{"kcp.io/cluster":"web"},"generation":%d,"creationTimestamp":%q,"managedFields":[%s]},"status":{%s}}`,
		b.metadata, b.name, b.generation, stamp(b.created), managers, b.status)
}

// run drives a matcher, and keeps what it emits in words.
type run struct {
	*match.InPlaceMatcher
	digester match.Digester
	starts   map[uint64]time.Time
	open     map[uint64]string
	states   map[string]bool
	ended    []string
}

func newRun() *run {
	r := &run{digester: Describe().InPlace.Digester(nil), starts: map[uint64]time.Time{}, open: map[uint64]string{}, states: map[string]bool{}}
	r.InPlaceMatcher = match.NewInPlace(match.InPlaceConfig{Export: "root:store", Resource: "buckets", NextID: new(source.IDs).Next, Sink: r.take})
	r.Arrange(match.Layout{Shards: []string{"root"}}, second(0))
	return r
}

func (r *run) take(at time.Time, e event.Event) {
	switch e := e.(type) {
	case event.Started:
		r.starts[e.ID], r.open[e.ID] = at, fmt.Sprintf("%s pending since %d", e.Name, at.Unix()-second(0).Unix())
		if e.LowerBound {
			r.open[e.ID] += " or earlier"
		}
	case event.Ended:
		name, _, _ := strings.Cut(r.open[e.ID], " ")
		delete(r.open, e.ID)
		if e.Outcome != event.Withdrawn {
			r.ended = append(r.ended, fmt.Sprintf("%s %s %s", name, e.Outcome, at.Sub(r.starts[e.ID])))
		}
	case event.Condition:
		r.states[e.Name+" terminating"] = e.State == event.Terminating
	case event.Unanswered:
		r.states[e.Name+" without status"] = !e.Over
	}
}

func (r *run) observe(b bucket) match.Observation {
	seen, _ := r.digester.Digest(gjson.Parse(b.json()))
	return seen
}

func (r *run) list(at int, buckets ...bucket) {
	list := match.List{At: second(at)}
	for _, b := range buckets {
		list.Objects = append(list.Objects, r.observe(b))
	}
	r.ListedOrigins("root", list)
}

func (r *run) see(at, generation int, status string) {
	r.Tick(second(at))
	r.SawOrigin("root", r.observe(bucket{name: "a", generation: generation, status: status}), match.At(second(at)))
}

func (r *run) told() []string {
	all := slices.Clone(r.ended)
	for _, text := range r.open {
		all = append(all, text)
	}
	for text, holds := range r.states {
		if holds {
			all = append(all, text)
		}
	}
	slices.Sort(all)
	return all
}

func observed(generation int) string { return fmt.Sprintf(`"observedGeneration":%d`, generation) }

func TestRoundTrips(t *testing.T) {
	answered := bucket{name: "z", generation: 1, created: -900, written: -900, status: observed(1)}
	for name, c := range map[string]struct {
		play func(*run)
		want []string
	}{
		"a heartbeat is no answer, even before the kind is known": {func(r *run) {
			r.list(0)
			r.see(1, 1, "")
			r.see(2, 1, `"beat":1`)
			r.see(4, 1, observed(1))
			r.see(5, 2, observed(1))
			r.see(6, 2, observed(1)+`,"beat":2`)
		}, []string{"a landed 3s", "a pending since 5"}},
		"one current condition answers": {func(r *run) {
			r.list(0, answered)
			r.see(1, 5, "")
			r.see(2, 5, `"conditions":[{"observedGeneration":1},{"observedGeneration":5}]`)
		}, []string{"a landed 1s"}},
		"a kind that reports none is never pending": {func(r *run) {
			r.list(0)
			r.see(1, 1, "")
			r.see(3, 1, `"phase":"Ready"`)
			r.see(20, 2, `"phase":"Ready"`)
		}, []string{"a landed 2s"}},
		"ages at a late start": {func(r *run) {
			r.list(0, bucket{name: "never", generation: 2, created: -301, written: -11, status: `"beat":1`},
				bucket{name: "one", generation: 2, created: -900, written: -61, status: observed(1)},
				bucket{name: "two", generation: 3, created: -900, written: -61, status: observed(1)})
		}, []string{"never pending since -300", "one pending since -60", "two pending since -60 or earlier"}},
		"nothing has a status": {func(r *run) { r.list(0, bucket{name: "a", generation: 1, created: -61}) }, []string{"a without status"}},
		"the schema has an observed generation": {func(r *run) {
			r.Expect(match.AnswersByGeneration)
			r.list(0, bucket{name: "a", generation: 1, created: -61})
		}, []string{"a pending since -60"}},
		"the controller leaves it unset": {func(r *run) {
			r.Expect(match.AnswersByGeneration)
			r.list(0, bucket{name: "a", generation: 1, created: -61}, bucket{name: "b", generation: 1, status: `"phase":"Ready"`})
		}, []string{"a without status"}},
		"no status subresource, or no generation": {func(r *run) {
			r.list(0, answered, bucket{name: "b"})
			r.digester.StatusGoesDown = true
			r.see(1, 2, observed(1))
		}, nil},
		"a held delete": {func(r *run) {
			r.list(0, answered)
			r.see(1, 1, "")
			r.SawOrigin("root", r.observe(bucket{name: "a", generation: 2, metadata: `"deletionTimestamp":"2027-01-15T08:00:02Z","finalizers":["x"],`}), match.At(second(2)))
		}, []string{"a dropped 1s", "a terminating"}},
		"an answer in a gap gives no sample": {func(r *run) {
			r.list(0, answered)
			r.see(1, 1, "")
			r.LostShard("root", second(3))
			r.list(9, bucket{name: "a", generation: 1, status: observed(1)})
		}, []string{"a untimed 8s"}},
	} {
		r := newRun()
		c.play(r)
		r.Finish(second(100))
		if got := r.told(); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

// A controller answers some generation or other, and beats in between. Each generation must take until the first answer to it or a later one.
func TestEachGenerationIsTimedToItsAnswer(t *testing.T) {
	for seed := range uint64(200) {
		random, r := rand.New(rand.NewPCG(seed, 0)), newRun()
		r.list(0, bucket{name: "z", generation: 1, status: observed(1)})
		r.see(0, 1, "")
		var want []string
		writtenAt, done := []int{0}, 0
		for at := 1; at < 60; at++ {
			switch random.IntN(3) {
			case 0:
				writtenAt = append(writtenAt, at)
			case 1:
				for target := done + random.IntN(len(writtenAt)-done+1); done < target; done++ {
					want = append(want, fmt.Sprintf("a landed %ds", at-writtenAt[done]))
				}
			}
			r.see(at, len(writtenAt), fmt.Sprintf(`%s,"beat":%d`, observed(done), at))
		}
		for _, at := range writtenAt[done:] {
			want = append(want, fmt.Sprintf("a pending since %d", at))
		}
		slices.Sort(want)
		if got := r.told(); !slices.Equal(got, want) {
			t.Fatalf("seed %d: got %q, want %q", seed, got, want)
		}
	}
}
