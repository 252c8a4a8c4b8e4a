package cmd

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/kcp-metrics/kubectl-kcp-metrics/format"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/clock"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/demo"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/input"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/live"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/series"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/view"
)

// longestStart is how long a run waits for its sources before its time begins to count.
const longestStart = 15 * time.Second

// longestLook is how long a run that takes one look waits for them.
const longestLook = 5 * time.Minute

// needed returns the views that are shown or judged.
func (o *options) needed() []*view.View {
	views := slices.Clone(o.views)
	for _, g := range o.gates {
		views = append(views, g.View)
	}
	if o.printer.Output == "html" && slices.Contains(views, view.Sync) {
		views = append(views, view.Summary) // for the charts of CPU and memory
	}
	return views
}

func (o *options) areasOf(views []*view.View) (areas []event.Area) {
	for _, v := range views {
		areas = append(areas, v.Areas...)
	}
	if o.histogram.Family != "" {
		areas = append(areas, event.AreaMetrics)
	}
	return areas
}

// selectiveViews returns the views that read only families which they know.
func selectiveViews() []*view.View {
	return slices.DeleteFunc(view.All(), func(v *view.View) bool { return v == view.Metrics })
}

// keepFor selects the metric families that some views read.
func (o *options) keepFor(views []*view.View) func(string) bool {
	return func(family string) bool {
		return family == series.StartTime || family == o.histogram.Family || slices.ContainsFunc(views, func(v *view.View) bool {
			return v.Reads != nil && v.Reads(family) && (v != view.Metrics || o.query.Match == nil || o.query.Match.MatchString(family))
		})
	}
}

// describe emits what the flags add to a run.
func (o *options) describe(emit func(event.Event)) {
	if o.histogram.Family != "" {
		emit(o.histogram)
	}
	if o.demo {
		emit(event.Note{Area: event.AreaAll, Key: "demo", Text: demo.Notice})
	}
	for key, value := range o.labels {
		emit(event.Label{Key: key, Value: value})
	}
}

func (o *options) openFiles(paths []string) (input.Files, error) {
	if o.demo {
		file, err := input.From("demo", demo.Open())
		return input.Files{file}, err
	}
	return input.OpenAll(paths, o.In)
}

// readFiles emits the files' events, and closes them.
func (o *options) readFiles(ctx context.Context, files input.Files, sink event.Sink) error {
	defer files.Close()
	o.describe(func(e event.Event) { sink(time.Time{}, e) })
	return files.Read(ctx, o.live.Keep, sink)
}

// connect reads the kubeconfig and logs in.
func (o *options) connect() (*live.Session, error) {
	o.live.Logins = cmp.Or(o.live.Logins, kube.NewLogins())
	session, err := live.Open(o.live)
	if err != nil {
		return nil, err
	}
	if err := session.Login(); err != nil {
		return nil, err
	}
	session.ResolveWorkspace(context.Background())
	return session, nil
}

// begin starts the sources of some areas.
func (o *options) begin(session *live.Session, m *monitor.Monitor, areas []event.Area) {
	// The heap of a long watch is mostly objects that stay, so collecting sooner costs little and saves much of it.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(25)
	}
	session.Start(m.Emit)
	o.describe(session.Emit)
	session.Want(areas...)
}

// ready waits until each source has answered or failed. It returns the cause if none answered.
func ready(ctx context.Context, m *monitor.Monitor, patience time.Duration, areas ...event.Area) (err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	m.Await(ctx, func(s *monitor.Snapshot) bool {
		// Whether to give up is known only when all have had their turn.
		if s.Starting(areas...) || s.Starting() && !s.Answered() {
			return false
		}
		err = s.Failure()
		return true
	})
	return err
}

// underWay is how long a healthy syncer may take for a change.
const underWay = time.Second

// awaitChangesUnderWay gives the changes that one look happened to catch on their way a moment to land.
func awaitChangesUnderWay(ctx context.Context, m *monitor.Monitor) {
	ctx, cancel := context.WithTimeout(ctx, underWay)
	defer cancel()
	var looked time.Time
	m.Await(ctx, func(s *monitor.Snapshot) bool {
		looked = cmp.Or(looked, s.Now)
		for c := range s.Sync.Open {
			if !c.Start.After(looked) && c.Age(looked) < 2*underWay {
				return false
			}
		}
		return true
	})
}

// progress shows on a terminal how a run is going, until the returned function is called.
func (o *options) progress(m *monitor.Monitor, length time.Duration) (done func()) {
	if !isTerminal(o.ErrOut) {
		return func() {}
	}
	ctx, cancel := context.WithCancel(context.Background())
	var shown sync.WaitGroup
	shown.Go(func() {
		defer fmt.Fprint(o.ErrOut, "\r"+ansi.EraseLineRight)
		for clock.Sleep(ctx, 250*time.Millisecond) {
			if o.live.Logins.Running() > 10*time.Millisecond {
				continue // the line would erase an exec plugin's prompt
			}
			var line string
			m.Read(func(s *monitor.Snapshot) { line = progressLine(s, length) })
			fmt.Fprint(o.ErrOut, "\r"+ansi.Truncate(format.Clean(line), 79, "…")+ansi.EraseLineRight)
		}
	})
	return sync.OnceFunc(func() {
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
	return fmt.Sprintf("observing, %s: %d workspaces, %d pending (Ctrl-C prints what there is)", elapsed, len(s.Sync.Workspaces), s.Sync.Pending())
}
