package cmd

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/input"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/input/demo"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/view"
)

// openFiles opens what --from or --demo names.
func (s *sourceFlags) openFiles() (input.Files, error) {
	if files := s.opened; files != nil {
		s.opened = nil
		return files, nil
	}
	if s.demo {
		file, err := input.From("demo", demo.Open())
		return input.Files{file}, err
	}
	return input.OpenAll(s.from, s.In)
}

// usualViews returns the views to show if none is named: api for audit logs, and otherwise the ones given.
func (s *sourceFlags) usualViews(otherwise ...*view.View) (views []*view.View, err error) {
	if len(s.from) == 0 {
		return otherwise, nil
	}
	s.opened, err = s.openFiles()
	if s.opened.HaveOnlyRequests() {
		return []*view.View{view.API}, nil
	}
	if slices.ContainsFunc(s.opened, func(f *input.File) bool { return f.HasRequests }) {
		return append(otherwise, view.API), nil
	}
	return otherwise, err
}

// limitReading returns the context in which to read files for a report. A log on a pipe may have no end of its own,
// so a signal ends it, or --for, which is given if timed is true.
func (s *sourceFlags) limitReading(ctx context.Context, files input.Files, timed bool, length time.Duration) (context.Context, context.CancelFunc, error) {
	isFollowed := slices.ContainsFunc(files, func(f *input.File) bool {
		return (f.Kind == input.Log || f.Kind == input.Audit) && f.MayFollow()
	})
	hasEnd := timed && length > 0
	if timed && !hasEnd {
		s.note("--for 0 has no effect on --from and --demo, which are read to their end")
	}
	for _, f := range files {
		f.EndsAtLastLine = !hasEnd
	}
	switch {
	case hasEnd && !isFollowed:
		return nil, nil, errors.New("--for has no effect on a file, which is read whole; it is for a cluster, or a log on a pipe")
	case !isFollowed:
		ctx, stop := context.WithCancel(ctx)
		return ctx, stop, nil
	}
	ctx, stop := interruptible(ctx)
	if !hasEnd {
		return ctx, stop, nil
	}
	ctx, stopTimer := context.WithTimeout(ctx, length)
	return ctx, func() { stopTimer(); stop() }, nil
}

// events returns what the flags add to a run.
func (s *sourceFlags) events() []event.Event {
	if !s.demo {
		return nil
	}
	return []event.Event{event.Note{Area: event.AreaAll, Key: "demo", Text: demo.Notice}}
}

// readFiles emits some events and then those of the files, and closes them.
func readFiles(ctx context.Context, files input.Files, slicing *input.Slicing, families func(string) bool, first []event.Event, sink event.Sink) error {
	defer files.Close()
	for _, e := range first {
		sink(time.Time{}, e)
	}
	return slicing.Read(ctx, files, families, sink)
}
