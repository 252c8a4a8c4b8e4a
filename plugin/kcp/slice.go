package kcp

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
)

type endpointSlice struct {
	kube.Object
	Spec struct {
		Export struct {
			Name string `json:"name"`
			Path string `json:"path"`
		} `json:"export"`
		Partition string `json:"partition"`
	} `json:"spec"`
	Status struct {
		Endpoints     []endpointURL `json:"endpoints"`
		ShardSelector string        `json:"shardSelector"`
	} `json:"status"`
}

// isComplete reports whether the slice is for every shard, and not for a partition of them.
func (s endpointSlice) isComplete() bool { return s.Spec.Partition == "" }

// selects reports whether a shard is in the slice's partition.
func (s endpointSlice) selects(shard Shard) bool {
	selector, err := labels.Parse(s.Status.ShardSelector)
	return err == nil && !selector.Empty() && selector.Matches(labels.Set(shard.Metadata.Labels))
}

// slicesOf returns those of some slices that point to an export by one of some paths.
func slicesOf(all []endpointSlice, name string, paths []string) []endpointSlice {
	return slices.DeleteFunc(slices.Clone(all), func(s endpointSlice) bool {
		return s.Spec.Export.Name != name || !slices.Contains(paths, s.Spec.Export.Path)
	})
}

// foreignSlices returns those of another workspace's slices that are for the export. A tenant may have
// written them, so one that has an endpoint of another export is left out.
func (e Export) foreignSlices(all []endpointSlice) []endpointSlice {
	isOfAnotherExport := func(endpoint endpointURL) bool { return !strings.HasSuffix(endpoint.URL, e.cluster+"/"+e.Name) }
	return slices.DeleteFunc(slicesOf(all, e.Name, e.paths), func(s endpointSlice) bool {
		return slices.ContainsFunc(s.Status.Endpoints, isOfAnotherExport)
	})
}
