//go:build unix

package main

import (
	"cmp"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/kcp-metrics/kubectl-kcp-metrics/cmd/internal/harness"
	"github.com/kcp-metrics/kubectl-kcp-metrics/cmd/internal/standin"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/syncer/syncagent/agenttest"
)

// These tests run whole commands, as processes, against stand-in servers. The test binary plays the plugin.

func TestMain(m *testing.M) {
	if os.Getenv("BE_THE_PLUGIN") != "" {
		main()
	}
	os.Exit(m.Run())
}

func plugin(t *testing.T) harness.Plugin {
	t.Helper()
	path, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	return harness.Plugin{TB: t, Path: path, Env: []string{"BE_THE_PLUGIN=1", "GORACE=atexit_sleep_ms=0"}}.WithHome(t.TempDir())
}

// world is a lab with the workspaces root:web and root:shop, and a plugin that knows it.
type world struct {
	*standin.Lab
	harness.Plugin
	kcp, service *standin.Server
}

func newWorld(t *testing.T, shards, services int) world {
	t.Helper()
	t.Parallel()
	lab := standin.NewLab(t, shards, services)
	lab.Shards[0].Put(standin.Bindings, standin.Binding("web", "root:web"))
	lab.Shards[shards-1].Put(standin.Bindings, standin.Binding("shop", "root:shop"))
	return world{lab, plugin(t).With("KUBECONFIG=" + lab.Kubeconfig), lab.Shards[0], lab.Services[0]}
}

const service1 = "--service-context=service1"

func widget(name string) agenttest.Widget {
	return agenttest.Widget{Cluster: "web", Name: name, Spec: `"size":1`}
}

// sync makes a change in kcp, and plays an agent that takes this long.
func (w world) sync(object agenttest.Widget, takes time.Duration) {
	w.kcp.Put(standin.Originals, object.Original())
	time.Sleep(takes)
	w.service.Put(standin.Copies, object.Copy())
}

// look takes one look, as JSON.
func (w world) look(args ...string) harness.Result {
	return w.Run(append([]string{"dump", "--for=0", "-o=json"}, args...)...)
}

func between(t *testing.T, value gjson.Result, least, most float64) {
	t.Helper()
	if value.Type != gjson.Number || value.Num < least || value.Num > most {
		t.Errorf("got %s, want %v to %v", cmp.Or(value.Raw, "nothing"), least, most)
	}
}

// endpoint serves a handler over plain HTTP on loopback, and returns its /metrics.
func endpoint(t *testing.T, handler http.HandlerFunc) string {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return server.URL + "/metrics"
}

func serving(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, text) }
}
