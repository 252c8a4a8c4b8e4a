package synclog

import (
	"github.com/go-json-experiment/json"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/syncer"
)

// locatorAnnotation is on each namespace that the syncer makes. It holds JSON that names the logical cluster.
const locatorAnnotation = "kcp.io/namespace-locator"

// Describe returns what the plugin knows of the syncer of kcp up to v0.11.
func Describe() syncer.Syncer {
	return syncer.Syncer{
		Name: "kcp-syncer",
		Logs: func(env source.Env, services []*kube.Cluster, found func(cluster string)) source.Source {
			return NewFollower(env, services, found)
		},
		NamespaceOwner: namespaceOwner,
	}
}

func namespaceOwner(namespace kube.Meta) string {
	var locator struct {
		Cluster string `json:"cluster"`
	}
	_ = json.Unmarshal([]byte(namespace.Annotations[locatorAnnotation]), &locator) // most have none
	return locator.Cluster
}
