package gate_test

import (
	"strings"
	"testing"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/view"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/view/gate"
)

func TestParseFindsTheView(t *testing.T) {
	for _, c := range []struct {
		name, text string
		shown      []*view.View
		view       string
		relative   bool
	}{
		{name: "a column of the first view", text: "down_p99>2s", view: "sync"},
		{name: "spaces", text: " down_p99 >= 2s ", view: "sync"},
		{name: "a column's key", text: "down_p99_seconds>2", view: "sync"},
		{name: "a column's header", text: "DOWN-P99>2s", view: "sync"},
		{name: "a naming column", text: "workspace==root:a", view: "sync"},
		{name: "a named view", text: "summary.down_p99>2s", shown: []*view.View{view.Sync}, view: "summary"},
		{name: "a view that is shown comes first", text: "down_p99>2s", shown: []*view.View{view.Summary}, view: "summary"},
		{name: "a view that is not shown", text: "memory>1Gi", shown: []*view.View{view.Sync}, view: "components"},
		{name: "a state that only a later view has", text: "state==forbidden", view: "components"},
		{name: "a time in the metrics view", text: "metrics.p99>250ms", view: "metrics"},
		{name: "a rise", text: "down_p99>+20%", view: "sync", relative: true},
		{name: "a fall", text: "down_count<-20%", view: "sync", relative: true},
		{name: "a percentage without a sign is no change", text: "used>80%", view: "volumes"},
		{name: "a sign without a percentage is no change", text: "pending>+1", view: "sync"},
	} {
		t.Run(c.name, func(t *testing.T) {
			g, err := gate.Parse(c.text, c.shown)
			if err != nil {
				t.Fatal(err)
			}
			if g.View.Name != c.view || g.Relative != c.relative || g.Text != c.text {
				t.Errorf("%q is on %s, relative: %v; want %q on %s, relative: %v", g.Text, g.View.Name, g.Relative, c.text, c.view, c.relative)
			}
		})
	}
}

func TestParseSaysWhatIsWrong(t *testing.T) {
	for text, want := range map[string]string{
		"":                  "is not COLUMN>BOUND",
		"down_p99":          "is not COLUMN>BOUND",
		"down_p99>":         "is not COLUMN>BOUND",
		"down_p99=2s":       "is not COLUMN>BOUND",
		"snyc.pending>0":    `there is no view "snyc"`,
		"down_p98>2s":       `there is no column "down_p98"; sync has workspace, cluster, op,`,
		"api.pending>0":     `there is no column "pending"; api has component, verb, resource, requests, count, errors, throttled,`,
		"down_p99>soon":     `"soon" is not a time such as 250ms or 2s; a change in compare is written as +20%`,
		"down_p99>20%":      `"20%" is not a time`,
		"down_p99>NaN":      `"NaN" is not a time`,
		"sync.pending>2s":   `"2s" is not a number`,
		"metrics.p99>soon":  `"soon" is not a time`,
		"state>ok":          "state holds text; use == or !=",
		"state==stuck":      "sync.state is never stuck; it is one of idle, ok, unknown, slow, stalled",
		"objects.state!=ok": "objects.state is never ok",
	} {
		_, err := gate.Parse(text, nil)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives the error %v, want one with %q", text, err, want)
		}
	}
}
