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
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source"
)

// Advice holds next steps that fit an endpoint better than the usual ones. Each may be empty.
type Advice struct{ Unreachable, Unauthorized string }

// Failure explains an error on the way to the endpoint or in the middle of its answer.
func (e Endpoint) Failure(err error) error {
	if known, ok := errors.AsType[*source.Error](err); ok {
		return known
	}
	cause := err
	if inner, ok := errors.AsType[*url.Error](cause); ok {
		cause = inner.Err
	}
	if inner, ok := errors.AsType[*net.OpError](cause); ok {
		cause = inner.Err // without the local port, which would make each failure look new
	}
	detail := fmt.Sprintf("cannot reach %s: %v; %s", e.Host(), cause, cmp.Or(e.Advice.Unreachable, "check the address, and that the server is up"))
	_, unverified := errors.AsType[*tls.CertificateVerificationError](err)
	_, notJSON := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case unverified && e.context == "":
		detail = fmt.Sprintf("cannot verify %s: %v; %s", e.Host(), cause, e.anonymousCertificateAdvice(err))
	case unverified:
		detail = fmt.Sprintf("cannot verify %s: %v; %s", e.Host(), cause, cmp.Or(e.Advice.Unreachable, "check the context's certificate authority"))
	case notJSON && !errors.Is(err, io.ErrUnexpectedEOF):
		detail = fmt.Sprintf("%s does not answer as a Kubernetes API does: %v; check the context's server", e.Host(), cause)
	case errors.Is(err, net.ErrClosed):
		detail = fmt.Sprintf("the connection to %s went silent, and was given up", e.Host())
	case errors.Is(err, context.DeadlineExceeded):
		detail = fmt.Sprintf("%s did not answer in %s; %s", e.Host(), e.Timeout(), cmp.Or(e.Advice.Unreachable, "check that it is up, or raise --request-timeout"))
	case strings.HasPrefix(cause.Error(), "getting credentials"):
		detail = fmt.Sprintf("cannot log in to context %q: %v; check its exec plugin", e.context, cause)
	}
	return &source.Error{State: event.Unreachable, Detail: detail, Cause: err}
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

func (e Endpoint) refusal(response *http.Response, path string) error {
	text, _ := io.ReadAll(io.LimitReader(response.Body, 8<<10)) // the status says enough if this fails
	message := gjson.GetBytes(text, "message").Str
	err := &source.Error{State: event.Unreachable, Code: response.StatusCode}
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
		err.Detail = fmt.Sprintf("%s does not accept the credentials of context %q (401); %s", e.Host(), e.context, cmp.Or(e.Advice.Unauthorized, "log in again or renew the token"))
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
