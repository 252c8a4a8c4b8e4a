package syncagent

import (
	"strconv"
	"strings"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/match"
)

// MutationsOf returns the fields that any of some PublishedResources rewrites.
func MutationsOf(published []*Published) match.Mutations {
	m := match.Mutations{Unknown: len(published) == 0}
	for _, p := range published {
		m.AllDown = addRules(&m, p.Spec.Mutation.Spec) || m.AllDown
		m.AllUp = addRules(&m, p.Spec.Mutation.Status) || m.AllUp
	}
	return m
}

// addRules reports whether a rule names no path, as a script does, and so may rewrite anything.
func addRules(m *match.Mutations, rules []rule) (anything bool) {
	for _, rule := range rules {
		for kind, target := range rule {
			names := splitPath(target.Path, kind == "delete")
			m.Add(names...)
			anything = anything || len(names) == 0
		}
	}
	return anything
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
