package main

import (
	"strings"
	"testing"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/cmd/internal/harness"
)

// loopingLog has 30 s in which alice lists 300 times in root:acme:web, and bob 30 times in root:globex.
func loopingLog() string {
	var log strings.Builder
	for i := range 300 {
		at := time.Unix(1.8e9, 0).Add(time.Duration(i) * 100 * time.Millisecond)
		log.WriteString(harness.AuditLine(i, at, "root:acme:web", "alice"))
		if i%10 == 0 {
			log.WriteString(harness.AuditLine(1000+i, at, "root:globex", "bob"))
		}
	}
	return log.String()
}

func TestCommandsKeepWhatTheyAskOfAnAuditLog(t *testing.T) {
	t.Parallel()
	p, log := plugin(t), harness.WriteFile(t, "audit.log", loopingLog())
	p.Run("dump", "--from", log, "-o=json").Exits(0).Shows("api", "workspace count", "root:acme:web 300", "root:globex 30")
	p.Run("dump", "--from", log, "-o=json", "--by=user,code", "--workspace=root:acme").Exits(0).Shows("api", "user code count", "alice 200 300")
	p.Run("why", "--from", log, "-o=json").Exits(0).Shows("findings", "severity code workspace", "warn busy-workspace root:acme:web")
	p.Run("dump", "--from", log, "--fail-if=denied>0", "--fail-if=p99>30ms").Exits(0)
	p.Run("dump", "--from", log, "--fail-if=share>50%").Exits(3, "root:acme:web: share is 90.9%")
	p.Run("compare", log, log, "--by=user", "--fail-if=p99>+1%").Exits(0)
	if page := p.Run("dump", "--from", log, "-o=html").Exits(0).Stdout; !strings.Contains(page, "request latency p99") {
		t.Errorf("the report has no chart of requests")
	}

	const scrape = "testdata/kcp-after.prom.gz"
	p.Run("dump", "api", "--from", scrape, "--by=workspace", "--fail-if=errors>1e9").Exits(1, "--audit-policy-file")
	p.Run("dump", "api", "--from", scrape, "--fail-if=denied>0").Exits(3, "no requests from an audit log")
	p.Run("compare", log, scrape, "api").Exits(1, "only one of the two has an audit log")
}

func TestTopOpensAWorkspaceOfAnAuditLog(t *testing.T) {
	t.Parallel()
	s := screen{plugin(t).Terminal(80, 24, "top", "--from", harness.WriteFile(t, "audit.log", loopingLog())), t}
	s.press("", "api by workspace [2]", "warn: workspace root:acme:web")
	s.press("\r", "alice", "list", "widgets.example.com", "TREND")
	s.press("qf", "root:acme ", "folded to depth 2")
	s.press("b", "api by user", "bob")
}

func TestServeEndsWithItsAuditLog(t *testing.T) {
	t.Parallel()
	serve := func(stdin string) harness.Result {
		return plugin(t).Start(strings.NewReader(stdin), "serve", "--from=-", "--listen=127.0.0.1:0").Wait()
	}
	serve(loopingLog()).Exits(1, "the pipe with the audit log has closed")
	serve("up 1\n").Exits(1, "stdin gave no audit log")
}
