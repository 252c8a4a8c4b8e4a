//go:build unix

package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kcp-metrics/kubectl-kcp-metrics/cmd/internal/harness"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/input"
)

// capturedAuditLog has request and response bodies. Package audit checks its numbers.
const capturedAuditLog = "../../plugin/input/audit/testdata/kcp.log.gz"

func TestAnAuditLogIsKnownByItsContent(t *testing.T) {
	t.Parallel()
	log := harness.ReadFile(t, capturedAuditLog)
	want := plugin(t).Run("dump", "api", "-o=csv", "--from", capturedAuditLog).Exits(0).Stdout
	for name, text := range map[string]string{
		"as it is":             log,
		"from Windows":         "\ufeff" + strings.ReplaceAll(strings.TrimSpace(log), "\n", "\r\n"),
		"after kcp's own log":  "I0102 13:34:40.000000       1 server.go:1] \"Starting kcp\"\n" + log,
		"after a cut-off line": log[500:strings.Index(log, "\n")+1] + log,
	} {
		if got := plugin(t).Start(strings.NewReader(text), "dump", "-o=csv", "--from=-").Wait().Exits(0).Stdout; got != want {
			t.Errorf("%s: got\n%s\nwant\n%s", name, got, want)
		}
	}
	mixed := plugin(t).Run("dump", "-o=json", "--from", capturedAuditLog, "--from=testdata/text.log.gz", "--from=testdata/kcp-after.prom.gz").Exits(0)
	for _, view := range []string{"sync", "components", "api"} {
		if len(mixed.Table(view).Get("rows").Array()) == 0 {
			t.Errorf("%s is empty in\n%s", view, mixed.Stdout)
		}
	}
	plugin(t).Run("dump", "raw", "--from", capturedAuditLog).Exits(1, "is an audit log, not /metrics")
	plugin(t).Run("dump", "--fail-if=errors>1000", "--from", harness.WriteFile(t, "cut.log", log[:len(log)-50])).Exits(3, "1 cut or damaged line")
	if got := plugin(t).Run("compare", capturedAuditLog, capturedAuditLog).Exits(0).Stdout; !strings.Contains(got, "root:acme:web") {
		t.Errorf("compare shows no workspace:\n%s", got)
	}
}

func TestARecordingOfAnAuditLog(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "audit.kcpm")
	printed := plugin(t).Run("record", path, "--from", capturedAuditLog, "-o=json").Exits(0).Stdout
	if replayed := plugin(t).Run("dump", "--from", path, "-o=json").Exits(0).Stdout; replayed != printed {
		t.Errorf("replayed\n%s\nwant\n%s", replayed, printed)
	}
	byAll := []string{"dump", "-o=csv", "--by=workspace,user,agent,verb,resource,code", "--from"}
	if got, want := plugin(t).Run(append(byAll, path)...).Exits(0).Stdout, plugin(t).Run(append(byAll, capturedAuditLog)...).Exits(0).Stdout; got != want {
		t.Errorf("replayed\n%s\nwant\n%s", got, want)
	}
	file, err := input.Open(path, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	records, _ := io.ReadAll(file)
	log := harness.ReadFile(t, capturedAuditLog)
	for _, private := range []string{"syncagent.kcp.io/cleanup", "timeout=", "warrant", "au1", "127.0.0.1"} {
		if !strings.Contains(log, private) || strings.Contains(string(records), private) {
			t.Errorf("%q must be in the log, and not in the recording", private)
		}
	}
	plugin(t).Run("dump", "--from", path, "--from", capturedAuditLog).Exits(1, "is a recording of an audit log")
	own := harness.WriteFile(t, "audit.log", log)
	plugin(t).Run("record", own, "--force", "--from", own).Exits(1, "is the log that is read")
}

func TestForEndsALogOnAPipeThatStaysOpen(t *testing.T) {
	t.Parallel()
	for log, shows := range map[string]string{capturedAuditLog: "root:acme:web", "testdata/text.log.gz": "qrajh011hwzuu9eg"} {
		in, out, err := os.Pipe()
		if err != nil {
			t.Fatal(err)
		}
		defer out.Close()
		dump := plugin(t).Start(in, "dump", "--from=-", "--for=3s")
		in.Close()
		fmt.Fprint(out, harness.ReadFile(t, log))
		if got := dump.Wait().Exits(0).Stdout; !strings.Contains(got, shows) {
			t.Errorf("%s is not in\n%s", shows, got)
		}
	}
}

func TestTopStartsOnAPIForAnAuditLogOnAPipe(t *testing.T) {
	t.Parallel()
	in, out, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer out.Close()
	first, _, _ := strings.Cut(harness.ReadFile(t, capturedAuditLog), "\n")
	send := func(path string) {
		fmt.Fprintln(out, strings.NewReplacer(`"auditID":"`, `"auditID":"`+path, "ResponseStarted", "ResponseComplete",
			`"annotations":{`, `"annotations":{"kcp.io/cluster":"`+path[5:]+`","kcp.io/path":"`+path+`",`).Replace(first))
	}
	send("root:first")
	command := plugin(t).Command("top", "--from=-")
	command.Stdin = in
	s := open(t, command)
	s.press("", "root:first")
	send("root:second")
	s.press("", "root:second")
	s.Type("q")
	s.ends(0)
}
