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
func (v Verdict) Line() string { return v.Level + ": " + Clean(v.Text) + v.Others() }

// Others returns the end of Line that counts the other warnings and failures, or "".
func (v Verdict) Others() string {
	if v.More == 0 {
		return ""
	}
	return fmt.Sprintf(" (and %d more)", v.More)
}
