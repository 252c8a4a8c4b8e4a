package exposition

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/cespare/xxhash/v2"
)

// chunk is the lines of one family.
type chunk struct {
	name  string
	spans []span
	size  int
	// kind is the word in the TYPE line, and inferred is a TYPE line for a family that has none.
	kind             string
	inferred         []byte
	hasHelp, isPiece bool
	// seen holds the series of a family without a TYPE line, which would otherwise not show that it repeats.
	seen map[uint64]bool
}

type span struct{ from, to int }

func (c *chunk) add(from, to int) {
	if n := len(c.spans); n > 0 && c.spans[n-1].to == from {
		c.spans[n-1].to = to
	} else {
		c.spans = append(c.spans, span{from, to})
	}
	c.size += to - from
}

func (c *chunk) hasParts() bool {
	return c.kind == "histogram" || c.kind == "summary" || c.kind == "gaugehistogram" || c.kind == "gauge_histogram"
}

// owns reports whether a sample's name is one of the family's.
func (c *chunk) owns(name []byte) bool {
	if len(name) < len(c.name) || string(name[:len(c.name)]) != c.name {
		return false
	}
	suffix := name[len(c.name):]
	return len(suffix) == 0 || c.hasParts() &&
		(string(suffix) == "_sum" || string(suffix) == "_count" || string(suffix) == "_bucket" && c.kind != "summary")
}

type splitter struct {
	chunks  []*chunk
	byName  map[string]*chunk
	current *chunk
}

// split gathers the lines of each family. It looks at names only.
func split(text []byte) ([]*chunk, error) {
	s := splitter{byName: map[string]*chunk{}, current: &chunk{name: "\n"}}
	at, number, parser := 0, 0, expfmt.NewTextParser(model.UTF8Validation)
	for line := range bytes.Lines(text) {
		number++
		content := bytes.TrimLeft(line, " \t")
		repeats := false
		switch content[0] {
		case '\n':
		case '#':
			repeats = s.comment(content)
		default:
			name := sampleName(content)
			if len(name) == 0 || content[len(name)] == '\n' {
				return nil, lineError(number, fmt.Sprintf("%.60q has no name and value", bytes.TrimSpace(content)))
			}
			repeats = s.sample(name, content)
			if s.current.kind == "" && len(s.current.seen) == 1 && !repeats {
				// Even an unwanted family is checked this far, so that a file of something else is refused.
				probe := chunk{spans: []span{{at, at + len(line)}}}
				if _, err := probe.parse(&parser, text); err != nil {
					return nil, err
				}
			}
		}
		if repeats {
			return nil, fmt.Errorf("line %d repeats %s, so this holds two scrapes or more; save each in a file of its own", number, s.current.name)
		}
		s.current.add(at, at+len(line))
		at += len(line)
	}
	return s.chunks, nil
}

func (s *splitter) enter(name string) {
	s.current = s.byName[name]
	if s.current == nil {
		s.current = &chunk{name: name}
		s.byName[name] = s.current
		s.chunks = append(s.chunks, s.current)
	}
}

func (s *splitter) comment(line []byte) (repeats bool) {
	keyword, rest := word(string(line[1:]))
	if keyword != "HELP" && keyword != "TYPE" {
		return false
	}
	name, rest := word(rest)
	s.enter(name)
	if keyword == "HELP" {
		repeats, s.current.hasHelp = s.current.hasHelp, true
		return repeats
	}
	repeats, s.current.kind = s.current.kind != "", strings.ToLower(strings.TrimSpace(rest))
	return repeats
}

func (s *splitter) sample(name, line []byte) (repeats bool) {
	if !s.current.owns(name) {
		family := string(name)
		if i := strings.LastIndexByte(family, '_'); i > 0 && s.byName[family] == nil {
			if base := s.byName[family[:i]]; base != nil && base.owns(name) {
				family = base.name
			}
		}
		s.enter(family)
	}
	c := s.current
	if c.kind != "" {
		return false
	}
	if c.seen == nil {
		c.seen = map[uint64]bool{}
	}
	series := xxhash.Sum64(line[:max(len(name), bytes.LastIndexByte(line, '}'))])
	repeats, c.seen[series] = c.seen[series], true
	return repeats
}

// word cuts off the first word, which may be quoted.
func word(s string) (first, rest string) {
	s = strings.TrimLeft(s, " \t")
	if quoted, found := strings.CutPrefix(s, `"`); found {
		first, rest, _ = strings.Cut(quoted, `"`)
		return first, rest
	}
	end := max(0, strings.IndexAny(s, " \t\n"))
	return s[:end], s[end:]
}

// sampleName returns the name that starts a line, or the quoted one in its braces.
func sampleName(line []byte) []byte {
	for i, b := range line {
		if b != '{' && b > ' ' {
			continue
		}
		if i > 0 {
			return line[:i]
		}
		_, quoted, _ := bytes.Cut(line, []byte(`"`))
		name, _, _ := bytes.Cut(quoted, []byte(`"`))
		return name
	}
	return nil
}
