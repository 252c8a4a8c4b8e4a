package match

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unique"

	"github.com/cespare/xxhash/v2"
	"github.com/tidwall/gjson"
)

const (
	// clusterAnnotation names an origin's logical cluster. kcp sets it on every read, so no tenant can forge it.
	clusterAnnotation = "kcp.io/cluster"
	// deepest is the nesting below which a value is compared as a whole.
	deepest = 32
	// mostShared bounds the strings that a digester keeps for sharing.
	mostShared = 1 << 15
)

// Digester turns the objects of one collection into observations. It is not safe for concurrent use.
type Digester struct {
	Marks Marks
	// InPlace is set for objects that are answered in place. Of the rest, only StatusGoesDown then counts.
	InPlace *InPlace
	// Copies says that the objects are copies, and not origins.
	Copies bool
	// StatusGoesDown is for kinds without a status subresource.
	StatusGoesDown bool
	Mutations      Mutations
	// Refusals, if set, returns a bit for each filter that an origin's labels fail, as in Service.Filters.
	Refusals func(labels Entries) uint64

	sharedStrings map[string]string
	// entries holds the managedFields of the previous objects.
	entries []entryText

	// The rest is reused from object to object. Its strings are parts of the object's text.
	down, up            fields
	labels, annotations Entries
	namespace, name     string
}

// Digest reads an object's JSON. It reports false for one that is not synced.
// The observation keeps no part of the text, so the caller may reuse that memory.
func (d *Digester) Digest(object gjson.Result) (Observation, bool) {
	if d.InPlace != nil {
		return d.InPlace.digest(object, !d.StatusGoesDown)
	}
	o := Observation{version: version{exists: true}}
	d.down, d.up, d.labels, d.annotations, d.namespace, d.name = d.down[:0], d.up[:0], d.labels[:0], d.annotations[:0], "", ""
	object.ForEach(func(name, value gjson.Result) bool {
		switch {
		case name.Str == "metadata":
			d.readMetadata(value, &o.version)
		case name.Str == "apiVersion" || name.Str == "kind":
		case name.Str == "status" && !d.StatusGoesDown:
			d.flatten(&d.up, d.member(top(d.Mutations.AllUp), name.Str), value)
		default:
			d.flatten(&d.down, d.member(top(d.Mutations.AllDown), name.Str), value)
		}
		return true
	})
	o.down, o.up = summed(d.down), summed(d.up)
	if d.Copies {
		origin := d.Marks.OriginOf(CopyMeta{d.namespace, d.name, d.labels, d.annotations})
		o.cluster, o.name = d.shared(origin.Cluster), joinName(origin.Namespace, origin.Name)
		o.copyName, o.agent, o.path = joinName(d.namespace, d.name), d.shared(origin.Agent), d.shared(origin.Path)
		return o, o.cluster != ""
	}
	o.cluster, o.name = d.shared(d.annotations.Get(clusterAnnotation)), joinName(d.namespace, d.name)
	if d.Refusals != nil {
		o.refusedBy = d.Refusals(d.labels)
	}
	return o, o.cluster != "" && o.name != ""
}

func (d *Digester) readMetadata(metadata gjson.Result, v *version) {
	var finalizers gjson.Result
	metadata.ForEach(func(name, value gjson.Result) bool {
		switch name.Str {
		case "name":
			d.name = value.Str
		case "namespace":
			d.namespace = value.Str
		case "uid":
			v.uid = shorten(xxhash.Sum64String(value.Str))
		case "generation":
			v.generation = shorten(value.Uint())
		case "resourceVersion":
			v.resourceVersion = shorten(value.Uint())
		case "creationTimestamp":
			v.created = timestampOf(value)
		case "deletionTimestamp":
			if value.Type == gjson.String {
				v.deletion = &deletion{at: timestampOf(value)}
			}
		case "finalizers":
			finalizers = value
		case "managedFields":
			v.managers = d.readManagers(value)
		case "labels":
			d.readEntries(&d.labels, name.Str, value, d.Marks.SyncsLabel)
		case "annotations":
			d.readEntries(&d.annotations, name.Str, value, d.Marks.SyncsAnnotation)
		}
		return true
	})
	v.pickedUp = strings.Contains(finalizers.Raw, `"`+d.Marks.Finalizer+`"`)
	if v.deletion != nil {
		var names []string
		for _, finalizer := range finalizers.Array() {
			names = append(names, finalizer.Str)
		}
		v.deletion.finalizers = d.shared(strings.Join(names, ","))
	}
}

// readEntries reads labels or annotations. Those that the syncer copies are fields like any other.
func (d *Digester) readEntries(into *Entries, kind string, entries gjson.Result, copied func(string) bool) {
	parent := d.member(d.member(top(d.Mutations.AllDown), "metadata"), kind)
	entries.ForEach(func(key, value gjson.Result) bool {
		*into = append(*into, Entry{key.Str, value.Str})
		if copied(key.Str) {
			d.flatten(&d.down, d.member(parent, key.Str), value)
		}
		return true
	})
}

// place is where a value stands in its object.
type place struct {
	path, parent path
	// indexed is the path with the indexes of lists in it, as mutations name it.
	indexed path
	depth   int
	flags   digest
}

func top(mutated bool) place {
	if mutated {
		return place{flags: mutatedFlag}
	}
	return place{}
}

func (d *Digester) member(of place, name string) place {
	p := of.path.child(name)
	indexed := p
	if of.indexed != of.path {
		indexed = of.indexed.child(name)
	}
	return d.inside(of, p, indexed)
}

func (d *Digester) item(of place, index int) place {
	of.flags |= inListFlag
	return d.inside(of, of.path.item(), of.indexed.child(strconv.Itoa(index)))
}

func (d *Digester) inside(of place, p, indexed path) place {
	at := place{path: p, parent: of.path, indexed: indexed, depth: of.depth + 1, flags: of.flags}
	if d.Mutations.paths[indexed] {
		at.flags |= mutatedFlag
	}
	if at.flags.has(mutatedFlag) {
		at.path = indexed // which keeps it out of the sum over the list's other items
	}
	return at
}

// flatten appends a field for a value and for each value inside it. It returns a hash of all in it that is unmutated.
func (d *Digester) flatten(into *fields, at place, value gjson.Result) (content uint64) {
	switch {
	case value.Type == gjson.Null:
		return 0 // as in a merge patch, null is no value
	case value.Type == gjson.JSON && at.depth <= deepest:
		content = d.flattenContainer(into, at, value)
	case value.Type != gjson.String:
		content = mix(1, xxhash.Sum64String(value.Raw))
		into.add(at, content)
	case value.Str == "" && (at.flags.has(mutatedFlag) || d.Mutations.Unknown):
		return 0 // a mutation writes "" where its path has no value, which is no change
	default:
		content = mix(2, xxhash.Sum64String(value.Str))
		into.add(at, content)
	}
	if at.flags.has(mutatedFlag) {
		return 0
	}
	return content
}

func (d *Digester) flattenContainer(into *fields, at place, container gjson.Result) (content uint64) {
	isList, index := container.IsArray(), 0
	container.ForEach(func(name, value gjson.Result) bool {
		var inner place
		if isList {
			inner = d.item(at, index)
			index++
		} else {
			inner = d.member(at, name.Str)
		}
		if hash := d.flatten(into, inner, value); hash != 0 {
			content += mix(uint64(inner.indexed), hash)
		}
		return true
	})
	// An empty container has a meaning, unless it is spec or status, or a mutation may have made it.
	var presence uint64
	if at.depth > 1 && !d.Mutations.parents[at.indexed] {
		presence = mix(3, uint64(container.Raw[0]))
	}
	switch {
	case isList && !at.flags.has(inListFlag) && content+presence != 0:
		at.flags |= listFlag
		into.add(at, content+presence)
	case presence != 0:
		into.add(at, presence)
	}
	return content + presence
}

func (f *fields) add(at place, hash uint64) {
	*f = append(*f, field{at.path, at.parent, digest(shorten(hash)).hash() | at.flags})
}

// summed sorts fields, and returns them in memory of their own, with those of one path added up.
func summed(all fields) fields {
	if len(all) == 0 {
		return nil
	}
	slices.SortFunc(all, func(a, b field) int { return cmp.Compare(a.path, b.path) })
	sums := all[:1]
	for _, f := range all[1:] {
		if last := &sums[len(sums)-1]; last.path == f.path {
			last.value += f.value.hash()
		} else {
			sums = append(sums, f)
		}
	}
	return slices.Clone(sums)
}

func timestampOf(value gjson.Result) timestamp { return parseTimestamp(value.Str) }

func parseTimestamp(text string) timestamp {
	t, err := time.Parse(time.RFC3339, text)
	if err != nil {
		return 0
	}
	return timestampAt(t)
}

// joinName returns "namespace/name" or "name", in memory of its own.
func joinName(namespace, name string) string {
	if namespace == "" || name == "" {
		return strings.Clone(name)
	}
	return namespace + "/" + name
}

func nameWithoutNamespace(name string) string { return name[strings.IndexByte(name, '/')+1:] }

// shared returns the one copy of a string that many objects have.
func shared(s string) string { return unique.Make(s).Value() }

// shared returns a string in memory of its own, which it shares with the recent objects that have it too.
func (d *Digester) shared(s string) string {
	if known, ok := d.sharedStrings[s]; ok || s == "" {
		return known
	}
	if d.sharedStrings == nil || len(d.sharedStrings) == mostShared {
		d.sharedStrings = map[string]string{}
	}
	own := strings.Clone(s)
	d.sharedStrings[own] = own
	return own
}
