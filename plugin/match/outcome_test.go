package match_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
)

// story is a random life of one object, with a tenant, a provider, an autoscaler, and an agent that is often late.
type story struct {
	*world
	random *rand.Rand
	// last holds what each side's watch showed last, and changes the changes that it showed, as "OP TIME".
	last    map[int]gjson.Result
	changes []string
	log     []string
}

func (s *story) step() {
	origin, copied, value := s.objects[inKCP], s.objects[0], s.random.IntN(3)
	switch action := s.random.IntN(20); {
	case action < 8:
		s.pass()
	case origin == nil:
		s.create(fmt.Sprintf(`"size":%d,"zones":["z%d"]`, value, s.random.IntN(2)))
	case origin.GetDeletionTimestamp() != nil:
	case action < 11:
		s.update(fmt.Sprintf(`"size":%d`, value))
	case action < 13:
		s.update([]string{`"color":"red"`, `"color":null`, `"zones":["z1","z2"]`}[value])
	case action == 13 && value == 0:
		s.delete(inKCP)
	case action == 14 && value == 0:
		s.forceDelete()
	case copied == nil:
	case action < 18:
		s.report(fmt.Sprintf(`"n":%d`, value))
	default:
		s.editCopy("autoscaler", fmt.Sprintf(`"size":%d`, 2+value))
	}
}

// watch notes the changes by their definition, from the objects' text, and passes the event on.
func (s *story) watch(side int, object string, deleted bool) {
	old, now := s.last[side], gjson.Parse(object)
	isAlive := func(o gjson.Result) bool { return o.Exists() && !o.Get("metadata.deletionTimestamp").Exists() }
	var op event.Op
	switch {
	case side != inKCP:
		if isAlive(now) && s.last[inKCP].Exists() && old.Get("status").Raw != now.Get("status").Raw {
			op = event.Status
		}
	case isAlive(now) && !isAlive(old):
		op = event.Create
	case isAlive(old) && !isAlive(now):
		op = event.Delete
	case old.Get("spec").Raw != now.Get("spec").Raw:
		op = event.Update
	}
	if op != "" {
		s.changes = append(s.changes, fmt.Sprint(op, " ", s.now.UnixMilli()))
	}
	s.last[side] = now
	if deleted {
		delete(s.last, side)
	}
	s.log = append(s.log, fmt.Sprint(s.now.UnixMilli(), " side ", side, " ", op, " ", now.Get("[spec,status,metadata.deletionTimestamp]"), " ", deleted))
	s.see(side, object, deleted)
}

func TestEveryChangeEndsInOneCountedOutcome(t *testing.T) {
	seen := map[string]bool{}
	for seed := range uint64(100) {
		s := &story{world: newWorld(t, ""), random: rand.New(rand.NewPCG(seed, 2)), last: map[int]gjson.Result{}}
		startsAt := s.random.IntN(20)
		for i := range 60 {
			if i == startsAt {
				s.start()
				s.deliver = s.watch
				for side, object := range s.objects {
					s.last[side] = gjson.Parse(text(object))
				}
				s.log = append(s.log, fmt.Sprint(s.now.UnixMilli(), " start with ", s.pending()))
			}
			s.after(1 + s.random.IntN([]int{20, 400, 4000}[s.random.IntN(3)]))
			s.step()
		}
		// The agent writes only what changed since it last did. Where the autoscaler came between, a change may truly wait until this one.
		if origin := s.objects[inKCP]; origin != nil && origin.GetDeletionTimestamp() == nil {
			s.after(1)
			s.update(`"size":9`)
		}
		s.sync()
		s.after(10_000)

		counted := map[string]int{}
		for _, o := range s.outcomes {
			counted[fmt.Sprint(o.Op, " ", o.at.UnixMilli())]++
			seen[string(o.end.Outcome)+string(o.end.Reason)] = true
			if o.end.Outcome == event.Landed && o.took > time.Minute {
				t.Errorf("seed %d: %s took %s", seed, o.Op, o.took)
			}
		}
		wrong := slices.DeleteFunc(s.changes, func(c string) bool { return counted[c] == 1 })
		if len(wrong) > 0 || len(s.open) > 0 {
			t.Fatalf("seed %d: not counted once: %q; pending after the agent has caught up: %q\n%s", seed, wrong, s.amiss(), strings.Join(s.log, "\n"))
		}
	}
	for _, want := range []string{"landed", "dropped", "untimedundone", "untimedneedless", "untimedbefore_start"} {
		if !seen[want] {
			t.Errorf("no story has a change that is %s", want)
		}
	}
}
