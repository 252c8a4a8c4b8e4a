// Package tui is the screen of `top`.
package tui

import (
	"context"
	"fmt"
	"io"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/input/recording"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/story"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/view"
)

// LongestWindow is the longest window that a key offers, short of the whole run.
const LongestWindow = 15 * time.Minute

// Options say what the screen shows.
type Options struct {
	Monitor *monitor.Monitor
	// View is the first tab. Query and SortBy are how it starts.
	View   *view.View
	Query  view.Query
	SortBy string
	Out    io.Writer

	// Input names the file that is read. It is empty for a live run.
	Input string
	// SavedFlags is a sentence that names the saved flags in use, or empty.
	SavedFlags string
	// Player controls a replay. It may be nil.
	Player *recording.Player
	// Want starts the sources of a view when its tab is opened. It may be nil.
	Want func(*view.View)
	// Explain reads an object's story from the clusters. It is nil in a replay.
	Explain func(story.Ref) (story.Story, error)
	// PendingLogin returns the login that needs the user, or nil. LogIn runs its exec plugin on the terminal. Both may be nil.
	PendingLogin func() *Login
	LogIn        func()
	// Background runs beside the screen. If it fails, the screen closes with its error.
	Background func(context.Context) error
}

// Run takes over the terminal until the user quits or ctx ends, and restores it.
func Run(ctx context.Context, o Options) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	program := tea.NewProgram(newModel(o), tea.WithOutput(o.Out), tea.WithoutSignalHandler())
	failed := make(chan error, 1)
	go func() {
		err := o.Background(ctx)
		if err != nil {
			failed <- err
			cancel()
		}
	}()
	context.AfterFunc(ctx, program.Quit)
	_, err := program.Run()
	if err != nil {
		return fmt.Errorf("cannot use the terminal: %w; use `kubectl kcp-metrics dump` instead", err)
	}
	select {
	case err := <-failed:
		return err
	default:
		return nil
	}
}
