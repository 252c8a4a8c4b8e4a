package exposition

import (
	"bytes"
	"errors"

	dto "github.com/prometheus/client_model/go"
)

// pieceSize is about how much of a family is parsed at once. Small pieces keep every core busy, and the heap small.
const pieceSize = 128 << 10

// errTorn says that a series' lines lay in two pieces, so the family must be parsed whole.
var errTorn = errors.New("a series was torn")

// pieces cuts a large family after whole series. Each piece starts with the family's HELP and TYPE.
func (c *chunk) pieces(text []byte) []*chunk {
	isInferredHistogram := bytes.HasSuffix(c.inferred, []byte(" histogram\n"))
	if c.size < 2*pieceSize || len(c.spans) > 1 || isInferredHistogram {
		return []*chunk{c}
	}
	head, end := span{c.spans[0].from, c.spans[0].from}, c.spans[0].to
	for head.to < end && text[head.to] == '#' {
		head.to += bytes.IndexByte(text[head.to:], '\n') + 1
	}
	if bytes.Contains(text[head.to:end], []byte("\n#")) {
		return []*chunk{c}
	}
	lastLine := []byte("\n")
	if c.hasParts() {
		lastLine = []byte("\n" + c.name + "_count")
	}
	var pieces []*chunk
	for from := head.to; from < end; {
		to := min(from+pieceSize, end)
		if i := bytes.Index(text[to:end-min(1, end-to)], lastLine); i < 0 {
			to = end
		} else {
			to += i + 1
			to += bytes.IndexByte(text[to:], '\n') + 1
		}
		pieces, from = append(pieces, &chunk{name: c.name, kind: c.kind, inferred: c.inferred, spans: []span{head, {from, to}}, isPiece: true}), to
	}
	return pieces
}

// isTorn reports whether a histogram or summary lacks its count, which is then in another piece.
func isTorn(m *dto.Metric) bool {
	if h := m.Histogram; h != nil {
		return h.SampleCount == nil && h.SampleCountFloat == nil
	}
	return m.Summary != nil && m.Summary.SampleCount == nil
}
