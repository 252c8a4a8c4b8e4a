//go:build unix

package main

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/charmbracelet/x/vt"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/kcp-metrics/kubectl-kcp-metrics/cmd/internal/harness"
	"github.com/kcp-metrics/kubectl-kcp-metrics/cmd/internal/standin"
)

// What an exec plugin does from its second run on. Each sets $token. $0 is a folder of the test's.
const (
	asksForPassword = `printf 'Password: ' >&2; stty -echo 2>/dev/null; read token || exit 1; stty echo`
	showsDeviceCode = `echo 'Enter the code WDJB-MJHT' >&2; while [ -d "$0" ] && [ ! -e "$0/approved" ]; do sleep 0.1; done; token=second`
	refreshes       = `echo 'a warning' >&2; sleep 0.3; token=second`
)

// expiringLogin is an exec plugin whose first token can be revoked.
type expiringLogin struct {
	folder  string
	revoked *atomic.Bool
}

// loginThat gives kcp's context a plugin. expiry is the first token's expirationTimestamp, as JSON.
func (w world) loginThat(later, expiry string) expiringLogin {
	login := expiringLogin{w.TB.TempDir(), &atomic.Bool{}}
	w.Config.AuthInfos["root"] = &clientcmdapi.AuthInfo{Exec: &clientcmdapi.ExecConfig{
		APIVersion: "client.authentication.k8s.io/v1", InteractiveMode: clientcmdapi.IfAvailableExecInteractiveMode, Command: "sh",
		Args: []string{"-c", `if mkdir "$0/ran" 2>/dev/null; then token=first expiry=$1; else expiry=null; ` + later + `; fi
printf '{"apiVersion":"client.authentication.k8s.io/v1","kind":"ExecCredential","status":{"token":"%s","expirationTimestamp":%s}}' "$token" "$expiry"`, login.folder, expiry},
	}}
	w.Save()
	w.kcp.Intercept(func(out http.ResponseWriter, r *http.Request) bool {
		refuse := login.revoked.Load() && r.Header.Get("Authorization") != "Bearer second"
		if refuse {
			out.WriteHeader(http.StatusUnauthorized)
		}
		return refuse
	})
	return login
}

func inFiveSeconds() string {
	return time.Now().Add(5 * time.Second).UTC().Format(`"` + time.RFC3339 + `"`)
}

// healthyTop opens top, and waits for a row that is ok.
func (w world) healthyTop(t *testing.T) screen {
	t.Helper()
	s := open(t, w.Command("top", service1, "--interval=1s"))
	s.press("", "root:web", "idle")
	w.sync(widget("one"), 20*time.Millisecond)
	s.shows("ok")
	return s
}

// shows waits until root:web has a state.
func (s screen) shows(state string) {
	s.t.Helper()
	harness.Await(s.t, func() string {
		return strings.Join(strings.Fields(regexp.MustCompile(`(?m)^root:web\s+\S+`).FindString(s.Text())), "=") + "\n" + s.Text()
	}, "root:web="+state)
}

func (s screen) quitsAtOnce() {
	s.t.Helper()
	began := time.Now()
	s.Type("\x03")
	defer time.AfterFunc(5*time.Second, func() { _ = s.Process().Kill() }).Stop()
	s.ends(0)
	s.t.Logf("Ctrl-C took %s", time.Since(began))
}

func (w world) awaitToken(token string) {
	w.TB.Helper()
	harness.Await(w.TB, func() string { return tokensAt(w.kcp) }, token)
}

func TestLoginHandsTheTerminalOverForAPassword(t *testing.T) {
	t.Parallel()
	for _, cause := range []string{"expired", "revoked"} {
		t.Run(cause, func(t *testing.T) {
			w := newWorld(t, 1, 1)
			login := w.loginThat(asksForPassword, map[string]string{"expired": inFiveSeconds(), "revoked": "null"}[cause])
			s := w.healthyTop(t)
			login.revoked.Store(cause == "revoked")
			s.press("", `Press ctrl+l to log in to context "root"`, "STALE")
			s.shows("unknown")
			s.press("\x0c", "Logging in", "Password:")
			time.Sleep(300 * time.Millisecond) // for stty
			s.press("second\r", "root:web")
			s.shows("ok")
			w.awaitToken("second")
			if strings.Contains(s.Raw(), "second") {
				t.Error("the password was shown")
			}
			s.quitsAtOnce()
		})
	}
}

func TestLoginQuitsAtThePasswordPrompt(t *testing.T) {
	w := newWorld(t, 1, 1)
	login := w.loginThat(asksForPassword, "null")
	s := w.healthyTop(t)
	login.revoked.Store(true)
	s.press("", "Press ctrl+l")
	s.press("\x0c", "Logging in", "Password:")
	s.quitsAtOnce()
}

func TestLoginShowsADeviceCode(t *testing.T) {
	w := newWorld(t, 1, 1)
	login := w.loginThat(showsDeviceCode, "null")
	s := w.healthyTop(t)
	login.revoked.Store(true)
	s.press("", `Log in to context "root"`, "Enter the code WDJB-MJHT", "STALE")
	s.shows("unknown")
	if err := os.WriteFile(filepath.Join(login.folder, "approved"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	harness.Await(t, func() string {
		if regexp.MustCompile(`STALE|WDJB`).MatchString(s.Text()) {
			return s.Text()
		}
		return "recovered"
	}, "recovered")
	s.quitsAtOnce()
}

func TestLoginThatRefreshesGoesUnnoticed(t *testing.T) {
	w := newWorld(t, 1, 1)
	w.loginThat(refreshes, inFiveSeconds())
	w.Config.AuthInfos["root"].Exec.InteractiveMode = clientcmdapi.AlwaysExecInteractiveMode
	w.Save()
	s := w.healthyTop(t)
	w.awaitToken("second")
	time.Sleep(1500 * time.Millisecond)
	s.shows("ok")
	if sign := regexp.MustCompile(`a warning|STALE|og in|\x1b\[\?1049l`).FindString(s.Raw()); sign != "" {
		t.Errorf("the refresh showed as %q", sign)
	}
	s.quitsAtOnce()
}

func TestLoginThatHangsDoesNotHoldUpCtrlC(t *testing.T) {
	t.Parallel()
	for _, args := range [][]string{{"top"}, {"dump", "--for=1h"}, {"record", "run.kcpm"}, {"serve", "--listen=127.0.0.1:0"}} {
		t.Run(args[0], func(t *testing.T) {
			w := newWorld(t, 1, 1)
			w.Dir = t.TempDir()
			login := w.loginThat(`trap '' INT; `+showsDeviceCode, "null")
			s := open(t, w.Command(append(args, service1)...))
			s.press("", map[string]string{"top": "idle", "dump": "observing", "record": "observing", "serve": "service1: ok"}[args[0]])
			time.Sleep(time.Second)
			login.revoked.Store(true)
			w.kcp.Break(standin.Close)
			s.press("", "WDJB-MJHT")
			time.Sleep(2500 * time.Millisecond)
			s.quitsAtOnce()
		})
	}
}

func TestTopSuspends(t *testing.T) {
	harness.Need(t, "bash")
	w := newWorld(t, 1, 1)
	shell := exec.CommandContext(t.Context(), "bash", "--norc", "-i")
	shell.Env = slices.Concat(w.Command().Env, []string{"HISTFILE=" + os.DevNull, "PLUGIN=" + w.Path})
	s := open(t, shell)
	s.press("\"$PLUGIN\" top\r", "root:web")
	s.press("\x1a", "Stopped")
	s.Look(func(e *vt.Emulator) {
		if e.IsAltScreen() || e.CursorHidden() {
			t.Error("the shell did not get its screen back")
		}
	})
	s.press("fg; exit\r", "root:web")
	s.press("?", "ctrl+z")
	s.quitsAtOnce()
}
