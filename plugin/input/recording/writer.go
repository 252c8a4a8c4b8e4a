package recording

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/klauspost/compress/zstd"
	"github.com/prometheus/common/expfmt"

	"github.com/kcp-metrics/kubectl-kcp-metrics/format"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
)

// textPiece is about how much of a scrape goes into one record.
const textPiece = 1 << 20

// Writer saves events. It is not safe for concurrent use.
type Writer struct {
	out    *zstd.Encoder
	failed func(error)
	err    error
	last   int64
	line   []byte
}

// NewWriter starts a recording. failed is told of the first error, after which nothing more is written.
func NewWriter(out io.Writer, failed func(error)) *Writer {
	w := &Writer{failed: failed}
	w.out, _ = zstd.NewWriter(out, zstd.WithWindowSize(window), zstd.WithLowerEncoderMem(true)) // the options are valid
	_, err := fmt.Fprintf(w.out, "%s,\"version\":%d,\"stages\":true}\n", Signature, version)
	w.check(cmp.Or(err, w.out.Flush()))
	return w
}

// Write is an event.Sink. Each tick makes all before it readable, even if the process is killed.
func (w *Writer) Write(at time.Time, e event.Event) {
	if w.err != nil {
		return
	}
	switch e := e.(type) {
	case event.Started:
		w.begin(at, kindStarted)
		w.line = strconv.AppendUint(append(w.line, ','), e.ID, 10)
		w.strings(string(e.Op), string(e.Source), e.Service, e.Resource, e.Cluster, e.Name, e.Copy)
		w.line = strconv.AppendBool(append(w.line, ','), e.LowerBound)
		w.extras(extras{More: e.More, PickedUp: e.PickedUp, Provider: e.Provider})
		w.finish()
	case event.Ended:
		w.begin(at, kindEnded)
		w.line = strconv.AppendUint(append(w.line, ','), e.ID, 10)
		w.strings(string(e.Outcome), e.Copy)
		w.durations(e.Wait)
		rare := extras{Reason: e.Reason, AtLeast: e.AtLeast.Microseconds(), AtMost: e.AtMost.Microseconds()}
		w.extras(rare)
		if e.Stages != (event.StageTimes{}) {
			if rare == (extras{}) {
				w.line = append(w.line, ","+noExtras...)
			}
			w.durations(e.Stages.Copy, e.Stages.Provider, e.Stages.Total)
		}
		w.finish()
	case event.Staged:
		w.begin(at, kindStaged)
		w.line = strconv.AppendUint(append(w.line, ','), e.ID, 10)
		w.strings(e.Stage.String(), string(e.Source), e.Service, e.Resource, e.Cluster)
		w.durations(e.Took)
		w.line = strconv.AppendBool(append(w.line, ','), e.Untimed)
		w.finish()
	case event.Requests:
		w.requests(at, e)
	case event.Scrape:
		w.text(at, e)
		w.object(at, e)
	case event.Tick:
		w.object(at, e)
		w.check(w.out.Flush())
	default:
		w.object(at, e)
	}
}

// Close ends the recording, and returns the first error that it met.
func (w *Writer) Close() error {
	w.check(w.out.Close())
	return w.err
}

func (w *Writer) text(at time.Time, scrape event.Scrape) {
	var text bytes.Buffer
	for _, family := range scrape.Families {
		before := text.Len()
		if _, err := expfmt.MetricFamilyToText(&text, family); err != nil {
			text.Truncate(before) // a type that only OpenMetrics has, and that no view reads
		}
	}
	for rest := text.Bytes(); len(rest) > 0; {
		end := min(textPiece, len(rest)-1)
		end += bytes.IndexByte(rest[end:], '\n') + 1
		w.begin(at, kindText)
		w.strings(string(rest[:end]))
		w.finish()
		rest = rest[end:]
	}
}

func (w *Writer) object(at time.Time, e event.Event) {
	of := reflect.TypeOf(e)
	object, err := json.Marshal(e, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	w.check(err)
	w.begin(at, kinds[slices.IndexFunc(kinds, func(k kind) bool { return k.of == of })].name)
	w.line = append(append(w.line, ','), object...)
	w.finish()
}

func (w *Writer) extras(x extras) {
	if x != (extras{}) {
		object, err := json.Marshal(x)
		w.check(err)
		w.line = append(append(w.line, ','), object...)
	}
}

func (w *Writer) begin(at time.Time, kind string) {
	w.line = strconv.AppendInt(append(w.line[:0], '['), at.UnixMicro()-w.last, 10)
	w.last = at.UnixMicro()
	w.strings(kind)
}

func (w *Writer) strings(values ...string) {
	for _, value := range values {
		w.line = format.AppendQuoted(append(w.line, ','), value)
	}
}

func (w *Writer) durations(values ...time.Duration) {
	for _, value := range values {
		w.line = strconv.AppendInt(append(w.line, ','), value.Microseconds(), 10)
	}
}

func (w *Writer) finish() {
	w.line = append(w.line, "]\n"...)
	if len(w.line) >= LargestRecord {
		w.check(errRecordTooLarge)
	}
	if w.err == nil {
		_, err := w.out.Write(w.line)
		w.check(err)
	}
}

func (w *Writer) check(err error) {
	if err != nil && w.err == nil {
		w.err = err
		w.failed(err)
	}
}
