package sourcetest

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/cmd/internal/harness"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/exporter"
)

var start = time.Unix(1.8e9, 0)

func serve(t *testing.T, e *exporter.Exporter) harness.API {
	t.Helper()
	server := httptest.NewServer(e.Handler())
	t.Cleanup(server.Close)
	return harness.API{TB: t, URL: server.URL}
}

func TestScrapersThatStopReading(t *testing.T) {
	t.Parallel()
	e := exporter.New("", nil)
	for i := range 500 { // with long names, so that an answer is more than the sockets' buffers hold
		e.Monitor.Emit(start, event.Objects{Scope: event.Scope{Cluster: fmt.Sprint(strings.Repeat("w", 1000), i), Service: "s"}, Count: 1})
	}
	api := serve(t, e)
	client := &http.Client{Transport: &http.Transport{DisableCompression: true}}
	var codes []int
	for range 5 {
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, api.URL+"/metrics", nil)
		response, err := client.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = response.Body.Close() })
		codes = append(codes, response.StatusCode)
	}
	if want := []int{200, 200, 200, 503, 503}; !slices.Equal(codes, want) {
		t.Errorf("the scrapers got %v, want %v", codes, want)
	}
	if _, err := api.Try(http.MethodGet, "/healthz", ""); err != nil {
		t.Error(err)
	}
	api.Do(http.MethodGet, "/metrics", "") // it works once they are cut off
}

func TestIdleWorkspacesOfLogsLeave(t *testing.T) {
	e := exporter.New("", nil)
	api := serve(t, e)
	id := uint64(0)
	change := func(after time.Duration, cluster string, lands bool) {
		id++
		e.Monitor.Emit(start.Add(after), event.Started{ID: id, Op: event.Update, Scope: event.Scope{Source: event.FromLogs, Cluster: cluster, Service: "s"}})
		if lands {
			e.Monitor.Emit(start.Add(after), event.Ended{ID: id, Outcome: event.Landed})
		}
	}
	expect := func(after time.Duration, want ...string) {
		t.Helper()
		e.Monitor.Emit(start.Add(after), event.Tick{})
		text := api.Do(http.MethodGet, "/metrics", "")
		got := slices.DeleteFunc([]string{"root:idle", "busy", "stuck", "watched"}, func(name string) bool { return !strings.Contains(text, `workspace="`+name) })
		if !slices.Equal(got, want) {
			t.Errorf("after %s it has %q, want %q", after, got, want)
		}
	}
	e.Monitor.Emit(start, event.Path{Cluster: "idle", Path: "root:idle"})
	e.Monitor.Emit(start, event.Workspace{Cluster: "watched", Paired: true})
	for _, cluster := range []string{"idle", "busy", "stuck", "watched"} {
		change(0, cluster, cluster != "stuck")
	}
	change(50*time.Minute, "busy", true)
	expect(59*time.Minute, "root:idle", "busy", "stuck", "watched")
	expect(61*time.Minute, "busy", "stuck", "watched")
	change(3*time.Hour, "idle", true)
	expect(3*time.Hour+time.Minute, "root:idle", "stuck", "watched")
}
