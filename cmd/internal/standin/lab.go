package standin

import (
	"encoding/pem"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/syncer/syncagent/agenttest"
)

// The paths of a lab's collections, and its export and token.
const (
	Endpoint   = "/services/apiexport/provider00000000/example.com"
	Originals  = Endpoint + "/clusters/*/apis/example.com/v1/widgets"
	Bindings   = Endpoint + "/clusters/*/apis/apis.kcp.io/v1alpha1/apibindings"
	Namespaces = Endpoint + "/clusters/*/api/v1/namespaces"
	Copies     = "/apis/example.com/v1/widgets"
	Published  = agenttest.PublishedPath
	Shards     = "/clusters/root/apis/core.kcp.io/v1alpha1/shards"
	Exports    = "/clusters/root:provider/apis/apis.kcp.io/v1alpha1/apiexports"
	Slices     = "/clusters/root:provider/apis/apis.kcp.io/v1alpha1/apiexportendpointslices"

	Export = "root:provider:example.com"
	Token  = "planted-kcp-token"
)

// Lab is a kcp with one export of widgets, and service clusters that publish them. No agent runs: tests play it.
// Its kubeconfig has the contexts root, and service1, service2 and so on.
type Lab struct {
	// Shards[0] is the root shard, and the server of the context root.
	Shards, Services []*Server
	Config           *clientcmdapi.Config
	Kubeconfig       string

	tb testing.TB
}

// NewLab starts a lab.
func NewLab(tb testing.TB, shards, services int) *Lab {
	tb.Helper()
	l := &Lab{tb: tb, Config: clientcmdapi.NewConfig(), Kubeconfig: filepath.Join(tb.TempDir(), "kubeconfig")}
	for i := range shards {
		shard, name := NewServer(tb), fmt.Sprintf("shard%d", i)
		l.Shards = append(l.Shards, shard)
		if i == 0 {
			name = "root"
		}
		l.Shards[0].Put(Shards, fmt.Sprintf(`{"metadata":{"name":%q},"spec":{"baseURL":%q}}`, name, shard.URL))
		shard.Collection(Originals, Bindings, Namespaces)
		shard.Dynamic("/metrics", ShardMetrics(name))
		shard.discovery(Endpoint + "/clusters/*")
	}
	root := l.Shards[0]
	root.Document("/clusters/root/version", `{"gitVersion":"v1.36.0+kcp-standin"}`)
	root.Put("/clusters/root/apis/apis.kcp.io/v1alpha1/apiexports", `{"metadata":{"name":"tenancy.kcp.io","annotations":{"kcp.io/cluster":"root"}}}`)
	root.Put("/clusters/root/apis/tenancy.kcp.io/v1alpha1/workspaces", `{"metadata":{"name":"provider"},"spec":{"cluster":"provider00000000"},"status":{"phase":"Ready"}}`)
	root.Put(Exports, `{"metadata":{"name":"example.com","annotations":{"`+agenttest.AgentName+`":"agent"}},"spec":{"latestResourceSchemas":["v0.widgets.example.com"]}}`)
	l.Endpoints(l.Shards...)
	l.Context("root", root, "/clusters/root", Token)
	l.Config.CurrentContext = "root"
	for i := range services {
		service := NewServer(tb)
		l.Services = append(l.Services, service)
		service.Collection(Copies, "/api/v1/pods", "/api/v1/nodes", "/api/v1/namespaces")
		service.discovery("")
		service.Document("/openapi/v3/apis/example.com/v1", `{"components":{"schemas":{"com.example.v1.Widget":{`+
			`"properties":{"spec":{"properties":{"color":{"default":"blue"}}}},"x-kubernetes-group-version-kind":[{"group":"example.com","kind":"Widget"}]}}}}`)
		service.Put(Published, agenttest.PublishedResource(""))
		l.Context(fmt.Sprintf("service%d", i+1), service, "", "service-token")
	}
	l.Save()
	return l
}

func (s *Server) discovery(prefix string) {
	s.Document(prefix+"/apis/example.com", `{"versions":[{"version":"v1"}]}`)
	s.Document(prefix+"/apis/example.com/v1", `{"resources":[{"name":"widgets","kind":"Widget"},{"name":"widgets/status","kind":"Widget"}]}`)
}

// Endpoints makes these the servers in the export's endpoint slice.
func (l *Lab) Endpoints(servers ...*Server) {
	var endpoints []string
	for _, s := range servers {
		endpoints = append(endpoints, fmt.Sprintf(`{"url":%q}`, s.URL+Endpoint))
	}
	l.Shards[0].Put(Slices, `{"metadata":{"name":"example.com"},"spec":{"export":{"name":"example.com"}},"status":{"endpoints":[`+strings.Join(endpoints, ",")+`]}}`)
}

// Context adds a context to Config.
func (l *Lab) Context(name string, s *Server, path, token string) {
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.Certificate().Raw})
	l.Config.Clusters[name] = &clientcmdapi.Cluster{Server: s.URL + path, CertificateAuthorityData: authority}
	l.Config.AuthInfos[name] = &clientcmdapi.AuthInfo{Token: token}
	l.Config.Contexts[name] = &clientcmdapi.Context{Cluster: name, AuthInfo: name}
}

// Save writes Config to Kubeconfig.
func (l *Lab) Save() {
	if err := clientcmd.WriteToFile(*l.Config, l.Kubeconfig); err != nil {
		l.tb.Fatal(err)
	}
}

// ShardMetrics returns the /metrics of a shard that uses half a core and answers 100 requests a second.
func ShardMetrics(name string) func() string {
	started := time.Now()
	return func() string {
		seconds := time.Since(started).Seconds()
		return fmt.Sprintf(`# TYPE apiserver_request_total counter
apiserver_request_total{code="200",resource="widgets",verb="GET"} %.0f
# TYPE go_memstats_alloc_bytes_total counter
go_memstats_alloc_bytes_total 1e+12
# TYPE kcp_workspace_count gauge
kcp_workspace_count{phase="Ready",shard=%q} 7
# TYPE process_cpu_seconds_total counter
process_cpu_seconds_total %f
# TYPE process_resident_memory_bytes gauge
process_resident_memory_bytes 5.24288e+08
# TYPE process_start_time_seconds gauge
process_start_time_seconds %d
`, 100*seconds, name, seconds/2, started.Unix())
	}
}

// Binding returns a workspace's APIBinding.
func Binding(cluster, path string) string {
	return fmt.Sprintf(`{"metadata":{"name":"example.com","uid":%[1]q,"annotations":{"kcp.io/cluster":%[1]q,"kcp.io/path":%q}},"status":{"phase":"Bound"}}`, cluster, path)
}
