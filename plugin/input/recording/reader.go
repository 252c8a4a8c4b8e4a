package recording

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/klauspost/compress/zstd"
	"github.com/tidwall/gjson"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/scrape/exposition"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source/lines"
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

	version int64
	// skipped counts the records of each kind that this release does not know.
	skipped map[string]int
	at      int64
	text    []byte
	ended   bool
}

// Read emits each event. A recording that was cut short is read up to the cut, and a note says so.
func (r Reader) Read(ctx context.Context, in io.Reader, sink event.Sink) error {
	records := lines.Scan(in, lines.Options{Longest: LargestRecord, KeepLast: true})
	if !records.Scan() || !bytes.HasPrefix(records.Bytes(), []byte(Signature)) {
		return errors.New("it is no recording, or was cut before its first line; record it again")
	}
	r.version, r.skipped = gjson.GetBytes(records.Bytes(), "version").Int(), map[string]int{}
	switch r.version {
	case 1:
		sink(time.Time{}, event.ChangesOnly{})
	case version:
	default:
		return fmt.Errorf("it has format version %d, and this release reads up to %d; upgrade the plugin", r.version, version)
	}
	if !gjson.GetBytes(records.Bytes(), "stages").Bool() {
		sink(time.Time{}, event.WithoutStages{})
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
	r.noteSkipped(sink)
	if ctx.Err() == nil && (!r.ended || records.Err() != nil) {
		r.noteCut(sink)
	}
	return nil
}

// mostSkippedKinds bounds the unknown kinds that are told apart.
const mostSkippedKinds = 8

func (r *Reader) noteSkipped(sink event.Sink) {
	var counts []string
	for _, kind := range slices.Sorted(maps.Keys(r.skipped)) {
		counts = append(counts, fmt.Sprintf("%d of %.40q", r.skipped[kind], kind))
	}
	if counts != nil {
		sink(time.Time{}, event.Note{Area: event.AreaAll, Key: "skipped " + r.Name, Text: fmt.Sprintf(
			"%s has records of kinds that this release does not know, and skips: %s; upgrade the plugin to see them", r.Name, strings.Join(counts, ", "))})
	}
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
	var f [12]gjson.Result
	n := members(gjson.Parse(line), f[:])
	at := r.at + f[0].Int()
	if n < 3 || f[0].Type != gjson.Number || at < 0 || at > latest || !strings.HasSuffix(strings.TrimSpace(line), "]") {
		return nil, errors.New("it is not [time, kind, …]")
	}
	r.at = at
	switch name := f[1].Str; {
	case name == kindStarted && n < 11, name == kindEnded && n < 6, name == kindStaged && n < 10:
		return nil, errors.New("it is incomplete")
	case name == kindStarted:
		x, err := extrasOf(f[11])
		scope := scopeOf(f[4:8])
		scope.Provider = x.Provider
		return event.Started{
			ID: f[2].Uint(), Op: event.Op(f[3].Str), Name: f[8].Str, Copy: f[9].Str, LowerBound: f[10].Bool(), More: x.More, PickedUp: x.PickedUp,
			Scope: scope,
		}, err
	case name == kindEnded:
		x, err := extrasOf(f[6])
		e := event.Ended{
			ID: f[2].Uint(), Outcome: event.Outcome(f[3].Str), Copy: f[4].Str, Wait: durationOf(f[5]),
			Stages: event.StageTimes{Copy: durationOf(f[7]), Provider: durationOf(f[8]), Total: durationOf(f[9])},
			Reason: x.Reason, AtLeast: time.Duration(x.AtLeast) * time.Microsecond, AtMost: time.Duration(x.AtMost) * time.Microsecond,
		}
		if r.version == 1 && e.Outcome == event.Untimed { // it did not tell those that count from those that were no change
			e.Outcome = event.Withdrawn
		}
		return e, err
	case name == kindStaged:
		stage, known := event.StageNamed(f[3].Str)
		if !known {
			return nil, nil //nolint:nilnil // a stage of a later release
		}
		return event.Staged{ID: f[2].Uint(), Stage: stage, Scope: scopeOf(f[4:8]), Took: durationOf(f[8]), Untimed: f[9].Bool()}, nil
	case name == kindRequests:
		return requestsOf(at, f[2])
	case name == kindText:
		r.text = append(r.text, f[2].Str...)
		if len(r.text) > exposition.Largest {
			return nil, exposition.ErrTooLarge
		}
		return nil, nil //nolint:nilnil // as documented
	default:
		return r.decodeObject(name, f[2].Raw)
	}
}

// members fills f with the first members of an array, and returns their number.
func members(array gjson.Result, f []gjson.Result) (n int) {
	array.ForEach(func(_, value gjson.Result) bool {
		f[n] = value
		n++
		return n < len(f)
	})
	return n
}

func scopeOf(f []gjson.Result) event.Scope {
	return event.Scope{Source: event.LatencySource(f[0].Str), Service: f[1].Str, Resource: f[2].Str, Cluster: f[3].Str}
}

func durationOf(microseconds gjson.Result) time.Duration {
	return time.Duration(microseconds.Int()) * time.Microsecond
}

// mostFolded is the most changes that one record may stand for.
const mostFolded = 1 << 31

func extrasOf(object gjson.Result) (x extras, err error) {
	if object.Exists() && object.Raw != noExtras {
		err = json.Unmarshal([]byte(object.Raw), &x)
	}
	if x.More < 0 || x.More >= mostFolded {
		err = errors.New("its count is out of range")
	}
	return x, err
}

func (r *Reader) decodeObject(name, object string) (event.Event, error) {
	i := slices.IndexFunc(kinds, func(k kind) bool { return k.name == name })
	if i < 0 {
		if r.skipped[name] > 0 || len(r.skipped) < mostSkippedKinds {
			r.skipped[strings.Clone(name)]++
		}
		return nil, nil //nolint:nilnil // no event
	}
	e, err := kinds[i].decode(object)
	if scrape, ok := e.(event.Scrape); ok && err == nil && len(r.text) > 0 {
		scrape.Families, err = exposition.Parse(r.text, exposition.Options{Keep: r.Keep})
		r.text = r.text[:0]
		return scrape, err
	}
	return e, err
}
