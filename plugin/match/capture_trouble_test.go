package match_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
)

// In the capture "troubles", each widget is named for what happens to it. All are created and synced first.
//
// While the agent is healthy:
//   - labels gets labels that forge another origin; lastlabel and lastanno lose their last label and annotation.
//
// From the mark "refusals":
//   - never is created, and refused updated, with a size that an admission policy of the service cluster denies;
//   - held is deleted while a finalizer holds its copy; edited has its copy changed by kubectl-edit.
//
// From the mark "freeze", 5 s later, to "thaw", the agent is stopped for 15.7 s:
//   - frozen is updated, removed loses a field, and status gets one on its copy;
//   - scaled is updated, and an autoscaler then gives the copy a third value;
//   - undone is updated, and put back 4.6 s later;
//   - orphan and remade are deleted with their finalizer taken off, and remade is created again.
//
// In the capture "webhook", a webhook adds an item to a list of sidecar, and sorts a list of sorted.
//
// The expected times are the differences between the times of the captured events.

// upTo returns the lines of a capture up to a mark, and with it.
func upTo(lines []gjson.Result, mark string) []gjson.Result {
	return lines[:1+slices.IndexFunc(lines, func(line gjson.Result) bool { return line.Get("mark").Str == mark })]
}

// listAt starts a run at the end of some lines, by listing the objects that exist then.
func (r *rig) listAt(lines []gjson.Result) {
	objects := map[string]map[string]string{"kcp": {}, "service": {}}
	for _, line := range lines {
		side, uid := objects[line.Get("side").Str], line.Get("object.metadata.uid").Str
		if line.Get("type").Str == "DELETED" {
			delete(side, uid)
		} else if uid != "" {
			side[uid] = line.Get("object").Raw
		}
		r.now = line.Get("seen").Time()
	}
	r.listKCP(slices.Sorted(maps.Values(objects["kcp"]))...)
	r.listService(0, slices.Sorted(maps.Values(objects["service"]))...)
}

// endedByName tells each counted change with its object's name, and its time in tenths of a second.
func (r *rig) endedByName() (all []string) {
	for _, o := range r.outcomes {
		how := fmt.Sprintf("%s %.1fs", o.end.Outcome, o.took.Seconds())
		if o.end.Outcome == event.Untimed {
			how = string(o.end.Reason)
		}
		all = append(all, fmt.Sprint(strings.TrimPrefix(o.Name, "default/"), " ", o.Op, " ", how))
	}
	slices.Sort(all)
	return all
}

// beganByName returns when each pending change and each condition began, by "NAME OP" or "NAME STATE".
func (r *rig) beganByName() map[string]time.Time {
	began := map[string]time.Time{}
	add := func(name, what string, at time.Time, isLowerBound bool) {
		began[strings.TrimPrefix(name, "default/")+" "+what+lowerBound(isLowerBound)] = at
	}
	for _, c := range r.open {
		add(c.Name, string(c.Op), c.at, c.LowerBound)
	}
	for _, w := range r.snapshot.Sync.Workspaces {
		for _, c := range w.Conditions {
			add(c.Name, string(c.State), c.Since, c.LowerBound)
		}
	}
	return began
}

func TestCapturedHardCasesEndAsTheyReallyDid(t *testing.T) {
	for _, test := range []struct {
		capture, from, to string
		want              []string
	}{
		{"webhook", "", "healthy", []string{
			"sidecar create landed 0.1s", "sidecar update landed 0.1s", "sorted create landed 0.1s", "sorted update landed 0.1s",
		}},
		{"troubles", "created", "healthy", []string{
			"labels update landed 0.0s", "lastanno update landed 0.1s", "lastlabel update landed 0.0s",
		}},
		{"troubles", "healthy", "recovered", []string{
			"frozen update landed 15.8s", "held delete landed 0.0s", "orphan delete dropped 0.0s", "remade create landed 16.2s",
			"remade delete dropped 0.0s", "removed update landed 15.8s", "scaled update landed 15.7s", "status status landed 15.7s",
			"undone update dropped 4.6s", "undone update needless",
		}},
	} {
		t.Run(test.capture+" to "+test.to, func(t *testing.T) {
			lines, r := upTo(readCapture(t, test.capture), test.to), newCaptureRig(t, "").listEmpty()
			var before []gjson.Result
			if test.from != "" {
				before = upTo(lines, test.from)
			}
			r.play(before)
			r.outcomes = nil
			r.play(lines[len(before):])
			if got := r.endedByName(); !slices.Equal(got, test.want) {
				t.Errorf("\n got %q\nwant %q", got, test.want)
			}
		})
	}
}

func TestCapturedTroubleShowsWhetherWatchedOrFoundLater(t *testing.T) {
	// The ages in seconds at a mark. A name that ends in ">" has only a lower bound: an orphan and a removal
	// leave no timestamp, and the timestamp of a status may hide earlier writes.
	type ages map[string]float64
	for _, test := range []struct {
		capture, mark  string
		watched, found ages
	}{
		{"webhook", "healthy", ages{}, ages{}},
		{"troubles", "healthy", ages{}, ages{}},
		{"troubles", "thaw", ages{
			"never create": 20.9, "refused update": 20.9, "held terminating": 20.8, "edited drifted": 20.7, "orphan orphaned": 15.7,
			"frozen update": 15.7, "removed update": 15.6, "remade create": 15.6, "scaled update": 15.6, "status status": 15.6,
		}, ages{
			"never create": 20.9, "refused update": 20.9, "held terminating": 20.8, "edited drifted": 20.7, "orphan orphaned>": 0,
			"frozen update": 15.7, "removed update>": 0, "remade create": 15.6, "scaled update": 15.6, "status status>": 15.6,
		}},
		{"troubles", "recovered", ages{
			"never create": 28.9, "refused update": 28.9, "held terminating": 28.8, "edited drifted": 28.7, "orphan orphaned": 23.7,
		}, ages{
			"never create": 28.9, "refused update": 28.9, "held terminating": 28.8, "edited drifted": 28.7, "orphan orphaned>": 0,
		}},
	} {
		lines := upTo(readCapture(t, test.capture), test.mark)
		watching, late := newCaptureRig(t, "").listEmpty(), newCaptureRig(t, "")
		watching.play(lines)
		late.listAt(lines)
		for r, want := range map[*rig]ages{watching: test.watched, late: test.found} {
			got := ages{}
			for what, began := range r.beganByName() {
				got[what] = r.now.Sub(began).Seconds()
			}
			withinASecond := func(a, b float64) bool { return max(a-b, b-a) <= 1 }
			if !maps.EqualFunc(got, want, withinASecond) {
				t.Errorf("%s at %s, found later %v:\n got %v\nwant %v", test.capture, test.mark, r == late, got, want)
			}
		}
	}
}
