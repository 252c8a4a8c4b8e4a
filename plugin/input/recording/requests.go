package recording

import (
	"errors"
	"strconv"
	"time"
	"unique"

	"github.com/tidwall/gjson"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
)

// kindRequests has one array of requests, each of which is an array.
const kindRequests = "requests"

// IsOfAuditLog reports whether a recording was made of an audit log, by its first record.
func IsOfAuditLog(record []byte) bool { return gjson.GetBytes(record, "1").Str == kindRequests }

func (w *Writer) requests(at time.Time, requests event.Requests) {
	w.begin(at, kindRequests)
	w.line = append(w.line, ",["...)
	for i, r := range requests {
		if i > 0 {
			w.line = append(w.line, ',')
		}
		w.line = strconv.AppendInt(append(w.line, '['), r.At.UnixMicro()-at.UnixMicro(), 10)
		at = r.At
		w.strings(r.Cluster, string(r.Origin), r.User, r.Agent, r.Verb, r.Resource)
		w.line = strconv.AppendInt(append(w.line, ','), int64(r.Code), 10)
		if r.Timed {
			w.durations(r.Latency)
		} else {
			w.line = append(w.line, ",null"...)
		}
		w.line = append(w.line, ']')
	}
	w.line = append(w.line, ']')
	w.finish()
}

// requestsOf decodes the requests of a record. at is its time, in microseconds.
func requestsOf(at int64, array gjson.Result) (requests event.Requests, err error) {
	// A copy, so that a receiver that keeps a name does not keep the whole record.
	name := func(value gjson.Result) string { return unique.Make(value.Str).Value() }
	array.ForEach(func(_, request gjson.Result) bool {
		var f [9]gjson.Result
		n := members(request, f[:])
		at += f[0].Int()
		if n < len(f) || at < 0 || at > latest || durationOf(f[8]) < 0 {
			err = errors.New("a request is incomplete or out of range")
			return false
		}
		requests = append(requests, event.Request{
			At: time.UnixMicro(at), Cluster: name(f[1]), Origin: event.Origin(name(f[2])), User: name(f[3]), Agent: name(f[4]), Verb: name(f[5]), Resource: name(f[6]),
			Code: int(f[7].Int()), Latency: durationOf(f[8]), Timed: f[8].Type == gjson.Number,
		})
		return true
	})
	return requests, err
}
