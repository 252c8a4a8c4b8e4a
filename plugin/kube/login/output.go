package login

import (
	"io"
	"sync"
	"time"
)

// longestLoginOutput is how many of a plugin's last bytes are kept.
const longestLoginOutput = 8 << 10

// loginOutput takes an exec plugin's stderr. It passes it on while the plugin has the terminal, and keeps it otherwise.
type loginOutput struct {
	mu       sync.Mutex
	terminal io.Writer
	text     []byte
	// at is the time of the last write, and turnAt that of the latest turn, in which the plugin may have run anew.
	at, turnAt time.Time
}

func (o *loginOutput) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.terminal != nil {
		_, _ = o.terminal.Write(p) // the plugin's pipe must be read on, whatever becomes of this
		return len(p), nil
	}
	if o.at.Before(o.turnAt) {
		o.text = nil
	}
	o.text, o.at = append(o.text, p...), time.Now()
	o.text = o.text[max(0, len(o.text)-longestLoginOutput):]
	return len(p), nil
}

// beginTurn makes the next write replace what is kept.
func (o *loginOutput) beginTurn() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.turnAt = time.Now()
}

// passTo sets the terminal. With nil, the output is kept.
func (o *loginOutput) passTo(terminal io.Writer) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.terminal, o.text = terminal, nil
}

// since returns what is kept, if the plugin has printed anything since a time.
func (o *loginOutput) since(t time.Time) string {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.at.Before(t) {
		return ""
	}
	return string(o.text)
}
