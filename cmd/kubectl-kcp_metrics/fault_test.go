//go:build unix

package main

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/kcp-metrics/kubectl-kcp-metrics/cmd/internal/harness"
	"github.com/kcp-metrics/kubectl-kcp-metrics/cmd/internal/standin"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source/clock"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/syncer/syncagent/agenttest"
)

// In each fault a change lands while the watches cannot see it. That must give a note and no sample,
// and the change after it a sample again.
func TestBrokenWatches(t *testing.T) {
	t.Parallel()
	refusing := func(code int) func(world, *standin.Server, *harness.Recording) func() {
		return func(_ world, s *standin.Server, run *harness.Recording) func() {
			s.Refuse("/widgets", code)
			s.Break(standin.Reset)
			run.AwaitNote("not seen since")
			return func() { s.Intercept(nil) }
		}
	}
	faults := map[string]struct {
		// start begins the fault, and returns what ends it.
		start func(world, *standin.Server, *harness.Recording) func()
		note  string
	}{
		"it goes down and comes back": {start: refusing(http.StatusServiceUnavailable)},
		"rights are withdrawn":        {start: refusing(http.StatusForbidden)},
		"410 Gone": {note: "410 Gone", start: func(_ world, s *standin.Server, _ *harness.Recording) func() {
			s.Break(standin.Mute)
			return func() { s.Break(standin.Gone) }
		}},
		"the process is suspended": {note: "suspended", start: func(_ world, _ *standin.Server, run *harness.Recording) func() {
			run.Signal(syscall.SIGSTOP)
			time.Sleep(2 * time.Second)
			return func() { run.Signal(syscall.SIGCONT) }
		}},
	}
	for name, fault := range faults {
		for _, side := range []string{"kcp", "service"} {
			t.Run(name+" on "+side, func(t *testing.T) {
				w := newWorld(t, 1, 1)
				run := w.Record(service1, "--workspace=root:web", "--fail-if=down_p99>1h")
				end := fault.start(w, map[string]*standin.Server{"kcp": w.kcp, "service": w.service}[side], run)
				w.sync(widget("unseen"), 0)
				end()
				run.AwaitNote("gap from", "gives no sample", fault.note)
				harness.Eventually(t, func() error {
					if notes := run.SoFar("sync").Stderr; strings.Contains(notes, "not seen since") {
						return errors.New(notes)
					}
					return nil
				})
				w.sync(widget("seen"), 0)
				result := run.Finish().Exits(0, "1 fell into a gap").Shows("sync", "objects down_count pending dropped untimed", "2 1 0 0 1")
				run.SoFar("--fail-if=pending>0").Exits(0)
				run.SoFar("--fail-if=dropped>0").Exits(3, "data is missing")
				run.SoFar("--fail-if=down_p99>1us").Exits(3, "data is missing")
				between(t, result.Table("sync").Get("rows.0.down_max_seconds"), 0, 1.4)
			})
		}
	}
}

func TestRetriesBackOffAndHonourRetryAfter(t *testing.T) {
	w := newWorld(t, 1, 1)
	w.kcp.Refuse("/widgets", http.StatusInternalServerError)
	w.service.Intercept(func(rw http.ResponseWriter, r *http.Request) bool {
		if r.URL.Path == standin.Copies {
			rw.Header().Set("Retry-After", "2")
			rw.WriteHeader(http.StatusTooManyRequests)
		}
		return r.URL.Path == standin.Copies
	})
	w.Run("dump", service1, "--for=3s").Exits(0, "throttling", "answered 500")
	for server, least := range map[*standin.Server]time.Duration{w.kcp: 200 * time.Millisecond, w.service: 2 * time.Second} {
		tries := slices.DeleteFunc(server.Requests(), func(r standin.Request) bool {
			return !strings.Contains(r.URI, "/widgets") || strings.Contains(r.URI, "limit=") // the search for exports asks once for a few copies
		})
		for i := 1; i < max(2, len(tries)); i++ {
			if pause := tries[i].At.Sub(tries[i-1].At); pause < max(least, 200*time.Millisecond<<(i-1)) {
				t.Errorf("try %d came after %s", i+1, pause)
			}
		}
	}
}

func TestAServerThatIsWarmingUpIsWaitedFor(t *testing.T) {
	w := newWorld(t, 1, 1)
	var warm atomic.Bool
	w.service.Intercept(func(rw http.ResponseWriter, r *http.Request) bool {
		cold := r.URL.Path == standin.Copies && !warm.Swap(true)
		if cold {
			rw.WriteHeader(http.StatusTooManyRequests)
		}
		return cold
	})
	run := w.Record(service1, "--workspace=root:web", "--fail-if=pending>0")
	w.sync(widget("a"), 0)
	run.Finish().Exits(0).Shows("sync", "down_count", "1")
}

func TestAnUnreachableShardIsNamedAndNotJudged(t *testing.T) {
	w := newWorld(t, 2, 1)
	w.service.Put(standin.Copies, agenttest.Widget{Cluster: "shop", Name: "a", Status: `"n":1`}.Copy())
	w.Shards[1].Listener.Close()
	w.look(service1).Exits(0, "on shard shard1", "cannot reach", "--shard-context shard1=").
		Shows("sync", "workspace pending", "root:web 0").Shows("components", "component state", "kcp/root ok", "kcp/shard1 unreachable")
}

func TestBadTargetsLeaveTheOthersRunning(t *testing.T) {
	t.Parallel()
	const good = "# TYPE process_resident_memory_bytes gauge\nprocess_resident_memory_bytes 1000\n"
	var redirected atomic.Bool
	elsewhere := endpoint(t, func(http.ResponseWriter, *http.Request) { redirected.Store(true) })
	half := func(w http.ResponseWriter) {
		fmt.Fprint(w, good)
		_ = http.NewResponseController(w).Flush()
	}
	args := []string{"dump", "components", "--for=0", "-o=json", "--request-timeout=1s"}
	for name, handler := range map[string]http.HandlerFunc{
		"good":      serving(good),
		"hangs":     func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
		"resets":    func(w http.ResponseWriter, _ *http.Request) { half(w); panic(http.ErrAbortHandler) },
		"redirects": func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, elsewhere, http.StatusFound) },
		"login":     serving("<html>Sign in</html>"),
		"trickles": func(w http.ResponseWriter, r *http.Request) {
			for half(w); clock.Sleep(r.Context(), 100*time.Millisecond); _ = http.NewResponseController(w).Flush() {
				fmt.Fprintln(w, "#")
			}
		},
	} {
		args = append(args, "--target", name+"="+endpoint(t, handler))
	}
	plugin(t).Run(args...).Exits(0, "did not answer in 1s", "redirects (302)", "HTML page").Shows("components", "component state memory_bytes",
		"good ok 1000", "hangs unreachable null", "login unusable null", "redirects unusable null", "resets unusable null", "trickles unreachable null")
	if redirected.Load() {
		t.Error("a redirect was followed")
	}
}

func TestAnExpiredTokenIsRenewed(t *testing.T) {
	w := newWorld(t, 1, 1)
	token := harness.WriteFile(t, "token", "first")
	w.Config.AuthInfos["root"] = &clientcmdapi.AuthInfo{Exec: &clientcmdapi.ExecConfig{
		APIVersion: "client.authentication.k8s.io/v1", InteractiveMode: clientcmdapi.NeverExecInteractiveMode, Command: "sh",
		Args: []string{"-c", `printf '{"apiVersion":"client.authentication.k8s.io/v1","kind":"ExecCredential","status":{"token":"%s"}}' "$(cat "$0")"`, token},
	}}
	w.Save()
	run := w.Record(service1, "--workspace=root:web")
	if err := os.WriteFile(token, []byte("second"), 0o600); err != nil {
		t.Fatal(err)
	}
	w.kcp.Intercept(func(rw http.ResponseWriter, r *http.Request) bool {
		expired := r.Header.Get("Authorization") != "Bearer second"
		if expired {
			rw.WriteHeader(http.StatusUnauthorized)
		}
		return expired
	})
	w.kcp.Break(standin.Reset)
	w.kcp.Put(standin.Originals, widget("a").Original())
	run.AwaitRows("sync", "pending", "0", "1")
	run.Finish().Exits(0)
}

func TestAKilledRecordingOpensUpToTheCut(t *testing.T) {
	w := newWorld(t, 1, 1)
	run := w.Record(service1)
	w.sync(widget("a"), 0)
	run.AwaitRows("sync", "down_count", "0", "1")
	run.Signal(syscall.SIGKILL)
	run.Wait()
	run.SoFar().Exits(0, "cut short").Shows("sync", "down_count", "0", "1")
	run.SoFar("--fail-if=pending>0").Exits(3, "data is missing")
}

func TestAFullDisk(t *testing.T) {
	w := newWorld(t, 1, 1)
	if _, err := os.Stat("/dev/full"); err != nil {
		t.Skip("this system has no /dev/full")
	}
	w.Run("record", "/dev/full", "--force", "--for=1h").Exits(1, "no space left", "free some space")
}

func TestStdoutClosedEarly(t *testing.T) {
	t.Parallel()
	in, out, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	in.Close()
	defer out.Close()
	for code, gate := range map[int]string{0: "pending>99", 3: "down_count>0"} {
		command := plugin(t).Command("dump", "--demo", "--fail-if", gate)
		command.Stdout = out
		if _ = command.Run(); command.ProcessState.ExitCode() != code {
			t.Errorf("with %s: %s, want exit %d", gate, command.ProcessState, code)
		}
	}
}
