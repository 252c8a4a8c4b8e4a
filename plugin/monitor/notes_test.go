package monitor_test

import (
	"slices"
	"testing"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/latency"
)

func TestWhatIsOverLeavesTheWindow(t *testing.T) {
	start, s := time.Unix(1e9, 0), monitor.NewSnapshot(latency.Options{Retain: time.Hour})
	for i, state := range []event.State{event.OK, event.Unreachable, event.OK} {
		s.Apply(start.Add(time.Duration(i)*time.Second), event.Health{Area: event.AreaSync, Name: "widgets", State: state})
	}
	s.Apply(start, event.Note{Area: event.AreaSync, Key: "behind", Text: "fell behind", Passing: true})
	s.Apply(start, event.Note{Area: event.AreaSync, Key: "disabled", Text: "is disabled"})
	areas := []event.Area{event.AreaSync}
	if notes, gaps := s.Notes(time.Time{}, areas, nil); len(notes) != 3 || len(gaps) != 1 {
		t.Errorf("the whole run has the notes %q and the gaps %v", notes, gaps)
	}
	if notes, gaps := s.Notes(start.Add(time.Minute), areas, nil); !slices.Equal(notes, []string{"is disabled"}) || gaps != nil {
		t.Errorf("a later window has the notes %q and the gaps %v", notes, gaps)
	}
}
