package agent

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source/clock"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source/unwrap"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/syncer/syncagent"
)

func failureLine(text string) string {
	return fmt.Sprintf(`{"level":"error","time":"2020-01-02T13:21:12.645Z","msg":"Reconciler error","controller":"syncagent-sync","error":%q}`, text)
}

func TestAFileIsFollowed(t *testing.T) {
	path := filepath.Join(t.TempDir(), "agent.log")
	var got []string
	env := source.Env{Clock: clock.New(t.Context()), Sink: func(_ time.Time, e event.Event) { got = append(got, e.(event.AgentError).Text) }}
	f := &fileLog{Source: &Source{Env: env, Syncer: syncagent.Describe(), LogFile: path}, unwrapper: unwrap.Unwrapper{Longest: longestLine}}
	defer func() { f.file.Close() }()
	write := func(flag int, text string) {
		file, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY|flag, 0o600)
		if err != nil {
			t.Fatal(err)
		}
		defer file.Close()
		fmt.Fprint(file, text)
	}
	expect := func(step, want string) {
		t.Helper()
		got = nil
		if err := f.check(); err != nil || strings.Join(got, " ") != want {
			t.Fatalf("%s: got %q and %v, want %q", step, got, err, want)
		}
	}

	write(0, "$ ls\nREADME.md\n")
	if err := f.check(); !source.Is(err, event.Unusable) {
		t.Fatalf("another file gives %v", err)
	}
	write(os.O_TRUNC, "\ufeff"+failureLine("a")+"\r\n\r\n"+failureLine("b"))
	expect("as an editor saves it", "a b")
	write(os.O_APPEND, "\n"+failureLine("c")[:70])
	expect("half a line", "")
	write(os.O_APPEND, failureLine("c")[70:]+"\n")
	expect("its other half", "c")
	write(os.O_TRUNC, strings.Repeat("\n", 1000)+failureLine("d")+"\n")
	expect("written anew, and longer", "d")
	write(os.O_APPEND, failureLine("e")+"\n")
	if err := os.Rename(path, path+".1"); err != nil {
		t.Fatal(err)
	}
	write(0, "2020-01-02T13:21:12.7Z stderr F "+failureLine("f")+"\n")
	expect("rotated, and wrapped", "e f")
	write(os.O_APPEND, "2020-01-02T13:21:12.645Z\terror\tReconciler error\t"+`{"controller": "syncagent-sync", "error": "g"}`+"\n")
	expect("the console format", "g")
	write(os.O_APPEND, failureLine("too far back")+"\n"+strings.Repeat("x", mostBytes)+"\n"+failureLine("h")+"\n")
	expect("a huge line", "h")
}
