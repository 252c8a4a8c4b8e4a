package synclog

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source/lines"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source/unwrap"
)

// LongestLine is the most bytes that a log line may have.
const LongestLine = kube.LongestLogLine

var (
	errLongLine = fmt.Errorf("a line is longer than the limit of %d MiB; drop such lines with grep, or lower the syncer's -v", LongestLine>>20)
	errTooQuiet = errors.New(`the log is too quiet to pair: it has no "queueing GVR" lines; run the syncer with -v=2 or more`)
)

// sortPipeFor is how long the first lines of a pipe are held for sorting. Its end may never come.
const sortPipeFor = time.Second

// Input is a file or a pipe.
type Input interface {
	io.Reader
	// MayFollow reports whether its writer may be following a log, so that lines cannot wait for its end.
	MayFollow() bool
}

// Read takes the lines of a file or a pipe. Some may be paired only by Finish. now gives klog's dates their year.
func (m *Matcher) Read(ctx context.Context, name string, in Input, now time.Time) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// One goroutine parses while this one pairs. The batches go round, so that they are made once.
	const inFlight = 3
	spent := make(chan []entry, inFlight)
	for range inFlight {
		spent <- nil
	}
	scanner := lines.Scan(in, lines.Options{Longest: LongestLine, Blocks: true, KeepLast: true})
	p := blockParser{parser: parser{calendar: calendar{now: now}}, unwrapper: unwrap.Unwrapper{Longest: LongestLine}}
	var mentioned bool // read once parsed is closed
	parsed := lines.ReadAhead(ctx, scanner, inFlight, func(token []byte) block {
		select {
		case batch := <-spent:
			text := string(token)
			mentioned = mentioned || MentionsSyncTarget(text)
			return p.parseBlock(batch[:0], text)
		case <-ctx.Done():
			return block{}
		}
	})
	var found bool
	var noted skipped
	var stopSorting <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-stopSorting:
			if s := m.files.sorter; s != nil && !s.newestFirst() { // a log that is newest first has an end
				m.pairSorted()
			}
		case b, more := <-parsed:
			if !more {
				m.noteSkipped(name, p.finish())
				return m.conclusion(name, found, mentioned, scanner.Err())
			}
			if !found && slices.ContainsFunc(b.entries, func(e entry) bool { return e.namesTarget() }) {
				found = true
				m.files.unannounced = append(m.files.unannounced, name)
				if in.MayFollow() {
					stopSorting = time.After(sortPipeFor)
				}
			}
			if err := m.takeBlock(b); err != nil {
				return err
			}
			if b.skipped != noted {
				noted = b.skipped
				m.noteSkipped(name, noted)
			}
			spent <- b.entries
		}
	}
}

// noteQuiet tells a reader who follows a log why nothing shows.
func (m *Matcher) noteQuiet(at time.Time) {
	if quiet := m.tooQuiet(); quiet != m.notedQuiet {
		note := event.Note{Area: event.AreaSync, Key: "quiet log", Gap: true}
		m.notedQuiet = quiet
		if quiet {
			note.Text = errTooQuiet.Error()
		}
		m.sink(at, note)
	}
}

func (m *Matcher) conclusion(name string, found, mentioned bool, err error) error {
	if s := m.files.sorter; s != nil {
		s.endFile()
		if !slices.ContainsFunc(s.entries, func(e heldEntry) bool { return e.step == queued }) && slices.ContainsFunc(s.entries, heldEntry.isDoneLine) {
			m.pairSorted() // which tells whether the log is too quiet
		}
	}
	switch {
	case errors.Is(err, bufio.ErrTooLong):
		return errLongLine
	case errors.Is(err, io.ErrUnexpectedEOF) && found:
		m.sink(time.Time{}, event.Note{Area: event.AreaSync, Key: "cut " + name, Gap: true, Text: name + " was cut short, and is read up to there"})
	case err != nil:
		return err
	case !found && mentioned:
		return errors.New("it holds the syncer's log in a form that is not read; give one log line a line, as kubectl logs prints them (for a JSON array, try jq -c '.[]')")
	case !found:
		return errors.New("it is a log, but no line is from kcp's syncer; api-syncagent is measured live, with --service-context")
	case len(m.syncers) == 1 && m.tooQuiet():
		return errTooQuiet
	}
	return nil
}
