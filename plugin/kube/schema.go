package kube

import (
	"context"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source"
)

// Schema is the OpenAPI schema of a kind.
type Schema struct {
	// root does not exist for a built-in kind.
	root gjson.Result
}

// SchemaOf reads a resource's schema from a server's OpenAPI, which is open to every user.
func SchemaOf(ctx context.Context, e Endpoint, r Resource) (Schema, error) {
	if !strings.Contains(r.Group, ".") { // a CRD's group has a dot
		return Schema{}, nil
	}
	document, err := Get[struct {
		Components struct {
			Schemas map[string]jsontext.Value `json:"schemas"`
		} `json:"components"`
	}](ctx, e, "/openapi/v3/apis/"+r.Group+"/"+r.Version)
	if err != nil {
		return Schema{}, err
	}
	for name, schema := range document.Components.Schemas {
		root := gjson.ParseBytes(schema)
		gvk := root.Get("x-kubernetes-group-version-kind.0")
		switch {
		case gvk.Get("kind").Str != r.Kind || gvk.Get("group").Str != r.Group:
		case strings.HasPrefix(name, "io.k8s.api."):
			return Schema{}, nil
		default:
			return Schema{root}, nil
		}
	}
	return Schema{}, source.Absent("the OpenAPI of %s has no %s", e.Host(), r.Kind)
}

// BuiltIn reports whether the kind is one of Kubernetes' own.
func (s Schema) BuiltIn() bool { return !s.root.Exists() }

// Default returns the default of the field at a path: its own, or its part of the default of a field above it.
func (s Schema) Default(names []string) (value gjson.Result) {
	node := s.root
	for _, name := range names {
		member := node.Get("properties." + gjson.Escape(name))
		if !member.Exists() {
			member = node.Get("additionalProperties")
		}
		node, value = member, value.Get(gjson.Escape(name))
		if !value.Exists() {
			value = node.Get("default")
		}
	}
	return value
}
