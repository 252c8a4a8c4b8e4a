package standin

import (
	"fmt"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/syncer/syncagent/agenttest"
)

// Workspace is a tenant's workspace, as a client that asks for single objects sees it.
type Workspace struct {
	server *Server
	// prefixes are the ways into it.
	prefixes      []string
	cluster, path string
}

// Workspace makes the root shard serve a workspace that is bound to the export: by its path, by its id, and through the export.
func (l *Lab) Workspace(cluster, path string) Workspace {
	w := Workspace{l.Shards[0], []string{"/clusters/" + path, "/clusters/" + cluster, Endpoint + "/clusters/" + cluster}, cluster, path}
	for _, prefix := range append(w.prefixes, Endpoint+"/clusters/*") {
		w.server.fullDiscovery(prefix)
		w.server.Collection(prefix + "/api/v1/namespaces/default/events")
	}
	for _, service := range l.Services {
		service.fullDiscovery("")
	}
	w.server.Document(Exports+"/example.com", `{"metadata":{"name":"example.com","annotations":{"`+agenttest.AgentName+`":"agent"}}}`)
	w.Bind(`{"resource":"events"}`)
	return w
}

func (s *Server) fullDiscovery(prefix string) {
	s.Document(prefix+"/apis", `{"groups":[{"name":"example.com","versions":[{"version":"v1"}]}]}`)
	s.Document(prefix+"/api/v1", `{"resources":[{"name":"secrets","kind":"Secret","namespaced":true},{"name":"configmaps","kind":"ConfigMap","shortNames":["cm"],"namespaced":true}]}`)
	s.Document(prefix+"/apis/example.com/v1", `{"resources":[{"name":"widgets","singularName":"widget","kind":"Widget","shortNames":["wd"],"namespaced":true},{"name":"widgets/status","kind":"Widget"}]}`)
}

// Bind sets the export's permission claims, as items of a JSON list. The binding accepts only that of events.
func (w Workspace) Bind(claims string) {
	w.put("/apis/apis.kcp.io/v1alpha1/apibindings", fmt.Sprintf(`{"metadata":{"name":"example.com","annotations":{"kcp.io/cluster":%q,"kcp.io/path":%q}},`+
		`"spec":{"reference":{"export":{"path":"root:provider","name":"example.com"}},"permissionClaims":[{"resource":"events","state":"Accepted"}]},`+
		`"status":{"boundResources":[{"group":"example.com","resource":"widgets","schema":{"name":"v0.widgets.example.com"}}],"exportPermissionClaims":[%s]}}`,
		w.cluster, w.path, claims))
}

// Event adds an Event to the namespace default.
func (w Workspace) Event(object string) { w.put("/api/v1/namespaces/default/events", object) }

func (w Workspace) put(path, object string) {
	for _, prefix := range w.prefixes {
		w.server.Put(prefix+path, object)
	}
}

// Document answers a path below the workspace with fixed text.
func (w Workspace) Document(path, text string) {
	for _, prefix := range w.prefixes {
		w.server.Document(prefix+path, text)
	}
}

// Widget adds or replaces a widget in the namespace default.
func (w Workspace) Widget(name, object string) {
	w.Document("/apis/example.com/v1/namespaces/default/widgets/"+name, object)
	w.server.Put(Originals, object)
}
