package tui

import (
	"fmt"
	"io"
	"os"
	"strings"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"
	"golang.org/x/term"

	"github.com/kcp-metrics/kubectl-kcp-metrics/format"
)

// Login is a login that needs the user.
type Login struct {
	Context string
	// Output is what the exec plugin has printed.
	Output string
	// Failed says that the plugin has given up. Otherwise it is still waiting.
	Failed bool
}

// pollLogin reads the login that needs the user, if there is one.
func (m *model) pollLogin() {
	m.login = nil
	if m.PendingLogin != nil {
		m.login = m.PendingLogin()
	}
	m.keys.login.SetEnabled(m.login != nil && m.login.Failed)
}

// loginLines says how to log in, with the end of the exec plugin's output on up to half of the screen.
func (m *model) loginLines() []string {
	if m.login == nil {
		return nil
	}
	title := fmt.Sprintf("Log in to context %q: its exec plugin is waiting", m.login.Context)
	if m.login.Failed {
		title = fmt.Sprintf("Press %s to log in to context %q", m.keys.login.Help().Key, m.login.Context)
	}
	var words []string
	for line := range strings.Lines(ansi.Strip(m.login.Output)) {
		line = strings.TrimSpace(line)
		line = line[strings.LastIndex(line, "\r")+1:] // a spinner draws over itself
		if line != "" {
			words = append(words, strings.Split(ansi.Hardwrap(format.Clean(line), m.width, true), "\n")...)
		}
	}
	return append([]string{bad.Render(format.Clean(title))}, words[max(0, len(words)-m.height/2):]...)
}

// runLogin leaves the screen while the exec plugin runs.
func (m *model) runLogin() tea.Cmd {
	return tea.Exec(&loginCommand{context: m.login.Context, logIn: m.LogIn}, func(error) tea.Msg { return resumed{} })
}

// loginCommand is a tea.ExecCommand. The plugin has streams of its own.
type loginCommand struct {
	context string
	logIn   func()
	out     io.Writer
}

func (c *loginCommand) SetStdin(io.Reader)      {}
func (c *loginCommand) SetStdout(out io.Writer) { c.out = out }
func (c *loginCommand) SetStderr(io.Writer)     {}

func (c *loginCommand) Run() error {
	// A plugin that is interrupted at a password prompt leaves the echo off.
	stdin := int(os.Stdin.Fd())
	if state, err := term.GetState(stdin); err == nil {
		defer term.Restore(stdin, state) //nolint:errcheck // nothing else could be done
	}
	fmt.Fprintf(c.out, "\nLogging in to context %q. Ctrl-C quits.\n", c.context)
	c.logIn()
	return nil
}
