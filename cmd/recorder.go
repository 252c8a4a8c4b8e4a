package cmd

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/input/recording"
)

// recorder saves a run to a file. Until the run has begun it writes to memory, so that a run that never
// does leaves an older file as it was. A nil recorder saves nothing.
type recorder struct {
	writer *recording.Writer
	// broken ends if the file cannot be written.
	broken context.Context

	mu   sync.Mutex
	file *os.File
	// isNew says that the file was not there before.
	isNew bool
	// held is nil once the run has begun.
	held *bytes.Buffer
	// waits keeps the run from beginning until release is called.
	waits bool
	err   error
}

func newRecorder(path string, overwrite bool) (*recorder, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644) //nolint:gosec // the user names it, and it holds no secret
	isNew := err == nil
	if errors.Is(err, fs.ErrExist) {
		if !overwrite {
			return nil, fmt.Errorf("%s exists; choose another name, or overwrite it with --force", path)
		}
		file, err = os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o644) //nolint:gosec // as above
	}
	if err != nil {
		return nil, fmt.Errorf("cannot record: %w; choose another place", err)
	}
	broken, breakDown := context.WithCancelCause(context.Background())
	r := &recorder{broken: broken, file: file, isNew: isNew, held: &bytes.Buffer{}}
	r.writer = recording.NewWriter(r, breakDown)
	return r, nil
}

// sink returns where the events go, or nil.
func (r *recorder) sink() event.Sink {
	if r == nil {
		return nil
	}
	return r.writer.Write
}

// Write takes the recording's bytes.
func (r *recorder) Write(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.err != nil:
		return 0, r.err
	case r.held != nil:
		return r.held.Write(p)
	}
	return r.file.Write(p)
}

// begin replaces what the file held with the run so far.
func (r *recorder) begin() {
	if r == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.held == nil || r.waits {
		return
	}
	if info, err := r.file.Stat(); err == nil && info.Mode().IsRegular() {
		r.err = r.file.Truncate(0)
	}
	_, err := r.held.WriteTo(r.file)
	r.err, r.held = cmp.Or(r.err, err), nil
}

// hold is for a run that may yet be called off after its sources have answered. It comes before the first event.
func (r *recorder) hold() { r.waits = true }

// release begins a run that was held.
func (r *recorder) release() {
	if r == nil {
		return
	}
	r.mu.Lock()
	r.waits = false
	r.mu.Unlock()
	r.begin()
}

func (r *recorder) close() error {
	if r == nil {
		return nil
	}
	unwritten := r.writer.Close()
	r.mu.Lock()
	defer r.mu.Unlock()
	err := cmp.Or(unwritten, r.err, r.file.Close())
	switch {
	case r.held != nil && r.isNew:
		return os.Remove(r.file.Name())
	case err != nil:
		return fmt.Errorf("the recording stops short: %w; it opens up to there; free some space, and record again", err)
	}
	return nil
}

// hasBegun reports whether the file holds the run.
func (r *recorder) hasBegun() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.held == nil
}
