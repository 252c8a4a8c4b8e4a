package match

import (
	"fmt"
	"slices"
	"testing"
	"time"
	"unique"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
)

// This file tests the small functions that the rules are built from.

// set returns an edit of a field from one value to another. The value 0 is none.
func set(field path, from, to digest) edit {
	const aboveFlags = 8
	return edit{path: field, from: from << aboveFlags, to: to << aboveFlags}
}

// holding returns fields with the values that some edits set.
func holding(edits ...edit) (all fields) {
	for _, e := range edits {
		all = append(all, field{path: e.path, value: e.to})
	}
	return all
}

func TestBatchesAreJoinedWithinOnePercentOfTheirAge(t *testing.T) {
	for now, want := range map[instant][]batch{
		102 * second:   {{first: second, spread: 1000, count: 2}},
		102*second - 1: {{first: second, count: 1}, {first: 2 * second, count: 1}},
	} {
		b := backlog{batches: []batch{{first: second, count: 1}, {first: 2 * second, count: 1}}}
		b.compact(now)
		if !slices.Equal(b.batches, want) {
			t.Errorf("at %d: got %v, want %v", now, b.batches, want)
		}
	}
	if got := (batch{first: second, spread: 1000}).middle(); got != 1500*millisecond {
		t.Errorf("the middle of 1 s and 2 s is %d", got)
	}
}

func TestABacklogCountsChangesWithAndWithoutAStart(t *testing.T) {
	var b backlog
	b.add(exactly(second))
	b.add(Moment{0, second, event.SeenLate})
	if b.count() != 2 {
		t.Errorf("got %d", b.count())
	}
}

func TestEarlierGoesByTheEndAndThenByTheNarrowerMoment(t *testing.T) {
	for _, c := range []struct{ want, other Moment }{
		{Moment{earliest: 0, latest: 5}, Moment{earliest: 2, latest: 6}},
		{Moment{earliest: 4, latest: 5}, Moment{earliest: 0, latest: 5}},
	} {
		if a, b := earlier(c.want, c.other), earlier(c.other, c.want); a != c.want || b != c.want {
			t.Errorf("of %v and %v: got %v and %v", c.want, c.other, a, b)
		}
	}
}

func TestAnAgeIsALowerBoundPastTwoSecondsOfDoubt(t *testing.T) {
	for doubt, want := range map[instant]bool{2 * second: false, 2*second + 1: true} {
		if got := (Moment{second, second + doubt, event.InGap}).lowerBound(); got != want {
			t.Errorf("%d µs of doubt: got %v", doubt, got)
		}
	}
}

func TestAWriteMayRepeatIfThereWasTimeForAnEarlierOne(t *testing.T) {
	for write, want := range map[instant]bool{50 * second: false, 51 * second: true} {
		if got := mayRepeat(exactly(0), exactly(write), exactly(100*second)); got != want {
			t.Errorf("a write at %d µs: got %v", write, got)
		}
	}
}

func TestAnUntimedWaitHasBothBounds(t *testing.T) {
	atLeast, atMost := waited(Moment{second, 2 * second, event.InGap}, Moment{5 * second, 7 * second, event.InGap}, event.InGap)
	if atLeast != 3*time.Second || atMost != 6*time.Second {
		t.Errorf("got %s to %s", atLeast, atMost)
	}
}

func TestFiveNamesAreListed(t *testing.T) {
	for want, names := range map[string][]string{"a,b,c,d,e": {"e", "d", "c", "b", "a", "a"}, "a,b,c,d,e,…": {"a", "b", "c", "d", "e", "f"}} {
		if got := listed(names); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestCombinedEditsGoFromTheFirstValueToTheLast(t *testing.T) {
	got := combined([]edit{set(1, 1, 2), set(2, 1, 2), set(3, 1, 2)}, []edit{set(1, 2, 3), set(2, 2, 1)})
	if want := []edit{set(1, 1, 3), set(3, 1, 2)}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestUnexplainedWritesAreRememberedForFiveSeconds(t *testing.T) {
	for after, want := range map[instant]int{5 * second: 2, 5*second + 1: 1} {
		var f flow
		f.noteEarly([]edit{set(1, 1, 2)}, false, exactly(10*second))
		f.noteEarly([]edit{set(2, 1, 2)}, false, exactly(10*second+after))
		if len(f.early.edits) != want {
			t.Errorf("after %d µs: got %v", after, f.early.edits)
		}
	}
}

func TestUnexplainedWritesTakeBoundedMemory(t *testing.T) {
	var f flow
	most := 0
	for field := range path(1000) {
		f.noteEarly([]edit{set(field, 1, 2)}, false, exactly(second))
		most = max(most, len(f.early.edits))
	}
	if most != 256 {
		t.Errorf("%d edits were held", most)
	}
}

func TestAWriteThatIsSeenBeforeItsChange(t *testing.T) {
	const same, rewritten = 2, 3
	for _, c := range []struct {
		value digest
		lead  instant
		lands bool
	}{
		{same, 5 * second, true},
		{same, 5*second + 1, false},
		{rewritten, 250*millisecond - 1, true},
		{rewritten, 250 * millisecond, false},
	} {
		var f flow
		written := set(1, 1, c.value)
		f.noteEarly([]edit{written}, false, exactly(second))
		if got := f.arrivedFirst(&change{start: exactly(second + c.lead), edits: []edit{set(1, 1, same)}}, holding(written)); got != c.lands {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestHowManyChangesAWriteLands(t *testing.T) {
	update := func(edits ...edit) *change { return &change{op: event.Update, edits: edits} }
	create := &change{op: event.Create}
	for _, c := range []struct {
		name    string
		open    []*change
		written []edit
		creates bool
		want    int
	}{
		{"a new copy with an older value", []*change{update(set(1, 1, 2))}, []edit{set(1, 0, 1)}, true, 0},
		{"a new copy with a default where the origin has since set a value", []*change{create, update(set(1, 0, 2))}, []edit{set(1, 0, 9)}, true, 1},
		{"a new copy with a rewritten value", []*change{create, update(set(1, 1, 2))}, []edit{set(1, 0, 9)}, true, 2},
		{"a rewritten value proves its change, with a field missing", []*change{update(set(1, 1, 2), set(2, 1, 2))}, []edit{set(1, 1, 9)}, false, 1},
	} {
		if got, _ := landedBy(write{edits: c.written, result: holding(c.written...), by: theSyncer, creates: c.creates}, c.open); got != c.want {
			t.Errorf("%s: got %d, want %d", c.name, got, c.want)
		}
	}
}

func TestTheChangesOfAnOriginsLastLife(t *testing.T) {
	create, update, waitingDelete := &change{op: event.Create}, &change{op: event.Update}, &change{op: event.Delete}
	strandedDelete := &change{op: event.Delete, state: stranded}
	for i, c := range []struct {
		open     []*change
		from, to int
	}{
		{[]*change{update, strandedDelete}, 0, 1},
		{[]*change{update, strandedDelete, create, update, waitingDelete}, 2, 4},
		{[]*change{waitingDelete, create}, 0, 0},
	} {
		if from, to := lastLife(c.open); from != c.from || to != c.to {
			t.Errorf("case %d: got %d to %d, want %d to %d", i, from, to, c.from, c.to)
		}
	}
}

func TestDecodedManagedFieldsTakeBoundedMemory(t *testing.T) {
	var o ownership
	most := 0
	for i := range 1000 {
		o.of(manager{entry: unique.Make(entry{name: fmt.Sprint(i)})})
		most = max(most, len(o.decoded))
	}
	if most != 512 {
		t.Errorf("%d entries were held", most)
	}
}
