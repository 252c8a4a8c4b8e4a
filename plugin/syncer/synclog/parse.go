package synclog

import (
	"hash/maphash"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

// parser reads the lines of one stream, as JSON or as klog's text.
type parser struct {
	calendar calendar
	// unfinished is a klog entry that goes on in the next lines, as a value has several.
	unfinished strings.Builder
	skipped    skipped
}

// skipped counts the lines that could not be read.
type skipped struct {
	// cut lines are parts of log lines, and foreign ones are anything else, such as a shell's prompt.
	cut, foreign int
}

var hashSeed = maphash.MakeSeed()

// isBare reports whether a line starts as the syncer's do, so that nothing is wrapped round it.
func isBare(line string) bool { return strings.HasPrefix(line, `{"ts":`) || isKlog(line) }

// parse fills in the entry of a line. It reports false for a line that holds none, or only a part of one.
func (p *parser) parse(line string, e *entry) bool {
	line = strings.TrimRight(line, " \r\n")
	if strings.TrimSpace(line) == "" {
		return false
	}
	if p.unfinished.Len() == 0 || line[0] != '\t' {
		line = payload(line)
	}
	if p.unfinished.Len() > 0 || strings.HasSuffix(line, "=<") && isKlog(line) {
		line = p.join(line)
		if line == "" {
			return false
		}
	}
	*e = entry{hash: maphash.String(hashSeed, line)}
	var whole bool
	switch {
	case isKlog(line):
		whole = p.parseKlog(line, e)
	case strings.HasPrefix(line, "{"):
		whole = isWholeJSON(line) && parseJSON(line, e)
	case !MentionsSyncTarget(line) && !strings.HasSuffix(line, `"}`):
		p.skipped.foreign++
		return false
	}
	if !whole {
		p.skipped.cut++
	}
	return whole
}

// isWholeJSON is false for an object that is cut, also where the next one follows on the same line.
// It validates only lines with a second brace, as that is slow.
func isWholeJSON(line string) bool {
	return strings.HasSuffix(strings.TrimSpace(line), "}") && (strings.IndexByte(line[1:], '{') < 0 || gjson.Valid(line))
}

// payload takes off what kubectl logs --prefix and --timestamps, or grep, put before a line.
func payload(line string) string {
	if strings.HasPrefix(line, "{") || isKlog(line) {
		return line
	}
	for i := range min(len(line), 400) {
		if b := line[i]; b == ' ' || b == ':' || b == '\t' {
			if rest := line[i+1:]; strings.HasPrefix(rest, `{"`) || isKlog(rest) || strings.HasPrefix(rest, "\t") || strings.HasPrefix(rest, " >") {
				return rest
			}
		}
	}
	return line
}

// join gathers klog's form of a value with several lines: key=<, then each line after a tab, then " >".
func (p *parser) join(line string) (whole string) {
	text, isText := strings.CutPrefix(line, "\t")
	switch {
	case isText:
		if p.unfinished.Len() < 8<<10 {
			quoted := strconv.Quote(text[:min(len(text), 1<<10)] + " ")
			p.unfinished.WriteString(quoted[1 : len(quoted)-1])
		}
		return ""
	case p.unfinished.Len() > 0 && strings.HasPrefix(line, " >"):
		line = p.unfinished.String() + `"` + line[2:]
	case p.unfinished.Len() > 0:
		p.skipped.cut++
	}
	p.unfinished.Reset()
	if start, found := strings.CutSuffix(line, "=<"); found {
		p.unfinished.WriteString(start + `="`)
		return ""
	}
	return line
}

func parseJSON(line string, e *entry) bool {
	gjson.Parse(line).ForEach(func(key, value gjson.Result) bool {
		switch key.Str {
		case "ts":
			if value.Num > 0 && value.Num < 7e12 {
				e.at = time.UnixMicro(int64(math.Round(value.Num * 1000)))
			}
		case "reconciler":
			e.op = opOf(value.Str)
		default:
			if field := e.field(key.Str); field != nil {
				*field = value.Str
			}
		}
		return true
	})
	e.step = steps[e.message]
	if e.step == other {
		e.readRetryLine(e.message)
	}
	return !e.at.IsZero()
}

// klogHeader is the shape of the start of a line: severity, month and day, and time.
const klogHeader = "I0102 15:04:05.000000 "

func isKlog(line string) bool {
	if len(line) < len(klogHeader) || strings.IndexByte("IWEF", line[0]) < 0 {
		return false
	}
	for i := 1; i < len(klogHeader); i++ {
		if digit := klogHeader[i]-'0' < 10; digit && line[i]-'0' >= 10 || !digit && line[i] != klogHeader[i] {
			return false
		}
	}
	return true
}

func (p *parser) parseKlog(line string, e *entry) bool {
	number := func(from, to int) (n int) {
		for _, digit := range []byte(line[from:to]) {
			n = 10*n + int(digit-'0')
		}
		return n
	}
	seconds := (number(6, 8)*60+number(9, 11))*60 + number(12, 14)
	e.at = p.calendar.midnight(number(1, 3), number(3, 5)).Add(time.Duration(seconds*1e6+number(15, 21)) * time.Microsecond)
	_, rest, _ := strings.Cut(line, "] ")
	if !strings.HasPrefix(rest, `"`) {
		e.readRetryLine(rest)
		return true
	}
	var whole bool
	e.message, rest, whole = unquote(rest)
	if !whole {
		return false
	}
	e.step = steps[e.message]
	for rest != "" {
		if rest[0] != ' ' { // the line is cut, and the next one follows
			return false
		}
		var key, value string
		key, rest, whole = strings.Cut(rest[1:], "=")
		if !whole {
			return false
		}
		if !strings.HasPrefix(rest, `"`) {
			key, rest = "", afterBare(rest)
		} else {
			value, rest, whole = unquote(rest)
		}
		if !whole {
			return false
		}
		if key == "reconciler" {
			e.op = opOf(value)
		} else if field := e.field(key); field != nil {
			*field = value
		}
	}
	return true
}

// unquote cuts off the Go string that s starts with.
func unquote(s string) (value, rest string, whole bool) {
	end := strings.IndexByte(s[1:], '"') + 1
	if end > 0 && strings.IndexByte(s[:end], '\\') < 0 {
		return s[1:end], s[end+1:], true
	}
	quoted, err := strconv.QuotedPrefix(s)
	if err != nil {
		return "", "", false
	}
	value, err = strconv.Unquote(quoted)
	return value, s[len(quoted):], err == nil
}

// afterBare skips a value without quotes, which may have blanks, up to the next key with a quoted one.
func afterBare(s string) string {
	next := strings.Index(s, `="`)
	if start := strings.LastIndexByte(s[:max(0, next)], ' '); start >= 0 {
		return s[start:]
	}
	return ""
}
