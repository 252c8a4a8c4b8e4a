package synclog

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/lines"
)

// LongestLine is the most bytes that a log line may have.
const LongestLine = 16 << 20

var (
	errLongLine = fmt.Errorf("a line is longer than the limit of %d MiB; drop such lines with grep, or lower the syncer's -v", LongestLine>>20)
	errTooQuiet = errors.New(`the log is too quiet to pair: it has no "queueing GVR" lines; run the syncer with -v=2 or more`)
)

// Read pairs the lines of a file or a pipe, as they come. now gives klog's dates their year.
func (m *Matcher) Read(ctx context.Context, name string, in io.Reader, now time.Time) error {
	// One goroutine parses while this one pairs. The batches go round, so that they are made once.
	const inFlight = 3
	parsed, spent := make(chan []entry, inFlight), make(chan []entry, inFlight)
	for range inFlight {
		spent <- nil
	}
	scanner := lines.Scan(in, lines.Options{Longest: LongestLine, Blocks: true, KeepLast: true})
	go func() {
		defer close(parsed)
		p := parser{calendar: calendar{now: now}}
		for scanner.Scan() {
			select {
			case batch := <-spent:
				parsed <- p.parseAll(batch[:0], scanner.Text())
			case <-ctx.Done():
				return
			}
		}
	}()
	found := false
	for {
		select {
		case <-ctx.Done():
			return nil
		case batch, more := <-parsed:
			if !more {
				return m.conclusion(name, found, scanner.Err())
			}
			found = m.takeAll(name, batch, found)
			spent <- batch
		}
	}
}

func (p *parser) parseAll(batch []entry, block string) []entry {
	var e entry
	if strings.IndexByte(block, ansi.ESC) >= 0 {
		block = ansi.Strip(block) // from grep --color, or stern
	}
	for line := range strings.Lines(block) {
		if p.parse(line, &e) {
			batch = append(batch, e)
		}
	}
	return batch
}

func (m *Matcher) takeAll(name string, batch []entry, found bool) bool {
	for i := range batch {
		if m.take(&batch[i]) && !found {
			found = true
			m.sink(batch[i].at, event.Health{Area: event.AreaSync, Name: name, State: event.OK})
		}
	}
	if m.last != nil {
		m.sink(m.last.now, event.Tick{})
		m.noteQuiet(m.last.now)
	}
	return found
}

// noteQuiet tells a reader who follows a log why nothing shows.
func (m *Matcher) noteQuiet(at time.Time) {
	if quiet := m.tooQuiet(); quiet != m.notedQuiet {
		note := event.Note{Area: event.AreaSync, Key: "quiet log", Gap: true}
		if m.notedQuiet = quiet; quiet {
			note.Text = errTooQuiet.Error()
		}
		m.sink(at, note)
	}
}

func (m *Matcher) conclusion(name string, found bool, err error) error {
	switch {
	case errors.Is(err, bufio.ErrTooLong):
		return errLongLine
	case errors.Is(err, io.ErrUnexpectedEOF) && found:
		m.sink(time.Time{}, event.Note{Area: event.AreaSync, Key: "cut " + name, Gap: true, Text: name + " was cut short, and is read up to there"})
	case err != nil:
		return err
	case !found:
		return errors.New("it is a log, but no line is from kcp's syncer; api-syncagent is measured live, with --service-context")
	case len(m.syncers) == 1 && m.tooQuiet():
		return errTooQuiet
	}
	return nil
}
