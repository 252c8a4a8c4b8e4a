package exporter

import (
	"net/http"
	"time"
)

// A scrape holds a copy of every series until it is written, so these bound the memory that scrapers can take.
const (
	// maxScrapes may be in flight: enough for a pair of Prometheus servers and a person. Further ones get 503.
	maxScrapes = 3
	// scrapeTimeout bounds a whole answer, and writeTimeout the wait for a scraper that has stopped reading.
	scrapeTimeout = time.Minute
	writeTimeout  = 5 * time.Second
)

// withDeadlines ends an answer that takes too long, or that its client does not read.
func withDeadlines(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		next.ServeHTTP(deadlineWriter{w, time.Now().Add(scrapeTimeout)}, r)
	})
}

type deadlineWriter struct {
	http.ResponseWriter
	end time.Time
}

func (w deadlineWriter) Write(p []byte) (int, error) {
	deadline := time.Now().Add(min(writeTimeout, time.Until(w.end)))
	_ = http.NewResponseController(w.ResponseWriter).SetWriteDeadline(deadline) // on a closed connection the write fails too
	return w.ResponseWriter.Write(p)
}
