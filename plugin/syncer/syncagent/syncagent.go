// Package syncagent describes api-syncagent: its PublishedResources, the labels and annotations that it
// puts on objects, and its pods.
package syncagent

import (
	"cmp"
	"context"
	"strings"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/match"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/syncer"
)

// Describe returns what the plugin knows of api-syncagent.
func Describe() syncer.Syncer {
	podNames := []string{"kcp-api-syncagent", "api-syncagent"}
	return syncer.Syncer{
		Name:    "api-syncagent",
		Objects: objects{},
		Metrics: &syncer.Metrics{
			Kind:     event.APISyncAgent,
			PodNames: podNames,
			Ports:    metricsPorts,
			Marker:   `controller="syncagent-`, MarkerFamily: "controller_runtime_reconcile_total",
			PodIPAdvice: "the agent needs --metrics-address=:8085 for that",
		},
		Process: &syncer.Process{PodNames: podNames, Replica: replicaOf, LeaseName: leaseName, ParseLine: parseLine},
	}
}

func leaseName(agent string) string { return "syncagent." + agent }

func replicaOf(pod kube.Pod) syncer.Replica {
	agent := pod.Flag("--agent-name")
	if export := cmp.Or(pod.Flag("--apiexportendpointslice-ref"), pod.Flag("--apiexport-ref")); agent == "" && export != "" {
		agent = export + "-syncagent"
	}
	if strings.Contains(agent, "$") { // a variable that is filled in only on the node
		agent = ""
	}
	return syncer.Replica{Agent: agent, Container: pod.ContainerWith("--kcp-kubeconfig"), ElectsLeader: pod.BoolFlag("--enable-leader-election")}
}

func metricsPorts(pod kube.Pod) []int {
	if port := pod.FlagPort("--metrics-address"); port > 0 {
		return []int{port}
	}
	return []int{8085, 8080} // the latter in v0.1
}

// objects implements syncer.Objects.
type objects struct{}

func (objects) PublicationKind() string { return "PublishedResource" }

func (objects) AgentOf(export kube.Meta) string { return export.Annotations[agentNameKey] }

func (objects) Marks() match.Marks { return Marks(nil) }

func (objects) NewCatalog(services []*kube.Cluster) syncer.Catalog {
	return &catalog{services: services, published: make([][]Published, len(services))}
}

func (objects) ListCopies(ctx context.Context, service *kube.Cluster) ([]syncer.CopyKind, error) {
	published, err := kube.List[Published](ctx, kube.Collection{Endpoint: service.Server, Path: publishedPath})
	var kinds []syncer.CopyKind
	for _, p := range published {
		if !p.IsSecret() {
			kinds = append(kinds, syncer.CopyKind{Kind: p.Local(), Marks: Marks(&p)})
		}
	}
	return kinds, err
}
