package input

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/input/audit"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/input/recording"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/scrape"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/scrape/exposition"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/syncer/synclog"
)

// Files are inputs that are read as one run.
type Files []*File

// OpenAll opens paths, and gives each a name of its own.
func OpenAll(paths []string, stdin io.Reader) (Files, error) {
	var files Files
	for i, path := range paths {
		if slices.Contains(paths[:i], path) {
			files.Close()
			return nil, fmt.Errorf("%s is given twice, which would count it twice; give it once", path)
		}
		f, err := Open(path, stdin)
		if err != nil {
			files.Close()
			return nil, err
		}
		for _, other := range files {
			if other.Name == f.Name {
				other.Name, f.Name = other.Path, f.Path
			}
		}
		files = append(files, f)
	}
	slices.SortStableFunc(files, func(a, b *File) int { return cmp.Compare(a.Kind, b.Kind) })
	if len(files) > 1 && files[1].Kind == Recording {
		files.Close()
		return nil, errors.New("two recordings are two runs, which do not add up; put them side by side with `kubectl kcp-metrics compare A B`")
	}
	if len(files) > 1 && files[0].Kind == Recording && files[0].HasRequests && files[len(files)-1].Kind == Audit {
		files.Close()
		return nil, fmt.Errorf("%s is a recording of an audit log, whose requests cannot be told from those in another; give only the logs, or use `kubectl kcp-metrics compare A B`", files[0].Path)
	}
	return files, nil
}

// HaveOnlyRequests reports whether each is an audit log, or a recording of one.
func (files Files) HaveOnlyRequests() bool {
	return len(files) > 0 && !slices.ContainsFunc(files, func(f *File) bool { return !f.HasRequests })
}

// Close releases the files.
func (files Files) Close() {
	for _, f := range files {
		f.Close()
	}
}

// Read emits the events of all the files. keep selects the metric families, and nil keeps all.
func (files Files) Read(ctx context.Context, keep func(family string) bool, sink event.Sink) error {
	// Audit logs are read together, so that their overlap is found. A log on a pipe may never end, so it comes last.
	var auditLogs []audit.Log
	for _, f := range files {
		if f.Kind == Audit {
			auditLogs = append(auditLogs, audit.Log{Name: f.Name, In: f, MayFollow: f.MayFollow(), IsLive: f.MayFollow() && !f.EndsAtLastLine})
		}
	}
	if slices.ContainsFunc(files, func(f *File) bool { return f.Kind == Log && f.MayFollow() }) {
		if err := audit.Read(ctx, auditLogs, sink); err != nil {
			return err
		}
		auditLogs = nil
	}
	if err := files.readOthers(ctx, keep, sink); err != nil {
		return err
	}
	return audit.Read(ctx, auditLogs, sink)
}

// readOthers reads the files that are no audit logs.
func (files Files) readOthers(ctx context.Context, keep func(family string) bool, sink event.Sink) error {
	ids := &source.IDs{}
	logs := synclog.NewMatcher(sink, ids)
	for _, f := range files {
		var err error
		switch f.Kind {
		case Recording:
			err = recording.Reader{Name: f.Name, Keep: keep}.Read(ctx, f, reservingIDs(ids, sink))
		case Metrics:
			err = f.readMetrics(keep, sink)
		case Log:
			err = logs.Read(ctx, f.Name, f, time.Now())
		}
		if err != nil {
			return fmt.Errorf("%s: %w", f.Path, err)
		}
	}
	logs.Finish()
	return nil
}

// reservingIDs keeps the changes of logs, which are read after a recording, from getting the id of a recorded one.
func reservingIDs(ids *source.IDs, sink event.Sink) event.Sink {
	return func(at time.Time, e event.Event) {
		if started, ok := e.(event.Started); ok {
			ids.Reserve(started.ID)
		}
		sink(at, e)
	}
}

// colour is what grep --color adds.
var colour = regexp.MustCompile(`\x1b\[[0-9;]*[mK]`)

// Text returns all of a saved scrape.
func (f *File) Text() ([]byte, error) {
	text, err := exposition.Read(f, f.size)
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, errors.New("it was cut short, and half a scrape is never used; save it again")
	}
	if bytes.IndexByte(text, ansi.ESC) >= 0 {
		text = colour.ReplaceAll(text, nil)
	}
	return text, err
}

func (f *File) readMetrics(keep func(string) bool, sink event.Sink) error {
	text, err := f.Text()
	if err != nil {
		return err
	}
	target := event.Target{Area: event.AreaMetrics, Name: f.Name, Group: f.Name, Kind: scrape.KindOf(text)}
	// Parse changes the text, so these come first.
	federated, endsMidLine := scrape.IsFederated(text), exposition.EndsMidLine(text)
	options := exposition.Options{Keep: keep, Infer: true}
	if federated {
		options.Keep = scrape.KeepForInstances(keep)
	}
	families, err := exposition.Parse(text, options)
	if err != nil {
		return err
	}
	families, cut := exposition.DropCutSeries(families)
	exposition.MarkMissingSums(families)
	if endsMidLine {
		f.noteGap(sink, "last line", "its last line has no newline, so it may be cut, and its value wrong; save it again, or end it with a newline if it is whole")
	}
	if len(cut) > 0 {
		f.noteGap(sink, "cut series", fmt.Sprintf("series of %s that end before their +Inf bucket or their _count are left out, as they were cut; save it again", strings.Join(cut, ", ")))
	}
	var instances []scrape.Instance
	if federated {
		instances = scrape.Instances(target, families, keep)
	}
	if len(instances) == 0 {
		instances = []scrape.Instance{{Target: target, Families: families}}
	}
	for _, instance := range instances {
		if instance.Down {
			sink(time.Time{}, event.Health{Area: target.Area, Name: instance.Name, State: event.Unreachable, Detail: scrape.ErrInstanceDown.Error()})
			continue
		}
		sink(time.Time{}, event.Health{Area: target.Area, Name: instance.Name, State: event.OK})
		sink(time.Time{}, event.Scrape{Target: instance.Target, Families: instance.Families, Saved: true})
	}
	return nil
}

// noteGap tells every view that the file lacks something, as any of them may read a saved scrape.
func (f *File) noteGap(sink event.Sink, key, text string) {
	sink(time.Time{}, event.Note{Area: event.AreaAll, Key: key + " " + f.Name, Gap: true, Text: f.Name + ": " + text})
}
