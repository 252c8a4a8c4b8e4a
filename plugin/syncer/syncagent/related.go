package syncagent

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/syncer"
)

// relatedSpec is an entry of a PublishedResource's spec.related.
type relatedSpec struct {
	Identifier string `json:"identifier"`
	Origin     string `json:"origin"`
	Group      string `json:"group"`
	Resource   string `json:"resource"`
	// Kind is the older way to say Resource, and is Secret or ConfigMap.
	Kind       string `json:"kind"`
	Projection struct {
		Group    string `json:"group"`
		Resource string `json:"resource"`
	} `json:"projection"`
}

func (r relatedSpec) described() syncer.Related {
	plural := cmp.Or(r.Projection.Resource, r.Resource, strings.ToLower(r.Kind)+"s")
	return syncer.Related{
		Identifier: r.Identifier, FromService: r.Origin == "service",
		Resource: strings.TrimSuffix(plural+"."+cmp.Or(r.Projection.Group, r.Group), "."),
	}
}

// Arrived reads the annotation IDENTIFIER.N that the agent sets for each related object that it has brought to kcp.
func (objects) Arrived(annotations map[string]string) map[string][]string {
	arrived := map[string][]string{}
	for _, key := range slices.Sorted(maps.Keys(annotations)) {
		numbered, isRelated := strings.CutPrefix(key, "related-resources."+prefix)
		object := gjson.Parse(annotations[key])
		if isRelated && object.Get("name").Str != "" {
			identifier := strings.TrimSuffix(numbered, path.Ext(numbered))
			arrived[identifier] = append(arrived[identifier], path.Join(object.Get("namespace").Str, object.Get("name").Str))
		}
	}
	return arrived
}
