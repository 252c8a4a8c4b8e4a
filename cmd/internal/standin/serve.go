package standin

import (
	"bufio"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"sort"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	"k8s.io/apimachinery/pkg/labels"
)

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	s.requests = append(s.requests, Request{time.Now(), r.Method, r.URL.RequestURI(), r.Header.Clone()})
	intercept := s.intercept
	s.mu.Unlock()
	if intercept != nil && intercept(w, r) {
		return
	}
	s.mu.Lock()
	document, c := s.documents[r.URL.Path], s.collections[r.URL.Path]
	s.mu.Unlock()
	switch {
	case document != nil:
		fmt.Fprint(w, document())
	case c == nil:
		http.NotFound(w, r)
	case r.URL.Query().Get("watch") != "":
		s.watch(w, r, c)
	default:
		s.list(w, r, c)
	}
}

// selects applies a label selector to pods. Other collections hold only what their readers select.
func selects(r *http.Request) func(object string) bool {
	selector, err := labels.Parse(r.URL.Query().Get("labelSelector"))
	return func(object string) bool {
		if err != nil || selector.Empty() || !strings.HasSuffix(r.URL.Path, "/pods") {
			return true
		}
		set := labels.Set{}
		for name, value := range gjson.Get(object, "metadata.labels").Map() {
			set[name] = value.Str
		}
		return selector.Matches(set)
	}
}

func (s *Server) list(w http.ResponseWriter, r *http.Request, c *collection) {
	s.mu.Lock()
	if c.sorted == nil {
		for _, key := range slices.Sorted(maps.Keys(c.objects)) {
			c.sorted = append(c.sorted, c.objects[key])
		}
	}
	objects, version := c.sorted, s.version
	s.mu.Unlock()
	out := bufio.NewWriterSize(w, 64<<10)
	defer out.Flush()
	out.WriteString(`{"items":[`)
	comma, selected := "", selects(r)
	limit, _ := strconv.Atoi(r.URL.Query().Get("limit")) // none is 0
	if limit > 0 {
		objects = objects[:min(len(objects), limit)]
	}
	for _, object := range objects {
		if selected(object) {
			out.WriteString(comma)
			out.WriteString(object)
			comma = ","
		}
	}
	fmt.Fprintf(out, `],"kind":"List","metadata":{"resourceVersion":"%d"}}`, version)
}

func (s *Server) watch(w http.ResponseWriter, r *http.Request, c *collection) {
	open := &watcher{of: c, wake: make(chan struct{}, 1)}
	s.with(func() { s.watches[open] = true })
	defer s.with(func() { delete(s.watches, open) })
	version, _ := strconv.Atoi(r.URL.Query().Get("resourceVersion")) // none is 0
	var timeout <-chan time.Time
	if seconds, err := strconv.Atoi(r.URL.Query().Get("timeoutSeconds")); err == nil {
		timeout = time.After(time.Duration(seconds) * time.Second)
	}
	for selected := selects(r); ; {
		s.mu.Lock()
		news := c.events[sort.Search(len(c.events), func(i int) bool { return c.events[i].version > version }):]
		fault, tooOld := open.fault, version < c.forgotten
		s.mu.Unlock()
		switch {
		case fault == Reset:
			panic(http.ErrAbortHandler)
		case fault == Close:
			return
		case fault == Gone || tooOld:
			fmt.Fprintln(w, `{"type":"ERROR","object":{"kind":"Status","code":410,"message":"too old resource version"}}`)
			return
		case fault == Mute:
			news = nil
		}
		for _, e := range news {
			version = e.version
			if selected(e.line[strings.Index(e.line, `"object":`)+9:]) {
				_, _ = io.WriteString(w, e.line) // a client that left ends the request's context
			}
		}
		_ = http.NewResponseController(w).Flush() // likewise
		select {
		case <-open.wake:
		case <-timeout:
			return
		case <-r.Context().Done():
			return
		}
	}
}
