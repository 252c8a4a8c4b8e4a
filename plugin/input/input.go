// Package input opens what --from names: recordings, saved /metrics, syncer logs and audit logs.
package input

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/input/audit"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/input/recording"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/syncer/synclog"
)

// Stdin is the path that means standard input.
const Stdin = "-"

// Kind is what a file holds. Files are read in this order, unless a syncer log is on a pipe.
type Kind int

// The kinds of file.
const (
	Recording Kind = iota
	Metrics
	Log
	Audit
)

// File is an open input, decompressed.
type File struct {
	io.Reader
	// Path is as the user gave it, and Name is what tables call it.
	Path, Name string
	Kind       Kind
	// HasRequests says that it is an audit log, or a recording of one.
	HasRequests bool
	// EndsAtLastLine keeps time from passing while an audit log on a pipe is silent, so that it reads as the same file would.
	EndsAtLastLine bool

	// info is nil for standard input.
	info fs.FileInfo
	// size is that on disk, or 0.
	size    int64
	closers []io.Closer
}

// Open opens a path, and reads just far enough to tell what it holds.
func Open(path string, stdin io.Reader) (*File, error) {
	if path == Stdin {
		return From("stdin", stdin)
	}
	file, err := os.Open(path) //nolint:gosec // the user names it
	if err != nil {
		return nil, unreadable(path, err)
	}
	f, err := From(path, file)
	if err != nil {
		file.Close()
		return nil, err
	}
	if info, err := file.Stat(); err == nil {
		f.info, f.size = info, info.Size()
	}
	f.closers = append(f.closers, file)
	return f, nil
}

// From is Open for any reader.
func From(path string, in io.Reader) (*File, error) {
	f := &File{Path: path, Name: filepath.Base(path)}
	buffered := bufio.NewReaderSize(in, 64<<10)
	if startsWith(buffered, "\x1f\x8b") {
		unzipped, err := gzip.NewReader(buffered)
		if err != nil {
			return nil, unreadable(path, err)
		}
		buffered = bufio.NewReaderSize(unzipped, 64<<10)
	}
	if startsWith(buffered, recording.Magic) {
		lines := recording.Decompress(buffered)
		f.closers = append(f.closers, lines)
		buffered = bufio.NewReaderSize(lines, 64<<10)
	}
	if first, _ := buffered.Peek(1); len(first) > 0 && first[0] >= utf8.RuneSelf { // only then, as it reads 4 KiB at a time
		buffered = bufio.NewReaderSize(transform.NewReader(buffered, unicode.BOMOverride(transform.Nop)), 64<<10)
	}
	head, err := f.sniff(buffered)
	if err != nil {
		return nil, unreadable(path, err)
	}
	f.Reader = io.MultiReader(bytes.NewReader(head), buffered)
	return f, nil
}

// MayFollow reports whether it is a pipe or the like, whose writer may never end.
func (f *File) MayFollow() bool { return f.size == 0 }

// IsSameAs reports whether it was opened from that file on disk.
func (f *File) IsSameAs(other fs.FileInfo) bool { return os.SameFile(f.info, other) }

// Close releases the file.
func (f *File) Close() {
	for _, closer := range f.closers {
		closer.Close()
	}
}

func startsWith(in *bufio.Reader, magic string) bool {
	head, _ := in.Peek(len(magic)) // a short file does not
	return string(head) == magic
}

var metricsLine = regexp.MustCompile(`^(# (HELP|TYPE) |[a-zA-Z_:][\w:]*(\{.*\})? [-+\d.eE]+\s*$)`)

// sniff sets the file's kind by the first line that tells it, and returns what it has read.
// What no early line tells is left to the metrics parser, whose errors name the line.
func (f *File) sniff(text *bufio.Reader) (head []byte, err error) {
	logs := synclog.NewDetector()
	for f.Kind = Metrics; len(head) < synclog.LongestLine; {
		piece, err := text.ReadSlice('\n')
		head = append(head, piece...)
		switch line := ansi.Strip(string(piece)); {
		case err != nil && strings.Count(line, "\r") > 1:
			return nil, errors.New(`its lines end in CR alone, which tr '\r' '\n' mends`)
		case strings.HasPrefix(line, recording.Signature):
			first, _ := text.ReadSlice('\n') // the recording's reader tells what is wrong with it
			f.Kind, f.HasRequests = Recording, recording.IsOfAuditLog(first)
			return append(head, first...), nil
		case f.Kind == Metrics && metricsLine.MatchString(line):
			return head, nil
		case audit.Mentions(line):
			f.Kind, f.HasRequests = Audit, true
			return head, nil
		case synclog.MentionsSyncTarget(line): // the log's reader says so if it cannot read this form
			f.Kind = Log
			return head, nil
		case f.Kind == Metrics && logs.IsLog(line): // but whose? kcp may write its audit log between its own lines
			f.Kind = Log
		case errors.Is(err, io.EOF), f.Kind == Log && errors.Is(err, io.ErrUnexpectedEOF):
			return head, nil
		case err != nil && !errors.Is(err, bufio.ErrBufferFull):
			return nil, err
		}
	}
	return head, nil
}

func unreadable(path string, err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("%s was cut short before its first line; save it again", path)
	}
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		err = inner.Err
	}
	return fmt.Errorf("cannot read %s: %w; give a recording, saved /metrics, a syncer log or an audit log", path, err)
}
