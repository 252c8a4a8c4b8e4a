package cmd

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/live"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/recording"
)

// recorder saves a run to a file.
type recorder struct {
	*recording.Writer
	file *os.File
}

// newRecorder creates the file. failed is called if writing to it stops working.
func newRecorder(path string, overwrite bool, failed func()) (*recorder, error) {
	mode := os.O_EXCL
	if overwrite {
		mode = os.O_TRUNC
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|mode, 0o644) //nolint:gosec // the user names it, and it holds no secret
	if errors.Is(err, fs.ErrExist) {
		return nil, fmt.Errorf("%s exists; choose another name, or overwrite it with --force", path)
	} else if err != nil {
		return nil, fmt.Errorf("cannot record: %w; choose another place", err)
	}
	return &recorder{recording.NewWriter(file, func(error) { failed() }), file}, nil
}

func (r *recorder) close() error {
	if err := cmp.Or(r.Close(), r.file.Close()); err != nil {
		return fmt.Errorf("the recording stops short: %w; it opens up to there; free some space, and record again", err)
	}
	return nil
}

// discard removes a recording of a run that never began.
func (r *recorder) discard() {
	info, err := r.file.Stat()
	_ = r.close() // the run's own error is the one to tell
	if err == nil && info.Mode().IsRegular() {
		os.Remove(r.file.Name())
	}
}

func labelVersions(session *live.Session) {
	session.Emit(event.Label{Key: "version.plugin", Value: buildVersion()})
	session.LabelVersions()
}
