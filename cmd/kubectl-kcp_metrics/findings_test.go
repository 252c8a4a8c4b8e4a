//go:build unix

package main

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/cmd/internal/harness"
	"github.com/kcp-metrics/kubectl-kcp-metrics/cmd/internal/standin"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/syncer/syncagent/agenttest"
)

const tenantEvents = standin.Endpoint + "/clusters/*/api/v1/events"

// refusedWorld has a widget in root:web whose create has been refused for a minute. Only root:web accepts the claim of Events.
// It returns the flag for the agent's log.
func refusedWorld(t *testing.T) (w world, agentLog string) {
	t.Helper()
	w = newWorld(t, 1, 1)
	w.kcp.Put(standin.Exports, `{"metadata":{"name":"example.com","annotations":{"`+agenttest.AgentName+`":"agent"}},`+
		`"spec":{"latestResourceSchemas":["v0.widgets.example.com"],"permissionClaims":[{"resource":"events"}]}}`)
	w.kcp.Put(standin.Bindings, `{"metadata":{"name":"example.com","annotations":{"kcp.io/cluster":"web","kcp.io/path":"root:web"}},`+
		`"spec":{"permissionClaims":[{"resource":"events","state":"Accepted"}]},"status":{"exportPermissionClaims":[{"resource":"events"},{"resource":"secrets"}]}}`)
	bad := widget("bad")
	bad.At = time.Now().Add(-time.Minute).Truncate(time.Second)
	last := bad.At.Add(41 * time.Second).UTC()
	w.kcp.Put(standin.Originals, bad.Original())
	w.kcp.Put(tenantEvents, fmt.Sprintf(`{"metadata":{"name":"bad.1","namespace":"default","annotations":{"kcp.io/cluster":"web"}},"type":"Warning","reason":"ReconcilingError",`+
		`"involvedObject":{"apiVersion":"example.com/v1","kind":"Widget","namespace":"default","name":"bad","uid":"kcp-0"},"count":14,"firstTimestamp":%q,"lastTimestamp":%q}`,
		bad.At.UTC().Format(time.RFC3339), last.Format(time.RFC3339)))
	line := fmt.Sprintf(`{"level":"error","time":%q,"logger":"syncagent-sync","msg":"Reconciler error","controller":"syncagent-sync",`+
		`"error":"widgets.example.com \"2747cabbb481a433679f-253187e44fe2620d7c21\" is forbidden: size 666 is not offered here"}`, last.Add(time.Second/2).Format(time.RFC3339Nano))
	return w, "--agent-log=" + harness.WriteFile(t, "agent.log", line+"\n")
}

func TestARefusalFromBeforeTheRunIsNamedWithItsCause(t *testing.T) {
	w, agentLog := refusedWorld(t)
	w.look("sync", "objects", service1, agentLog).Exits(0, "fail: widgets default/bad in root:web: its create has failed for", "size 666 is not offered here").
		Shows("sync", "workspace state pending failing errors", "root:shop idle 0 null null", "root:web stalled 1 1 0").
		Shows("objects", "name state", "bad failing", "bad pending")
	why := w.Run("why", "--for=0", service1, agentLog).Exits(0)
	for _, part := range []string{"fail: widgets default/bad", "kubectl kcp-metrics why widgets.example.com/bad -n default --workspace root:web", "warn: root:web has not accepted the claim of secrets"} {
		if !strings.Contains(why.Stdout, part) {
			t.Errorf("why lacks %q:\n%s", part, why.Stdout)
		}
	}
	w.look("sync", service1, "--workspace=root:shop", "--fail-if=failing>0").Exits(3, "failing is not known without")
	w.look("findings", service1, "--fail-if=severity==fail").Exits(3, "severity is fail")
	if page := w.Run("dump", "--for=0", "-o=html", service1).Exits(0).Stdout; !strings.Contains(page, `<div class="verdict fail"><b>fail: widgets default/bad`) {
		t.Error("the report does not lead with the verdict")
	}
}

func TestARecordingReplaysTheSameFindings(t *testing.T) {
	w, agentLog := refusedWorld(t)
	path := t.TempDir() + "/run.kcpm"
	live := w.Run("record", path, "--for=1s", "--views=findings", "-o=json", service1, agentLog).Exits(0, "size 666 is not offered here")
	if replay := w.Run("why", "--from", path, "-o=json").Exits(0); replay.Stdout != live.Stdout {
		t.Errorf("the replay differs from the live run:\n%s\n%s", replay.Stdout, live.Stdout)
	}
}

func TestClosedEventsCostOnlyWhatTheyTell(t *testing.T) {
	w, agentLog := refusedWorld(t)
	w.kcp.Refuse("/events", http.StatusForbidden)
	w.look("sync", service1, agentLog, "--workspace=root:web", "--fail-if=pending>1").Exits(0, "size 666 is not offered here").
		Shows("sync", "state pending failing errors", "stalled 1 null null")
}
