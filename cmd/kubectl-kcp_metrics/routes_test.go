//go:build unix

package main

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/cmd/internal/harness"
	"github.com/kcp-metrics/kubectl-kcp-metrics/cmd/internal/standin"
)

// In these tests the root shard plays the front-proxy too, which forwards /services/ to it.

const (
	namedExport = "--export=" + standin.Export
	nonePending = "--fail-if=pending>0"
)

// closedPort returns a URL at which nothing listens.
func closedPort(t *testing.T) string {
	t.Helper()
	return "https://127.0.0.1:" + harness.FreePort(t)
}

// silentPort returns a URL that takes connections and never answers.
func silentPort(t *testing.T) string {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	return "https://" + listener.Addr().String()
}

// otherCA returns the URL of a server that does not know the user.
func otherCA(t *testing.T) string {
	t.Helper()
	server := standin.NewServer(t)
	server.Refuse("/", http.StatusUnauthorized)
	return server.URL
}

func (w world) moveShard(name, url string) {
	w.kcp.Put(standin.Shards, fmt.Sprintf(`{"metadata":{"name":%q},"spec":{"baseURL":%q}}`, name, url))
}

func (w world) endpointsAt(urls ...string) {
	var servers []*standin.Server
	for _, url := range urls {
		servers = append(servers, &standin.Server{Server: &httptest.Server{URL: url}})
	}
	w.Endpoints(servers...)
}

func TestTheContextsServerStandsInForTheOnlyShard(t *testing.T) {
	for name, address := range map[string]func(*testing.T) string{"closed": closedPort, "silent": silentPort, "401": otherCA} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 1, 1)
			url := address(t)
			w.moveShard("root", url)
			w.endpointsAt(url)
			w.sync(widget("a"), 0)
			began := time.Now()
			w.look("sync", service1, nonePending, "--request-timeout=40s").Exits(0).Shows("sync", "workspace objects", "root:shop 0", "root:web 1")
			if took := time.Since(began); took > 8*time.Second {
				t.Errorf("it took %s", took)
			}
		})
	}
}

func TestTheLeastRightsAreEnoughBehindAFrontProxy(t *testing.T) {
	w := newWorld(t, 1, 1)
	private := standin.NewServer(t)
	w.Endpoints(private)
	w.kcp.Refuse("/clusters/root/", http.StatusForbidden)
	w.Context("provider", w.kcp, "/clusters/root:provider", standin.Token)
	w.Save()
	for _, flag := range []string{namedExport, "--context=provider"} {
		w.look("sync", service1, nonePending, flag).Exits(0).Shows("sync", "workspace", "root:shop", "root:web")
	}
	if count := private.Connections(); count != 0 {
		t.Errorf("an untrusted host got %d connections", count)
	}
}

func TestTheContextsServerNeverStandsInForOneOfSeveralShards(t *testing.T) {
	w := newWorld(t, 2, 1)
	url := closedPort(t)
	w.moveShard("shard1", url)
	w.endpointsAt(url)
	w.look("sync", service1).Exits(1, "cannot reach", "use --host-context, or --shard-context shard1=CONTEXT")

	w.endpointsAt(w.kcp.URL, url)
	w.look("sync", service1, nonePending).Exits(3, "--shard-context shard1=CONTEXT").Shows("sync", "workspace", "root:web")

	w.kcp.Refuse("/clusters/root/", http.StatusForbidden)
	w.endpointsAt(closedPort(t), url)
	w.look("sync", service1, namedExport).Exits(1, "add --trust-host", "--host-context too")
}

func TestASoleEndpointMayBeOnAnotherShardThanTheFrontProxyLeadsTo(t *testing.T) {
	w := newWorld(t, 2, 1)
	w.kcp.Delete(standin.Bindings, standin.Binding("web", "root:web"))
	w.kcp.Refuse("/clusters/root/", http.StatusForbidden)
	w.Endpoints(w.Shards[1])
	w.look("sync", service1, namedExport).Exits(1, "--trust-host "+w.Shards[1].Listener.Addr().String(), "leads to another shard")
}

func TestASecondEndpointEndsTheRouteThatReliedOnOne(t *testing.T) {
	w := newWorld(t, 1, 1)
	first, second := closedPort(t), closedPort(t)
	w.endpointsAt(first)
	w.kcp.Refuse("/clusters/root/", http.StatusForbidden)
	run := w.Record(service1, namedExport)
	run.AwaitRows("sync", "workspace", "root:shop", "root:web")
	w.endpointsAt(first, second)
	harness.Await(t, func() string { return w.Run("dump", "sync", "--from", run.File).Stderr },
		"--trust-host "+strings.TrimPrefix(first, "https://"), "--trust-host "+strings.TrimPrefix(second, "https://"))
	run.Finish()
}

func TestA401FromAShardIsLikelyItsClientCA(t *testing.T) {
	const advice = "(401); it likely trusts another client CA than the front-proxy does, so give it a context of its own with --shard-context shard1=CONTEXT"
	w := newWorld(t, 2, 1)
	w.Shards[1].Refuse("/", http.StatusUnauthorized)
	w.look("sync", service1).Exits(0, advice)

	url := closedPort(t)
	w.moveShard("shard1", url)
	w.endpointsAt(w.kcp.URL, url)
	w.service.Put("/api/v1/pods", `{"metadata":{"name":"shard-a","namespace":"kcp","labels":{"app.kubernetes.io/name":"kcp","app.kubernetes.io/component":"shard"}},`+
		`"spec":{"containers":[{"name":"kcp","args":["--shard-name=shard1"]}]},"status":{"phase":"Running"}}`)
	w.service.Intercept(func(rw http.ResponseWriter, r *http.Request) bool {
		if path.Base(r.URL.Path) != "portforward" {
			return false
		}
		standin.PortForward(rw, r, func(string) string { return w.Shards[1].Listener.Addr().String() })
		return true
	})
	for _, view := range []string{"sync", "components"} {
		w.look(view, "--host-context=service1").Exits(0, advice)
	}
}
