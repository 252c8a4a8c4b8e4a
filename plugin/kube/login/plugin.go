package login

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source"
)

const (
	// promptPatience is how long a plugin that has printed something may run before it is taken to wait for the user.
	promptPatience = 2 * time.Second
	// silentPatience is the same for one that has printed nothing.
	silentPatience = 10 * time.Second
	// loginRetry is how long a plugin that failed without the terminal is left alone.
	loginRetry = 5 * time.Second
	// interruptGrace keeps a plugin that Ctrl-C has killed from being run again before the run has stopped.
	interruptGrace = 250 * time.Millisecond
)

// login is one exec plugin, which several contexts may share.
//
// client-go runs the plugin inside RoundTrip: before a request if the credentials have expired, and after
// a 401. It holds a lock meanwhile and ignores the request's context. So requests take turns at those
// two steps, where they can give up, and a turn that lasts shows that the plugin is running.
type login struct {
	// cluster is the first context that uses the plugin.
	cluster *kube.Cluster
	// exec is the copy that client-go reads whenever it runs the plugin. It is changed only during a turn.
	exec *clientcmdapi.ExecConfig
	// mode is the interactiveMode of the kubeconfig.
	mode      clientcmdapi.ExecInteractiveMode
	turn      chan struct{}
	abandoned <-chan struct{}
	stderr    loginOutput

	mu sync.Mutex
	// turnSince is zero between turns.
	turnSince time.Time
	// refusedAt is when the plugin had had its chance after a 401. Any other answer clears it, and failure.
	refusedAt time.Time
	failure   error
	retryAt   time.Time
}

// transportFor is rest.TransportFor, with requests that take turns at the plugin.
func (l *login) transportFor(config *rest.Config) (http.RoundTripper, error) {
	config = rest.CopyConfig(config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return &afterLogin{l, next} })
	next, err := rest.TransportFor(config)
	return &beforeLogin{l, next}, err
}

func (l *login) takeTurn(ctx context.Context) error {
	select {
	case l.turn <- struct{}{}:
	case <-ctx.Done():
		return l.gaveUp(ctx)
	case <-l.abandoned:
		return l.unfinished()
	}
	l.stderr.beginTurn()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.turnSince = time.Now()
	return nil
}

func (l *login) endTurn() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.turnSince = time.Time{}
	<-l.turn
}

// running returns how long the present turn has lasted.
func (l *login) running() time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.turnSince.IsZero() {
		return 0
	}
	return time.Since(l.turnSince)
}

// gaveUp returns the error of a request whose context has ended. It blames the plugin if that hangs.
func (l *login) gaveUp(ctx context.Context) error {
	if l.running() > promptPatience {
		return l.unfinished()
	}
	return context.Cause(ctx)
}

func (l *login) unfinished() error {
	return &source.Error{State: event.Unreachable, Detail: fmt.Sprintf("the exec plugin of context %q has not finished; complete its login", l.cluster.Name())}
}

// recentFailure returns the plugin's failure if it is too soon to run it again.
func (l *login) recentFailure() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Now().Before(l.retryAt) {
		return l.failure
	}
	return nil
}

// beforeLogin wraps client-go's authenticator. It begins a request's turn.
type beforeLogin struct {
	login *login
	next  http.RoundTripper
}

func (t *beforeLogin) WrappedRoundTripper() http.RoundTripper { return t.next }

func (t *beforeLogin) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx := request.Context()
	if err := t.login.takeTurn(ctx); err != nil {
		return nil, err
	}
	if err := t.login.recentFailure(); err != nil {
		t.login.endTurn()
		return nil, err
	}
	type result struct {
		response *http.Response
		err      error
	}
	results, left := make(chan result), make(chan struct{})
	defer close(left)
	go func() {
		response, err := t.send(request.Clone(ctx))
		select {
		case results <- result{response, err}:
		case <-left:
			if err == nil {
				response.Body.Close()
			}
		}
	}()
	select {
	case r := <-results:
		return r.response, r.err
	case <-ctx.Done():
		return nil, t.login.gaveUp(ctx)
	case <-t.login.abandoned:
		return nil, t.login.unfinished()
	}
}

// send is called during a turn. It notes how the plugin fared, and sees to it that the turn ends.
func (t *beforeLogin) send(request *http.Request) (*http.Response, error) {
	l, began := t.login, time.Now()
	response, err := t.next.RoundTrip(request)
	if sent, ok := errors.AsType[sendError](err); ok {
		return nil, sent.error
	}
	ran := l.running()
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case err != nil:
		l.failure = err
		if l.exec.StdinUnavailable {
			l.retryAt = time.Now().Add(loginRetry)
		}
	case response.StatusCode != http.StatusUnauthorized:
		l.failure, l.refusedAt = nil, time.Time{}
		return response, nil
	case l.refusedAt.IsZero():
		l.refusedAt = time.Now()
	case began.After(l.refusedAt) && l.stderr.since(began) != "":
		// client-go does not tell if the plugin fails after a 401. A second 401, and words from the plugin, do.
		l.failure = errors.New("the server does not accept the credentials (401)")
	}
	var pause time.Duration
	if ran > promptPatience {
		pause = interruptGrace
	}
	time.AfterFunc(pause, l.endTurn)
	return response, err
}

// afterLogin is wrapped by client-go's authenticator. It ends a request's turn, and begins another after a 401.
type afterLogin struct {
	login *login
	next  http.RoundTripper
}

// sendError is a failure that is not the plugin's. Its request has no turn.
type sendError struct{ error }

func (t *afterLogin) WrappedRoundTripper() http.RoundTripper { return t.next }

func (t *afterLogin) RoundTrip(request *http.Request) (*http.Response, error) {
	t.login.endTurn()
	response, err := t.next.RoundTrip(request)
	if err != nil {
		return nil, sendError{err}
	}
	if response.StatusCode != http.StatusUnauthorized {
		return response, nil
	}
	if err := t.login.takeTurn(request.Context()); err != nil {
		response.Body.Close()
		return nil, sendError{err}
	}
	return response, nil
}
