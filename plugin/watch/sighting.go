package watch

import "slices"

// key names an object as kcp does.
type key struct{ cluster, name string }

// state is what is kept of one side of an object.
type state struct {
	// down is what is synced to the service cluster, and up what comes back.
	down, up         fields
	uid              uint32
	generation       uint32
	exists, deleting bool
	// finalized says that the agent has added its finalizer.
	finalized bool
}

func (s state) alive() bool { return s.exists && !s.deleting }

// share lets go of the fields that the other side has too, as it does whenever the two are in sync.
func (s *state) share(other state) {
	if slices.Equal(s.down, other.down) {
		s.down = other.down
	}
	if slices.Equal(s.up, other.up) {
		s.up = other.up
	}
}

// sighting is one look at one side of an object.
type sighting struct {
	key
	state
	// refusedBy has a bit for each service whose filter the object's labels fail.
	refusedBy uint64
	// The rest is set on copies: their own name, their agent, and perhaps the workspace's path.
	copyName, agent, path string
}
