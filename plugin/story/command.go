package story

import (
	"slices"
	"strings"

	"github.com/kcp-metrics/kubectl-kcp-metrics/format"
)

// Command is a command line, in parts that are safe to paste and between which it may be wrapped.
type Command []string

// Get returns the kubectl command that gets an object. flags holds names and values in turn; those without a value are left out.
func Get(resource, name string, flags ...string) Command {
	object := []string{format.ShellWord(resource), format.ShellWord(name)}
	var words []string
	for pair := range slices.Chunk(flags, 2) {
		if pair[1] != "" {
			words = append(words, pair[0]+" "+format.ShellWord(pair[1]))
		}
	}
	if strings.HasPrefix(resource, "-") || strings.HasPrefix(name, "-") { // it would be read as a flag
		return slices.Concat([]string{"kubectl get"}, words, []string{"--"}, object)
	}
	return slices.Concat([]string{"kubectl get"}, object, words)
}

// MarshalText returns the command on one line.
func (c Command) MarshalText() ([]byte, error) { return []byte(strings.Join(c, " ")), nil }

// Wrapped returns the command in lines of a width, as a shell reads it.
func (c Command) Wrapped(width int) string {
	lines := []string{c[0]}
	for _, word := range c[1:] {
		if last := len(lines) - 1; format.Width(lines[last]+word)+3 > width {
			lines[last] += ` \`
			lines = append(lines, " ")
		}
		lines[len(lines)-1] += " " + word
	}
	return strings.Join(lines, "\n")
}
