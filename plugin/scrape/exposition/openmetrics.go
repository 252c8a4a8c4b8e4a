package exposition

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
)

func isOpenMetrics(text []byte) bool {
	text = bytes.TrimRight(text, "\n")
	return bytes.HasSuffix(text, []byte("\n# EOF")) || string(text) == "# EOF"
}

var (
	emptyMetadata = regexp.MustCompile(`^# (UNIT|HELP) \S+ ?\n`)
	gaugeLike     = regexp.MustCompile(`(?m)^# TYPE (\S+) (info|stateset)$`)
)

// asGauges declares info and stateset families as the gauges that Prometheus stores, as expfmt has no such types.
func asGauges(text []byte) []byte {
	var pairs []string
	for _, match := range gaugeLike.FindAllSubmatch(text, -1) {
		name, gauge := string(match[1]), string(match[1])
		if string(match[2]) == "info" {
			gauge += "_info"
		}
		pairs = append(pairs, string(match[0]), "# TYPE "+gauge+" gauge", "# HELP "+name+" ", "# HELP "+gauge+" ")
	}
	if pairs == nil {
		return text
	}
	return []byte(strings.NewReplacer(pairs...).Replace(string(text)))
}

func mapOpenMetrics[T any](text []byte, options Options, convert func(*dto.MetricFamily) T) ([]T, error) {
	// OpenMetrics forbids blank lines, so they go, and numbers holds where the others were.
	var numbers []int
	text = asGauges(text)
	kept, number := text[:0], 0
	for line := range bytes.Lines(text) {
		number++
		if len(line) == 1 || line[0] == '#' && emptyMetadata.Match(line) {
			continue
		}
		if bytes.HasSuffix(kept, []byte("\n# EOF\n")) {
			return nil, fmt.Errorf("line %d comes after # EOF, so this holds two scrapes or more; save each in a file of its own", number)
		}
		kept, numbers = append(kept, line...), append(numbers, number)
	}
	decoder := expfmt.NewDecoder(bytes.NewReader(kept), expfmt.OpenMetricsType+"; version=1.0.0; charset=utf-8; escaping=allow-utf-8")
	var results []T
	for {
		family := &dto.MetricFamily{}
		err := decoder.Decode(family)
		if failure, ok := errors.AsType[expfmt.ParseError](err); ok && failure.Line > 0 {
			return nil, lineError(numbers[min(failure.Line, len(numbers))-1], failure.Msg)
		}
		switch {
		case errors.Is(err, io.EOF):
			return results, nil
		case err != nil:
			return nil, fmt.Errorf("not readable as OpenMetrics: %w; save it as Prometheus text", err)
		case len(family.Metric) > 0 && options.keeps(family.GetName()):
			results = append(results, convert(family))
		}
	}
}
