package match_test

import (
	"bufio"
	"cmp"
	"compress/gzip"
	"math"
	"os"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/tidwall/gjson"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/syncer/syncagent/agenttest"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/view"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/view/gate"
)

// The watch events in testdata were captured from kcp and api-syncagent. A separate program worked out their expected values.

const projection = `,"mutation":{"spec":[{"regex":{"path":"spec.color"}}],"status":[{"regex":{"path":"status.phase"}}]}`

// readCapture returns the lines of a capture: watch events, and marks that name a moment of the run.
func readCapture(t *testing.T, name string) (lines []gjson.Result) {
	t.Helper()
	file, err := os.Open("testdata/" + name + ".ndjson.gz")
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	text, err := gzip.NewReader(file)
	if err != nil {
		t.Fatal(err)
	}
	for scanner := bufio.NewScanner(text); scanner.Scan(); {
		lines = append(lines, gjson.Parse(scanner.Text()))
	}
	return lines
}

// newCaptureRig returns a matcher for the agent of the captures. Nothing is listed yet.
func newCaptureRig(t *testing.T, more string) *rig {
	t.Helper()
	r := newRig(t, agenttest.PublishedResource(more))
	r.layout.Agent = "lab"
	r.Arrange(r.layout, r.now)
	return r
}

// play shows the matcher each event of a capture at its time.
func (r *rig) play(lines []gjson.Result) {
	for _, line := range lines {
		r.now = line.Get("seen").Time()
		r.after(0)
		if !line.Get("mark").Exists() {
			r.see(map[string]int{"kcp": inKCP}[line.Get("side").Str], line.Get("object").Raw, line.Get("type").Str == "DELETED")
		}
	}
}

func replayCapture(t *testing.T, name string) *monitor.Snapshot {
	t.Helper()
	r := newCaptureRig(t, map[string]string{"projected": projection}[name]).listEmpty()
	r.play(readCapture(t, name))
	r.take(r.after(8000).now, event.End{})
	return r.snapshot
}

type expectation struct {
	Count, Pending, Dropped float64
	P50, P99, Max           float64
}

func TestCapturedRuns(t *testing.T) {
	for _, name := range []string{"calm", "burst", "projected", "outage"} {
		t.Run(name, func(t *testing.T) {
			text, err := os.ReadFile("testdata/" + name + ".expected.json")
			var expected map[string]map[string]expectation
			if err := cmp.Or(err, json.Unmarshal(text, &expected, json.MatchCaseInsensitiveNames(true))); err != nil {
				t.Fatal(err)
			}
			snapshot := replayCapture(t, name)
			for cluster, groups := range expected {
				for group, want := range groups {
					query, direction := view.Query{Only: map[string]string{"cluster": cluster}}, "down"
					if group == "up" || group == "status" {
						query.Only["op"], direction = "status", "up"
					} else if group != "down" {
						query.Only["op"] = group
					}
					table := view.Sync.Table(snapshot, query)
					got := func(column string) float64 { return table.Cell(table.Rows[0], column).Number }
					if group == "down" { // the row has both directions' backlog
						want.Pending, want.Dropped = want.Pending+groups["up"].Pending, want.Dropped+groups["up"].Dropped
					}
					for column, value := range map[string]float64{direction + "_count": want.Count, "pending": want.Pending, "dropped": want.Dropped} {
						if got(column) != value {
							t.Errorf("%s %s: %s is %v, want %v", cluster, group, column, got(column), value)
						}
					}
					for column, value := range map[string]float64{"_p50": want.P50, "_p99": want.P99, "_max": want.Max} {
						if math.Abs(got(direction+column)-value) > value/100+2e-6 {
							t.Errorf("%s %s: %s is %v, want %v", cluster, group, direction+column, got(direction+column), value)
						}
					}
				}
			}
		})
	}
}

// All that went down in the outage took under 50 ms. Only what never landed tells of it.
func TestLatencyGateFailsOnOutage(t *testing.T) {
	for name, fails := range map[string]map[string]bool{"outage": {"down_p99>2s": true, "down_p99>1h": false}, "calm": {"down_p99>3s": false, "down_p99>2s": true}} {
		table := view.Sync.Table(replayCapture(t, name), view.Query{})
		for text, want := range fails {
			g, err := gate.Parse(text, nil)
			if failures := g.Failures(nil, &table); err != nil || len(failures) > 0 != want {
				t.Errorf("%s on %s: failures %q, error %v", text, name, failures, err)
			}
		}
	}
}
