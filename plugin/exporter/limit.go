package exporter

import (
	"net/http"
	"time"
)

// A scrape holds a copy of every series until it is written, so these bound the memory that scrapers can take.
const (
	// mostScrapes may be in flight: enough for a pair of Prometheus servers and a person. Further ones get 503.
	mostScrapes = 3
	// longestScrape bounds a whole answer, and longestWrite the wait for a scraper that has stopped reading.
	longestScrape = time.Minute
	longestWrite  = 5 * time.Second
)

// withDeadlines ends an answer that takes too long, or that its client does not read.
func withDeadlines(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		next.ServeHTTP(deadlineWriter{w, time.Now().Add(longestScrape)}, r)
	})
}

type deadlineWriter struct {
	http.ResponseWriter
	end time.Time
}

func (w deadlineWriter) Write(p []byte) (int, error) {
	deadline := time.Now().Add(min(longestWrite, time.Until(w.end)))
	_ = http.NewResponseController(w.ResponseWriter).SetWriteDeadline(deadline) // on a closed connection the write fails too
	return w.ResponseWriter.Write(p)
}
