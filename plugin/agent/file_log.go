package agent

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source/clock"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source/unwrap"
)

const (
	// mostBytes is how much of a file's end is read, at the start and whenever the reader falls further behind.
	mostBytes = 4 << 20
	// longestLine is the most bytes of a line that are kept.
	longestLine = 1 << 20
	checkEvery  = 200 * time.Millisecond
	// markBytes is how many of the bytes last read are compared, to notice a file that was written anew.
	markBytes = 256
)

// CheckLogFile returns why a file cannot be followed as a log, or nil.
func CheckLogFile(path string) error {
	info, err := os.Stat(path)
	if err != nil {
		return fmt.Errorf("%w; give the file that the agent's stderr goes to", err)
	}
	if !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file; send the agent's stderr to one, and give that", path)
	}
	file, err := os.Open(path) //nolint:gosec // the user names it
	if err != nil {
		return err
	}
	return file.Close()
}

// fileLog follows a log in a file as it grows, is truncated or is rotated.
type fileLog struct {
	*Source
	file *os.File
	// offset is how far the file has been read, and mark what it held just before there.
	offset int64
	mark   []byte
	// partial is the start of a line whose end has yet to be written.
	partial   []byte
	unwrapper unwrap.Unwrapper
	// sawText says that there was a line, and sawOwn that one was the syncer's.
	sawText, sawOwn bool
}

// followFile announces the log file, and returns the function that follows it.
func (s *Source) followFile() func(context.Context) {
	name := "log in " + s.LogFile
	r := s.announce(name)
	return func(ctx context.Context) {
		defer r.limitStart()()
		f := &fileLog{Source: s, unwrapper: unwrap.Unwrapper{Longest: longestLine}}
		defer func() { f.file.Close() }() // a nil file only returns an error
		var noted string
		for {
			err, note := f.check(), ""
			if err != nil {
				note = "--agent-log: " + err.Error()
			}
			if note != noted { // the user asked for this file, so each view of sync says what is wrong with it
				noted = note
				s.Emit(event.Note{Area: event.AreaSync, Key: name, Text: note})
			}
			r.report(err)
			if !clock.Sleep(ctx, checkEvery) {
				return
			}
		}
	}
}

// check reads what is new, in the open file and then in one that has taken its name.
func (f *fileLog) check() error {
	if f.file != nil {
		if err := f.readNew(); err != nil {
			return err
		}
	}
	if !f.isCurrent() {
		if err := CheckLogFile(f.LogFile); err != nil {
			return err
		}
		file, err := os.Open(f.LogFile)
		if err != nil {
			return err
		}
		f.file.Close()
		f.file, f.offset, f.mark, f.partial = file, 0, nil, nil
		if err := f.readNew(); err != nil {
			return err
		}
	}
	if f.sawText && !f.sawOwn {
		return &source.Error{State: event.Unusable, Detail: fmt.Sprintf("no line of %s is from %s; give the file that its stderr goes to", f.LogFile, f.Syncer.Name)}
	}
	return nil
}

// isCurrent reports whether the open file is still the one at the path.
func (f *fileLog) isCurrent() bool {
	open, openErr := f.file.Stat()
	named, namedErr := os.Stat(f.LogFile)
	return openErr == nil && namedErr == nil && os.SameFile(open, named)
}

func (f *fileLog) readNew() error {
	info, err := f.file.Stat()
	if err != nil {
		return err
	}
	if !bytes.Equal(f.bytesBefore(f.offset), f.mark) {
		f.offset, f.partial = 0, nil
	}
	if info.Size()-f.offset > mostBytes {
		f.offset, f.partial = info.Size()-mostBytes, nil // the line that this cuts is in no format, and is skipped
	}
	in := bufio.NewReaderSize(io.NewSectionReader(f.file, f.offset, info.Size()-f.offset), 64<<10)
	for err == nil || errors.Is(err, bufio.ErrBufferFull) {
		var piece []byte
		piece, err = in.ReadSlice('\n')
		f.offset += int64(len(piece))
		f.partial = append(f.partial, piece[:min(len(piece), longestLine-len(f.partial))]...)
		// A saved log may lack its last newline. Each line that tells of an error ends with its fields.
		if err == nil || errors.Is(err, io.EOF) && bytes.HasSuffix(f.partial, []byte(`"}`)) {
			f.take(string(f.partial))
			f.partial = f.partial[:0]
		}
	}
	f.mark = f.bytesBefore(f.offset)
	if errors.Is(err, io.EOF) {
		f.sawText = f.sawText || len(f.partial) == longestLine
		return nil
	}
	return err
}

// bytesBefore returns the last few bytes before an offset. They are fewer if the file has shrunk.
func (f *fileLog) bytesBefore(offset int64) []byte {
	mark := make([]byte, min(offset, markBytes))
	n, _ := f.file.ReadAt(mark, offset-int64(len(mark))) // n tells enough
	return mark[:n]
}

func (f *fileLog) take(text string) {
	if strings.IndexByte(text, ansi.ESC) >= 0 {
		text = ansi.Strip(text)
	}
	text = strings.TrimRight(strings.TrimPrefix(text, "\ufeff"), "\r\n")
	if strings.TrimSpace(text) == "" {
		return
	}
	f.sawText = true
	inner, whole := f.unwrapper.Line(text)
	if !whole {
		return
	}
	line, ok := f.Syncer.Process.ParseLine(inner)
	if ok && line.At.IsZero() { // the time of a console line looks like the first column of an export
		line, ok = f.Syncer.Process.ParseLine(text)
	}
	f.sawOwn = f.sawOwn || ok && line.Own
	if line.Started && !line.At.IsZero() && line.At.Before(f.Clock.Now()) {
		f.Sink(line.At.Truncate(time.Microsecond), event.AgentStarted{})
	}
	if line.Failure != nil && !line.At.IsZero() {
		f.emitError(line.At, 0, *line.Failure)
	}
}
