//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/kcp-metrics/kubectl-kcp-metrics/cmd/internal/harness"
	"github.com/kcp-metrics/kubectl-kcp-metrics/cmd/internal/standin"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/syncer/syncagent/agenttest"
)

// realLab is kcp, a service cluster and api-syncagent. Gizmos are published as doodads, and mutated both ways.
type realLab struct {
	kcp, service harness.API
	kubeconfig   string
	agent        *harness.Process
}

const doodads = "/clusters/root:tenant/apis/shop.example.com/v1/namespaces/default/doodads"

const crds = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"

func crd(group, kind, scope string) string {
	return fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %[3]ss.%[1]s}, spec: {group: %[1]s, scope: %[4]s, names: {kind: %[2]s, plural: %[3]ss},
  versions: [{name: v1alpha1, served: true, storage: true, subresources: {status: {}}, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`,
		group, kind, strings.ToLower(kind), scope)
}

func newRealLab(t *testing.T) realLab {
	t.Helper()
	agent, dir := harness.Program(t, "api-syncagent"), t.TempDir()
	service, serviceConfig := harness.Kubernetes(t)
	l := realLab{kcp: harness.KCP(t), service: service, kubeconfig: dir + "/test.kubeconfig"}
	l.kcp.Create("/clusters/root:provider/apis/apis.kcp.io/v1alpha2/apiexports", `{apiVersion: apis.kcp.io/v1alpha2, kind: APIExport, metadata: {name: shop}}`)
	l.kcp.Create("/clusters/root:tenant/apis/apis.kcp.io/v1alpha2/apibindings", `{apiVersion: apis.kcp.io/v1alpha2, kind: APIBinding, metadata: {name: shop}, spec: {
  reference: {export: {name: shop, path: "root:provider"}}, permissionClaims: [{resource: events, verbs: ["*"], state: Accepted, selector: {matchAll: true}}]}}`)
	service.Create(crds, crd(agenttest.Group, "PublishedResource", "Cluster"))
	service.Create(crds, crd("example.com", "Gizmo", "Namespaced"))
	service.Create(standin.Published, `{apiVersion: `+agenttest.Group+`/v1alpha1, kind: PublishedResource, metadata: {name: gizmos}, spec: {
  resource: {apiGroup: example.com, kind: Gizmo, version: v1alpha1}, projection: {group: shop.example.com, kind: Doodad, versions: {v1alpha1: v1}},
  mutation: {spec: [{regex: {path: spec.color, pattern: "^(.*)$", replacement: "dark-$1"}}], status: [{regex: {path: status.phase, pattern: Ready, replacement: Up}}]}}}`)

	nobody := l.kcp.In("root")
	nobody.Token = "nobody"
	l.kcp.In("root").AddContext(l.kubeconfig, "root")
	nobody.AddContext(l.kubeconfig, "nobody")
	service.AddContext(l.kubeconfig, "service")
	l.kcp.In("root:provider").AddContext(dir+"/agent.kubeconfig", "provider")
	start := func() *harness.Process {
		return agent.With("KUBECONFIG="+serviceConfig).Serve("--kcp-kubeconfig", dir+"/agent.kubeconfig", "--namespace=default", "--agent-name=test",
			"--apiexportendpointslice-ref=shop", "--metrics-address=0", "--health-address=0")
	}
	// The run that publishes the schema may sync nothing, so a second one follows it.
	first := start()
	l.kcp.Get(doodads)
	first.Signal(syscall.SIGKILL)
	l.agent = start()
	harness.Await(t, l.agent.Err.String, `"controller":"syncagent-sync","worker count"`)
	return l
}

// awaitCopy waits until the one copy has a size, and returns its path.
func (l realLab) awaitCopy(size int64) (path string) {
	harness.Await(l.kcp.TB, func() string {
		found := l.service.Get("/apis/example.com/v1alpha1/gizmos").Get("items.0")
		path = "/apis/example.com/v1alpha1/namespaces/" + found.Get("metadata.namespace").Str + "/gizmos/" + found.Get("metadata.name").Str
		return fmt.Sprint("size ", found.Get("spec.size").Int())
	}, fmt.Sprint("size ", size))
	return path
}

func TestRealKCP(t *testing.T) {
	l := newRealLab(t)
	plugin := harness.Built(t).With("KUBECONFIG=" + l.kubeconfig)
	both, alone := plugin.Record("--service-context=service", "--by=op"), plugin.Record()

	l.agent.Signal(syscall.SIGSTOP)
	created := time.Now()
	l.kcp.Create(doodads, `{apiVersion: shop.example.com/v1, kind: Doodad, metadata: {name: a}, spec: {size: 1, color: red}}`)
	both.AwaitRows("objects", "workspace name op state", "root:tenant a create pending")
	time.Sleep(2 * time.Second)
	l.agent.Signal(syscall.SIGCONT)
	l.awaitCopy(1)
	waited := time.Since(created).Seconds()

	l.kcp.Do(http.MethodPatch, doodads+"/a", `{"spec":{"size":2,"color":"blue"}}`)
	l.service.Do(http.MethodPatch, l.awaitCopy(2)+"/status", `{"status":{"phase":"Ready","size":2}}`)
	harness.Await(t, func() string { return l.kcp.Get(doodads + "/a").Raw }, `"phase":"Up"`)
	l.kcp.Do(http.MethodDelete, doodads+"/a", "")
	l.awaitCopy(0)

	result := both.Finish().Exits(0).Shows("sync", "op down_count up_count pending dropped", "create 1 0 0 0", "delete 1 0 0 0", "status 0 1 0 0", "update 1 0 0 0").
		Shows("components", "component state workspaces", "apiserver/service ok null", "kcp/root ok 2")
	if got := result.Table("sync").Get(`rows.#(op=="create").down_max_seconds`); got.Type != gjson.Number || got.Num < 2 || got.Num > waited {
		t.Errorf("the create took %s s; the agent was frozen for 2, and the test waited %v", got.Raw, waited)
	}
	alone.Finish().Exits(0).Shows("sync", "workspace pickup_count round_trip_count", "root:tenant 1 2")

	nobody := []string{"--context=nobody", "--export=root:provider:shop", "--service-context=service"}
	plugin.Run(append([]string{"dump"}, nobody...)...).Exits(1, "403")
	applyAdvice(t, plugin.Run(append([]string{"doctor"}, nobody...)...).Exits(1).Stdout, "kubectl", "kubectl --context=root", l.kubeconfig)
	harness.Eventually(t, func() error {
		if doctor := plugin.Run(append([]string{"doctor"}, nobody...)...); doctor.Code != 0 || strings.Contains(doctor.Stdout, "forbidden") {
			return errors.New(doctor.Stdout)
		}
		return nil
	})
	plugin.Run(append([]string{"dump", "--for=0", "-o=json"}, nobody...)...).Exits(0).Shows("sync", "workspace", "root:tenant").Shows("components", "state", "ok", "ok")
}
