// Package harness runs the plugin as a user does, for tests, benchmarks and the manual's pictures.
package harness

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"
)

// patience bounds every wait. Nothing waits this long unless it has failed.
const patience = 60 * time.Second

// Plugin is a way to start the program.
type Plugin struct {
	TB   testing.TB
	Path string
	// Env is added to the environment, from which the user's own kubeconfig is taken out.
	Env []string
	Dir string
}

// With returns the plugin with more of an environment.
func (p Plugin) With(env ...string) Plugin {
	p.Env = slices.Concat(p.Env, env)
	return p
}

// WithHome returns the plugin with another home, in which it looks for saved flags.
func (p Plugin) WithHome(folder string) Plugin {
	return p.With("HOME="+folder, "XDG_CONFIG_HOME="+folder)
}

// Command returns a command that has not been started.
func (p Plugin) Command(args ...string) *exec.Cmd {
	command := exec.CommandContext(p.TB.Context(), p.Path, args...)
	command.Env = slices.Concat(os.Environ(), []string{"KUBECONFIG=" + os.DevNull, "KUBERNETES_SERVICE_HOST="}, p.Env)
	command.Dir, command.WaitDelay = p.Dir, time.Second
	return command
}

// Result is what a process left.
type Result struct {
	Stdout, Stderr string
	Code           int
	tb             testing.TB
}

// Run runs the program to its end.
func (p Plugin) Run(args ...string) Result { return p.Start(nil, args...).Wait() }

// Process is a running program.
type Process struct {
	*exec.Cmd
	Out, Err *Output
	tb       testing.TB
}

// Output collects what a process writes.
type Output struct {
	mu   sync.Mutex
	text strings.Builder
}

func (o *Output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *Output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

// Start starts the program. It is killed when the test ends.
func (p Plugin) Start(stdin io.Reader, args ...string) *Process {
	p.TB.Helper()
	process := &Process{Cmd: p.Command(args...), Out: &Output{}, Err: &Output{}, tb: p.TB}
	process.Stdin, process.Stdout, process.Stderr = stdin, process.Out, process.Err
	if err := process.Start(); err != nil {
		p.TB.Fatal(err)
	}
	return process
}

// Signal sends the process a signal.
func (p *Process) Signal(signal os.Signal) {
	p.tb.Helper()
	if err := p.Process.Signal(signal); err != nil {
		p.tb.Fatal(err)
	}
}

// Wait returns the result once the process has ended.
func (p *Process) Wait() Result {
	p.tb.Helper()
	_ = p.Cmd.Wait() // the exit code tells
	p.checkAlive()
	return Result{p.Out.String(), p.Err.String(), p.ProcessState.ExitCode(), p.tb}
}

func (p *Process) checkAlive() {
	p.tb.Helper()
	if stderr := p.Err.String(); strings.Contains(stderr, "\ngoroutine ") || strings.Contains(stderr, "DATA RACE") {
		p.tb.Fatalf("%v crashed:\n%s", p.Args[1:], stderr)
	}
}

// Exits checks the exit code, and that stderr has each of some texts.
func (r Result) Exits(code int, stderr ...string) Result {
	r.tb.Helper()
	if r.Code != code || slices.ContainsFunc(stderr, func(text string) bool { return !strings.Contains(r.Stderr, text) }) {
		r.tb.Fatalf("exit %d, want %d with %q\nstderr: %s\nstdout: %.3000s", r.Code, code, stderr, r.Stderr, r.Stdout)
	}
	return r
}

// Table returns a view of the JSON that was printed.
func (r Result) Table(view string) gjson.Result {
	return gjson.Get(r.Stdout, fmt.Sprintf(`tables.#(view==%q)`, view))
}

// Rows returns some keys of each row of a view, as "a b c", in order of that text.
func (r Result) Rows(view string, keys ...string) []string {
	var rows []string
	for _, row := range r.Table(view).Get("rows").Array() {
		values := make([]string, len(keys))
		for i, key := range keys {
			values[i] = cmp.Or(row.Get(key).Str, row.Get(key).Raw, "(no such key)")
		}
		rows = append(rows, strings.Join(values, " "))
	}
	slices.Sort(rows)
	return rows
}

// Shows checks the rows of a view. keys are separated by blanks.
func (r Result) Shows(view, keys string, rows ...string) Result {
	r.tb.Helper()
	if got := r.Rows(view, strings.Fields(keys)...); !slices.Equal(got, rows) {
		r.tb.Fatalf("%s has [%s]\n got %q\nwant %q\nstderr: %s", view, keys, got, rows, r.Stderr)
	}
	return r
}

// Eventually waits until check returns no error.
func Eventually(tb testing.TB, check func() error) {
	tb.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(50 * time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			tb.Fatal(err)
		}
	}
}

// Await waits until a text that changes has each of some parts.
func Await(tb testing.TB, text func() string, parts ...string) {
	tb.Helper()
	Eventually(tb, func() error {
		now := text()
		for _, part := range parts {
			if !strings.Contains(now, part) {
				return fmt.Errorf("%q never showed in:\n%s", part, now)
			}
		}
		return nil
	})
}

// WriteFile writes a file into a new temporary folder, and returns its path.
func WriteFile(tb testing.TB, name, text string) string {
	tb.Helper()
	path := filepath.Join(tb.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		tb.Fatal(err)
	}
	return path
}

// ReadFile returns a file's text, unzipped if its name ends in .gz.
func ReadFile(tb testing.TB, path string) string {
	tb.Helper()
	text, err := os.ReadFile(path)
	if err == nil && strings.HasSuffix(path, ".gz") {
		var in *gzip.Reader
		in, err = gzip.NewReader(bytes.NewReader(text))
		if err == nil {
			text, err = io.ReadAll(in)
		}
	}
	if err != nil {
		tb.Fatal(err)
	}
	return string(text)
}

// Need skips the test unless programs are on PATH.
func Need(tb testing.TB, programs ...string) {
	tb.Helper()
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil {
			tb.Skipf("%s is not on PATH", program)
		}
	}
}
