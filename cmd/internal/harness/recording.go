package harness

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Recording is a `record` whose command runs for as long as the test wants.
type Recording struct {
	*Process
	File   string
	plugin Plugin
	stdin  io.Closer
}

// Record starts a recording with JSON output, and returns once its watches are in place.
func (p Plugin) Record(args ...string) *Recording {
	p.TB.Helper()
	in, out, err := os.Pipe()
	if err != nil {
		p.TB.Fatal(err)
	}
	defer in.Close()
	r := &Recording{File: filepath.Join(p.TB.TempDir(), "run.kcpm"), plugin: p, stdin: out}
	p.TB.Cleanup(func() { out.Close() })
	r.Process = p.Start(in, slices.Concat([]string{"record", r.File, "-o", "json", "--drain", "2s"}, args, []string{"--", "sh", "-c", "echo command started; cat"})...)
	Await(p.TB, r.Err.String, "command started")
	return r
}

// SoFar returns what the file holds by now.
func (r *Recording) SoFar(args ...string) Result {
	r.checkAlive()
	return r.plugin.Run(append([]string{"dump", "--from", r.File, "-o", "json"}, args...)...)
}

// AwaitNote waits until the run has a note with each of some parts.
func (r *Recording) AwaitNote(parts ...string) {
	r.tb.Helper()
	Await(r.tb, func() string { return r.SoFar().Stderr }, parts...)
}

// AwaitRows waits until a view has these rows. keys are separated by blanks.
func (r *Recording) AwaitRows(view, keys string, rows ...string) {
	r.tb.Helper()
	Await(r.tb, func() string { return fmt.Sprintf("%q", r.SoFar(view).Rows(view, strings.Fields(keys)...)) }, fmt.Sprintf("%q", rows))
}

// Finish ends the command, and returns what was printed.
func (r *Recording) Finish() Result {
	r.tb.Helper()
	r.stdin.Close()
	return r.Wait()
}
