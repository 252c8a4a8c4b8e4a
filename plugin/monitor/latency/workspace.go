package latency

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
)

// slowestKept is the number of slow changes that each workspace remembers by name.
const slowestKept = 5

// Change is one change to one object.
type Change struct {
	event.Started
	Start time.Time
	// Until is when it landed, or when observation stopped. It is zero while the change ages.
	Until     time.Time
	Retries   int
	LastError string
	cell      *Cell
	// inTimeline says that the workspace is within Options.Workspace.
	inTimeline bool
}

// Age returns how long the change has waited.
func (c *Change) Age(now time.Time) time.Duration {
	if !c.Until.IsZero() {
		now = c.Until
	}
	return max(0, now.Sub(c.Start))
}

// Count returns the number of changes to the object that this entry stands for.
func (c *Change) Count() int { return 1 + c.More }

// Condition is an object that is failing, terminating, drifted or orphaned.
type Condition struct {
	event.Condition
	Since time.Time
}

type conditionKey struct {
	event.Scope
	name    string
	failing bool
}

// Workspace holds all that is known of one logical cluster.
type Workspace struct {
	event.Workspace
	Cells   []*Cell
	Objects []event.Objects
	// Conditions is nil while there are none.
	Conditions map[conditionKey]*Condition
	// Slowest holds a few of the slowest changes that landed.
	Slowest []*Change
	// fastest and firstLanded are the least latency and the earliest landing in Slowest. They save a scan of it for most changes.
	fastest     time.Duration
	firstLanded time.Time
	goneAt      time.Time
	// lastChange is when a change last started or ended.
	lastChange time.Time
	// watched says that a watch reported the workspace, and so will report its deletion.
	watched bool
}

// Name returns the path, or the cluster id where the path is not known.
func (w *Workspace) Name() string { return cmp.Or(w.Path, w.Cluster) }

// CopyResource returns what the service cluster of a scope calls its resource.
func (w *Workspace) CopyResource(scope event.Scope) string {
	for _, objects := range w.Objects {
		if objects.Scope == scope && objects.CopyResource != "" {
			return objects.CopyResource
		}
	}
	return scope.Resource
}

// Within reports whether a workspace's name is root or lies below it. Every name is within "".
func Within(name, root string) bool {
	rest, found := strings.CutPrefix(name, root)
	return root == "" || found && (rest == "" || rest[0] == ':')
}

func (w *Workspace) cell(scope event.Scope, op event.Op) *Cell {
	for _, c := range w.Cells {
		if c.Op == op && c.Scope == scope {
			return c
		}
	}
	c := &Cell{Scope: scope, Op: op}
	w.Cells = append(w.Cells, c)
	return c
}

func (w *Workspace) setObjects(objects event.Objects) {
	w.Objects = slices.DeleteFunc(w.Objects, func(o event.Objects) bool { return o.Scope == objects.Scope })
	w.Objects = append(w.Objects, objects)
}

func (w *Workspace) setCondition(since time.Time, c event.Condition) {
	key := conditionKey{c.Scope, c.Name, c.State == event.Failing}
	if c.State == "" || c.Over {
		delete(w.Conditions, key)
		return
	}
	if w.Conditions == nil {
		w.Conditions = map[conditionKey]*Condition{}
	}
	w.Conditions[key] = &Condition{c, since}
}

// keepIfSlow adds a landed change to Slowest if it is slower than one there.
// An entry that landed before stale is replaced whatever its latency, so that the list follows the window.
func (w *Workspace) keepIfSlow(change *Change, stale time.Time) {
	byAge := func(a, b *Change) int { return cmp.Compare(a.Age(a.Until), b.Age(b.Until)) }
	byLanding := func(a, b *Change) int { return a.Until.Compare(b.Until) }
	switch {
	case len(w.Slowest) < slowestKept:
		w.Slowest = append(w.Slowest, change)
	case w.firstLanded.Before(stale):
		w.Slowest[slices.Index(w.Slowest, slices.MinFunc(w.Slowest, byLanding))] = change
	case change.Age(change.Until) > w.fastest:
		w.Slowest[slices.Index(w.Slowest, slices.MinFunc(w.Slowest, byAge))] = change
	default:
		return
	}
	fastest := slices.MinFunc(w.Slowest, byAge)
	w.fastest, w.firstLanded = fastest.Age(fastest.Until), slices.MinFunc(w.Slowest, byLanding).Until
}
