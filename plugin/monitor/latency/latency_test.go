package latency

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
)

func TestQuantilesAreNearestRank(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		samples := make([]float64, 1+random.IntN(1<<random.IntN(12)))
		parts := make([]Dist, 1+random.IntN(5))
		for i := range samples {
			if random.IntN(20) > 0 { // the rest are 0, as after a race
				samples[i] = math.Round(math.Exp(random.NormFloat64()*3)*1e5) / 1e6
			}
			parts[random.IntN(len(parts))].Add(samples[i])
		}
		var merged Dist
		for i := range parts {
			merged.Merge(&parts[i])
		}
		slices.Sort(samples)
		for _, percent := range []int{1, 7, 50, 90, 99, 100} {
			want := samples[(percent*len(samples)+99)/100-1]
			if got, ok := merged.Quantile(float64(percent) / 100); !ok || math.Abs(got-want) > want/100 || merged.Count() != len(samples) {
				t.Fatalf("seed %d: p%d of %d is %v, want %v", seed, percent, len(samples), got, want)
			}
		}
	}
	if _, ok := new(Dist).Quantile(0.5); ok {
		t.Error("no samples gave a quantile")
	}
}

var start = time.Unix(1e9, 0)

// land gives workspace a one change a second, of as many milliseconds as its number.
func land(s *Store, count int) {
	for i := 1; i <= count; i++ {
		at, id := start.Add(time.Duration(i)*time.Second), uint64(i)
		s.Apply(at.Add(-time.Duration(i)*time.Millisecond), event.Started{ID: id, Op: event.Update, Scope: event.Scope{Cluster: "a"}})
		s.Apply(at, event.Ended{ID: id, Outcome: event.Landed})
	}
}

func TestWindowAndWholeRun(t *testing.T) {
	s := NewStore(Options{Retain: time.Minute})
	land(s, 1000)
	cell := s.Workspaces["a"].Cells[0]
	var window, whole Samples
	cell.AddTo(&window, &Troubles{}, start.Add(991*time.Second))
	cell.AddTo(&whole, &Troubles{}, time.Time{})
	if median, _ := window.Latency.Quantile(0.5); window.Latency.Count() != 10 || median != 0.995 || whole.Latency.Count() != 1000 {
		t.Errorf("the window has %d with a median of %v, and the run %d", window.Latency.Count(), median, whole.Latency.Count())
	}
	inTimeline := 0
	for _, slot := range s.Timeline.Slots {
		for _, dist := range slot.Latency {
			inTimeline += dist.Count()
		}
	}
	if len(cell.recent) > 75 || len(s.Timeline.Slots) > maxSlots || inTimeline != 1000 {
		t.Errorf("%d samples are retained, and %d slots hold %d", len(cell.recent), len(s.Timeline.Slots), inTimeline)
	}
}

func TestADeletedWorkspace(t *testing.T) {
	for forget, left := range map[bool]int{true: 0, false: 1} {
		s := NewStore(Options{Forget: forget})
		land(s, 1)
		s.Apply(start, event.Workspace{Cluster: "idle", Paired: true})
		for _, cluster := range []string{"a", "idle"} {
			s.Apply(start, event.Workspace{Cluster: cluster, Gone: true})
			// Its objects are seen on another watch, which may lag.
			s.Apply(start, event.Objects{Scope: event.Scope{Cluster: cluster}, Count: 1})
			s.Apply(start, event.Started{ID: 9, Scope: event.Scope{Cluster: cluster}})
			s.Apply(start, event.Ended{ID: 9, Outcome: event.Withdrawn})
		}
		if forget && len(s.Workspaces) > 0 {
			t.Error("a late event brought it back")
		}
		s.Apply(start.Add(time.Hour), event.Tick{})
		if len(s.Workspaces)+len(s.deleted) != left {
			t.Errorf("with Forget %t, %d workspaces are left", forget, len(s.Workspaces))
		}
	}
}

func TestWithin(t *testing.T) {
	for name, want := range map[string]bool{"root:a": true, "root:a:b": true, "root:ab": false, "root": false} {
		if Within(name, "root:a") != want {
			t.Errorf("%s within root:a is not %t", name, want)
		}
	}
}

func TestTheSlowestAreKeptByName(t *testing.T) {
	s := NewStore(Options{})
	for i, seconds := range rand.New(rand.NewPCG(1, 1)).Perm(50) {
		s.Apply(start, event.Started{ID: uint64(i), Op: event.Update, Name: fmt.Sprint(seconds), Scope: event.Scope{Cluster: "a"}})
		s.Apply(start.Add(time.Duration(seconds)*time.Second), event.Ended{ID: uint64(i), Outcome: event.Landed})
	}
	var names []string
	for _, c := range s.Workspaces["a"].Slowest {
		names = append(names, c.Name)
	}
	slices.Sort(names)
	if fmt.Sprint(names) != "[45 46 47 48 49]" {
		t.Errorf("got %v", names)
	}
}
