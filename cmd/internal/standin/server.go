// Package standin holds stand-ins for kcp, service clusters and kubelets, for tests and benchmarks.
package standin

import (
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"
)

// history is how many events a collection can replay. A watch from before that gets 410 Gone.
const history = 1 << 17

// Server is an API server on loopback. It lists and watches collections, and answers other paths with fixed text.
type Server struct {
	*httptest.Server

	mu          sync.Mutex
	version     int
	collections map[string]*collection
	documents   map[string]func() string
	intercept   func(http.ResponseWriter, *http.Request) bool
	watches     map[*watcher]bool
	requests    []Request
	connections int
}

// Request is what a server remembers of a request.
type Request struct {
	At          time.Time
	Method, URI string
	Header      http.Header
}

type collection struct {
	objects map[string]string
	// sorted holds the objects in the order of their keys, as an API server lists them. It is nil after a change.
	sorted []string
	events []watchEvent
	// forgotten is the last version that can no longer be replayed.
	forgotten int
}

type watchEvent struct {
	version int
	line    string
}

type watcher struct {
	of    *collection
	wake  chan struct{}
	fault Fault
}

// Fault is what happens to the watches that are open.
type Fault int

// The faults.
const (
	// Reset breaks the stream, Gone ends it with 410, Close ends it cleanly, and Mute leaves it open and silent.
	Reset Fault = iota + 1
	Gone
	Close
	Mute
)

// NewServer starts a server that speaks TLS and HTTP/2, until the test ends.
func NewServer(tb testing.TB) *Server {
	tb.Helper()
	s := &Server{collections: map[string]*collection{}, documents: map[string]func() string{}, watches: map[*watcher]bool{}}
	s.Server = httptest.NewUnstartedServer(http.HandlerFunc(s.serve))
	s.EnableHTTP2 = true
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	s.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			s.with(func() { s.connections++ })
		}
	}
	s.StartTLS()
	tb.Cleanup(func() {
		s.Listener.Close()
		s.CloseClientConnections()
	})
	return s
}

func (s *Server) with(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f()
}

// Document answers a path with fixed text.
func (s *Server) Document(path, text string) { s.Dynamic(path, func() string { return text }) }

// Dynamic answers a path with what text returns each time.
func (s *Server) Dynamic(path string, text func() string) {
	s.with(func() { s.documents[path] = text })
}

// Intercept lets f answer requests first. It reports whether it has.
func (s *Server) Intercept(f func(http.ResponseWriter, *http.Request) bool) {
	s.with(func() { s.intercept = f })
}

// Refuse answers the paths that contain part with a status, as an API server words it.
func (s *Server) Refuse(part string, code int) {
	s.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		if !strings.Contains(r.URL.Path, part) {
			return false
		}
		w.WriteHeader(code)
		fmt.Fprintf(w, `{"kind":"Status","code":%d,"message":"User \"tester\" cannot do that"}`, code)
		return true
	})
}

// Requests returns the requests so far.
func (s *Server) Requests() (requests []Request) {
	s.with(func() { requests = slices.Clone(s.requests) })
	return requests
}

// Connections returns the number of connections so far.
func (s *Server) Connections() (count int) {
	s.with(func() { count = s.connections })
	return count
}

// Break does something to every open watch.
func (s *Server) Break(fault Fault) {
	s.with(func() {
		for w := range s.watches {
			w.fault = fault
			w.poke()
		}
	})
}

func (w *watcher) poke() {
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

// Collection makes paths list and watch, with no objects yet.
func (s *Server) Collection(paths ...string) {
	s.with(func() {
		for _, path := range paths {
			s.collection(path)
		}
	})
}

func (s *Server) collection(path string) *collection {
	if s.collections[path] == nil {
		s.collections[path] = &collection{objects: map[string]string{}}
	}
	return s.collections[path]
}

// Put adds or replaces an object, which must have `"metadata":{"`.
func (s *Server) Put(path, object string) { s.change(path, object, false) }

// Delete removes an object.
func (s *Server) Delete(path, object string) { s.change(path, object, true) }

func (s *Server) change(path, object string, remove bool) {
	meta := gjson.Get(object, "metadata")
	key := meta.Get(`annotations.kcp\.io/cluster`).Str + "/" + meta.Get("namespace").Str + "/" + meta.Get("name").Str
	s.mu.Lock()
	defer s.mu.Unlock()
	c, kind := s.collection(path), "ADDED"
	s.version++
	object = strings.Replace(object, `"metadata":{`, `"metadata":{"resourceVersion":"`+strconv.Itoa(s.version)+`",`, 1)
	if _, exists := c.objects[key]; exists {
		kind = "MODIFIED"
	}
	c.objects[key], c.sorted = object, nil
	if remove {
		kind = "DELETED"
		delete(c.objects, key)
	}
	if len(c.events) == history {
		c.forgotten, c.events = c.events[history/2-1].version, slices.Clone(c.events[history/2:])
	}
	c.events = append(c.events, watchEvent{s.version, `{"type":"` + kind + `","object":` + object + "}\n"})
	for w := range s.watches {
		if w.of == c {
			w.poke()
		}
	}
}
