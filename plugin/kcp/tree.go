package kcp

import (
	"slices"
	"strings"
)

// Tree tells the paths of logical clusters from their parents' ids and their names, which may come in any order.
// The zero Tree is empty. It is not safe for concurrent use.
type Tree struct {
	// places holds where each logical cluster's Workspace object is.
	places map[string]place
	// tops holds the paths of logical clusters that have no Workspace object, such as a user's home.
	tops map[string]string
}

type place struct{ parent, name string }

// Add takes a workspace. It ignores one that has no logical cluster.
func (t *Tree) Add(w Workspace) {
	if w.Spec.Cluster == "" {
		return
	}
	if t.places == nil {
		t.places = map[string]place{}
	}
	t.places[w.Spec.Cluster] = place{w.Parent(), w.Metadata.Name}
}

// Remove forgets a workspace.
func (t *Tree) Remove(w Workspace) { delete(t.places, w.Spec.Cluster) }

// NameTop gives the path of the top of a tree outside root, such as user:alice.
func (t *Tree) NameTop(cluster, path string) {
	if t.tops == nil {
		t.tops = map[string]string{}
	}
	t.tops[cluster] = path
}

// Path returns a logical cluster's path. If that leads up to neither root nor a top that NameTop has named,
// it begins with the id of the highest ancestor that is known, and whole is false.
func (t *Tree) Path(cluster string) (path string, whole bool) {
	var names []string
	for range len(t.places) { // no path is longer, unless the parents form a circle
		at, known := t.places[cluster]
		if !known {
			break
		}
		names, cluster = append(names, at.name), at.parent
	}
	top, named := t.tops[cluster]
	if !named {
		top = cluster
	}
	names = append(names, top)
	slices.Reverse(names)
	return strings.Join(names, ":"), named || cluster == RootWorkspace
}

// PathOf is Path for a workspace, which need not have a logical cluster yet.
func (t *Tree) PathOf(w Workspace) (path string, whole bool) {
	parent, whole := t.Path(w.Parent())
	return parent + ":" + w.Metadata.Name, whole
}

// Tops returns the ids of the logical clusters, other than root, that have children and no known parent.
func (t *Tree) Tops() []string {
	var tops []string
	for _, at := range t.places {
		if _, known := t.places[at.parent]; !known && at.parent != RootWorkspace {
			tops = append(tops, at.parent)
		}
	}
	slices.Sort(tops)
	return slices.Compact(tops)
}
