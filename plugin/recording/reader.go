package recording

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/tidwall/gjson"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/exposition"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/lines"
)

var errRecordTooLarge = fmt.Errorf("a record is larger than the limit of %d MiB; record fewer views, or narrow them with -n", LargestRecord>>20)

// Magic is how a compressed recording starts.
const Magic = "\x28\xb5\x2f\xfd"

// Decompress returns the lines of a recording that starts with Magic.
func Decompress(in io.Reader) io.ReadCloser {
	decoder, _ := zstd.NewReader(in, zstd.WithDecoderMaxWindow(16*window), zstd.WithDecoderLowmem(false)) // the options are valid
	return decoder.IOReadCloser()
}

// Reader reads the lines of a recording.
type Reader struct {
	// Name is what notes call the recording.
	Name string
	// Keep selects the metric families to parse. Nil keeps all.
	Keep func(family string) bool

	at    int64
	text  []byte
	ended bool
}

// Read emits each event. A recording that was cut short is read up to the cut, and a note says so.
func (r Reader) Read(ctx context.Context, in io.Reader, sink event.Sink) error {
	records := lines.Scan(in, lines.Options{Longest: LargestRecord, KeepLast: true})
	if !records.Scan() || !bytes.HasPrefix(records.Bytes(), []byte(Signature)) {
		return errors.New("it is no recording, or was cut before its first line; record it again")
	}
	if found := gjson.GetBytes(records.Bytes(), "version").Int(); found != version {
		return fmt.Errorf("it has format version %d, and this release reads %d; upgrade the plugin", found, version)
	}
	number := 1
	for ctx.Err() == nil && records.Scan() {
		number++
		e, err := r.decode(records.Text())
		if err != nil {
			if errors.Is(err, exposition.ErrTooLarge) || records.Scan() {
				return fmt.Errorf("record %d is damaged: %w; copy the file again", number, err)
			}
			break // the cut fell inside the last record
		}
		if e != nil {
			_, r.ended = e.(event.End)
			sink(time.UnixMicro(r.at), e)
		}
	}
	if errors.Is(records.Err(), bufio.ErrTooLong) {
		return errRecordTooLarge
	}
	if ctx.Err() == nil && (!r.ended || records.Err() != nil) {
		r.noteCut(sink)
	}
	return nil
}

func (r *Reader) noteCut(sink event.Sink) {
	at, when := time.Time{}, "before its first event"
	if r.at != 0 {
		at = time.UnixMicro(r.at)
		when = "at " + event.TimeOfDay(at)
	}
	sink(at, event.Note{Area: event.AreaAll, Key: "cut " + r.Name, Gap: true, Text: fmt.Sprintf("%s was cut short or damaged %s, and is read up to there", r.Name, when)})
	sink(at, event.End{})
}

// The times that a record may have: the years 1970 to 2199, in microseconds.
const latest = 7258118400e6

// decode returns a record's event, or nil if it is only a part of one.
func (r *Reader) decode(line string) (event.Event, error) {
	var f [11]gjson.Result
	n := 0
	gjson.Parse(line).ForEach(func(_, value gjson.Result) bool {
		f[n] = value
		n++
		return n < len(f)
	})
	at := r.at + f[0].Int()
	if n < 3 || f[0].Type != gjson.Number || at < 0 || at > latest || !strings.HasSuffix(strings.TrimSpace(line), "]") {
		return nil, errors.New("it is not [time, kind, …]")
	}
	r.at = at
	switch name := f[1].Str; {
	case name == kindStarted && n == 11:
		return event.Started{
			ID: f[2].Uint(), Op: event.Op(f[3].Str), Name: f[8].Str, Copy: f[9].Str, Inexact: f[10].Bool(),
			Scope: event.Scope{Source: event.Source(f[4].Str), Service: f[5].Str, Resource: f[6].Str, Cluster: f[7].Str},
		}, nil
	case name == kindEnded && n == 6:
		return event.Ended{ID: f[2].Uint(), Outcome: event.Outcome(f[3].Str), Copy: f[4].Str, Wait: time.Duration(f[5].Int()) * time.Microsecond}, nil
	case name == kindText:
		if r.text = append(r.text, f[2].Str...); len(r.text) > exposition.Largest {
			return nil, exposition.ErrTooLarge
		}
		return nil, nil //nolint:nilnil // as documented
	default:
		return r.decodeObject(name, f[2].Raw)
	}
}

func (r *Reader) decodeObject(name, object string) (event.Event, error) {
	i := slices.IndexFunc(kinds, func(k kind) bool { return k.name == name })
	if i < 0 {
		return nil, fmt.Errorf("its kind %.40q is unknown or incomplete", name)
	}
	e, err := kinds[i].decode(object)
	if scrape, ok := e.(event.Scrape); ok && err == nil && len(r.text) > 0 {
		scrape.Families, err = exposition.Parse(r.text, exposition.Options{Keep: r.Keep})
		r.text = r.text[:0]
		return scrape, err
	}
	return e, err
}
