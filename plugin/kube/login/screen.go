package login

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"time"

	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source/clock"
)

// This file shares the terminal between exec plugins and a full-screen program. The terminal cannot change
// hands while a plugin runs: a password prompt would be echoed. So plugins run without stdin, which is enough
// for a silent refresh or a device code, and one that fails is run again with the terminal when the user asks.

// NewBehindScreen returns logins whose plugins have the terminal only until Detach, and during Interact.
func NewBehindScreen(terminal io.Writer) *Logins {
	ls := New()
	ls.terminal = terminal
	return ls
}

// Detach takes stdin and stderr from the plugins. It comes before any source starts.
func (ls *Logins) Detach() {
	for _, l := range ls.all {
		l.detach()
	}
}

func (l *login) detach() {
	l.stderr.passTo(nil)
	l.exec.StdinUnavailable = true
	if l.mode == clientcmdapi.AlwaysExecInteractiveMode {
		l.exec.InteractiveMode = clientcmdapi.IfAvailableExecInteractiveMode // or client-go would not try even a silent refresh
	}
}

// FlushOutput gives the last words of a plugin that has ended the time to pass through its pipe.
func (ls *Logins) FlushOutput() {
	if ls.terminal != nil && ls.Any() {
		time.Sleep(50 * time.Millisecond)
	}
}

// Prompt is a login that needs the user.
type Prompt struct {
	Context string
	// Output is what the plugin has printed, such as a URL or a device code.
	Output string
	// Failed says that the plugin has given up, so that Interact may help. Otherwise it is still waiting.
	Failed bool
}

// Pending returns the first login that needs the user.
func (ls *Logins) Pending() (Prompt, bool) {
	for _, l := range ls.all {
		if pending, ok := l.pending(); ok {
			return pending, true
		}
	}
	return Prompt{}, false
}

func (l *login) pending() (Prompt, bool) {
	running := l.running()
	pending := Prompt{Context: l.cluster.Name(), Output: l.stderr.since(time.Now().Add(-running - time.Millisecond))}
	if running > silentPatience || running > promptPatience && pending.Output != "" {
		return pending, true
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	pending.Output, pending.Failed = l.stderr.since(time.Time{}), true
	return pending, l.failure != nil
}

// Report has a sync source fail for as long as a login needs the user, until ctx ends.
// Open watches may go on meanwhile, but nothing that is new or breaks can be watched.
func (ls *Logins) Report(ctx context.Context, env source.Env) {
	var reporter *source.Reporter
	for clock.Sleep(ctx, 100*time.Millisecond) {
		pending, ok := ls.Pending()
		if ok && reporter == nil {
			reporter = env.Announce(event.Health{Area: event.AreaSync, Name: "login", Helper: true})
		}
		if ok {
			// The plugin's own words stay out of this, and so out of recordings: they may hold a code.
			reporter.Report(fmt.Errorf("context %q needs you to log in", pending.Context))
		} else if reporter != nil {
			reporter.Report(nil)
		}
	}
}

// Interact runs the plugin of the first login that has failed, with stdin and stderr. It returns early if ctx ends.
func (ls *Logins) Interact(ctx context.Context) {
	for _, l := range ls.all {
		if _, ok := l.pending(); !ok {
			continue
		}
		if l.takeTurn(ctx) != nil {
			return
		}
		done := make(chan struct{})
		go func() {
			defer close(done)
			defer l.endTurn()
			l.exec.StdinUnavailable, l.exec.InteractiveMode = false, l.mode
			l.stderr.passTo(ls.terminal)
			l.renew()
			ls.FlushOutput()
			l.detach()
		}()
		select {
		case <-done:
			l.verify(ctx)
		case <-ctx.Done():
		}
		return
	}
}

// renew runs the plugin once, and sends nothing.
func (l *login) renew() {
	l.mu.Lock()
	refused := !l.refusedAt.IsZero()
	l.mu.Unlock()
	began := time.Now()
	err := Run(l.cluster)
	// Credentials that the server refuses need not have expired. Then they come from the cache at once, and only a 401 replaces them.
	if err == nil && refused && time.Since(began) < 100*time.Millisecond {
		err = authenticate(l.cluster, unauthorized{})
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.failure, l.retryAt = cmp.Or(err, l.failure), time.Time{}
}

// verify sends a request, since only an answer other than 401 clears a failure.
func (l *login) verify(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, promptPatience)
	defer cancel()
	_, _ = kube.Get[struct{}](ctx, l.cluster.Server, "/version") // the transport notes the outcome
}

// unauthorized answers 401, and sends nothing.
type unauthorized struct{}

func (unauthorized) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusUnauthorized, Body: http.NoBody}, nil
}
