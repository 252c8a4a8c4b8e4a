package syncagent

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/match"
)

// Filters holds the filters of a resource's PublishedResources. Each stands for the bit of its index.
type Filters []Filter

// Filter selects origins by their own labels, and by their namespace's.
type Filter struct{ Object, Namespace labels.Selector }

// Add takes the PublishedResources that one service cluster has for the resource, and returns what that cluster syncs.
// The agent runs a controller for each, so an origin is synced if any of them selects it.
func (f *Filters) Add(name string, published []*Published) match.Service {
	service := match.Service{Name: name, Published: len(published) > 0}
	if slices.ContainsFunc(published, func(p *Published) bool { return p.Spec.Filter.Resource == nil && p.Spec.Filter.Namespace == nil }) {
		return service
	}
	for _, p := range published {
		service.Filters |= 1 << len(*f)
		service.FiltersObjects = service.FiltersObjects || p.Spec.Filter.Resource != nil
		service.FiltersNamespaces = service.FiltersNamespaces || p.Spec.Filter.Namespace != nil
		*f = append(*f, Filter{selector(p.Spec.Filter.Resource), selector(p.Spec.Filter.Namespace)})
	}
	return service
}

// RefusalsOfObject returns a bit for each filter that an origin's labels fail.
func (f *Filters) RefusalsOfObject(set match.Entries) uint64 {
	return f.refusals(func(filter Filter) bool { return filter.Object.Matches(set) })
}

// RefusalsOfNamespace returns a bit for each filter that a namespace's labels fail.
func (f *Filters) RefusalsOfNamespace(set labels.Set) uint64 {
	return f.refusals(func(filter Filter) bool { return filter.Namespace.Matches(set) })
}

func (f *Filters) refusals(passes func(Filter) bool) (refusedBy uint64) {
	for i, filter := range *f {
		if !passes(filter) {
			refusedBy |= 1 << i
		}
	}
	return refusedBy
}

func (p *Published) filterInWords() string {
	var parts []string
	if filter := p.Spec.Filter.Resource; filter != nil {
		parts = append(parts, "with the labels "+metav1.FormatLabelSelector(filter))
	}
	if filter := p.Spec.Filter.Namespace; filter != nil {
		parts = append(parts, "in namespaces with the labels "+metav1.FormatLabelSelector(filter))
	}
	return strings.Join(parts, ", ")
}

// selector reads a filter. The agent syncs nothing past one that is invalid.
func selector(filter *metav1.LabelSelector) labels.Selector {
	if filter == nil {
		return labels.Everything()
	}
	s, err := metav1.LabelSelectorAsSelector(filter)
	if err != nil {
		return labels.Nothing()
	}
	return s
}
