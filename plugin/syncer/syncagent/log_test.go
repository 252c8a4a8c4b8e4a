package syncagent

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
)

func TestFailedPassesOfARealLog(t *testing.T) {
	const denied = `" is forbidden: ValidatingAdmissionPolicy 'max-size' with binding 'max-size' denied request: size 666 is not allowed on this cluster`
	const created, patched = "2747cabbb481a433679f-a96c39315465517efa3b", "2747cabbb481a433679f-acc81252784a9730677c"
	want := []event.AgentError{
		{Text: `failed to create destination object: widgets.example.com "` + created + denied, CopyResource: "widgets.example.com", CopyName: created},
		{Text: `failed to patch destination object: widgets.example.com "` + patched + denied, CopyResource: "widgets.example.com", CopyName: patched},
		{Text: `related resource creds: failed to ensure destination namespace: namespaces is forbidden: User "kcp-admin" cannot create resource "namespaces" in API group "" at the cluster scope: access denied`},
	}
	log, err := os.ReadFile("testdata/errors.log")
	if err != nil {
		t.Fatal(err)
	}
	for _, prefix := range []string{"", "[pod/agent-1/agent] 2027-01-02T13:21:12.645123456Z ", "agent.log:12:"} {
		var got []event.AgentError
		for text := range strings.Lines(string(log)) {
			if line, _ := parseLine(prefix + text); line.Failure != nil {
				got = append(got, *line.Failure)
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("after %q:\ngot  %+v\nwant %+v", prefix, got, want)
		}
	}
}

func TestConsoleLines(t *testing.T) {
	const text = "2027-01-02T14:21:12.645+0100\terror\tsyncagent-sync\tcontroller/controller.go:474\tReconciler error\t" + `{"controller": "syncagent-sync", "error": "boom"}`
	line, _ := parseLine(text)
	if line.Failure == nil || line.Failure.Text != "boom" || !line.At.Equal(time.Date(2027, 1, 2, 13, 21, 12, 645e6, time.UTC)) {
		t.Errorf("got %+v", line)
	}
	if line, _ := parseLine(strings.ReplaceAll(text, "syncagent-sync", "syncagent-syncmanager")); line.Failure != nil || !line.Own {
		t.Errorf("another controller's line gives %+v", line)
	}
}

func TestWhatAnErrorNames(t *testing.T) {
	for cause, want := range map[string]event.AgentError{
		`failed to patch destination object: Policy.example.com "a" is invalid: spec.size: Required value`:                           {CopyResource: "policies.example.com", CopyName: "a"},
		`failed to update source object status: Widget.example.com "a" is invalid: status.phase: Required value`:                     {},
		`failed to patch destination object: Operation cannot be fulfilled on widgets.example.com "a": the object has been modified`: {Routine: true},
		`failed to remove cleanup finalizer from source object: widgets.example.com "a" not found`:                                   {Routine: true},
		`failed to create destination object: namespaces "a" not found`:                                                              {},
	} {
		want.Text = cause
		if got := *failureOf(cause); got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}
