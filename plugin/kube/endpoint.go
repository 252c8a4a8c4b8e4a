package kube

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source"
)

const (
	userAgent = "kubectl-kcp-metrics"
	// defaultTimeout is how long a request may take, unless --request-timeout says otherwise.
	defaultTimeout = 10 * time.Second
	// LargestObject is the most bytes that one object or one answer to Get may have.
	LargestObject = 16 << 20
)

// Endpoint is a URL together with the way to reach it. It only ever reads, and follows no redirect.
type Endpoint struct {
	URL    string
	Advice Advice

	transport http.RoundTripper
	// context names the credentials that are sent. It is empty if there are none.
	context string
	timeout time.Duration
	// workspace and right say where and what to grant when a request is refused.
	workspace string
	right     *event.Right
}

// Anonymous returns an endpoint that gets no credentials. A timeout of 0 is the usual one.
func Anonymous(url string, timeout time.Duration) Endpoint {
	return Endpoint{URL: url, transport: http.DefaultTransport, timeout: timeout}
}

// Sub returns the endpoint of a path below e.
func (e Endpoint) Sub(path string) Endpoint {
	e.URL += path
	return e
}

// WithTransport returns e, reached through another transport that carries the same context's credentials.
func (e Endpoint) WithTransport(transport http.RoundTripper) Endpoint {
	e.transport = transport
	return e
}

// GrantedIn returns e, knowing the kcp workspace in which rights to it are granted.
func (e Endpoint) GrantedIn(workspace string) Endpoint {
	e.workspace = workspace
	return e
}

// Needing returns e, knowing that one right opens all below it.
func (e Endpoint) Needing(right event.Right) Endpoint {
	e.right = &right
	return e
}

// Timeout returns how long a request may take.
func (e Endpoint) Timeout() time.Duration { return cmp.Or(e.timeout, defaultTimeout) }

// Open returns the body of a path, if the server begins to answer in time. Any status but 200 is an *Error.
func (e Endpoint) Open(ctx context.Context, path, accept string) (*Body, error) {
	body, err := e.open(ctx, path, accept)
	if err != nil && source.Explain(err).Code == http.StatusUnauthorized && e.context != "" {
		return e.open(ctx, path, accept) // a 401 makes client-go refresh the credentials
	}
	return body, err
}

func (e Endpoint) open(ctx context.Context, path, accept string) (*Body, error) {
	opened := &Body{}
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(got httptrace.GotConnInfo) { opened.conn = got.Conn }})
	ctx, cancel := context.WithCancelCause(ctx)
	late := time.AfterFunc(e.Timeout(), func() { cancel(context.DeadlineExceeded) })
	defer late.Stop()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, e.URL+path, nil)
	if err != nil {
		cancel(nil)
		return nil, fmt.Errorf("%w; give a full URL, as https://HOST:PORT/metrics", err)
	}
	request.Header.Set("Accept", accept)
	request.Header.Set("User-Agent", userAgent)
	response, err := (&http.Client{Transport: e.transport, CheckRedirect: refuseRedirect}).Do(request) //nolint:bodyclose // opened closes it
	if err != nil {
		cancel(nil)
		return nil, e.Failure(err)
	}
	opened.ReadCloser, opened.cancel = response.Body, cancel
	opened.Date, _ = http.ParseTime(response.Header.Get("Date")) // zero if there is none
	if response.StatusCode != http.StatusOK {
		defer opened.Close()
		return nil, e.refusal(response, path)
	}
	return opened, nil
}

// refuseRedirect is needed as the transport would add the credentials wherever a redirect led.
func refuseRedirect(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }

// Body is a server's answer.
type Body struct {
	io.ReadCloser
	// Date is the server's time when it began to answer, in whole seconds.
	Date   time.Time
	cancel context.CancelCauseFunc
	conn   net.Conn
	// onRead, if set, is called whenever bytes arrive.
	onRead func()
}

func (b *Body) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if n > 0 && b.onRead != nil {
		b.onRead()
	}
	return n, err
}

// Skew returns how far the server's clock is ahead of one that read now as the answer began.
// It is 0 unless the Date header proves a difference, and right to half a second otherwise.
func (b *Body) Skew(now time.Time) time.Duration {
	const longestDelay = 300 * time.Millisecond
	behind := now.Sub(b.Date)
	if b.Date.IsZero() || behind >= 0 && behind < time.Second+longestDelay {
		return 0
	}
	return time.Second/2 - behind
}

// Close ends the request.
func (b *Body) Close() error {
	defer b.cancel(nil)
	return b.ReadCloser.Close()
}

// Get reads the JSON at a path.
func Get[T any](ctx context.Context, e Endpoint, path string) (T, error) {
	var value T
	ctx, cancel := context.WithTimeout(ctx, e.Timeout())
	defer cancel()
	in, err := e.Open(ctx, path, "application/json")
	if err != nil {
		return value, err
	}
	defer in.Close()
	if err := json.UnmarshalRead(io.LimitReader(in, LargestObject), &value); err != nil {
		return value, e.Failure(err)
	}
	return value, nil
}

// Host returns the endpoint's host and port.
func (e Endpoint) Host() string { return HostOf(e.URL) }

// HostOf returns a URL's host, in lower case and always with its port.
func HostOf(address string) string {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" {
		return ""
	}
	port := "443"
	if u.Scheme == "http" {
		port = "80"
	}
	return net.JoinHostPort(strings.ToLower(u.Hostname()), cmp.Or(u.Port(), port))
}
