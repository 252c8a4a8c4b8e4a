package view

import (
	"hash/maphash"
	"slices"
	"strings"

	"github.com/kcp-metrics/kubectl-kcp-metrics/format"
)

// mostOpenGroups is how many groups are held before it is worth finding out which of them are complete.
const mostOpenGroups = 20_000

// groups adds up records by their names, and turns each group into a row.
//
// A group takes many times the memory of its row. So once there are many, the records of each
// are counted in advance, and a group becomes a row as soon as it has had its last one.
type groups[R any] struct {
	columns []column[R]
	// keep, if set, selects the groups that become rows.
	keep func(*R) bool
	// allNames, if set, goes through the records again and yields the names of each.
	allNames func(yield func(names []string))

	open map[string]*group[R]
	// expected counts records by the hash of their key. Keys that share a hash never reach that count, and stay open to the end.
	expected map[uint32]int32
	seed     maphash.Seed
	rows     format.PackedRows
	// nameCount is the number of naming columns. key and row are buffers.
	nameCount int
	key       []byte
	row       format.Row
}

type group[R any] struct {
	names   []string
	records int32
	row     R
}

// add lets update add one record to the group with these names.
func (g *groups[R]) add(names []string, update func(*R)) {
	if g.open == nil {
		g.open, g.nameCount = map[string]*group[R]{}, len(names)
	}
	if len(g.open) == mostOpenGroups && g.expected == nil && g.allNames != nil {
		g.countRecords()
	}
	key := g.keyOf(names)
	found, wasOpen := g.open[string(key)]
	if !wasOpen {
		found = &group[R]{names: slices.Clone(names)}
	}
	update(&found.row)
	found.records++
	switch {
	case g.expected != nil && found.records == g.expected[g.hash(key)]:
		delete(g.open, string(key))
		g.appendRow(found)
	case !wasOpen:
		g.open[string(key)] = found
	}
}

func (g *groups[R]) countRecords() {
	g.expected, g.seed = map[uint32]int32{}, maphash.MakeSeed()
	g.allNames(func(names []string) { g.expected[g.hash(g.keyOf(names))]++ })
}

// keyOf joins names. The result is valid until the next call.
func (g *groups[R]) keyOf(names []string) []byte {
	g.key = g.key[:0]
	for _, name := range names {
		g.key = append(append(g.key, name...), 0)
	}
	return g.key
}

func (g *groups[R]) hash(key []byte) uint32 {
	return uint32(maphash.Bytes(g.seed, key)) //nolint:gosec // half of the hash is enough
}

func (g *groups[R]) appendRow(complete *group[R]) {
	if g.keep != nil && !g.keep(&complete.row) {
		return
	}
	g.row = g.row[:0]
	for _, text := range complete.names {
		g.row = append(g.row, format.Str(text))
	}
	for _, c := range g.columns {
		g.row = append(g.row, c.of(&complete.row))
	}
	g.rows.Append(g.row)
}

// finish returns all the rows, in the order of their names.
func (g *groups[R]) finish() *format.PackedRows {
	for _, complete := range g.open {
		g.appendRow(complete)
	}
	g.open, g.expected = nil, nil
	for column := g.nameCount - 1; column >= 0; column-- {
		g.rows.SortFunc(column, func(a, b *format.Value) int { return strings.Compare(a.Text, b.Text) })
	}
	return &g.rows
}
