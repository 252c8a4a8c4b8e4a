package recording_test

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"reflect"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/format"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/input/recording"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/latency"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/view"
)

func randomEvents(random *rand.Rand, count int) (times []time.Time, events []event.Event) {
	text := func() string { return []string{"", "plain", "a\"b\\\n\t", "日本\u0085"}[random.IntN(4)] }
	at := time.UnixMicro(1.8e15)
	for range count {
		scope := event.Scope{Source: event.FromWatch, Cluster: text(), Service: text(), Resource: text()}
		choices := []event.Event{
			event.Tick{}, event.Objects{Scope: scope, Count: random.IntN(9)}, event.Failed{ID: random.Uint64(), Error: text()},
			event.Started{ID: random.Uint64(), Op: event.Create, Scope: scope, Name: text(), Copy: text(), LowerBound: random.IntN(2) == 0},
			event.Ended{ID: random.Uint64(), Outcome: event.Landed, Copy: text(), Wait: time.Duration(random.IntN(1e6)) * time.Microsecond},
			event.Started{ID: random.Uint64(), Scope: scope, More: random.IntN(9)}, event.Condition{Scope: scope, Name: text(), State: event.Drifted, Field: text()},
			event.Ended{ID: random.Uint64(), Outcome: event.Untimed, Reason: event.InGap, AtLeast: time.Second, AtMost: time.Duration(random.IntN(9)) * time.Second},
			event.Started{ID: random.Uint64(), Op: event.Create, PickedUp: true}, event.Unanswered{Scope: scope, Name: text(), Over: random.IntN(2) == 0},
			event.Ended{Outcome: event.Landed, Stages: event.StageTimes{Copy: time.Second, Provider: time.Microsecond, Total: time.Hour}},
			event.Ended{Outcome: event.Untimed, Reason: event.InGap, Stages: event.StageTimes{Provider: time.Second}},
			event.Staged{ID: random.Uint64(), Scope: scope, Stage: event.StageCleanup, Took: time.Minute, Untimed: random.IntN(2) == 0},
			event.Health{Name: text(), Detail: text(), State: event.OK}, event.Workspace{Cluster: text(), Gone: true},
		}
		at = at.Add(time.Duration(random.IntN(2e6)-5e5) * time.Microsecond)
		times, events = append(times, at), append(events, choices[random.IntN(len(choices))])
	}
	return append(times, at), append(events, event.End{})
}

func write(tb testing.TB, times []time.Time, events []event.Event) []byte {
	tb.Helper()
	var file bytes.Buffer
	w := recording.NewWriter(&file, func(error) {})
	for i, e := range events {
		w.Write(times[i], e)
	}
	if err := w.Close(); err != nil {
		tb.Fatal(err)
	}
	return file.Bytes()
}

func read(t *testing.T, file []byte) (times []time.Time, events []event.Event, err error) {
	t.Helper()
	in := recording.Decompress(bytes.NewReader(file))
	defer in.Close()
	err = recording.Reader{Name: "it"}.Read(t.Context(), in, func(at time.Time, e event.Event) {
		times, events = append(times, at), append(events, e)
	})
	return times, events, err
}

func TestEventsComeBackAsTheyWent(t *testing.T) {
	times, events := randomEvents(rand.New(rand.NewPCG(3, 3)), 3000)
	gotTimes, got, err := read(t, write(t, times, events))
	if err != nil || !reflect.DeepEqual(got, events) || !slices.EqualFunc(gotTimes, times, time.Time.Equal) {
		t.Errorf("%d of %d events came back, with error %v", len(got), len(events), err)
	}
}

func TestACutAnywhereOpensUpToThere(t *testing.T) {
	times, events := randomEvents(rand.New(rand.NewPCG(4, 4)), 60)
	file, most := write(t, times, events), 0
	for length := 100; length < len(file); length += 7 {
		_, got, err := read(t, file[:length])
		if err != nil {
			t.Fatalf("cut at %d: %v", length, err)
		}
		kept := len(got) - 2
		if note, _ := got[kept].(event.Note); !note.Gap || kept > 0 && !reflect.DeepEqual(got[:kept], events[:kept]) || kept < most {
			t.Fatalf("cut at %d: got %v", length, got)
		}
		most = kept
	}
	if most < len(events)/2 {
		t.Errorf("the longest cut kept only %d of %d events", most, len(events))
	}
}

// fullDisk takes so many bytes.
type fullDisk struct {
	bytes.Buffer
	room int
}

func (d *fullDisk) Write(p []byte) (int, error) {
	n, _ := d.Buffer.Write(p[:min(len(p), d.room-d.Len())])
	if n < len(p) {
		return n, syscall.ENOSPC
	}
	return n, nil
}

func TestTheDiskFillsPartWay(t *testing.T) {
	times, events := randomEvents(rand.New(rand.NewPCG(5, 5)), 500)
	disk, told := &fullDisk{room: 2000}, 0
	w := recording.NewWriter(disk, func(error) { told++ })
	for i, e := range events {
		w.Write(times[i], e)
	}
	closeErr := w.Close()
	if _, got, err := read(t, disk.Bytes()); !errors.Is(closeErr, syscall.ENOSPC) || told != 1 || err != nil || len(got) < 10 {
		t.Errorf("closing gave %v, told %d times; reading gave %d events and %v", closeErr, told, len(got), err)
	}
}

// Whatever a recording holds, it is refused or every view can be built of it.
func FuzzReader(f *testing.F) {
	file, err := os.Open("../../../cmd/kubectl-kcp_metrics/testdata/version2.kcpm")
	if err != nil {
		f.Fatal(err)
	}
	defer file.Close()
	seed, err := io.ReadAll(recording.Decompress(file))
	if err != nil {
		f.Fatal(err)
	}
	f.Add(seed)
	f.Fuzz(func(t *testing.T, text []byte) {
		s := monitor.NewSnapshot(latency.Options{Retain: time.Minute})
		if (recording.Reader{}).Read(t.Context(), bytes.NewReader(text), s.Apply) != nil {
			return
		}
		report := format.Report{Charts: view.Charts(view.Run{Snapshot: s})}
		for _, v := range view.All() {
			report.Tables = append(report.Tables, v.Table(s, view.Query{}), v.Table(s, view.Query{Window: time.Second, Trend: true}))
		}
		if err := (format.Printer{Output: "html"}).Print(io.Discard, report); err != nil {
			t.Error(err)
		}
	})
}
