package syncagent

import (
	"regexp"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/syncer"
)

const (
	syncController = "syncagent-sync"
	failedPass     = "Reconciler error"
	started        = "Starting workers"
	// zapTime is zap's ISO 8601, whose zone has no colon.
	zapTime = "2006-01-02T15:04:05.999999999Z0700"
)

// consoleLine matches the time and level of a line in zap's console format. A terminal may have turned its tabs into blanks.
var consoleLine = regexp.MustCompile(`^(?:\S+\s+){0,3}?(?:(\d{4}-\d\d-\d\dT\S+)\s+)?(?:debug|info|warn|error|fatal)\s`)

// parseLine reads a line in JSON or in the console format, after any prefix of kubectl logs or grep.
// At is zero for a console line whose time was taken off with its wrapping.
func parseLine(text string) (line syncer.LogLine, ok bool) {
	head, fields := text, ""
	if i := strings.Index(text, `{"`); i >= 0 {
		head, fields = text[:i], text[i:]
	}
	var stamp, message string
	if match := consoleLine.FindStringSubmatch(head); match != nil {
		stamp, message = match[1], head
	} else {
		values := gjson.GetMany(fields, "level", "time", "msg")
		if !values[0].Exists() || !values[1].Exists() {
			return line, false
		}
		stamp, message = values[1].Str, values[2].Str
	}
	line.At, _ = time.Parse(zapTime, stamp) // zero if there is none
	line.Own = strings.Contains(text, "syncagent")
	line.Started = line.Own && strings.Contains(message, started)
	if strings.Contains(message, failedPass) && gjson.Get(fields, "controller").Str == syncController {
		if cause := gjson.Get(fields, "error").Str; cause != "" {
			line.Failure = failureOf(cause)
		}
	}
	return line, true
}

var (
	// step matches one of the prefixes that the agent wraps an error in.
	step = regexp.MustCompile(`^failed to ([^:"]+): `)
	// refusal matches an API server's words for an object that it does not take. "is invalid" follows a kind, and the others a resource.
	refusal = regexp.MustCompile(`^([\w.-]+) "([^"]+)" is (forbidden|invalid)`)
	// lostRace matches what goes away with the next pass: a stale cache, an object that has just gone, or a shutdown.
	lostRace = regexp.MustCompile(`^Operation cannot be fulfilled on |^[\w.-]+ "[^"]+" (not found|already exists)$|context canceled$`)
)

// failureOf keeps, of an error's prefixes, the related resource and the innermost step that says what was being done.
func failureOf(cause string) *event.AgentError {
	var related, doing string
	for match := step.FindStringSubmatch(cause); match != nil; match = step.FindStringSubmatch(cause) {
		cause = cause[len(match[0]):]
		if identifier, isRelated := strings.CutPrefix(match[1], "process related resource "); isRelated {
			related = "related resource " + identifier + ": "
		} else if doing == "" || strings.Contains(match[1], " ") {
			doing = match[0]
		}
	}
	missingNamespace := strings.HasPrefix(cause, "namespaces ") && strings.HasSuffix(cause, "not found")
	failure := &event.AgentError{Text: related + doing + cause, Routine: lostRace.MatchString(cause) && !missingNamespace}
	inKCP := strings.Contains(doing, "source object") || strings.Contains(doing, "remote object")
	if match := refusal.FindStringSubmatch(cause); match != nil && !inKCP {
		failure.CopyResource, failure.CopyName = match[1], match[2]
		if match[3] == "invalid" {
			resource, _ := meta.UnsafeGuessKindToResource(schema.ParseGroupKind(match[1]).WithVersion(""))
			failure.CopyResource = resource.GroupResource().String()
		}
	}
	return failure
}
