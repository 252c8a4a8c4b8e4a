package cmd

import (
	"context"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/input"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/input/demo"
)

// openFiles opens what --from or --demo names.
func (s *sourceFlags) openFiles() (input.Files, error) {
	if s.demo {
		file, err := input.From("demo", demo.Open())
		return input.Files{file}, err
	}
	return input.OpenAll(s.from, s.In)
}

// events returns what the flags add to a run.
func (s *sourceFlags) events() []event.Event {
	if !s.demo {
		return nil
	}
	return []event.Event{event.Note{Area: event.AreaAll, Key: "demo", Text: demo.Notice}}
}

// readFiles emits some events and then those of the files, and closes them.
func readFiles(ctx context.Context, files input.Files, families func(string) bool, first []event.Event, sink event.Sink) error {
	defer files.Close()
	for _, e := range first {
		sink(time.Time{}, e)
	}
	return files.Read(ctx, families, sink)
}
