package syncagent

import (
	"crypto/sha3"
	"encoding/hex"
	"strings"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/match"
)

const (
	prefix = "syncagent.kcp.io/"
	// agentNameKey is a label on copies, and an annotation on the APIExports that an agent fills.
	agentNameKey = prefix + "agent-name"
	// clusterLabel names the logical cluster of a copy's origin.
	clusterLabel = prefix + "remote-object-cluster"

	nameKey            = prefix + "remote-object-name"
	namespaceKey       = prefix + "remote-object-namespace"
	nameHashLabel      = nameKey + "-hash"
	namespaceHashLabel = namespaceKey + "-hash"
	pathAnnotation     = prefix + "remote-object-workspace-path"
)

// Marks returns the agent's finalizer, labels and annotations for a PublishedResource, which may be nil if only kcp is watched.
func Marks(p *Published) match.Marks {
	return match.Marks{
		Finalizer: prefix + "cleanup", PairingLabel: clusterLabel,
		SyncsLabel: syncsLabel, SyncsAnnotation: syncsAnnotation,
		OriginOf: p.OriginOf,
		// The agent looks at an object again after 5 s.
		LosesLabelsFor: 10 * time.Second,
		CopyName:       func(namespace, name string) string { return shortHash(namespace) + "-" + shortHash(name) },
		FailureReason:  "ReconcilingError", WarnsAgainWithin: warnsAgainWithin,
	}
}

// shortHash is the agent's template function sha3short.
func shortHash(text string) string {
	hash := sha3.Sum256([]byte(text))
	return hex.EncodeToString(hash[:10])
}

// warnsAgainWithin follows controller-runtime's backoff, which doubles from 5 ms up to 1,000 s, with one step to spare.
// After 25 Events about one object, client-go lets only one through in five minutes.
func warnsAgainWithin(failures int) time.Duration {
	within := min(5*time.Millisecond<<min(failures, 20), 1000*time.Second)
	if failures >= 25 {
		within += 5 * time.Minute
	}
	return within
}

// OriginOf reads which origin a copy names. Tenants' labels and annotations are copied too, so each key is read
// only as what the agent sets it as, a label or an annotation: there the agent overwrites a tenant's value.
func (p *Published) OriginOf(meta match.CopyMeta) match.Reference {
	labels, annotations := meta.Labels, meta.Annotations
	names := annotations
	if !labels.Has(nameHashLabel) && !annotations.Has(nameKey) {
		names = labels // as in v0.1
	}
	origin := match.Reference{Cluster: labels.Get(clusterLabel), Namespace: names.Get(namespaceKey), Name: names.Get(nameKey), Agent: labels.Get(agentNameKey)}
	if p != nil && p.Spec.EnableWorkspacePaths {
		origin.Path = annotations.Get(pathAnnotation)
	}
	return origin
}

func syncsLabel(key string) bool {
	switch key {
	case clusterLabel, nameHashLabel, namespaceHashLabel, agentNameKey, nameKey, namespaceKey:
		return false
	}
	return !strings.HasPrefix(key, "claimed.internal.apis.kcp.io/")
}

func syncsAnnotation(key string) bool {
	switch key {
	case kube.ClusterAnnotation, "kubectl.kubernetes.io/last-applied-configuration", nameKey, namespaceKey, pathAnnotation:
		return false
	}
	return !strings.HasPrefix(key, "related-resources."+prefix)
}
