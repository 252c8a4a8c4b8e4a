package match

// Mutations holds the fields that a syncer rewrites on purpose. They are never compared. The zero Mutations has none.
type Mutations struct {
	// AllDown and AllUp say that any field on its way in that direction may be rewritten.
	AllDown, AllUp bool
	// Unknown says that the syncer's rules are not in sight.
	Unknown bool

	// paths holds the rewritten fields, and parents those above them. An index in a list is a name like any other here.
	paths, parents map[path]bool
}

// Add takes the path of a rewritten field, such as spec, ports, 0, name.
func (m *Mutations) Add(names ...string) {
	if m.paths == nil {
		m.paths, m.parents = map[path]bool{}, map[path]bool{}
	}
	var p path
	for _, name := range names {
		m.parents[p] = true
		p = p.child(name)
	}
	m.paths[p] = true
}
