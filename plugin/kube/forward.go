package kube

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/client-go/transport/spdy"
	"k8s.io/streaming/pkg/httpstream"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source"
)

// DialFunc opens a connection, as for http.Transport.
type DialFunc func(ctx context.Context, network, address string) (net.Conn, error)

// Dialer returns a way to connect to a pod's loopback by port-forward. It opens no local port.
func (c *Cluster) Dialer(p PodPort) DialFunc {
	return func(context.Context, string, string) (net.Conn, error) {
		path := CorePath(p.Namespace, "pods/"+p.Name+"/portforward")
		conn, err := c.forward(path, p.Port)
		if err == nil {
			return conn, nil
		}
		if strings.Contains(err.Error(), "forbidden") {
			right := event.Right{Verbs: []string{"get", "create"}, Resource: "pods/portforward"}
			return nil, c.Server.Needing(right).denial(err.Error(), path)
		}
		return nil, source.Explain(fmt.Errorf("port-forward to %s/%s failed: %w; try `kubectl port-forward`", p.Namespace, p.Name, err))
	}
}

func (c *Cluster) forward(path string, port int) (net.Conn, error) {
	address, err := url.Parse(c.Server.URL + path)
	if err != nil {
		return nil, err
	}
	transport, upgrader, err := spdy.RoundTripperFor(c.config)
	if err != nil {
		return nil, err
	}
	websocket, err := portforward.NewSPDYOverWebsocketDialerForStreaming(address, c.config)
	if err != nil {
		return nil, err
	}
	older := spdy.NewDialerForStreaming(upgrader, &http.Client{Transport: transport, CheckRedirect: refuseRedirect}, http.MethodPost, address)
	connection, _, err := portforward.NewFallbackDialerForStreaming(websocket, older, func(err error) bool {
		return httpstream.IsUpgradeFailure(err) || httpstream.IsHTTPSProxyError(err)
	}).Dial(portforward.PortForwardProtocolV1Name)
	if err != nil {
		return nil, err
	}
	stream := func(kind string) (httpstream.Stream, error) {
		headers := http.Header{}
		headers.Set(corev1.StreamType, kind)
		headers.Set(corev1.PortHeader, strconv.Itoa(port))
		headers.Set(corev1.PortForwardRequestIDHeader, "0")
		return connection.CreateStream(headers)
	}
	errorStream, err := stream(corev1.StreamTypeError)
	if err != nil {
		connection.Close()
		return nil, err
	}
	errorStream.Close() // our direction only
	data, err := stream(corev1.StreamTypeData)
	if err != nil {
		connection.Close()
		return nil, err
	}
	complaint := make(chan []byte, 1)
	go func() {
		text, _ := io.ReadAll(io.LimitReader(errorStream, 4<<10)) // empty if all went well
		complaint <- text
	}()
	near, far := net.Pipe()
	t := &tunnel{near, connection, sync.OnceValue(func() (text []byte) {
		select {
		case text = <-complaint:
		case <-time.After(100 * time.Millisecond):
		}
		return text
	})}
	go pump(far, data, far)
	go pump(data, far, data)
	return t, nil
}

func pump(to io.Writer, from io.Reader, then io.Closer) {
	_, _ = io.Copy(to, from) // the reader of the other end sees the break
	then.Close()
}

// tunnel is a connection through a port-forward of its own.
type tunnel struct {
	net.Conn
	connection httpstream.Connection
	complaint  func() []byte
}

func (t *tunnel) Read(p []byte) (int, error) { return t.explain(t.Conn.Read(p)) }

func (t *tunnel) Write(p []byte) (int, error) { return t.explain(t.Conn.Write(p)) }

// explain puts the kubelet's own words, such as "connection refused", in place of a bare EOF.
func (t *tunnel) explain(n int, err error) (int, error) {
	if err != nil && len(t.complaint()) > 0 {
		err = fmt.Errorf("port-forward: %s", t.complaint())
	}
	return n, err
}

func (t *tunnel) Close() error {
	t.Conn.Close()
	return t.connection.Close()
}

// Forward returns a pod's port as plain HTTP, without credentials.
func (c *Cluster) Forward(p PodPort) Endpoint {
	return Endpoint{URL: p.url("http"), timeout: c.Server.timeout, transport: c.PodTransport(p, nil)}
}

// PodTransport returns a transport that leads to a pod's port by port-forward, whatever a request's URL.
func (c *Cluster) PodTransport(p PodPort, config *tls.Config) http.RoundTripper {
	return &http.Transport{DialContext: c.Dialer(p), TLSClientConfig: config, IdleConnTimeout: 90 * time.Second}
}

func (p PodPort) url(scheme string) string {
	return fmt.Sprintf("%s://%s.%s.pod:%d", scheme, p.Name, p.Namespace, p.Port)
}

// ForwardTLS returns a pod's HTTPS port, without credentials. The API server vouches for the pod, so its certificate need not.
func (c *Cluster) ForwardTLS(p PodPort) Endpoint {
	transport := c.PodTransport(p, &tls.Config{InsecureSkipVerify: true}) //nolint:gosec // nothing secret is sent
	return Endpoint{URL: p.url("https"), timeout: c.Server.timeout, transport: transport}
}

// IsForwarded reports whether a URL is that of a port-forward, whose host POD.NAMESPACE.pod is in no DNS.
func IsForwarded(address string) bool { return strings.Contains(HostOf(address), ".pod:") }
