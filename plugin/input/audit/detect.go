package audit

import (
	"regexp"
	"strings"
)

// eventKeys are in every audit event, even if a wrapper has escaped its quotes.
var eventKeys = regexp.MustCompile(`"apiVersion\\?": ?\\?"audit\.k8s\.io/|"(requestReceived|stage)Timestamp\\?":`)

// Mentions reports whether text has a part of an audit event, even in a form that is not read.
func Mentions(text string) bool {
	const legacyFormat = ` AUDIT: id="`
	mayHaveKey := strings.Contains(text, "audit.k8s.io/") || strings.Contains(text, "Timestamp") // much faster than the expression
	return mayHaveKey && eventKeys.MatchString(text) || strings.Contains(text, legacyFormat)
}
