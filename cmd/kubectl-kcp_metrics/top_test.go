//go:build unix

package main

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/charmbracelet/x/vt"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/kcp-metrics/kubectl-kcp-metrics/cmd/internal/harness"
	"github.com/kcp-metrics/kubectl-kcp-metrics/cmd/internal/standin"
	"github.com/kcp-metrics/kubectl-kcp-metrics/format"
)

// screen drives top through a terminal emulator.
type screen struct {
	*harness.Terminal
	t *testing.T
}

// press types keys, and waits until the screen has each of some parts.
func (s screen) press(keys string, parts ...string) {
	s.t.Helper()
	s.Type(keys)
	harness.Await(s.t, s.Text, parts...)
}

// order waits until the lines that start with "root" are those of these workspaces.
func (s screen) order(keys string, workspaces ...string) {
	s.t.Helper()
	s.Type(keys)
	harness.Await(s.t, func() string {
		return fmt.Sprint(regexp.MustCompile(`(?m)^root\S*`).FindAllString(s.Text(), -1), "\n", s.Text())
	}, fmt.Sprint(workspaces))
}

// ends checks that the program exits with a code, and leaves the terminal as it was.
func (s screen) ends(code int) {
	s.t.Helper()
	got := s.Wait().ExitCode()
	s.Look(func(e *vt.Emulator) {
		if got != code || e.IsAltScreen() || e.CursorHidden() {
			s.t.Errorf("exit %d, alternate screen %t, cursor hidden %t:\n%s", got, e.IsAltScreen(), e.CursorHidden(), e.String())
		}
	})
}

func open(t *testing.T, command *exec.Cmd) screen {
	t.Helper()
	terminal, err := harness.OpenTerminal(command, 80, 24)
	if err != nil {
		t.Fatal(err)
	}
	return screen{terminal, t}
}

func TestTop(t *testing.T) {
	t.Parallel()
	for _, size := range [][2]int{{80, 24}, {200, 60}} {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			w := newWorld(t, 1, 1)
			w.Dir = t.TempDir()
			s := screen{w.Terminal(size[0], size[1], "top", service1, "--record=run.kcpm"), t}
			s.press("", "context root", "window 5m", "kcp/root cpu 0.", "root:web", "no-changes", "no change has been seen yet", "4 summary", "DOWN: kcp to service cluster")
			s.order("", "root:shop", "root:web")

			w.kcp.Put(standin.Originals, widget("stuck-one").Original())
			s.order("", "root:web", "root:shop")
			s.press("\r", "Pending and slowest", "kubectl get widgets.example.com stuck-one -n default")
			s.press("q", "sync by workspace")
			s.order("W", "root:shop", "root:web")
			s.press("\r", "stuck-one") // the cursor followed its row
			s.press("q", "WORKSPACE↑")
			s.order("W", "root:web", "root:shop")
			s.order("/sHq")
			s.order("\x7f\r", "root:shop")
			s.press("\x13", "saved 1 rows")
			s.order("\x1b", "root:web", "root:shop")
			s.order("f", "root")
			s.press("fb", "sync by op", "create")
			s.press("t", "window 15m")
			s.press("\x17", "SOURCE")
			s.press("?", "Keys", "fold by parent")
			s.press("q8\r", "kcp/root")
			s.press("0", "metrics by family", "process_cpu_seconds_total", "go_memstats_alloc_bytes_total")
			s.press("/resident\r\r", "Series", "500Mi")
			s.press("\t", "cost by shard")
			s.press("\t", "no pod is running") // steps is put aside, as this is no bench

			s.press("3 ", "PAUSED")
			w.service.Refuse("/widgets", http.StatusServiceUnavailable)
			w.service.Break(standin.Reset)
			s.press(" ", "STALE", "stuck-one", "unreachable", "answered 503")
			s.Type("q")
			s.ends(0)

			saved, _ := filepath.Glob(filepath.Join(w.Dir, "*.csv"))
			if text := harness.ReadFile(t, saved[0]); !strings.Contains(text, "root:shop") || strings.Contains(text, "root:web") {
				t.Errorf("the saved table is %q", text)
			}
			w.Run("dump", "objects", "-o=json", "--from=run.kcpm").Exits(0).Shows("objects", "name state", "stuck-one pending")
		})
	}
}

func TestTopReplays(t *testing.T) {
	t.Parallel()
	s := screen{plugin(t).With("NO_COLOR=1").Terminal(80, 24, "top", "--demo"), t}
	s.press("", "replay demo", "not your", "root:acme:web", "api-syncagent cpu")
	s.press("+", "2x")
	s.press("]]]]]]", "demo ended")
	s.press("[", "demo at")
	s.press("lll", "DOWN-P99")
	for _, size := range [][2]int{{1, 1}, {7, 13}, {30, 3}} {
		s.Resize(size[0], size[1])
		s.Type("\r?q/a\r\x17l\x17")
		time.Sleep(100 * time.Millisecond)
	}
	s.Resize(120, 40)
	s.press("7", "api by component, verb, resource")
	s.Type("\x03")
	s.ends(0)
	if colour := regexp.MustCompile(`\x1b\[(\d+;)*(3[0-8]|9[0-7])(;\d+)*m`).FindString(s.Raw()); colour != "" {
		t.Errorf("NO_COLOR is ignored: %q", colour)
	}
}

func TestTopStartsAReplayAtSince(t *testing.T) {
	t.Parallel()
	s := screen{plugin(t).Terminal(80, 24, "top", "--demo", "--since=110s", "--until=111s"), t}
	s.press("", "demo ended", "stalled") // sooner than the 110 s before it would take
	s.Type("q")
	s.ends(0)
}

func TestTopListsOnlyTheTabsThatAFileHasSomethingFor(t *testing.T) {
	t.Parallel()
	s := screen{plugin(t).Terminal(200, 24, "top", "--from", harness.WriteFile(t, "audit.log", harness.AuditLine(1, time.Now(), "root:a", "alice"))), t}
	s.press("", "\n2 findings   7 api")
	s.press("\t", "findings [")
	s.press("\t", "api by workspace")
	s.Type("q")
	s.ends(0)
}

func TestTopAlignsWideCharacters(t *testing.T) {
	t.Parallel()
	file := recordingOf(t, "", map[string]time.Duration{"root:日本語": time.Second, "root:🚀": time.Second, "root:\x1b[2Jplain": time.Second}, 0)
	s := screen{plugin(t).Terminal(80, 24, "top", "--from", file), t}
	s.press("]", "ended", `root:\x1b[2Jplain`, "日本語")
	columns := map[int]bool{}
	for line := range strings.Lines(s.Text()) {
		if before, _, found := strings.Cut(line, " ok "); found && strings.HasPrefix(line, "root:") {
			columns[format.Width(before)] = true
		}
	}
	if len(columns) != 1 {
		t.Errorf("the states are not aligned:\n%s", s.Text())
	}
	if err := s.Process().Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	s.ends(0)
}

func TestTopFollowsAPipe(t *testing.T) {
	t.Parallel()
	in, out, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer out.Close()
	command := plugin(t).Command("top", "--from=-")
	command.Stdin = in
	s := open(t, command)
	s.press("", "from stdin")
	fmt.Fprint(out, harness.ReadFile(t, "testdata/pasted.log"))
	s.press("", "qrajh011hwzuu9eg")
	s.press("3", "cog-2")
	s.Type("q")
	s.ends(0)
}

func TestTopLogsInBeforeItTakesTheScreen(t *testing.T) {
	w := newWorld(t, 1, 1)
	w.Config.AuthInfos["root"] = &clientcmdapi.AuthInfo{Exec: &clientcmdapi.ExecConfig{
		APIVersion: "client.authentication.k8s.io/v1", InteractiveMode: clientcmdapi.AlwaysExecInteractiveMode, Command: "sh",
		Args: []string{"-c", `printf 'Password: ' >&2; read t; printf '{"apiVersion":"client.authentication.k8s.io/v1","kind":"ExecCredential","status":{"token":"%s"}}' "$t"`},
	}}
	w.Save()
	s := open(t, w.Command("top"))
	s.press("", "Password:")
	s.press("typed\r", "root:web")
	s.Type("q")
	if s.ends(0); tokensAt(w.kcp) != "typed" {
		t.Errorf("kcp got %q", tokensAt(w.kcp))
	}
}

func TestTopClosesWhenNothingAnswers(t *testing.T) {
	w := newWorld(t, 1, 1)
	s := open(t, w.Command("top", "--context=service1"))
	s.ends(1)
	s.press("", "error:", "is not kcp")
}
