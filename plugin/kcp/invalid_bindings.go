package kcp

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
)

// mostInvalidBindings bounds those that are kept, as each costs a watch.
const mostInvalidBindings = 20

// InvalidBinding is an APIBinding whose export is missing. No export's endpoint shows it, so only the search comes across it.
type InvalidBinding struct {
	Workspace, Name string
	Export          Ref
}

type invalidBindings struct {
	mu  sync.Mutex
	all []InvalidBinding
}

// InvalidBindings returns those that the search has come across. Changed is called whenever there is another, and may call this.
func (x *Exports) InvalidBindings() []InvalidBinding {
	x.invalid.mu.Lock()
	defer x.invalid.mu.Unlock()
	return slices.Clone(x.invalid.all)
}

func (x *Exports) keepIfInvalid(ctx context.Context, workspace string, b Binding, export Ref) {
	if !slices.ContainsFunc(b.Status.Conditions, func(c Condition) bool { return c.Type == "APIExportValid" && c.Status == "False" }) {
		return
	}
	x.invalid.mu.Lock()
	// The search may come to one workspace by its id and by its path.
	found := InvalidBinding{cmp.Or(b.Metadata.Annotations[kube.ClusterAnnotation], workspace), b.Metadata.Name, export}
	isNew := len(x.invalid.all) < mostInvalidBindings && !slices.Contains(x.invalid.all, found)
	if isNew {
		x.invalid.all = append(x.invalid.all, found)
	}
	x.invalid.mu.Unlock()
	if isNew {
		x.update(ctx, func() {})
	}
}
