//go:build unix

package main

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/kcp-metrics/kubectl-kcp-metrics/cmd/internal/harness"
	"github.com/kcp-metrics/kubectl-kcp-metrics/cmd/internal/standin"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/input/recording"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/syncer/syncagent/agenttest"
)

// tokensAt returns the bearer tokens that a server has been sent, each once.
func tokensAt(s *standin.Server) string {
	var tokens []string
	for _, r := range s.Requests() {
		tokens = append(tokens, cmp.Or(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), "none"))
	}
	slices.Sort(tokens)
	return strings.Join(slices.Compact(tokens), " ")
}

func TestWhereCredentialsGo(t *testing.T) {
	w := newWorld(t, 2, 1)
	tenant, target := standin.NewServer(t), standin.NewServer(t)
	w.Endpoints(w.kcp, w.Shards[1], tenant)
	var plainToken atomic.Value
	plain := endpoint(t, func(_ http.ResponseWriter, r *http.Request) { plainToken.Store(r.Header.Get("Authorization")) })
	authority := harness.WriteFile(t, "ca.pem", string(w.Config.Clusters["root"].CertificateAuthorityData))
	w.Plugin = w.With("SSL_CERT_FILE=" + authority)
	w.look(service1, "--target", plain, "--target", target.URL).Exits(0, "--trust-host "+tenant.Listener.Addr().String())

	got := []string{tokensAt(w.kcp), tokensAt(w.Shards[1]), tokensAt(w.service), tokensAt(tenant), fmt.Sprint(plainToken.Load()), strings.TrimPrefix(tokensAt(target), "none")}
	if want := []string{standin.Token, standin.Token, "service-token", "", "", ""}; !slices.Equal(got, want) {
		t.Errorf("root, shard, service, tenant's URL and the two targets got %q, want %q", got, want)
	}
	for _, r := range slices.Concat(w.kcp.Requests(), w.Shards[1].Requests(), w.service.Requests()) {
		if r.Method != http.MethodGet || strings.Contains(r.URI, "secrets") {
			t.Errorf("it sent %s %s", r.Method, r.URI)
		}
	}
}

func TestAnObserverNeedsExportAndTrustHost(t *testing.T) {
	w := newWorld(t, 2, 1)
	w.kcp.Refuse("/clusters/root/", http.StatusForbidden)
	host := w.Shards[1].Listener.Addr().String()
	w.look("sync", service1).Exits(1, "no export found", "may not list and watch apiexports.apis.kcp.io", "--export PATH:NAME")
	w.look("sync", service1, "--export", standin.Export).Exits(0, "--trust-host "+host).Shows("sync", "workspace", "root:web")
	if got := tokensAt(w.Shards[1]); got != "" {
		t.Fatalf("an untrusted host got %q", got)
	}
	w.look("sync", service1, "--export", standin.Export, "--trust-host", host).Exits(0).Shows("sync", "workspace", "root:shop", "root:web")
}

func TestOtherHostsAreVerifiedEvenIfTheContextsOwnIsNot(t *testing.T) {
	w := newWorld(t, 2, 1)
	w.look("components", "--insecure-skip-tls-verify").Exits(0, "cannot verify").Shows("components", "component state", "kcp/root ok", "kcp/shard1 unreachable")
	if got := tokensAt(w.Shards[1]); got != "" {
		t.Errorf("an unverified host got %q", got)
	}
}

func TestAnEndpointIsOnlyEverAVirtualWorkspace(t *testing.T) {
	w := newWorld(t, 1, 1)
	w.kcp.Put(standin.Slices, `{"metadata":{"name":"example.com"},"spec":{"export":{"name":"example.com"}},"status":{"endpoints":[{"url":"`+w.kcp.URL+`/clusters/root/api/v1/secrets?/services/"}]}}`)
	w.look("sync").Exits(1, "is not a virtual workspace")
	if requests := fmt.Sprint(w.kcp.Requests()); strings.Contains(requests, "secrets") {
		t.Errorf("it asked for Secrets: %s", requests)
	}
}

func TestAShardWithAContextOfItsOwn(t *testing.T) {
	w := newWorld(t, 2, 1)
	hidden := "https://127.0.0.1:1"
	w.kcp.Put(standin.Shards, `{"metadata":{"name":"shard1"},"spec":{"baseURL":"`+hidden+`"}}`)
	w.Endpoints(w.kcp, &standin.Server{Server: &httptest.Server{URL: hidden}})
	w.Context("inside", w.Shards[1], "", "shard-token")
	w.Save()
	w.look("--shard-context=shard1=inside").Exits(0).
		Shows("sync", "workspace", "root:shop", "root:web").Shows("components", "component state", "kcp/root ok", "kcp/shard1 ok")
	if got := tokensAt(w.Shards[1]); got != "shard-token" {
		t.Errorf("the shard got %q", got)
	}
}

func TestNoSecretIsWrittenAnywhere(t *testing.T) {
	w := newWorld(t, 1, 1)
	const value = "planted-field-value"
	target := strings.Replace(endpoint(t, serving("up 1\n")), "//", "//user:planted-password@", 1) + "?key=planted-key"
	// From -v=9 on, client-go logs the time of a TLS handshake without taking its own lock.
	knownRace := harness.WriteFile(t, "suppressions", "race:debuggingRoundTripper\n")
	run := w.With("GORACE=atexit_sleep_ms=0 suppressions="+knownRace).Record(service1, "-v=10", "--target", target)
	w.sync(agenttest.Widget{Cluster: "web", Name: "a", Spec: `"password":"` + value + `"`, Labels: `"note":"` + value + `"`}, 0)
	live := run.Finish().Exits(0, "/widgets")
	saved, err := io.ReadAll(recording.Decompress(strings.NewReader(harness.ReadFile(t, run.File))))
	if err != nil || !bytes.Contains(saved, []byte("copy-of-a")) {
		t.Fatalf("the recording is unreadable or empty: %v", err)
	}
	report := w.Run("dump", "sync", "objects", "components", "--from", run.File, "-o=html").Exits(0)
	for name, text := range map[string]string{"log": live.Stderr, "output": live.Stdout, "recording": string(saved), "report": report.Stdout} {
		if i := strings.Index(text, "planted"); i >= 0 {
			t.Errorf("the %s holds %.80s", name, text[i:])
		}
	}
}

func TestKubeconfigAsKubectlReadsIt(t *testing.T) {
	w := newWorld(t, 1, 1)
	// A gateway serves kcp below a prefix, and is reached through a proxy.
	gateway := standin.NewServer(t)
	gateway.Intercept(func(rw http.ResponseWriter, r *http.Request) bool {
		http.StripPrefix("/prefix", w.kcp.Config.Handler).ServeHTTP(rw, r)
		return true
	})
	var tunnels atomic.Int32
	proxy := endpoint(t, func(rw http.ResponseWriter, r *http.Request) {
		far, err := new(net.Dialer).DialContext(r.Context(), "tcp", r.Host)
		near, _, _ := http.NewResponseController(rw).Hijack()
		defer near.Close()
		if err == nil {
			tunnels.Add(1)
			fmt.Fprint(near, "HTTP/1.1 200 OK\r\n\r\n")
			go func() { _, _ = io.Copy(far, near); far.Close() }()
			_, _ = io.Copy(near, far)
		}
	})
	w.Context("gateway", gateway, "/prefix/clusters/root:provider", standin.Token)
	w.Config.Clusters["gateway"].ProxyURL = strings.TrimSuffix(proxy, "/metrics")
	w.Save()
	first := filepath.Join(t.TempDir(), "first")
	if err := clientcmd.WriteToFile(clientcmdapi.Config{CurrentContext: "gateway"}, first); err != nil {
		t.Fatal(err)
	}
	w.Plugin = w.With("KUBECONFIG=" + first + string(filepath.ListSeparator) + w.Kubeconfig)
	w.look(service1, "--as=alice").Exits(0).Shows("sync", "workspace down_count", "root:shop 0", "root:web 0").Shows("components", "component", "kcp/root")
	impersonated := func(s *standin.Server) string { return s.Requests()[0].Header.Get("Impersonate-User") }
	if tunnels.Load() == 0 || impersonated(gateway) != "alice" || impersonated(w.service) != "" {
		t.Errorf("%d tunnels; kcp was asked as %q, and the service as %q", tunnels.Load(), impersonated(gateway), impersonated(w.service))
	}
}
