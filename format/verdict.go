package format

import "fmt"

// Verdict says in one line how things stand. The zero Verdict says nothing.
type Verdict struct {
	// Level is ok, info, warn or fail.
	Level, Text    string
	Evidence, Next string
	// More is the number of other warnings and failures.
	More int
}

// Line returns the verdict as a person reads it, safe for a terminal.
func (v Verdict) Line() string {
	line := v.Level + ": " + Clean(v.Text)
	if v.More > 0 {
		line += fmt.Sprintf(" (and %d more)", v.More)
	}
	return line
}
