package harness

import (
	"cmp"
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// Built returns the plugin that `make build` made, for a test two folders below the top.
func Built(tb testing.TB) Plugin {
	tb.Helper()
	path, err := filepath.Abs("../../../bin/kubectl-kcp_metrics")
	if _, missing := os.Stat(path); err != nil || missing != nil {
		tb.Fatal("the plugin is not built; run `make build`")
	}
	return Plugin{TB: tb, Path: path}.WithHome(tb.TempDir())
}

// Program returns another program, from PATH. Without it, the test is skipped.
func Program(tb testing.TB, name string) Plugin {
	tb.Helper()
	Need(tb, name)
	return Plugin{TB: tb, Path: name}
}

// Serve starts a server, and ends it with the test. If that fails, the end of its log is shown.
func (p Plugin) Serve(args ...string) *Process {
	p.TB.Helper()
	process := p.Start(nil, args...)
	p.TB.Cleanup(func() {
		_ = process.Cmd.Wait() // the test's context has killed it
		if log := process.Err.String(); p.TB.Failed() {
			p.TB.Logf("%s: …%s", p.Path, log[max(0, len(log)-600):])
		}
	})
	return process
}

// FreePort returns a port on loopback that nothing listens on.
func FreePort(tb testing.TB) string {
	tb.Helper()
	listener, err := new(net.ListenConfig).Listen(tb.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		tb.Fatal(err)
	}
	defer listener.Close()
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	return port
}

// API is a client of a server that a test has started on loopback, with a certificate of its own making.
type API struct {
	TB         testing.TB
	URL, Token string
}

var client = &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, ForceAttemptHTTP2: true}}

// Try sends a request. A body is JSON or YAML, or a merge patch.
func (a API) Try(method, path, body string) (string, error) {
	request, err := http.NewRequestWithContext(a.TB.Context(), method, a.URL+path, strings.NewReader(body))
	if err != nil {
		return "", err
	}
	if a.Token != "" {
		request.Header.Set("Authorization", "Bearer "+a.Token)
	}
	request.Header.Set("Content-Type", cmp.Or(map[string]string{http.MethodPatch: "application/merge-patch+json"}[method], "application/yaml"))
	response, err := client.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if response.StatusCode > 299 {
		err = fmt.Errorf("%s %s: %d %s", method, path, response.StatusCode, text)
	}
	return string(text), err
}

// Do sends a request until it works, as servers take a moment to serve what is new.
func (a API) Do(method, path, body string) (text string) {
	a.TB.Helper()
	Eventually(a.TB, func() (err error) {
		text, err = a.Try(method, path, body)
		return err
	})
	return text
}

// Get returns the JSON at a path.
func (a API) Get(path string) gjson.Result { return gjson.Parse(a.Do(http.MethodGet, path, "")) }

// Create makes an object.
func (a API) Create(path, object string) { a.Do(http.MethodPost, path, object) }

// AddContext adds the server to a kubeconfig, which need not exist. The first context is the current one.
func (a API) AddContext(kubeconfig, name string) {
	a.TB.Helper()
	config, err := clientcmd.LoadFromFile(kubeconfig)
	if err != nil {
		config = clientcmdapi.NewConfig()
	}
	config.Clusters[name] = &clientcmdapi.Cluster{Server: a.URL, InsecureSkipTLSVerify: true}
	config.AuthInfos[name] = &clientcmdapi.AuthInfo{Token: a.Token}
	config.Contexts[name] = &clientcmdapi.Context{Cluster: name, AuthInfo: name}
	config.CurrentContext = cmp.Or(config.CurrentContext, name)
	if err := clientcmd.WriteToFile(*config, kubeconfig); err != nil {
		a.TB.Fatal(err)
	}
}

// Kubernetes starts etcd and kube-apiserver. It returns an admin's client, and a kubeconfig with the context "cluster".
func Kubernetes(tb testing.TB) (API, string) {
	tb.Helper()
	etcd, apiserver := Program(tb, "etcd"), Program(tb, "kube-apiserver")
	dir, port := tb.TempDir(), FreePort(tb)
	clients, peers := "http://127.0.0.1:"+FreePort(tb), "http://127.0.0.1:"+FreePort(tb)
	etcd.Serve("--data-dir", dir+"/etcd", "--listen-client-urls", clients, "--advertise-client-urls", clients,
		"--listen-peer-urls", peers, "--initial-advertise-peer-urls", peers, "--initial-cluster", "default="+peers, "--unsafe-no-fsync")
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		tb.Fatal(err)
	}
	keyFile := WriteFile(tb, "key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})))
	api := API{tb, "https://127.0.0.1:" + port, "admin"}
	apiserver.Serve("--etcd-servers", clients, "--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--secure-port", port, "--cert-dir", dir,
		"--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.0.0.0/24", "--authorization-mode=RBAC",
		"--token-auth-file", WriteFile(tb, "tokens.csv", "admin,admin,1,system:masters\nnobody,nobody,2\n"),
		"--service-account-key-file", keyFile, "--service-account-signing-key-file", keyFile, "--service-account-issuer", api.URL,
		"--disable-admission-plugins=ServiceAccount,RuntimeClass")
	api.Get("/readyz")
	api.Get("/api/v1/namespaces/default")
	api.AddContext(dir+"/kubeconfig", "cluster")
	return api, dir + "/kubeconfig"
}
