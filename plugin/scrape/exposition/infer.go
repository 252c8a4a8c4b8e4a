package exposition

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
)

// inferTypes restores the types that grep took away, or that /federate replaced with "untyped".
// X_bucket with X_sum and X_count is a histogram, those two without it are a summary, and X_total is a counter.
func inferTypes(text []byte, chunks []*chunk) []*chunk {
	untyped := map[string]*chunk{}
	for _, c := range chunks {
		if c.kind == "" || c.kind == "untyped" {
			untyped[c.name] = c
		}
	}
	for _, c := range chunks {
		if untyped[c.name] != c {
			continue
		}
		if strings.HasSuffix(c.name, "_total") {
			c.declare(text, c.name, "counter")
		}
		base, isBucket := strings.CutSuffix(c.name, "_bucket")
		if isBucket && bytes.Contains(c.firstSample(text), []byte(`le="`)) {
			c.declare(text, base, "histogram")
			c.absorb(text, untyped[base+"_sum"])
			c.absorb(text, untyped[base+"_count"])
			if help := untyped[base]; help != nil && help.firstSample(text) == nil {
				c.absorb(text, help)
			}
		}
	}
	for _, c := range chunks {
		base, isCount := strings.CutSuffix(c.name, "_count")
		if !isCount || untyped[c.name] != c || c.spans == nil || untyped[base+"_sum"] == nil {
			continue
		}
		quantiles := untyped[base]
		if quantiles != nil && quantiles.firstSample(text) != nil && !bytes.Contains(quantiles.firstSample(text), []byte(`quantile="`)) {
			continue // X is a family of its own
		}
		c.declare(text, base, "summary")
		c.absorb(text, untyped[base+"_sum"])
		c.absorb(text, quantiles)
	}
	return slices.DeleteFunc(chunks, func(c *chunk) bool { return c.spans == nil })
}

// declare gives the chunk a name and a type, in place of any TYPE line that it has.
func (c *chunk) declare(text []byte, name, kind string) {
	c.dropTypeLine(text, name)
	c.name, c.inferred = name, fmt.Appendf(nil, "# TYPE %q %s\n", name, kind)
}

// absorb moves the lines of a part, such as X_sum, into the chunk. part may be nil.
func (c *chunk) absorb(text []byte, part *chunk) {
	if part == nil {
		return
	}
	part.dropTypeLine(text, c.name)
	c.spans, c.size = append(c.spans, part.spans...), c.size+part.size
	part.spans = nil
}

// dropTypeLine takes "# TYPE X untyped" out of the chunk. X's help text goes too, unless X is the family's name.
func (c *chunk) dropTypeLine(text []byte, family string) {
	if c.kind == "" {
		return
	}
	spans := c.spans
	c.kind, c.spans, c.size = "", nil, 0
	for _, s := range spans {
		at := s.from
		for line := range bytes.Lines(text[s.from:s.to]) {
			keyword := ""
			if comment, isComment := bytes.CutPrefix(bytes.TrimLeft(line, " \t"), []byte("#")); isComment {
				keyword, _ = word(string(comment))
			}
			if keyword != "TYPE" && (keyword != "HELP" || c.name == family) {
				c.add(at, at+len(line))
			}
			at += len(line)
		}
	}
}

// firstSample returns the chunk's first line that is no comment, or nil.
func (c *chunk) firstSample(text []byte) []byte {
	for _, s := range c.spans {
		for line := range bytes.Lines(text[s.from:s.to]) {
			content := bytes.TrimSpace(line)
			if len(content) > 0 && content[0] != '#' {
				return content
			}
		}
	}
	return nil
}
