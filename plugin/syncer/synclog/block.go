package synclog

import (
	"strings"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source/unwrap"
)

// block is what some whole lines of a file hold.
type block struct {
	// entries has only the lines that may be a syncer's.
	entries []entry
	bytes   int
	// skipped counts from the start of the file.
	skipped skipped
}

// blockParser parses the text of one file.
type blockParser struct {
	parser
	unwrapper unwrap.Unwrapper
}

// parseBlock appends to entries.
func (p *blockParser) parseBlock(entries []entry, text string) block {
	var e entry
	for line := range strings.Lines(unwrap.Plain(text)) {
		terminated := strings.HasSuffix(line, "\n")
		if !isBare(line) {
			var whole bool
			line, whole = p.unwrapper.Line(strings.TrimRight(line, "\r\n"))
			if !whole {
				continue
			}
		}
		if !p.parse(line, &e) {
			continue
		}
		switch {
		case !terminated && e.step > restarted && (e.key == "" || e.gvr == ""): // klog's text, cut between two values
			p.skipped.cut++
		case e.isDoneLine() && e.op == "": // its reconciler's name is damaged
			p.skipped.cut++
		case e.namesTarget() || e.step == failed:
			entries = append(entries, e)
		}
	}
	return block{entries: entries, bytes: len(text), skipped: p.skipped}
}

// finish returns what was skipped, with the lines that the file ends in the middle of.
func (p *blockParser) finish() skipped {
	p.skipped.cut += p.unwrapper.Finish()
	if p.unfinished.Len() > 0 {
		p.skipped.cut++
	}
	return p.skipped
}
