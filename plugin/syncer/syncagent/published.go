package syncagent

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/version"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kcp"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/syncer"
)

// publishedPath is where a service cluster keeps its PublishedResources.
const publishedPath = "/apis/syncagent.kcp.io/v1alpha1/publishedresources"

// Published is a PublishedResource: what api-syncagent syncs, and how.
type Published struct {
	kube.Object
	Spec   publishedSpec `json:"spec"`
	Status struct {
		ResourceSchemaName string `json:"resourceSchemaName"`
	} `json:"status"`
}

type publishedSpec struct {
	Resource struct {
		APIGroup string   `json:"apiGroup"`
		Kind     string   `json:"kind"`
		Version  string   `json:"version"`
		Versions []string `json:"versions"`
	} `json:"resource"`
	Projection struct {
		Kind     string            `json:"kind"`
		Version  string            `json:"version"`
		Versions map[string]string `json:"versions"`
	} `json:"projection"`
	Mutation struct {
		Spec   []rule `json:"spec"`
		Status []rule `json:"status"`
	} `json:"mutation"`
	Filter struct {
		Resource  *metav1.LabelSelector `json:"resource"`
		Namespace *metav1.LabelSelector `json:"namespace"`
	} `json:"filter"`
	Naming struct {
		Name string `json:"name"`
	} `json:"naming"`
	Related              []relatedSpec `json:"related"`
	EnableWorkspacePaths bool          `json:"enableWorkspacePaths"`
	Synchronization      *struct {
		Enabled bool `json:"enabled"`
	} `json:"synchronization"`
}

// rule holds one mutation under its kind: delete, regex, template, cel or rudi.
type rule map[string]struct {
	Path string `json:"path"`
}

func (p *Published) publication(service int) syncer.Publication {
	publication := syncer.Publication{
		CopyKind: syncer.CopyKind{Kind: p.Local(), Marks: Marks(p)}, Name: p.Metadata.Name, Service: service,
		Resource: kcp.ResourceOf(p.Status.ResourceSchemaName), KindInKCP: cmp.Or(p.Spec.Projection.Kind, p.Spec.Resource.Kind),
		IsSecret: p.IsSecret(), Disabled: !p.Enabled(), Filter: p.filterInWords(),
	}
	for _, related := range p.Spec.Related {
		publication.Related = append(publication.Related, related.described())
	}
	return publication
}

// Local returns the kind in the service cluster. It has no version, as the agent syncs the one that is stored.
func (p *Published) Local() kube.Kind {
	return kube.Kind{Group: p.Spec.Resource.APIGroup, Kind: p.Spec.Resource.Kind}
}

// IsSecret reports whether it publishes Secrets, which the plugin never reads.
func (p *Published) IsSecret() bool { return p.Local() == kube.Kind{Kind: "Secret"} }

// Versions returns the service cluster's versions that are published, or none if all are.
func (p *Published) Versions() []string {
	if p.Spec.Resource.Version != "" {
		return []string{p.Spec.Resource.Version}
	}
	return p.Spec.Resource.Versions
}

// versionChoice is all that decides which version the agent syncs.
type versionChoice struct {
	published   []string
	projection  string
	projections map[string]string
	// schema has a hash of the CRD, and so changes with the storage version. It is left out if only one version is published.
	schema string
}

func (p *Published) versionChoice() versionChoice {
	choice := versionChoice{published: p.Versions(), projection: p.Spec.Projection.Version, projections: p.Spec.Projection.Versions}
	if len(p.Versions()) != 1 {
		choice.schema = p.Status.ResourceSchemaName
	}
	return choice
}

// KCPVersion returns the version in kcp that the agent syncs with the one that is stored in the service cluster.
// kcp converts nothing, and reading at another version would prune fields. If the stored one is not published,
// the agent takes the highest that is.
func (p *Published) KCPVersion(stored string) string {
	if published := p.Versions(); len(published) > 0 && !slices.Contains(published, stored) {
		stored = slices.MaxFunc(published, version.CompareKubeAwareVersionStrings)
	}
	return cmp.Or(p.Spec.Projection.Version, p.Spec.Projection.Versions[stored], stored)
}

// Enabled reports whether the agent syncs the resource.
func (p *Published) Enabled() bool {
	return p.Spec.Synchronization == nil || p.Spec.Synchronization.Enabled
}
