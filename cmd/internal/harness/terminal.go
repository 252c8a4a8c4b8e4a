//go:build unix

package harness

import (
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/charmbracelet/x/vt"
	"github.com/creack/pty"
)

// Terminal is a terminal emulator with a program in it.
type Terminal struct {
	command *exec.Cmd
	pty     *os.File
	drawn   chan struct{}

	mu     sync.Mutex
	screen *vt.Emulator
	raw    strings.Builder
}

// OpenTerminal starts a command in a terminal. A stdin that the command has already stays as it is.
func OpenTerminal(command *exec.Cmd, width, height int) (*Terminal, error) {
	command.Env = append([]string{"TERM=xterm-256color"}, slices.DeleteFunc(command.Environ(), func(v string) bool { return strings.HasPrefix(v, "TERM=") })...)
	// The terminal controls the program by its stdout, which is that terminal even when stdin is a pipe.
	file, err := pty.StartWithAttrs(command, size(width, height), &syscall.SysProcAttr{Setsid: true, Setctty: true, Ctty: 1})
	if err != nil {
		return nil, err
	}
	t := &Terminal{command: command, pty: file, screen: vt.NewEmulator(width, height), drawn: make(chan struct{})}
	go func() { _, _ = io.Copy(file, t.screen) }() // the terminal's answers to queries
	go func() {
		defer close(t.drawn)
		_, _ = io.Copy(t, file) // it ends with an error when the program does
	}()
	return t, nil
}

// Terminal starts the plugin in a terminal.
func (p Plugin) Terminal(width, height int, args ...string) *Terminal {
	p.TB.Helper()
	t, err := OpenTerminal(p.Command(args...), width, height)
	if err != nil {
		p.TB.Fatal(err)
	}
	return t
}

func size(width, height int) *pty.Winsize {
	return &pty.Winsize{Cols: uint16(width), Rows: uint16(height)}
}

func (t *Terminal) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.raw.Write(p)
	return t.screen.Write(p)
}

// Look lends the screen to f.
func (t *Terminal) Look(f func(*vt.Emulator)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	f(t.screen)
}

// Text returns what is on the screen.
func (t *Terminal) Text() (text string) {
	t.Look(func(screen *vt.Emulator) { text = screen.String() })
	return text
}

// Raw returns all that the program has written.
func (t *Terminal) Raw() (text string) {
	t.Look(func(*vt.Emulator) { text = t.raw.String() })
	return text
}

// Type sends keys.
func (t *Terminal) Type(keys string) { _, _ = t.pty.WriteString(keys) } // a program that has gone shows in Wait

// Resize changes the size of the window.
func (t *Terminal) Resize(width, height int) {
	t.Look(func(screen *vt.Emulator) { screen.Resize(width, height) })
	_ = pty.Setsize(t.pty, size(width, height)) // likewise
}

// Process returns the program's process.
func (t *Terminal) Process() *os.Process { return t.command.Process }

// Wait returns how the program ended, once all that it wrote is on the screen.
func (t *Terminal) Wait() *os.ProcessState {
	_ = t.command.Wait() // the state tells
	<-t.drawn
	t.pty.Close()
	return t.command.ProcessState
}
