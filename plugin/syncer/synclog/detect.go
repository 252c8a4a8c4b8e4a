package synclog

import (
	"regexp"
	"strings"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source/unwrap"
)

// Detector tells a log from other text by its first lines.
type Detector struct{ unwrapper unwrap.Unwrapper }

// NewDetector returns a detector for one file.
func NewDetector() *Detector { return &Detector{unwrap.Unwrapper{Longest: LongestLine}} }

// zapConsole is the start of a line in zap's console format, which api-syncagent can write.
var zapConsole = regexp.MustCompile(`(?i)\d\d:\d\d:\d\d\S*\s+(debug|info|warn|error)\s`)

// IsLog takes the file's next line, and reports whether that shows it to be a log, be it the syncer's or not.
func (d *Detector) IsLog(line string) bool {
	line = strings.TrimRight(line, "\r\n")
	inner, whole := d.unwrapper.Line(line)
	if !whole {
		return false
	}
	if inner != line && !strings.HasPrefix(inner, "{") { // only logs are wrapped
		return true
	}
	inner = payload(inner)
	if strings.HasPrefix(inner, "{") {
		return strings.Contains(inner, `"msg":`) && (strings.Contains(inner, `"ts":`) || strings.Contains(inner, `"level":`))
	}
	return isKlog(inner) || !strings.Contains(inner, `="`) && !strings.HasPrefix(inner, "#") && zapConsole.MatchString(inner)
}

// MentionsSyncTarget reports whether text has parts of the syncer's lines, even in a form that is not read.
func MentionsSyncTarget(text string) bool { return strings.Contains(text, "syncTarget.") }
