package standin

import (
	"fmt"
	"strings"
)

// The paths of kcp's own export of workspaces.
const (
	Tenancy    = "/services/apiexport/root/tenancy.kcp.io"
	Workspaces = Tenancy + "/clusters/*/apis/tenancy.kcp.io/v1alpha1/workspaces"
)

// ServeTree has each shard list its workspaces through root's export tenancy.kcp.io. The first is root:provider.
func (l *Lab) ServeTree() {
	var endpoints []string
	for _, shard := range l.Shards {
		shard.Collection(Workspaces)
		endpoints = append(endpoints, fmt.Sprintf(`{"url":%q}`, shard.URL+Tenancy))
	}
	l.Shards[0].Put("/clusters/root/apis/apis.kcp.io/v1alpha1/apiexportendpointslices",
		`{"metadata":{"name":"tenancy.kcp.io"},"spec":{"export":{"name":"tenancy.kcp.io"}},"status":{"endpoints":[`+strings.Join(endpoints, ",")+`]}}`)
	l.Shards[0].Put(Workspaces, ReadyWorkspace("root", "provider", "provider00000000"))
}

// ReadyWorkspace returns a Workspace object, given its parent's id, its name and its own id.
func ReadyWorkspace(parent, name, cluster string) string {
	return fmt.Sprintf(`{"metadata":{"name":%q,"annotations":{"kcp.io/cluster":%q}},`+
		`"spec":{"cluster":%q,"type":{"name":"universal","path":"root"}},"status":{"phase":"Ready"}}`, name, parent, cluster)
}

// BindIn gives a workspace a binding to the export in a provider's workspace, as a list in the workspace itself shows it.
func (l *Lab) BindIn(workspace, provider string) {
	l.Shards[0].Put("/clusters/"+workspace+"/apis/apis.kcp.io/v1alpha1/apibindings",
		fmt.Sprintf(`{"metadata":{"name":%q},"spec":{"reference":{"export":{"path":%[1]q,"name":"example.com"}}}}`, provider))
}
