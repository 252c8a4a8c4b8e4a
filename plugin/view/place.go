package view

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/kcp-metrics/kubectl-kcp-metrics/format"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/latency"
)

// place is a namespace of a service cluster, with the workspace that it belongs to, if that is certain.
type place struct{ service, namespace, workspace string }

// locate returns a namespace's place, and whether the query selects it.
func (s *selection) locate(service, namespace string) (place, bool) {
	p := place{service: service, namespace: namespace}
	cluster := ""
	if c := s.Clusters[service]; c != nil {
		cluster = c.Namespaces[namespace].Cluster
	}
	// api-syncagent names a namespace after its cluster, unless it is told otherwise.
	if path, known := s.Sync.PathOf(cmp.Or(cluster, namespace)); known {
		p.workspace = path
	} else {
		p.workspace = cluster
	}
	return p, (s.Namespace == "" || s.Namespace == namespace) && latency.Within(p.workspace, s.Workspace)
}

// services returns the names of the service clusters whose objects are known.
func (s *selection) services() []string { return slices.Sorted(maps.Keys(s.Clusters)) }

// serviceName is the naming column that keeps service clusters apart.
func serviceName[Rec any](of func(Rec) string) nameColumn[Rec] {
	return nameColumn[Rec]{Column: textColumn("service", format.Minor, "the cluster's context"), of: of, splitsRows: true}
}

func notRecorded(what, view string) string {
	return fmt.Sprintf("this input holds no %s; they come from a cluster, a saved scrape or `record --views %s`", what, view)
}
