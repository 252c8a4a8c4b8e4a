package watch

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"
	"unique"

	"github.com/cespare/xxhash/v2"
	"github.com/tidwall/gjson"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
)

// What api-syncagent writes on objects.
const (
	agentPrefix = "syncagent.kcp.io/"
	finalizer   = agentPrefix + "cleanup"
	agentName   = agentPrefix + "agent-name"
	// RemoteCluster and RemotePath tell a copy's workspace.
	RemoteCluster   = agentPrefix + "remote-object-cluster"
	RemotePath      = agentPrefix + "remote-object-workspace-path"
	remoteNamespace = agentPrefix + "remote-object-namespace"
	remoteName      = agentPrefix + "remote-object-name"
)

// deepest is the nesting below which a value is compared as a whole.
const deepest = 32

// digester turns objects into sightings. It is not safe for concurrent use.
type digester struct {
	isCopy bool
	// statusGoesDown is for kinds without a status subresource.
	statusGoesDown bool
	mutations      mutations
	// filters holds each service's selector for the objects' labels, or nil.
	filters []labels.Selector

	down, up fields
}

// sight digests an object. It reports false for one that is not synced.
func (d *digester) sight(object gjson.Result) (sighting, bool) {
	s := sighting{state: state{exists: true}}
	d.down, d.up = d.down[:0], d.up[:0]
	var meta metadata
	object.ForEach(func(name, value gjson.Result) bool {
		switch {
		case name.Str == "metadata":
			meta = d.metadata(value, &s.state)
		case name.Str == "apiVersion" || name.Str == "kind":
		case name.Str == "status" && !d.statusGoesDown:
			d.up = d.flatten(d.up, pathOf(0, name.Str), value, 0, d.mutations.allUp)
		default:
			d.down = d.flatten(d.down, pathOf(0, name.Str), value, 0, d.mutations.allDown)
		}
		return true
	})
	s.down, s.up = sortedCopy(d.down), sortedCopy(d.up)
	if d.isCopy {
		s.key = key{meta.remoteCluster, joinName(meta.remoteNamespace, meta.remoteName)}
		s.copyName, s.agent, s.path = joinName(meta.namespace, meta.name), shared(meta.agent), shared(meta.remotePath)
	} else {
		s.key = key{meta.cluster, joinName(meta.namespace, meta.name)}
		s.refusedBy = refusals(d.filters, meta.labels)
	}
	s.cluster = shared(s.cluster)
	return s, s.cluster != "" && s.name != ""
}

// metadata holds parts of an object's text: what is kept of it must be copied.
type metadata struct {
	cluster, namespace, name                               string
	remoteCluster, remoteNamespace, remoteName, remotePath string
	agent                                                  string
	labels                                                 gjson.Result
}

func (d *digester) metadata(object gjson.Result, s *state) (meta metadata) {
	object.ForEach(func(name, value gjson.Result) bool {
		switch name.Str {
		case "name":
			meta.name = value.Str
		case "namespace":
			meta.namespace = value.Str
		case "uid":
			s.uid = shorten(xxhash.Sum64String(value.Str))
		case "generation":
			s.generation = shorten(value.Uint())
		case "deletionTimestamp":
			s.deleting = value.Type == gjson.String
		case "finalizers":
			s.finalized = strings.Contains(value.Raw, `"`+finalizer+`"`)
		case "labels":
			meta.labels = value
			d.marks(name.Str, value, &meta)
		case "annotations":
			d.marks(name.Str, value, &meta)
		}
		return true
	})
	return meta
}

// marks reads labels or annotations. All go down, but for kcp's and the agent's own.
func (d *digester) marks(kind string, marks gjson.Result, meta *metadata) {
	parent := pathOf(pathOf(0, "metadata"), kind)
	mutated := d.mutations.allDown || d.mutations.paths[parent]
	marks.ForEach(func(name, value gjson.Result) bool {
		switch name := name.Str; {
		case name == kube.ClusterAnnotation:
			meta.cluster = value.Str
		case name == RemoteCluster:
			meta.remoteCluster = value.Str
		case name == remoteNamespace:
			meta.remoteNamespace = value.Str
		case name == remoteName:
			meta.remoteName = value.Str
		case name == RemotePath:
			meta.remotePath = value.Str
		case name == agentName:
			meta.agent = value.Str
		case name == "kubectl.kubernetes.io/last-applied-configuration",
			strings.HasPrefix(name, agentPrefix+"remote-object-"),
			strings.HasPrefix(name, "related-resources."+agentPrefix),
			strings.HasPrefix(name, "claimed.internal.apis.kcp.io/"):
		default:
			d.down = d.flatten(d.down, pathOf(parent, name), value, 1, mutated)
		}
		return true
	})
}

// flatten appends a field for a value and for each value inside it.
func (d *digester) flatten(into fields, path uint64, value gjson.Result, depth int, mutated bool) fields {
	mutated = mutated || d.mutations.paths[path]
	content := value.Raw
	switch {
	case value.Type == gjson.Null:
		return into // as in a merge patch, null is no value
	case value.Type == gjson.String:
		// A rule writes "" where its path has no value. That has no origin, and is no change.
		if content = value.Str; content == "" && (mutated || d.mutations.unknown) {
			return into
		}
	case value.Type == gjson.JSON && depth < deepest:
		index := 0
		value.ForEach(func(name, inner gjson.Result) bool {
			if name.Type != gjson.String {
				name.Str = strconv.Itoa(index)
				index++
			}
			into = d.flatten(into, pathOf(path, name.Str), inner, depth+1, mutated)
			return true
		})
		// An empty container has a meaning, so each is a field too; unless a rule may have made it.
		if depth == 0 || d.mutations.parents[path] {
			return into
		}
		content = content[:1]
	}
	sum := digest(shorten(mix(uint64(value.Type), xxhash.Sum64String(content))))&^mutatedBit | presentBit //nolint:gosec // a small constant
	if mutated {
		sum |= mutatedBit
	}
	return append(into, field{shorten(path), sum})
}

// shorten keeps the low half of a number that is only ever compared with its like.
func shorten(n uint64) uint32 { return uint32(n & math.MaxUint32) }

func pathOf(parent uint64, name string) uint64 { return mix(parent, xxhash.Sum64String(name)) }

func sortedCopy(f fields) fields {
	if len(f) == 0 {
		return nil
	}
	slices.SortFunc(f, func(a, b field) int { return cmp.Compare(a.path, b.path) })
	return slices.Clone(f)
}

func refusals(filters []labels.Selector, marks gjson.Result) (refusedBy uint64) {
	if !slices.ContainsFunc(filters, isFilter) {
		return 0
	}
	set := labels.Set{}
	marks.ForEach(func(name, value gjson.Result) bool {
		set[name.Str] = value.Str
		return true
	})
	return refusalsOf(filters, set)
}

func isFilter(s labels.Selector) bool { return s != nil }

func refusalsOf(filters []labels.Selector, set labels.Set) (refusedBy uint64) {
	for i, filter := range filters {
		if filter != nil && !filter.Matches(set) {
			refusedBy |= 1 << i
		}
	}
	return refusedBy
}

// joinName returns "namespace/name" or "name", in memory of its own.
func joinName(namespace, name string) string {
	if namespace == "" || name == "" {
		return strings.Clone(name)
	}
	return namespace + "/" + name
}

// shared returns the one copy of a string that many objects have.
func shared(s string) string { return unique.Make(s).Value() }
