package cmd

import (
	"context"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/kcp-metrics/kubectl-kcp-metrics/format"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source/clock"
)

// showProgress tells a terminal how the run is going. length is how long it should last, if that is known.
func (r *run) showProgress(terminal io.Writer, length time.Duration) {
	r.showLine(terminal, func(s *monitor.Snapshot) string { return progressLine(s, length) })
}

// showLine keeps a line on a terminal up to date, until hideProgress is called.
func (r *run) showLine(terminal io.Writer, describe func(*monitor.Snapshot) string) {
	if !isTerminal(terminal) {
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	var shown sync.WaitGroup
	shown.Go(func() {
		defer fmt.Fprint(terminal, "\r"+ansi.EraseLineRight)
		for clock.Sleep(ctx, 250*time.Millisecond) {
			if r.Logins.Running() > 10*time.Millisecond {
				continue // the line would erase an exec plugin's prompt
			}
			var line string
			r.monitor.Read(func(s *monitor.Snapshot) { line = describe(s) })
			fmt.Fprint(terminal, "\r"+ansi.Truncate(format.Clean(line), 79, "…")+ansi.EraseLineRight)
		}
	})
	r.hideProgress = sync.OnceFunc(func() {
		cancel()
		shown.Wait()
	})
}

func progressLine(s *monitor.Snapshot, length time.Duration) string {
	for _, source := range s.Sources() {
		if source.State == event.Starting {
			return "waiting for " + source.Explained()
		}
	}
	elapsed := s.Now.Sub(s.Start).Truncate(time.Second).String()
	if length > 0 {
		elapsed += " of " + length.String()
	}
	return fmt.Sprintf("observing, %s: %d workspaces, %d pending (Ctrl-C prints what there is)", elapsed, len(s.Sync.Workspaces), s.Sync.Pending()+s.Lifecycle.Pending())
}
