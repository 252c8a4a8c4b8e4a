package watch

import (
	"strings"
	"testing"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/match"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source/clock"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/syncer/syncagent"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/syncer/syncagent/agenttest"
)

func TestFallingBehindIsToldAndGivesNoSample(t *testing.T) {
	notes := make(chan event.Note, 2)
	q := newQueue(source.Env{Clock: clock.New(t.Context()), Sink: func(_ time.Time, e event.Event) { notes <- e.(event.Note) }}, &unreadErrors{})
	at, late := q.Clock.Now(), 0
	f := &feed{queue: q, watching: match.Digester{Marks: syncagent.Marks(nil)}, saw: func(_ match.Observation, now match.Moment) {
		if now != match.At(at) {
			late++
		}
	}}
	line := `{"object":` + agenttest.Widget{Cluster: "a", Name: "w"}.Original() + `}`
	go func() {
		defer close(q.work)
		// One more than fits makes the reader wait, and what it reads after that was stamped too late.
		for range queueLength + 2 {
			f.Event(kube.Arrival{At: at, Line: line})
		}
	}()
	note := <-notes
	q.run()
	if !strings.Contains(note.Text, "fell behind") || late != 1 {
		t.Errorf("the note is %+v, and %d events were late", note, late)
	}
}
