package exposition

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
)

// prompt matches a shell's prompt, with or without the command after it.
var prompt = regexp.MustCompile(`^(?:[^{}"<#\s][^{}"]*?)?[$%>❯#](?:$| )|^➜ `)

// clean mends, in place, what editors and terminals do to a scrape. Every line keeps its number.
func clean(text []byte) ([]byte, error) {
	if len(text) > 0 && text[len(text)-1] != '\n' {
		text = append(text, '\n')
	}
	first, last := 0, 0 // where the first and the last line with content start
	kept := 0
	// Blanks at the end of a help text are a part of it, unless other lines have them too.
	_, typeLine, _ := bytes.Cut(text, []byte("# TYPE "))
	typeLine, _, _ = bytes.Cut(typeLine, []byte("\n"))
	padded := len(bytes.TrimRight(typeLine, " \t\r")) < len(bytes.TrimRight(typeLine, "\r"))
	for line := range bytes.Lines(text) {
		content := bytes.TrimRight(line, " \t\r\n")
		if !padded && bytes.HasPrefix(line, []byte("# HELP ")) {
			content = bytes.TrimRight(line, "\r\n")
		}
		switch {
		case len(content) > 0:
			last = kept
		case first == kept:
			first++
		}
		if &text[kept] != &line[0] {
			copy(text[kept:], content)
		}
		kept += len(content)
		text[kept] = '\n'
		kept++
	}
	text = text[:kept]
	if first == len(text) {
		return nil, ErrEmpty
	}
	text = blankPrompt(blankPrompt(text, last), first)
	return text, refuseErrorPage(text)
}

// ErrEmpty says that there was no text at all.
var ErrEmpty = errors.New("it is empty; check the command that saved it")

func blankPrompt(text []byte, at int) []byte {
	line, _, _ := bytes.Cut(text[at:], []byte("\n"))
	if !bytes.HasPrefix(line, []byte("#")) && prompt.Match(line) {
		return slices.Delete(text, at, at+len(line))
	}
	return text
}

var jsonStart = regexp.MustCompile(`^(\[|\{\s*$|\{\s*"[^"]*"\s*:)`)

func refuseErrorPage(text []byte) error {
	content := bytes.TrimLeft(text, " \t\n")
	number := countLines(text[:len(text)-len(content)]) + 1
	line, _, _ := bytes.Cut(content, []byte("\n"))
	switch {
	case len(line) == 0:
		return ErrEmpty
	case line[0] == '<':
		return fmt.Errorf("line %d starts an HTML page, not metrics; a proxy or login page answered, so check the URL and credentials", number)
	case jsonStart.Match(line):
		said := ""
		if match := jsonMessage.FindSubmatch(content[:min(len(content), 4<<10)]); match != nil {
			said = fmt.Sprintf(" (it says %s)", match[1])
		}
		return fmt.Errorf("line %d starts JSON, not metrics%s; save the text of /metrics, as `kubectl kcp-metrics dump raw` prints it", number, said)
	}
	return nil
}

var jsonMessage = regexp.MustCompile(`"(?:message|error)":\s*("(?:[^"\\]|\\.)*")`)
