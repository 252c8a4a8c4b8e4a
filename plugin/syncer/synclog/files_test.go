package synclog

import (
	"strings"
	"testing"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source"
)

func TestTimeRunsBackwardsTooLateToSort(t *testing.T) {
	padding := klog("20", "Response Body", ` body="`+strings.Repeat("x", 100<<10)+`"`)
	long := pass("10", "11", "12", upsert) + strings.Repeat(padding, sortInOrder/len(padding)+2)
	for name, c := range map[string]struct {
		next    string
		landed  int
		gap     bool
		refused bool
	}{
		"a repeat":        {next: pass("10", "11", "12", upsert), landed: 1},
		"another syncer":  {next: strings.ReplaceAll(pass("00", "01", "02", upsert), "east", "west"), landed: 2},
		"threads":         {next: strings.ReplaceAll(pass("19", "19", "19", upsert), ".000000", ".999800"), landed: 2},
		"a step of 3 s":   {next: pass("17", "18", "19", upsert), landed: 2, gap: true},
		"an earlier file": {next: pass("00", "01", "02", upsert), landed: 1, refused: true},
	} {
		landed, gap := 0, false
		m := NewMatcher(func(_ time.Time, e event.Event) {
			switch e := e.(type) {
			case event.Note:
				gap = gap || e.Gap
			case event.Ended:
				if e.Outcome == event.Landed {
					landed++
				}
			}
		}, &source.IDs{})
		if err := m.Read(t.Context(), "long", saved{strings.NewReader(long)}, time.Now()); err != nil {
			t.Fatal(err)
		}
		err := m.Read(t.Context(), "next", saved{strings.NewReader(c.next)}, time.Now())
		m.Finish()
		if landed != c.landed || gap != c.gap || (err != nil) != c.refused {
			t.Errorf("%s: %d landed, gap %t, error %v; want %+v", name, landed, gap, err, c)
		}
	}
}
