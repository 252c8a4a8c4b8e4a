package syncagent

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
)

// PublishedPath is where a service cluster keeps its PublishedResources.
const PublishedPath = "/apis/syncagent.kcp.io/v1alpha1/publishedresources"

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
	EnableWorkspacePaths bool `json:"enableWorkspacePaths"`
	Synchronization      *struct {
		Enabled bool `json:"enabled"`
	} `json:"synchronization"`
}

// rule holds one mutation under its kind: delete, regex, template, cel or rudi.
type rule map[string]struct {
	Path string `json:"path"`
}

// Local returns the kind in the service cluster.
func (p *Published) Local() kube.Kind {
	r := p.Spec.Resource
	if len(r.Versions) == 1 {
		r.Version = r.Versions[0]
	}
	return kube.Kind{Group: r.APIGroup, Version: r.Version, Kind: r.Kind}
}

// KCPVersion returns the version in kcp, or "" if the storage version decides.
func (p *Published) KCPVersion() string {
	local := p.Local().Version
	return cmp.Or(p.Spec.Projection.Versions[local], p.Spec.Projection.Version, local)
}

// Enabled reports whether the agent syncs the resource.
func (p *Published) Enabled() bool {
	return p.Spec.Synchronization == nil || p.Spec.Synchronization.Enabled
}

// Filters holds one label selector for each service cluster, or nil where that selects everything.
type Filters []labels.Selector

// FiltersOf returns the filters of each service cluster's PublishedResource, which may be nil.
func FiltersOf(published []*Published) (objects, namespaces Filters) {
	objects, namespaces = make(Filters, len(published)), make(Filters, len(published))
	for i, p := range published {
		if p != nil {
			objects[i], namespaces[i] = selector(p.Spec.Filter.Resource), selector(p.Spec.Filter.Namespace)
		}
	}
	return objects, namespaces
}

// Any reports whether there is a filter at all.
func (f Filters) Any() bool {
	return slices.ContainsFunc(f, func(s labels.Selector) bool { return s != nil })
}

// Refusals returns a bit for each service cluster whose filter some labels fail.
func (f Filters) Refusals(set labels.Labels) (refusedBy uint64) {
	for i, filter := range f {
		if filter != nil && !filter.Matches(set) {
			refusedBy |= 1 << i
		}
	}
	return refusedBy
}

// selector returns nil for no filter. The agent syncs nothing past one that is invalid.
func selector(filter *metav1.LabelSelector) labels.Selector {
	if filter == nil {
		return nil
	}
	s, err := metav1.LabelSelectorAsSelector(filter)
	if err != nil {
		return labels.Nothing()
	}
	return s
}
