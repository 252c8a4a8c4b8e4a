// Package unwrap recovers the lines that a program wrote from the forms in which container runtimes
// and log tools save them: Docker's json-file, CRI's log files, stern's JSON, tab-separated exports and indented JSON.
package unwrap

import (
	"regexp"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"
	"github.com/tidwall/gjson"
)

// Unwrapper takes the lines of one file, in order.
type Unwrapper struct {
	// Longest is the most bytes of a line that is joined from parts. A longer one is dropped.
	Longest int

	// The parts of a line on stdout may have whole lines of stderr between them, and the other way round.
	stdout, stderr, indented partialLine
	dropped                  int
}

// partialLine is the start of a line whose end has yet to come.
type partialLine struct {
	text    []byte
	at      time.Time
	tooLong bool
}

// Line takes a line without its newline and returns the line inside, or the same line if it is not wrapped.
// whole is false for a part of a line, which is kept until the last part comes.
func (u *Unwrapper) Line(line string) (inner string, whole bool) {
	trimmed := strings.TrimRight(line, " ")
	continues := trimmed == "" || trimmed == "}" || trimmed[0] == ' ' || trimmed[0] == '\t'
	if !continues {
		u.drop(&u.indented)
	}
	if trimmed == "{" || len(u.indented.text) > 0 {
		object, whole := u.join(&u.indented, strings.TrimSpace(line), trimmed == "}")
		if !whole {
			return "", false
		}
		line = object
	}
	if strings.HasPrefix(line, "{") {
		return u.fromJSON(line)
	}
	if stamp, rest, _ := strings.Cut(line, " "); strings.HasPrefix(rest, "stdout ") || strings.HasPrefix(rest, "stderr ") {
		stream, rest, _ := strings.Cut(rest, " ")
		if tag, text, _ := strings.Cut(rest, " "); tag == "F" || tag == "P" { // CRI's tags for full and partial
			return u.fromRuntime(stream, stamp, text, tag == "F")
		}
	}
	if strings.Contains(line, "\t") {
		return line[len(timeColumns.FindString(line)):], true
	}
	return line, true
}

// timeColumns are what a tab-separated export puts before a line: its time as a number, as a date, or both.
var timeColumns = regexp.MustCompile(`^(\d[-+:.,/ TZ\d]*\t)+`)

// Finish says that the file has ended, and returns the number of lines whose parts could not be joined.
func (u *Unwrapper) Finish() (dropped int) {
	for _, p := range []*partialLine{&u.stdout, &u.stderr, &u.indented} {
		u.drop(p)
	}
	return u.TakeDropped()
}

// TakeDropped returns the number of lines whose parts could not be joined, and starts to count anew.
func (u *Unwrapper) TakeDropped() (dropped int) {
	dropped, u.dropped = u.dropped, 0
	return dropped
}

// Plain removes the colours that grep --color and stern add, and the no-break spaces of a web page.
func Plain(text string) string {
	if strings.IndexByte(text, ansi.ESC) >= 0 {
		text = ansi.Strip(text)
	}
	return strings.ReplaceAll(text, "\u00a0", " ")
}

func (u *Unwrapper) fromJSON(line string) (inner string, whole bool) {
	var log, stream, stamp, message, pod gjson.Result
	gjson.Parse(line).ForEach(func(key, value gjson.Result) bool {
		switch key.Str {
		case "log":
			log = value
		case "stream":
			stream = value
		case "time":
			stamp = value
		case "message":
			message = value
		case "podName", "pod": // of stern's -o json and -o extjson
			pod = value
		}
		return true
	})
	switch {
	case !strings.HasSuffix(strings.TrimSpace(line), "}"): // it is cut
	case log.Type == gjson.String && stream.Exists():
		text, last := strings.CutSuffix(log.Str, "\n") // Docker leaves the newline off all parts but the last
		return u.fromRuntime(stream.Str, stamp.Str, text, last)
	case message.Exists() && pod.Exists():
		return message.String(), true
	}
	return line, true
}

// fromRuntime takes one record of a container runtime, which splits long lines into parts.
func (u *Unwrapper) fromRuntime(stream, stamp, text string, last bool) (inner string, whole bool) {
	p := &u.stderr
	if stream == "stdout" {
		p = &u.stdout
	}
	if last && len(p.text) == 0 {
		return text, true
	}
	at, _ := time.Parse(time.RFC3339Nano, stamp) // records without a time are taken to be in order
	if at.Before(p.at) {                         // an older record cannot continue a newer one
		u.drop(p)
	}
	p.at = at
	return u.join(p, text, last)
}

func (u *Unwrapper) join(p *partialLine, text string, last bool) (line string, whole bool) {
	if len(p.text) > 0 && len(p.text)+len(text) > u.Longest {
		p.tooLong = true
	} else {
		p.text = append(p.text, text...)
	}
	if !last {
		return "", false
	}
	if p.tooLong {
		u.drop(p)
		return "", false
	}
	line = string(p.text)
	*p = partialLine{}
	return line, true
}

func (u *Unwrapper) drop(p *partialLine) {
	if len(p.text) > 0 {
		u.dropped++
	}
	*p = partialLine{}
}
