package match

import "github.com/tidwall/gjson"

// Schema tells which fields a service cluster fills in by itself. Its API server counts those as written by the syncer.
type Schema interface {
	// Default returns the default of the field at a path. The result does not exist if there is none.
	Default(names []string) gjson.Result
	// BuiltIn reports whether the kind is no CRD. Its defaults are then set by code, which no schema tells.
	BuiltIn() bool
}

// isDefault reports whether a field of the copy has the value that the service cluster gives it when the origin has none.
func (p pair) isDefault(field path) bool {
	schema := p.service().schema
	owners := p.m.owners(p.copy, field)
	if schema == nil || owners == nil || owners[0].whole {
		return false
	}
	names := owners[0].field
	if schema.BuiltIn() {
		return names[0] == "spec"
	}
	value := schema.Default(names)
	if !value.Exists() || value.Type == gjson.JSON {
		return value.Exists()
	}
	var flat fields
	new(Digester).flatten(&flat, place{}, value)
	return len(flat) == 1 && flat[0].value.same(p.copy.down.get(field))
}
