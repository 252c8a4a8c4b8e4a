// Package exposition reads /metrics as servers send it and as people save it.
//
// expfmt does all the parsing. This package cuts the text into families first, so that
// unwanted ones are skipped and the rest are parsed on every core.
package exposition

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

// Options say how to parse.
type Options struct {
	// Keep selects families by name. Nil keeps all.
	Keep func(name string) bool
	// Infer gives families without a TYPE line the type that their names tell.
	Infer bool
}

func (o Options) keeps(name string) bool { return o.Keep == nil || o.Keep(name) }

// Parse returns the families of a scrape, in its order. Series may share a label pair, value or bucket, so replace those rather than change them.
func Parse(text []byte, options Options) ([]*dto.MetricFamily, error) {
	parts, err := Map(text, options, compact)
	var families []*dto.MetricFamily
	for _, part := range parts {
		if last := len(families) - 1; last >= 0 && families[last].GetName() == part.GetName() {
			families[last].Metric = append(families[last].Metric, part.Metric...)
		} else {
			families = append(families, part)
		}
	}
	return families, err
}

// Map converts each family as soon as it is parsed, concurrently, so that they are never all in memory.
// A large family comes in several parts, one after the other.
func Map[T any](text []byte, options Options, convert func(*dto.MetricFamily) T) ([]T, error) {
	text, err := clean(text)
	if err != nil {
		return nil, err
	}
	if isOpenMetrics(text) {
		return mapOpenMetrics(text, options, convert)
	}
	chunks, err := split(text)
	if err != nil {
		return nil, err
	}
	if options.Infer {
		chunks = inferTypes(text, chunks)
	}
	chunks = slices.DeleteFunc(chunks, func(c *chunk) bool { return !options.keeps(c.name) })
	var pieces []*chunk
	for _, c := range chunks {
		pieces = append(pieces, c.pieces(text)...)
	}
	results, err := mapChunks(text, pieces, convert)
	if errors.Is(err, errTorn) {
		return mapChunks(text, chunks, convert)
	}
	return results, err
}

func mapChunks[T any](text []byte, chunks []*chunk, convert func(*dto.MetricFamily) T) ([]T, error) {
	results, errs := make([][]T, len(chunks)), make([]error, len(chunks))
	var next atomic.Int64
	var workers sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), len(chunks)) {
		workers.Go(func() {
			parser := expfmt.NewTextParser(model.UTF8Validation)
			for i := next.Add(1) - 1; i < int64(len(chunks)); i = next.Add(1) - 1 {
				var family *dto.MetricFamily
				family, errs[i] = chunks[i].parse(&parser, text)
				if family != nil {
					results[i] = []T{convert(family)}
				}
			}
		})
	}
	workers.Wait()
	return slices.Concat(results...), cmp.Or(errs...)
}

// parse returns the chunk's family, or nil if it has no samples.
func (c *chunk) parse(parser *expfmt.TextParser, text []byte) (*dto.MetricFamily, error) {
	if family := c.parseHistogram(parser, text); family != nil {
		return family, nil
	}
	parts := []io.Reader{bytes.NewReader(c.inferred)}
	for _, s := range c.spans {
		parts = append(parts, bytes.NewReader(text[s.from:s.to]))
	}
	families, err := parser.TextToMetricFamilies(io.MultiReader(parts...))
	if failure, ok := errors.AsType[expfmt.ParseError](err); ok {
		return nil, lineError(c.lineInText(text, failure.Line), failure.Msg)
	} else if err != nil {
		return nil, err
	}
	for _, family := range families {
		if c.isPiece && slices.ContainsFunc(family.Metric, isTorn) {
			return nil, errTorn
		}
		return family, nil
	}
	return nil, nil //nolint:nilnil // a family without samples is no error
}

func lineError(line int, message string) error {
	return fmt.Errorf("line %d cannot be read as metrics: %.200s; mend or delete that line", line, message)
}

// lineInText turns a line number within the chunk into one within the whole text.
func (c *chunk) lineInText(text []byte, line int) int {
	line -= countLines(c.inferred)
	for _, s := range c.spans {
		n := countLines(text[s.from:s.to])
		if line <= n {
			return countLines(text[:s.from]) + line
		}
		line -= n
	}
	return countLines(text)
}

func countLines(text []byte) int { return bytes.Count(text, []byte("\n")) }
