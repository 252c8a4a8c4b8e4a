// Package inplace describes the providers that copy nothing: their controller answers on the object in kcp.
package inplace

import (
	"slices"

	"github.com/tidwall/gjson"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kcp"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/match"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/syncer"
)

// Describe returns what the plugin knows of in-place controllers.
func Describe() syncer.Syncer {
	return syncer.Syncer{
		Name:    "a provider's controller",
		InPlace: &syncer.InPlace{Serves: serves, ObservedGeneration: observedGeneration, Answers: answers},
	}
}

// systemExports are those that kcp makes in the root workspace, from config/root-phase0 in its repository. The last three were in v0.11.
var systemExports = []string{
	"cache.kcp.io", "migration.kcp.io", "shards.core.kcp.io", "tenancy.kcp.io", "topology.kcp.io",
	"apiresource.kcp.io", "scheduling.kcp.io", "workload.kcp.io",
}

// serves takes every export but kcp's own. Anyone can use their names, but only kcp sets the annotation that says where an export is.
func serves(export kube.Meta) bool {
	return export.Annotations[kube.ClusterAnnotation] != kcp.RootWorkspace || !slices.Contains(systemExports, export.Name)
}

// observedGeneration takes the newest of all that a status names, as a condition that is no longer updated keeps an old one.
func observedGeneration(status gjson.Result) (newest int64, reported bool) {
	for _, holder := range append(status.Get("conditions").Array(), status) {
		if generation := holder.Get("observedGeneration"); generation.Type == gjson.Number {
			newest, reported = max(newest, generation.Int()), true
		}
	}
	return newest, reported
}

// answers reads the OpenAPI schema of a kind. The observedGeneration of its conditions tells
// nothing: every kind that uses metav1.Condition declares it, and many never set it.
func answers(schema gjson.Result) match.Answers {
	const keepsAll = "x-kubernetes-preserve-unknown-fields"
	status := schema.Get("properties.status")
	switch {
	case status.Get("properties.observedGeneration.type").Str == "integer":
		return match.AnswersByGeneration
	case !schema.Exists() || schema.Get(keepsAll).Bool() || status.Get(keepsAll).Bool() || status.Get("additionalProperties").Exists():
	case len(status.Get("properties").Map()) == 0:
		return match.AnswersNever
	}
	return match.AnswersUnknown
}
