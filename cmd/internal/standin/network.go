package standin

import (
	"bytes"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"
)

// Network is a CONNECT proxy in front of one server. It delays all bytes, and can hold, cut or swallow them.
type Network struct {
	URL   string
	delay time.Duration
	// held is locked for writing while bytes are held.
	held sync.RWMutex

	mu sync.Mutex
	// swallowed tells of each client connection whether its bytes are lost.
	swallowed map[net.Conn]bool
}

// NewNetwork starts a proxy that delays each direction, until the test ends.
func NewNetwork(tb testing.TB, to *Server, delay time.Duration) *Network {
	tb.Helper()
	n := &Network{delay: delay, swallowed: map[net.Conn]bool{}}
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		far, err := new(net.Dialer).DialContext(r.Context(), "tcp", to.Listener.Addr().String())
		if err != nil {
			return
		}
		near, _, _ := http.NewResponseController(w).Hijack()
		n.mu.Lock()
		n.swallowed[near] = false
		n.mu.Unlock()
		_, _ = io.WriteString(near, "HTTP/1.1 200 OK\r\n\r\n") // carry sees a failure
		go n.carry(near, near, far)
		go n.carry(near, far, near)
	}))
	tb.Cleanup(proxy.Close)
	n.URL = proxy.URL
	return n
}

func (n *Network) each(f func(net.Conn)) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for client := range n.swallowed {
		f(client)
	}
}

func (n *Network) carry(client, from, to net.Conn) {
	type packet struct {
		due  time.Time
		data []byte
	}
	packets := make(chan packet, 1024)
	go func() {
		defer close(packets)
		for buffer := make([]byte, 32<<10); ; {
			size, err := from.Read(buffer)
			if err != nil {
				return
			}
			packets <- packet{time.Now().Add(n.delay), bytes.Clone(buffer[:size])}
		}
	}()
	defer to.Close()
	for p := range packets {
		time.Sleep(time.Until(p.due))
		n.mu.Lock()
		lost := n.swallowed[client]
		n.mu.Unlock()
		n.held.RLock()
		if !lost {
			_, _ = to.Write(p.data) // the other direction sees a failure
		}
		n.held.RUnlock()
	}
}

// Hold keeps all bytes back until the returned function is called.
func (n *Network) Hold() (release func()) {
	n.held.Lock()
	return n.held.Unlock
}

// Cut closes the connections that are open.
func (n *Network) Cut() { n.each(func(client net.Conn) { client.Close() }) }

// Swallow loses all further bytes of the connections that are open, and does not close them.
func (n *Network) Swallow() { n.each(func(client net.Conn) { n.swallowed[client] = true }) }
