package cmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/input"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor"
)

// recordAuditLogs saves the requests in what --from names.
func (o *recordOptions) recordAuditLogs(ctx context.Context) error {
	files, err := o.sources.openFiles()
	if err != nil {
		return err
	}
	defer files.Close()
	existing, _ := os.Stat(o.path) // newRecorder tells what is wrong with the path
	for _, f := range files {
		switch {
		case f.Kind != input.Audit:
			return fmt.Errorf("%s is no audit log, and record --from saves only those; keep it as it is, and read it with `kubectl kcp-metrics dump --from`", f.Path)
		case f.IsSameAs(existing):
			return fmt.Errorf("%s is the log that is read; choose another name for the recording", o.path)
		}
	}
	ctx, stop, err := o.sources.limitReading(ctx, files, o.timed, o.length)
	if err != nil {
		return err
	}
	defer stop()
	file, err := newRecorder(o.path, o.force)
	if err != nil {
		return err
	}
	context.AfterFunc(file.broken, stop)
	m := monitor.New(o.storeOptions(), file.sink())
	err = files.Read(ctx, nil, func(at time.Time, e event.Event) {
		file.begin()
		m.Emit(at, e)
	})
	if err != nil || !file.hasBegun() {
		return cmp.Or(err, errors.New("no audit event came before the run ended, so nothing is recorded"), file.close())
	}
	var now time.Time
	m.Read(func(s *monitor.Snapshot) { now = s.Now })
	emit := func(e event.Event) { m.Emit(now, e) }
	for _, e := range append(o.labelEvents(), event.Label{Key: "version.plugin", Value: buildVersion()}) {
		emit(e)
	}
	var interrupted error
	if o.length > 0 {
		interrupted = cutShort(ctx, emit)
	}
	emit(event.End{})
	return cmp.Or(file.close(), o.report(m), interrupted)
}
