package match

import "slices"

// version is what is kept of an origin or a copy, as it was last seen.
type version struct {
	// down is what is synced to the service cluster, and up what comes back.
	down, up fields
	managers []manager
	// deletion is nil unless the object is being deleted.
	deletion        *deletion
	uid, generation uint32
	resourceVersion uint32
	created         timestamp
	exists          bool
	// pickedUp says that the syncer has added its finalizer.
	pickedUp bool
}

type deletion struct {
	at         timestamp
	finalizers string
}

func (v version) alive() bool { return v.exists && v.deletion == nil }

// share lets go of the fields that the other side has too, as it does whenever the two are in sync.
func (v *version) share(other version) {
	if slices.Equal(v.down, other.down) {
		v.down = other.down
	}
	if slices.Equal(v.up, other.up) {
		v.up = other.up
	}
}

// Observation is one look at an origin or a copy. A Digester makes it.
type Observation struct {
	// cluster and name are the origin's. name is "namespace/name" or "name".
	cluster, name string
	version
	// refusedBy has a bit for each filter that an origin's labels fail.
	refusedBy uint64
	// inPlace is set, in place of the version's fields, on an object that is answered in place.
	inPlace *inPlaceVersion
	// The rest is set on copies: their own name, and more of their Reference.
	copyName, agent, path string
}

// Deleted returns the observation that the object has gone.
func (o Observation) Deleted() Observation {
	o.version = version{}
	return o
}
