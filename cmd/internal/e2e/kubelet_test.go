//go:build e2e

package e2e

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/kcp-metrics/kubectl-kcp-metrics/cmd/internal/harness"
	"github.com/kcp-metrics/kubectl-kcp-metrics/cmd/internal/standin"
)

const fixtures = "../../kubectl-kcp_metrics/testdata/"

// cluster is a real kube-apiserver with one node, whose kubelet is a stand-in.
type cluster struct {
	harness.API
	kubeconfig string
	kubelet    *standin.Server
}

func newCluster(t *testing.T) cluster {
	t.Helper()
	api, kubeconfig := harness.Kubernetes(t)
	c := cluster{api, kubeconfig, standin.NewServer(t)}
	_, port, _ := net.SplitHostPort(c.kubelet.Listener.Addr().String())
	c.Create("/api/v1/nodes", `{metadata: {name: node}, status: {addresses: [{type: InternalIP, address: 127.0.0.1}], daemonEndpoints: {kubeletEndpoint: {Port: `+port+`}}}}`)
	return c
}

const defaultPods = "/api/v1/namespaces/default/pods"

// run starts a pod. labels and container are members of YAML maps.
func (c cluster) run(name, labels, container string) {
	c.Create(defaultPods, fmt.Sprintf(`{metadata: {name: %s, labels: {%s}}, spec: {nodeName: node, containers: [{image: "example.com/image:v1", %s}]}}`, name, labels, container))
	c.Do(http.MethodPatch, defaultPods+"/"+name+"/status", `{"status":{"phase":"Running"}}`)
}

func TestPodsAreFoundAndForwardedTo(t *testing.T) {
	c, lab := newCluster(t), standin.NewLab(t, 2, 0)
	c.AddContext(lab.Kubeconfig, "host")
	harness.API{TB: t, URL: c.URL, Token: "nobody"}.AddContext(lab.Kubeconfig, "nobody")
	plain := func(text string) string {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Authorization") != "" {
				t.Error("a plain HTTP pod got credentials")
			}
			fmt.Fprint(w, text)
		}))
		t.Cleanup(server.Close)
		return server.Listener.Addr().String()
	}
	pods := map[string]string{
		"agent-a:8085": plain("leader_election_master_status 1\n"), "agent-b:9000": plain("leader_election_master_status 0\n"),
		"etcd-0:8080": plain("etcd_server_is_leader 1\n"), "other:7000": plain("go_goroutines 3\n"),
		"root-a:6443": lab.Shards[0].Listener.Addr().String(), "root-b:6443": lab.Shards[0].Listener.Addr().String(),
		"shard-a:6443": lab.Shards[1].Listener.Addr().String(),
	}
	c.kubelet.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		standin.PortForward(w, r, func(port string) string { return pods[path.Base(r.URL.Path)+":"+port] })
		return true
	})
	const name, component = "app.kubernetes.io/name: ", ", app.kubernetes.io/component: "
	c.run("agent-a", name+"kcp-api-syncagent", "name: agent")
	c.run("agent-b", name+"kcp-api-syncagent", `name: agent, args: ["--metrics-address=127.0.0.1:$(PORT)"], env: [{name: PORT, value: "9000"}]`)
	c.run("etcd-0", name+"kcp"+component+"etcd", "name: etcd")
	c.run("root-a", name+"kcp"+component+"server", "name: kcp")
	c.run("root-b", name+"kcp"+component+"server", "name: kcp")
	c.run("shard-a", name+"kcp"+component+"shard, app.kubernetes.io/managed-by: kcp-operator", "name: kcp, args: [--shard-name, shard1]")
	c.run("other", "app: other", "name: c, ports: [{name: metrics, containerPort: 7000}]")
	c.Create("/api/v1/namespaces/default/services", `{metadata: {name: other}, spec: {selector: {app: other}, ports: [{port: 80, targetPort: metrics}]}}`)

	// The second shard is not public: nothing listens at its address.
	hidden := "https://127.0.0.1:" + harness.FreePort(t)
	lab.Shards[0].Put(standin.Shards, `{"metadata":{"name":"shard1"},"spec":{"baseURL":"`+hidden+`"}}`)
	lab.Endpoints(&standin.Server{Server: &httptest.Server{URL: hidden}})
	lab.Shards[1].Put(standin.Bindings, standin.Binding("a", "root:hidden"))

	plugin := harness.Built(t).With("KUBECONFIG=" + lab.Kubeconfig)
	run := plugin.Record("--host-context=host", "-n=default", "--target=svc/default/other:80", "--target=named=pod/default/other:metrics")
	const keys = "component state role"
	others := []string{"etcd/etcd-0 ok leader", "kcp/root/root-a ok null", "kcp/root/root-b ok null", "kcp/shard1/shard-a ok null", "named ok null", "other/other ok null"}
	run.AwaitRows("components", keys, append([]string{"api-syncagent/host/agent-a ok leader", "api-syncagent/host/agent-b ok standby"}, others...)...)
	c.Do(http.MethodDelete, defaultPods+"/agent-b?gracePeriodSeconds=0", "")
	c.run("agent-c", name+"kcp-api-syncagent", "name: agent")
	run.AwaitRows("components", keys, append([]string{"api-syncagent/host/agent-a ok leader", "api-syncagent/host/agent-b gone null", "api-syncagent/host/agent-c unreachable null"}, others...)...)
	result := run.Finish().Exits(0, "connection refused").Shows("sync", "workspace", "root:hidden")
	if total := result.Table("components").Get("totals.0.workspaces").Int(); total != 14 {
		t.Errorf("two shards of 7 workspaces, one with two replicas, have %d", total)
	}

	plugin.Run("dump", "--context=nobody").Exits(1, "is not kcp")

	// What doctor prints for a user without rights makes the pods readable.
	applyAdvice(t, plugin.Run("doctor", "--service-context=nobody").Stdout, "--context nobody", "--context host", lab.Kubeconfig)
	harness.Await(t, func() string { return plugin.Run("dump", "components", "--for=0", "--service-context=nobody").Stdout }, "api-syncagent/nobody/agent-a  ok")
}

// applyAdvice runs the commands in doctor's output, with one text replaced.
func applyAdvice(t *testing.T, output, old, replacement, kubeconfig string) {
	t.Helper()
	harness.Need(t, "kubectl")
	_, commands, found := strings.Cut(output, "# As an admin")
	if !found {
		t.Fatalf("doctor printed no RBAC:\n%s", output)
	}
	harness.Program(t, "sh").With("KUBECONFIG="+kubeconfig).Run("-ec", "#"+strings.ReplaceAll(commands, old, replacement)).Exits(0)
}

func TestLogsAreFollowedAcrossBreaks(t *testing.T) {
	c := newCluster(t)
	// The kubelet stamps each line as the run begins, drops the stream in mid-line twice, and then restarts the container.
	log := slices.Collect(strings.Lines(harness.ReadFile(t, fixtures+"json.log.gz")))
	began := time.Now().Add(2 * time.Minute)
	stamps := make([]time.Time, len(log))
	first := gjson.Get(log[0], "ts")
	for i, line := range log {
		ts := gjson.Get(line, "ts")
		stamps[i] = began.Add(time.Duration((ts.Num - first.Num) * float64(time.Millisecond)))
		if i > 0 && stamps[i].Before(stamps[i-1]) {
			stamps[i] = stamps[i-1]
		}
		log[i] = stamps[i].UTC().Format(time.RFC3339Nano) + " " + strings.Replace(line, ts.Raw, fmt.Sprintf("%f", ts.Num-first.Num+float64(began.UnixMilli())), 1)
	}
	var streams atomic.Int32
	c.kubelet.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		since, _ := time.Parse(time.RFC3339, r.URL.Query().Get("sinceTime"))
		send := func(from, to int) {
			for i := from; i < to; i++ {
				if !stamps[i].Before(since) {
					fmt.Fprint(w, log[i])
				}
			}
			_ = http.NewResponseController(w).Flush()
		}
		switch previous := r.URL.Query().Get("previous") != ""; {
		case r.URL.Query().Has("tailLines"): // a probe of the node's clock
		case previous && streams.Load() < 2:
			w.WriteHeader(http.StatusBadRequest)
		case previous:
			send(0, 500)
		case streams.Add(1) <= 2:
			cut := 200 * int(streams.Load())
			send(0, cut)
			fmt.Fprint(w, log[cut][:100])
			send(0, 0)
			panic(http.ErrAbortHandler)
		default:
			send(500, len(log))
			<-r.Context().Done()
		}
		return true
	})
	c.run("kcp-syncer-east-1a2b3c4d-x", "app: kcp-syncer-east-1a2b3c4d", "name: kcp-syncer")
	run := harness.Built(t).With("KUBECONFIG=" + c.kubeconfig).Record("--service-context=cluster")
	var want []string
	for id, expected := range gjson.Parse(harness.ReadFile(t, fixtures+"json.expected.json")).Map() {
		want = append(want, fmt.Sprint(id, " logs ", expected.Get("down.count"), " ", expected.Get("up.count"), " 0"))
	}
	slices.Sort(want)
	const keys = "workspace source down_count up_count pending"
	run.AwaitRows("sync", keys, want...)
	run.Finish().Exits(0).Shows("sync", keys, want...)
}
