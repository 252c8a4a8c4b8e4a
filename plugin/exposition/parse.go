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

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"golang.org/x/sync/errgroup"
)

// Largest is the most bytes that a scrape may have, after decompression.
const Largest = 256 << 20

// Read returns all of a scrape, or refuses one past the limit.
func Read(in io.Reader) ([]byte, error) {
	text, err := io.ReadAll(io.LimitReader(in, Largest))
	if len(text) == Largest {
		return nil, ErrTooLarge
	}
	return text, err
}

// ErrTooLarge is the refusal of a scrape past the limit.
var ErrTooLarge = fmt.Errorf("the scrape is larger than the limit of %d MiB; save it, and select the families you need with grep", Largest>>20)

// Options say how to parse.
type Options struct {
	// Keep selects families by name. Nil keeps all.
	Keep func(name string) bool
	// Infer gives families without a TYPE line the type that their names tell.
	Infer bool
}

func (o Options) keeps(name string) bool { return o.Keep == nil || o.Keep(name) }

// Parse returns the families of a scrape, in its order.
func Parse(text []byte, options Options) ([]*dto.MetricFamily, error) {
	return Map(text, options, func(f *dto.MetricFamily) *dto.MetricFamily { return f })
}

// Map converts each family as soon as it is parsed, concurrently, so that they are never all in memory.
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

	results, errs := make([][]T, len(chunks)), make([]error, len(chunks))
	order := make([]int, len(chunks))
	for i := range order {
		order[i] = i
	}
	// The largest go first, so that no core is left to finish one alone.
	slices.SortFunc(order, func(a, b int) int { return cmp.Compare(chunks[b].size, chunks[a].size) })
	var workers errgroup.Group
	workers.SetLimit(runtime.GOMAXPROCS(0))
	for _, i := range order {
		workers.Go(func() error {
			var family *dto.MetricFamily
			if family, errs[i] = chunks[i].parse(text); family != nil {
				results[i] = []T{convert(family)}
			}
			return nil
		})
	}
	_ = workers.Wait() // each error is kept in its place, so that the first in the text is the one reported
	return slices.Concat(results...), cmp.Or(errs...)
}

// parse returns the chunk's family, or nil if it has no samples.
func (c *chunk) parse(text []byte) (*dto.MetricFamily, error) {
	parts := []io.Reader{bytes.NewReader(c.inferred)}
	for _, s := range c.spans {
		parts = append(parts, bytes.NewReader(text[s.from:s.to]))
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(io.MultiReader(parts...))
	if failure, ok := errors.AsType[expfmt.ParseError](err); ok {
		return nil, lineError(c.lineInText(text, failure.Line), failure.Msg)
	} else if err != nil {
		return nil, err
	}
	for _, family := range families {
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
