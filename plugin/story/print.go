package story

import (
	"fmt"
	"strings"

	"github.com/charmbracelet/x/ansi"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"sigs.k8s.io/yaml"

	"github.com/kcp-metrics/kubectl-kcp-metrics/format"
)

// widestName is the longest name that stands beside its text, and not above it.
const widestName = 20

// Text lays the story out for a person, in lines of a width. heading styles the verdict's state and the titles.
func (s Story) Text(width int, heading func(string) string) string {
	v := s.Verdict
	state := strings.ToUpper(strings.ReplaceAll(string(v.State), "_", " ")) + v.duration()
	entries := []Entry{{Name: "What", Text: v.Summary}}
	for _, cause := range v.Causes {
		entries = append(entries, Entry{Name: "Cause", Text: cause})
	}
	if v.Next != "" {
		entries = append(entries, Entry{Name: "Next", Text: v.Next})
	}
	blocks := []string{wrap(heading(format.Clean(state))+": "+format.Clean(s.Subject.String()), width) + "\n" + layOut(entries, width)}
	for _, section := range s.Sections {
		blocks = append(blocks, heading(format.Clean(section.Title))+"\n"+layOut(section.Entries, width))
	}
	return strings.Join(blocks, "\n\n")
}

// duration returns " for 3m05s", or "" if the age is not known.
func (v Verdict) duration() string {
	switch {
	case v.AgeSeconds == nil:
		return ""
	case v.AgeIsLowerBound:
		return " for at least " + format.Seconds.Format(*v.AgeSeconds)
	}
	return " for " + format.Seconds.Format(*v.AgeSeconds)
}

// layOut puts names in one column and texts in another. A name that repeats is written once.
func layOut(entries []Entry, width int) string {
	column := 2
	for _, e := range entries {
		if w := format.Width(format.Clean(e.Name)); w > 0 && w <= widestName {
			column = max(column, w+4)
		}
	}
	var lines []string
	for i, e := range entries {
		lead, indent := "  "+format.Clean(e.Name), column
		if format.Width(lead) > widestName+2 {
			indent = max(column, 4)
		}
		if i > 0 && e.Name == entries[i-1].Name {
			lead = ""
		}
		if format.Width(lead) > widestName+2 {
			lines, lead = append(lines, wrap(lead, width)), ""
		}
		for line := range strings.SplitSeq(wrap(format.Clean(e.Text), width-indent), "\n") {
			lines, lead = append(lines, format.Pad(lead, indent, format.Text)+line), ""
		}
		if e.Command != nil {
			for line := range strings.SplitSeq(e.Command.Wrapped(width-4), "\n") {
				lines = append(lines, "    "+line)
			}
		}
	}
	return strings.Join(lines, "\n")
}

// wrap breaks lines at spaces. The library would also break at hyphens, which names and flags are full of.
func wrap(text string, width int) string {
	const standIn = "\ufffd" // format.Clean leaves none
	width = max(20, width)
	wrapped := ansi.Wrap(strings.ReplaceAll(text, "-", standIn), width, "")
	return strings.ReplaceAll(ansi.Hardwrap(wrapped, width, true), standIn, "-") // Wrap lets a long word overflow after leading spaces
}

// Marshal returns the story as "json" or "yaml".
func (s Story) Marshal(output string) ([]byte, error) {
	quoted := json.MarshalFunc(func(text string) ([]byte, error) {
		if output == "yaml" {
			text = format.Clean(text) // the library would undo some of JSON's escapes
		}
		return format.AppendQuoted(nil, text), nil
	})
	text, err := json.Marshal(s, json.WithMarshalers(quoted), jsontext.PreserveRawStrings(true), jsontext.AllowInvalidUTF8(true), jsontext.WithIndent("  "))
	if err != nil {
		return nil, fmt.Errorf("cannot write the story: %w", err)
	}
	if output == "yaml" {
		return yaml.JSONToYAML(text)
	}
	return append(text, '\n'), nil
}
