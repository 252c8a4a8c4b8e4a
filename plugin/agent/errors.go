package agent

import (
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
)

const (
	// lookBack is how much of a pod's log from before the run is read. It is longer than the longest pause between retries.
	lookBack = 20 * time.Minute
	// longestError is the most bytes of an error that are kept.
	longestError = 1000
	masked       = "(masked)"
)

// emitError passes on a failed pass, in a form that is fit to keep. written is by the agent's clock, which is ahead by skew.
func (s *Source) emitError(written time.Time, skew time.Duration, e event.AgentError) {
	at := written.Add(-skew)
	if now := s.Clock.Now(); at.After(now) { // the writer's clock is ahead, and must not move the run's
		at = now
	}
	at = at.Truncate(time.Microsecond)
	e.Text = clean(e.Text, s.Unmasked)
	e.CopyResource, e.CopyName = strings.Clone(e.CopyResource), strings.Clone(e.CopyName)
	s.Sink(at, e)
	if s.SawError != nil {
		s.SawError(written, e)
	}
}

// clean returns an error as one line of bounded length, without credentials and, unless keepValues is set, without field values.
func clean(text string, keepValues bool) string {
	text = text[:min(len(text), 64*longestError)] // a value that this cuts is masked to the end
	if !keepValues {
		text = maskValues(objectDump.ReplaceAllString(text, " "+masked))
	}
	// The pattern is slow, and most errors have nothing that it could match.
	if strings.ContainsAny(text, "=@") || strings.Contains(text, "eyJ") || strings.Contains(strings.ToLower(text), "bearer ") {
		text = credential.ReplaceAllString(text, "$1$2$3"+masked+"$4")
	}
	text = strings.Join(strings.Fields(text), " ")
	if len(text) > longestError {
		text = text[:longestError] + "…"
	}
	return strings.Clone(strings.ToValidUTF8(text, ""))
}

var (
	// beforeValue matches the words that Kubernetes' validation and decoding put before a field's value.
	beforeValue = regexp.MustCompile(`(?:(?:Invalid|Unsupported|Duplicate) value|Not found|must be of type [\w-]+): |, got |cannot unmarshal number |parsing (?:time )?"`)
	// objectDump matches a diff or a Go value on lines of its own, as follows the refusal to change an immutable field.
	objectDump = regexp.MustCompile(`(?s)\n[\s\x{a0}]*(?:@@ |--- |&?\w+\.\w+\{).*`)
	credential = regexp.MustCompile(`(?i)(bearer )[\w.~+/=-]{8,}|\b((?:\w*token|password|api_?key)=)[^\s&"]+|(://)[^/\s@"]+(@)|\beyJ[\w-]+\.[\w-]+\.[\w-]*`)
)

// maskValues replaces the field values in an API server's refusal.
func maskValues(text string) string {
	var out strings.Builder
	for {
		match := beforeValue.FindStringIndex(text)
		if match == nil {
			return out.String() + text
		}
		start := len(strings.TrimSuffix(text[:match[1]], `"`))
		out.WriteString(text[:start] + masked)
		text = text[start+valueLength(text[start:]):]
	}
}

// valueLength returns the length of the value that text starts with: a string, a number, JSON or a Go literal.
// One that does not end takes all of text.
func valueLength(text string) int {
	depth := 0
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '"':
			quoted, err := strconv.QuotedPrefix(text[i:])
			if err != nil {
				return len(text)
			}
			if i == 0 {
				return len(quoted)
			}
			i += len(quoted) - 1
		case c == '{' || c == '[' || c == '(':
			depth++
		case depth > 0 && (c == '}' || c == ']' || c == ')'):
			depth--
		case depth == 0 && (c == ']' || strings.HasPrefix(text[i:], ": ") || strings.HasPrefix(text[i:], ", ")):
			return i
		}
	}
	return len(text)
}
