//go:build e2e

package e2e

import (
	"encoding/json"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/kcp-metrics/kubectl-kcp-metrics/cmd/internal/harness"
	"github.com/kcp-metrics/kubectl-kcp-metrics/cmd/internal/standin"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/syncer/syncagent/agenttest"
)

// imageAsSandbox returns the arguments with which bubblewrap runs the Dockerfile's entry point as its user, among its files alone.
func imageAsSandbox(t *testing.T) (options, entrypoint []string) {
	t.Helper()
	harness.Program(t, "make").Run("-C", "../../..", "image-files").Exits(0)
	files, _ := filepath.Abs("../../../bin/image")
	for line := range strings.Lines(harness.ReadFile(t, deploy+"Dockerfile")) {
		switch words := strings.Fields(line); words[0] {
		case "#", "EXPOSE":
		case "COPY":
			options = append(options, "--ro-bind", filepath.Join(files, words[1]), words[2])
		case "USER":
			user, group, _ := strings.Cut(words[1], ":")
			options = append(options, "--uid", user, "--gid", group)
		case "ENTRYPOINT":
			if err := json.Unmarshal([]byte(words[1]), &entrypoint); err != nil {
				t.Fatal(err)
			}
		default:
			if line != "FROM scratch\n" {
				t.Fatalf("this test cannot follow %q", line)
			}
		}
	}
	return options, entrypoint
}

// The image's files run with the Deployment's arguments and service account. The service cluster is real, and kcp a stand-in.
func TestTheImageServesAsTheDeploymentRunsIt(t *testing.T) {
	bubblewrap, kubectl := harness.Program(t, "bwrap"), harness.Program(t, "kubectl")
	if probe := bubblewrap.Run("--unshare-user", "--ro-bind", "/", "/", "true"); probe.Code != 0 {
		t.Skipf("bubblewrap cannot make a sandbox here: %s", probe.Stderr)
	}
	api, kubeconfig := harness.Kubernetes(t)
	// No agent runs, so the test writes the PublishedResource's status with its spec.
	api.Create(crds, strings.Replace(crd(agenttest.Group, "PublishedResource", "Cluster"), "subresources: {status: {}}, ", "", 1))
	api.Create(crds, strings.ReplaceAll(crd("example.com", "Widget", "Namespaced"), "v1alpha1", "v1"))
	api.Create(standin.Published, `{apiVersion: `+agenttest.Group+`/v1alpha1, kind: PublishedResource, metadata: {name: widgets},
  spec: {resource: {apiGroup: example.com, kind: Widget, version: v1}}, status: {resourceSchemaName: v0.widgets.example.com}}`)
	api.Get(standin.Copies)
	kubectl = kubectl.With("KUBECONFIG=" + kubeconfig)
	kubectl.Run("apply", "-f", deploy+"deployment.yaml").Exits(0)
	for _, request := range []string{"get secrets", "create pods"} {
		kubectl.Run(append([]string{"auth", "can-i", "-A", "--as=system:serviceaccount:kcp-metrics:kcp-metrics"}, strings.Fields(request)...)...).Exits(1)
	}
	lab := standin.NewLab(t, 1, 0)
	lab.Shards[0].Put(standin.Bindings, standin.Binding("web", "root:web"))
	lab.Shards[0].Put(standin.Originals, agenttest.Widget{Cluster: "web", Name: "never-copied"}.Original())
	kcpConfig, _ := clientcmd.Write(*lab.Config)

	const account = "/var/run/secrets/kubernetes.io/serviceaccount/"
	sandbox, entrypoint := imageAsSandbox(t)
	for path, text := range map[string]string{
		account + "token":     strings.TrimSpace(kubectl.Run("create", "token", "kcp-metrics", "-n=kcp-metrics").Exits(0).Stdout),
		account + "ca.crt":    harness.ReadFile(t, filepath.Join(filepath.Dir(kubeconfig), "apiserver.crt")),
		account + "namespace": "kcp-metrics",
		"/kcp/kubeconfig":     string(kcpConfig),
	} {
		sandbox = append(sandbox, "--ro-bind", harness.WriteFile(t, filepath.Base(path), text), path)
	}
	host, port, _ := strings.Cut(strings.TrimPrefix(api.URL, "https://"), ":")
	sandbox = append(sandbox, "--unshare-user", "--die-with-parent", "--remount-ro", "/", "--clearenv", "--setenv", "HOME", "/",
		"--setenv", "KUBERNETES_SERVICE_HOST", host, "--setenv", "KUBERNETES_SERVICE_PORT", port)
	command := entrypoint
	for _, arg := range api.Get("/apis/apps/v1/namespaces/kcp-metrics/deployments/kcp-metrics").Get("spec.template.spec.containers.0.args").Array() {
		command = append(command, arg.Str)
	}
	address := "127.0.0.1:" + harness.FreePort(t)
	bubblewrap.Serve(append(append(sandbox, command...), "--listen="+address)...)

	exporter := harness.API{TB: t, URL: "http://" + address}
	exporter.Do(http.MethodGet, "/readyz", "")
	harness.Await(t, func() string { return exporter.Do(http.MethodGet, "/metrics", "") },
		`kcpmetrics_source_up{source="widgets.example.com in in-cluster"} 1`, `kcpmetrics_sync_pending{direction="down",service="in-cluster",workspace="root:web"} 1`)
}
