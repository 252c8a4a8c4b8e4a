package exporter

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"
)

// deadlineRecorder notes how long its last write was allowed to take.
type deadlineRecorder struct {
	*httptest.ResponseRecorder
	allowed time.Duration
}

func (r *deadlineRecorder) SetWriteDeadline(deadline time.Time) error {
	r.allowed = time.Until(deadline)
	return nil
}

func TestAWriteGetsFiveSecondsAndAnAnswerAMinute(t *testing.T) {
	for elapsed, want := range map[time.Duration]time.Duration{0: 5 * time.Second, 58 * time.Second: 2 * time.Second, time.Minute: 0} {
		synctest.Test(t, func(t *testing.T) {
			response := &deadlineRecorder{httptest.NewRecorder(), -1}
			withDeadlines(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				<-time.After(elapsed) // on synctest's clock, which takes no real time
				_, _ = w.Write([]byte("text"))
			})).ServeHTTP(response, nil)
			if response.allowed != want || response.Body.String() != "text" {
				t.Errorf("after %s, the write of %q got %s, want %s", elapsed, response.Body, response.allowed, want)
			}
		})
	}
}

// stalledClient reads nothing until resume is closed.
type stalledClient struct {
	http.ResponseWriter
	resume chan struct{}
}

func (c stalledClient) Write(p []byte) (int, error) {
	<-c.resume
	return c.ResponseWriter.Write(p)
}

func TestThreeScrapesAreAnsweredAtOnce(t *testing.T) {
	for inFlight, want := range map[int]int{2: http.StatusOK, 3: http.StatusServiceUnavailable} {
		synctest.Test(t, func(t *testing.T) {
			handler, resume := New("", nil).Handler(), make(chan struct{})
			defer close(resume)
			request := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/metrics", nil)
			for range inFlight {
				go handler.ServeHTTP(stalledClient{httptest.NewRecorder(), resume}, request.Clone(t.Context()))
			}
			synctest.Wait()
			response := httptest.NewRecorder()
			handler.ServeHTTP(response, request)
			if response.Code != want {
				t.Errorf("with %d in flight, the next got %d, want %d", inFlight, response.Code, want)
			}
		})
	}
}
