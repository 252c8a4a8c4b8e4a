package watch

import (
	"cmp"
	"strconv"
	"strings"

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
	Synchronization *struct {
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

// kcpVersion returns the version in kcp, or "" if the storage version decides.
func (p *Published) kcpVersion() string {
	local := p.Local().Version
	return cmp.Or(p.Spec.Projection.Versions[local], p.Spec.Projection.Version, local)
}

func (p *Published) enabled() bool {
	return p.Spec.Synchronization == nil || p.Spec.Synchronization.Enabled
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

// mutations holds the paths whose values differ between the sides, by their hashes.
type mutations struct {
	paths, parents map[uint64]bool
	// allDown and allUp are for scripts, which name no path.
	allDown, allUp bool
	// unknown says that no PublishedResource is in sight.
	unknown bool
}

func mutationsOf(published []*Published) mutations {
	m := mutations{paths: map[uint64]bool{}, parents: map[uint64]bool{}, unknown: true}
	for _, p := range published {
		if p != nil {
			m.unknown = false
			m.add(p.Spec.Mutation.Spec, &m.allDown)
			m.add(p.Spec.Mutation.Status, &m.allUp)
		}
	}
	return m
}

func (m *mutations) add(rules []rule, all *bool) {
	for _, rule := range rules {
		for kind, target := range rule {
			var path uint64
			for _, name := range splitPath(target.Path, kind == "delete") {
				m.parents[path] = true
				path = pathOf(path, name)
			}
			m.paths[path] = true
			*all = *all || path == 0
		}
	}
}

// splitPath splits a gjson path, and cuts it where it stops naming one place: at a wildcard or
// a query, and at an index if deleting it would shift the elements after it.
func splitPath(path string, deletes bool) []string {
	var names []string
	var name strings.Builder
	for i := 0; i <= len(path); i++ {
		switch {
		case i+1 < len(path) && path[i] == '\\':
			i++
			name.WriteByte(path[i])
		case i == len(path) || path[i] == '.':
			index, err := strconv.Atoi(name.String())
			if name.Len() == 0 || err == nil && (index < 0 || deletes && i == len(path)) {
				return names
			}
			names = append(names, name.String())
			name.Reset()
		case strings.IndexByte("*?#@|", path[i]) >= 0:
			return names
		default:
			name.WriteByte(path[i])
		}
	}
	return names
}
