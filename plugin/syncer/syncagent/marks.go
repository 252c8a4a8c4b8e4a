// Package syncagent knows api-syncagent: its PublishedResources, and the marks that it leaves on objects.
package syncagent

import (
	"strings"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/match"
)

const (
	prefix = "syncagent.kcp.io/"
	// AgentName is a label on copies, and an annotation on the APIExports that an agent fills.
	AgentName = prefix + "agent-name"
	// ClusterLabel names the logical cluster of a copy's origin.
	ClusterLabel = prefix + "remote-object-cluster"

	nameKey            = prefix + "remote-object-name"
	namespaceKey       = prefix + "remote-object-namespace"
	nameHashLabel      = nameKey + "-hash"
	namespaceHashLabel = namespaceKey + "-hash"
	pathAnnotation     = prefix + "remote-object-workspace-path"
)

// Syncer returns the agent's marks for a PublishedResource, which may be nil if only kcp is watched.
func Syncer(p *Published) match.Syncer {
	return match.Syncer{
		Finalizer: prefix + "cleanup", PairingLabel: ClusterLabel,
		CopiesLabel: copiesLabel, CopiesAnnotation: copiesAnnotation,
		OriginOf: p.OriginOf,
	}
}

// OriginOf reads a copy's marks. Tenants' labels and annotations are copied too, so each mark is
// taken only from the very place where the agent sets it, and where it overwrites a tenant's.
func (p *Published) OriginOf(labels, annotations match.Entries) match.Reference {
	names := annotations
	if !labels.Has(nameHashLabel) && !annotations.Has(nameKey) {
		names = labels // as in v0.1
	}
	origin := match.Reference{Cluster: labels.Get(ClusterLabel), Namespace: names.Get(namespaceKey), Name: names.Get(nameKey), Agent: labels.Get(AgentName)}
	if p != nil && p.Spec.EnableWorkspacePaths {
		origin.Path = annotations.Get(pathAnnotation)
	}
	return origin
}

func copiesLabel(key string) bool {
	switch key {
	case ClusterLabel, nameHashLabel, namespaceHashLabel, AgentName, nameKey, namespaceKey:
		return false
	}
	return !strings.HasPrefix(key, "claimed.internal.apis.kcp.io/")
}

func copiesAnnotation(key string) bool {
	switch key {
	case kube.ClusterAnnotation, "kubectl.kubernetes.io/last-applied-configuration", nameKey, namespaceKey, pathAnnotation:
		return false
	}
	return !strings.HasPrefix(key, "related-resources."+prefix)
}
