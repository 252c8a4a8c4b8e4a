package match

import (
	"slices"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
)

// state is where a change stands. docs/architecture.md draws how it moves.
type state uint8

const (
	// waiting is the only state in which a change can be pending. One that is optional, or does not count, never is.
	waiting state = iota
	// undone: later changes have put the origin back to what the other side has. It lands only if its write is under way.
	undone
	// stranded: the object that it should reach, or that it came from, has gone. It too lands only if its write is under way.
	stranded
	// passedOver: the syncer has picked up newer objects and not this one, so its filter likely skips it.
	passedOver
)

func (s state) String() string {
	return [...]string{"waiting", "undone", "stranded", "passed over"}[s]
}

// change is a change that has not ended.
type change struct {
	op    event.Op
	start Moment
	edits []edit
	// state has held since that moment.
	state state
	since Moment
	// sumBefore is the sum of the fields on its own side without it, or 0 if that is not known.
	sumBefore uint64
	// optional changes are timed if they land, and are never pending.
	optional bool
	// metadataOnly says that an update left the generation as it was, so that no provider need answer it.
	metadataOnly bool
	// later holds the changes that were folded into this one.
	later backlog
	// pickedUp is when the origin of a create got the syncer's finalizer.
	pickedUp stamp
	// answers holds the landed changes that a status is the first to follow.
	answers []delivery

	// counts says that the service cluster is responsible for it, so that its outcome is counted.
	counts bool
	// id is not 0 while it is shown as pending, and shownWithCopy says that the copy's name was known then.
	id            uint64
	shownWithCopy bool
}

// ending reports whether the change ends when the grace is over, unless it lands first.
func (c *change) ending() bool { return c.state == undone || c.state == stranded }

// heldBy reports whether the other side has the values that the change set.
func (c *change) heldBy(other fields) bool {
	return !slices.ContainsFunc(c.edits, func(e edit) bool { return !other.get(e.path).same(e.to) })
}

func isWaiting(c *change) bool { return c.state == waiting }

func hasOp(op event.Op) func(*change) bool { return func(c *change) bool { return c.op == op } }

// moveTo gives a change another state.
func (p pair) moveTo(c *change, s state, since Moment, why string) {
	p.trace(s.String(), c, why)
	c.state, c.since = s, since
}
