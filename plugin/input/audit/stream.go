package audit

import (
	"context"
	"strings"
	"time"
	"unsafe"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source/lines"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source/unwrap"
)

// LongestLine is the most bytes that a line, or an indented object, may have. A longer one is skipped.
const LongestLine = 16 << 20

// stream is one log that is being read. One goroutine splits it into lines, others parse them, and the reader takes their entries in order.
type stream struct {
	Log
	blocks chan block
	// err is why the log ended early. It is set before blocks is closed.
	err error

	// The rest belongs to the reader.
	entries     []entry
	ended       bool
	lastArrival time.Time
	skipped     skipped
	unfinished  unfinished
	// earliest is the time of its earliest event, and announced that of its Health event.
	earliest, announced time.Time
	hasCompleted        bool
}

// newParsers returns a pool. Its size bounds the blocks that are parsed at once, and so the text that is held.
func newParsers(n int) chan *parser {
	parsers := make(chan *parser, n)
	for range n {
		parsers <- &parser{}
	}
	return parsers
}

// run sends the log's blocks in order, and calls arrived after each, and at the end.
func (s *stream) run(ctx context.Context, parsers chan *parser, arrived func()) {
	defer arrived()
	defer close(s.blocks)
	send := func(b block) {
		select {
		case s.blocks <- b:
			arrived()
		case <-ctx.Done():
		}
	}
	var tooLong int
	unwrapper := unwrap.Unwrapper{Longest: LongestLine}
	scanner := lines.Scan(s.In, lines.Options{Longest: LongestLine, Blocks: true, KeepLast: true, Skipped: func() { tooLong++ }})
	startParsing := func(text []byte) <-chan block {
		p := <-parsers
		p.text = append(p.text[:0], text...)
		unwrapped := unwrapLines(&unwrapper, unsafe.String(unsafe.SliceData(p.text), len(p.text))) //nolint:gosec // an entry keeps no part of the text
		lost := skipped{damaged: unwrapper.TakeDropped(), tooLong: tooLong}
		tooLong = 0
		parsed := make(chan block, 1)
		go func() {
			b := p.parse(unwrapped)
			parsers <- p
			b.skipped.add(lost)
			parsed <- b
		}()
		return parsed
	}
	for parsed := range lines.ReadAhead(ctx, scanner, cap(parsers), startParsing) {
		send(<-parsed)
	}
	send(block{skipped: skipped{damaged: unwrapper.Finish(), tooLong: tooLong}})
	s.err = scanner.Err()
}

// unwrapLines returns the lines that the API server wrote, without empty ones.
func unwrapLines(u *unwrap.Unwrapper, text string) []string {
	unwrapped := make([]string, 0, strings.Count(text, "\n")+1)
	for line := range strings.Lines(unwrap.Plain(text)) {
		line = strings.TrimLeft(line, "\x00\ufeff") // left by logrotate's copytruncate, and by joining files
		if !strings.HasPrefix(line, `{"kind":"Event`) {
			line, _ = u.Line(strings.TrimRight(line, "\r\n"))
		}
		if line = strings.TrimSpace(line); line != "" {
			unwrapped = append(unwrapped, line)
		}
	}
	return unwrapped
}

// refill takes the blocks that are ready, until one has entries. It does not wait.
func (s *stream) refill() {
	for len(s.entries) == 0 && !s.ended {
		select {
		case b, open := <-s.blocks:
			s.entries, s.ended = b.entries, !open
			s.skipped.add(b.skipped)
			if len(b.entries) > 0 {
				s.lastArrival = time.Now()
			}
		default:
			return
		}
	}
}

// patience is how long a silent pipe holds up the other logs.
const patience = time.Second

// isAwaited reports whether the other logs must wait for this one's next entry, which may be earlier than theirs.
func (s *stream) isAwaited() bool {
	return len(s.entries) == 0 && !s.ended && (!s.MayFollow || time.Since(s.lastArrival) < patience)
}

// next removes its first entry.
func (s *stream) next() *entry {
	e := &s.entries[0]
	s.entries = s.entries[1:]
	if s.earliest.IsZero() || e.At.Before(s.earliest) {
		s.earliest = e.At
	}
	s.hasCompleted = s.hasCompleted || e.stage == completed
	s.unfinished.take(e)
	return e
}

func (s *skipped) add(more skipped) {
	s.foreign += more.foreign
	s.damaged += more.damaged
	s.tooLong += more.tooLong
}
