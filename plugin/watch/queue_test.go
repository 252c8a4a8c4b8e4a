package watch

import (
	"strings"
	"testing"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/clock"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
)

func TestFallingBehindIsToldAndGivesNoSample(t *testing.T) {
	notes := make(chan event.Note, 2)
	q := newQueue(kube.Env{Clock: clock.New(t.Context()), Sink: func(_ time.Time, e event.Event) { notes <- e.(event.Note) }})
	late := 0
	f := &feed{queue: q, saw: func(_ sighting, now moment) {
		if now.late {
			late++
		}
	}}
	line := `{"object":` + size1.Original() + `}`
	go func() {
		defer close(q.work)
		// One more than fits makes the reader wait, and what it reads after that was stamped too late.
		at := q.Clock.Now()
		for range queueLength + 2 {
			f.Event(kube.Arrival{At: at, Line: line})
		}
	}()
	note := <-notes
	q.run()
	if !note.Gap || !strings.Contains(note.Text, "fell behind") || late != 1 {
		t.Errorf("the note is %+v, and %d events were late", note, late)
	}
}
