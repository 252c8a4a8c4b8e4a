package kube

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
)

// DoctorHint is the next step for a missing right.
const DoctorHint = "`kubectl kcp-metrics doctor` prints the RBAC to apply"

// Error is a failure, told as one line with the cause and the next step.
type Error struct {
	State  event.State
	Detail string
	// Code is the HTTP status, if there was an answer.
	Code       int
	Denied     *event.Denial
	RetryAfter time.Duration
	// Since is when the failure began, if that was before it was noticed.
	Since time.Time

	cause error
}

func (e *Error) Error() string { return e.Detail }
func (e *Error) Unwrap() error { return e.cause }

// Absent returns an error that says that something does not exist.
func Absent(format string, args ...any) error {
	return &Error{State: event.Absent, Detail: fmt.Sprintf(format, args...)}
}

// Expected is for what should be there: it turns absence into a failure, and leaves other errors as they are.
func Expected(err error) error {
	if Is(err, event.Absent) {
		return errors.New(err.Error())
	}
	return err
}

// Explain returns any error as an *Error.
func Explain(err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok {
		return e
	}
	return &Error{State: event.Unreachable, Detail: err.Error(), cause: err}
}

// Is reports whether err puts a source in the given state.
func Is(err error, state event.State) bool { return err != nil && Explain(err).State == state }

// advice holds next steps that fit an endpoint better than the usual ones. Each may be empty.
type advice struct{ unreachable, unauthorized string }

// Host returns the endpoint's host and port.
func (e Endpoint) Host() string { return HostOf(e.URL) }

// Failure explains an error on the way to the endpoint or in the middle of its answer.
func (e Endpoint) Failure(err error) error {
	if known, ok := errors.AsType[*Error](err); ok {
		return known
	}
	cause := err
	if inner, ok := errors.AsType[*url.Error](cause); ok {
		cause = inner.Err
	}
	if inner, ok := errors.AsType[*net.OpError](cause); ok {
		cause = inner.Err // without the local port, which would make each failure look new
	}
	detail := fmt.Sprintf("cannot reach %s: %v; %s", e.Host(), cause, cmp.Or(e.advice.unreachable, "check the address, and that the server is up"))
	_, unverified := errors.AsType[*tls.CertificateVerificationError](err)
	_, notJSON := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case unverified && e.context == "":
		detail = fmt.Sprintf("cannot verify %s: %v; %s", e.Host(), cause, e.anonymousCertificateAdvice(err))
	case unverified:
		detail = fmt.Sprintf("cannot verify %s: %v; %s", e.Host(), cause, cmp.Or(e.advice.unreachable, "check the context's certificate authority"))
	case notJSON && !errors.Is(err, io.ErrUnexpectedEOF):
		detail = fmt.Sprintf("%s does not answer as a Kubernetes API does: %v; check the context's server", e.Host(), cause)
	case errors.Is(err, net.ErrClosed):
		detail = fmt.Sprintf("the connection to %s went silent, and was given up", e.Host())
	case errors.Is(err, context.DeadlineExceeded):
		detail = fmt.Sprintf("%s did not answer in %s; %s", e.Host(), e.Timeout(), cmp.Or(e.advice.unreachable, "check that it is up, or raise --request-timeout"))
	case strings.HasPrefix(cause.Error(), "getting credentials"):
		detail = fmt.Sprintf("cannot log in to context %q: %v; check its exec plugin", e.context, cause)
	}
	return &Error{State: event.Unreachable, Detail: detail, cause: err}
}

// anonymousCertificateAdvice is the next step for a --target, to which no context's TLS settings apply.
func (e Endpoint) anonymousCertificateAdvice(err error) string {
	const forward = "give it as pod/NS/NAME:PORT or svc/NS/NAME:PORT"
	if _, otherName := errors.AsType[x509.HostnameError](err); otherName {
		return "use a name that its certificate has, or " + forward
	}
	if _, invalid := errors.AsType[x509.CertificateInvalidError](err); invalid {
		return "renew its certificate, or " + forward
	}
	return fmt.Sprintf("a --target is verified with the system's CAs, so add its CA to those (on Linux, set SSL_CERT_FILE), or %s; if it is a part of kcp, add --trust-host %s", forward, e.Host())
}

var refusedUser = regexp.MustCompile(`User ("(?:[^"\\]|\\.)*") cannot`)

func (e Endpoint) refusal(response *http.Response, path string) error {
	text, _ := io.ReadAll(io.LimitReader(response.Body, 8<<10)) // the status says enough if this fails
	message := gjson.GetBytes(text, "message").Str
	err := &Error{State: event.Unreachable, Code: response.StatusCode}
	if seconds, _ := strconv.Atoi(response.Header.Get("Retry-After")); seconds > 0 {
		err.RetryAfter = time.Duration(min(seconds, 600)) * time.Second
	}
	code := response.StatusCode
	if strings.Contains(message, `cannot get path "/clusters/`) {
		code = http.StatusNotFound // kcp takes that prefix off, so this is plain Kubernetes refusing a path that it does not have
	}
	switch {
	case (code == http.StatusUnauthorized || code == http.StatusForbidden) && e.context == "":
		err.State = event.Forbidden
		err.Detail = fmt.Sprintf("%s wants credentials (%d) and was sent none; if it is a part of kcp, add --trust-host %s", e.Host(), code, e.Host())
	case code == http.StatusUnauthorized:
		err.State = event.Forbidden
		err.Detail = fmt.Sprintf("%s does not accept the credentials of context %q (401); %s", e.Host(), e.context, cmp.Or(e.advice.unauthorized, "log in again or renew the token"))
	case code == http.StatusForbidden:
		return e.denial(message, cmp.Or(path, response.Request.URL.Path))
	case code == http.StatusNotFound:
		err.State = event.Absent
		err.Detail = fmt.Sprintf("%s has no %s (404); check the address", e.Host(), response.Request.URL.Path)
	case code == http.StatusTooManyRequests:
		err.Detail = fmt.Sprintf("%s is throttling requests (429); they are retried more slowly", e.Host())
	case code/100 == 3:
		err.Detail = fmt.Sprintf("%s redirects (%d), which is never followed; give the final URL", e.Host(), code)
	default:
		err.Detail = fmt.Sprintf("%s answered %d: %s; check that server's log", e.Host(), code, cmp.Or(message, quoteBody(text), http.StatusText(code)))
	}
	return err
}

// quoteBody returns the start of an error's body on one line. It returns "" for an empty body or an HTML page.
func quoteBody(body []byte) string {
	line := strings.Join(strings.Fields(string(body)), " ")
	if line == "" || line[0] == '<' {
		return ""
	}
	return fmt.Sprintf("%.400q", line)
}

func (e Endpoint) denial(message, path string) *Error {
	denial := &event.Denial{Context: e.context, Workspace: e.workspace, Right: rightTo(path)}
	if e.right != nil {
		denial.Right = *e.right
	}
	who := "the user"
	if match := refusedUser.FindStringSubmatch(message); match != nil {
		denial.User, _ = strconv.Unquote(match[1]) // without a name, doctor asks for one
		who = "user " + match[1]
	}
	where := "context " + strconv.Quote(e.context)
	if e.workspace != "" {
		where = "workspace " + e.workspace
	}
	right := denial.Right
	what := cmp.Or(right.URL, strings.TrimSuffix(right.Resource+"."+right.Group, "."))
	return &Error{
		State: event.Forbidden, Code: http.StatusForbidden, Denied: denial,
		Detail: fmt.Sprintf("%s may not %s %s in %s (403); %s", who, strings.Join(right.Verbs, " and "), what, where, DoctorHint),
	}
}

var resourcePath = regexp.MustCompile(`^/(?:api|apis/([^/]+))/v[^/]+(?:/namespaces/[^/]+)?/([^/]+)(/[^/]+)?(/[^/]+)?`)

// rightTo returns the right that reading a path needs.
func rightTo(path string) event.Right {
	path, _, _ = strings.Cut(path, "?")
	match := resourcePath.FindStringSubmatch(path)
	switch {
	case match == nil:
		return event.Right{Verbs: []string{"get"}, URL: path}
	case match[3] == "":
		return event.Right{Verbs: []string{"list", "watch"}, Group: match[1], Resource: match[2]}
	}
	return event.Right{Verbs: []string{"get"}, Group: match[1], Resource: match[2] + match[4]}
}
