// Package latency folds changes into latency samples and a backlog, per workspace.
package latency

import (
	"maps"
	"math"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
)

// Options say what a store keeps.
type Options struct {
	// Retain is how far back windows can reach. With 0 only the whole run can be asked for.
	Retain time.Duration
	// Forget drops a workspace when it is deleted. Otherwise its samples stay part of the run.
	Forget bool
	// ForgetIdleLogs, if not 0, drops a workspace that is known only from logs once it has had no change for this long.
	// A log never says that a workspace was deleted.
	ForgetIdleLogs time.Duration
	// Workspace limits the timeline to a workspace and those below it.
	Workspace string
	// RequestsBy lists the groupings in which the requests of an audit log are kept for the whole run.
	// An empty one is the default grouping, and nil keeps only that.
	RequestsBy [][]string
	// BusiestRequestsBy lists more groupings, of which only the counts of the largest groups are kept.
	BusiestRequestsBy [][]string
	// RequestTimeline keeps the requests of the whole run over time, for charts.
	RequestTimeline bool
	// RetainRequests is Retain for requests alone. Retain itself keeps as many of them as there is room for.
	RetainRequests time.Duration
	// OnLanded, if set, is called for each change that gives a latency sample, except upsyncs.
	OnLanded func(w *Workspace, c *Change)
	// OnStage, if set, is called for each sample of a stage.
	OnStage func(w *Workspace, scope event.Scope, stage event.Stage, took time.Duration)
}

// Store holds the changes of a run.
type Store struct {
	Workspaces map[string]*Workspace
	Timeline   Timeline
	// ChangesOnly says that the input holds neither conditions nor untimed changes, so their counts are unknown and not 0.
	ChangesOnly bool
	// WithoutStages says that the input tells only the stages that are whole changes.
	WithoutStages bool
	// Unanswered holds since when each of some copies has waited for its provider.
	Unanswered map[Unanswered]time.Time
	// LastAnswered holds when each export that is answered in place last gave an answer.
	LastAnswered map[string]time.Time

	options Options
	paths   map[string]string
	// deleted holds deleted workspaces for a while, so that their objects' last events do not bring them back.
	deleted map[string]*Workspace
	open    map[uint64]*Change
	// pending is the sum of Count over open.
	pending int
	// timelineBacklog counts the pending changes within Options.Workspace. Unlike pending, it keeps those left open at an event.End.
	timelineBacklog int
	pruned          time.Time
	anyGone         bool
}

// NewStore returns an empty store.
func NewStore(options Options) *Store {
	return &Store{
		Workspaces: map[string]*Workspace{}, Unanswered: map[Unanswered]time.Time{}, LastAnswered: map[string]time.Time{}, options: options,
		paths: map[string]string{}, open: map[uint64]*Change{}, deleted: map[string]*Workspace{},
	}
}

// PathOf returns the path of a logical cluster, and whether anything is known of that cluster.
func (s *Store) PathOf(cluster string) (string, bool) {
	if w, ok := s.Workspaces[cluster]; ok {
		return w.Name(), true
	}
	path, ok := s.paths[cluster]
	return path, ok
}

// Forgets reports whether the run drops what has gone, as Options.Forget asks.
func (s *Store) Forgets() bool { return s.options.Forget }

// Pending returns the number of open changes.
func (s *Store) Pending() int { return s.pending }

// Open yields the open changes, in no order.
func (s *Store) Open(yield func(*Change) bool) { maps.Values(s.open)(yield) }

// mostFailedAtOnce bounds what one Event can add to the failed passes, as a tenant can write any count into one.
const mostFailedAtOnce = 1 << 16

// Apply folds in an event. Those of other kinds only make time pass.
func (s *Store) Apply(at time.Time, e event.Event) {
	switch e := e.(type) {
	case event.Started:
		s.start(at, e)
	case event.Ended:
		s.end(at, e)
	case event.Staged:
		s.staged(at, e)
	case event.Unanswered:
		s.setUnanswered(at, e)
	case event.WithoutStages:
		s.WithoutStages = true
	case event.Failed:
		if c, ok := s.open[e.ID]; ok {
			c.LastError = e.Error
			if !e.Past {
				c.cell.add(record{at: at.UnixMicro(), kind: failed}, s.options.Retain > 0)
			}
		}
	case event.FailedPasses:
		s.workspace(e.Cluster).cell(e.Scope, "").addMany(record{at: at.UnixMicro(), kind: failed}, min(e.Count, mostFailedAtOnce), s.options.Retain > 0)
	case event.Retried:
		if c, ok := s.open[e.ID]; ok {
			c.Retries++
			c.cell.add(record{at: at.UnixMicro(), kind: retried}, s.options.Retain > 0)
		}
	case event.Objects:
		if _, known := s.Workspaces[e.Cluster]; known || e.Count > 0 {
			s.workspace(e.Cluster).setObjects(e)
		}
	case event.Path:
		s.setPath(e)
	case event.Condition:
		if _, known := s.Workspaces[e.Cluster]; known || e.State != "" && !e.Over || s.deleted[e.Cluster] != nil {
			s.workspace(e.Cluster).setCondition(at, e)
		}
	case event.ChangesOnly:
		s.ChangesOnly = true
	case event.Workspace:
		s.setWorkspace(at, e)
		s.updateInTimeline(s.workspace(e.Cluster))
	case event.End:
		s.stopAgeing(at, e.Service)
	case event.Tick:
		s.Timeline.setBacklog(at, s.timelineBacklog)
	}
	if (s.options.Retain > 0 || s.options.ForgetIdleLogs > 0 || s.anyGone) && at.Sub(s.pruned) > pruneEvery {
		s.prune(at)
	}
}

func (s *Store) setPath(e event.Path) {
	w := s.Workspaces[e.Cluster]
	if e.FromCopy && (s.paths[e.Cluster] != "" || w != nil && w.Path != "") {
		return
	}
	s.paths[e.Cluster] = e.Path
	if w != nil {
		w.Path = e.Path
		s.updateInTimeline(w)
	}
}

// updateInTimeline decides again whether the timeline covers a workspace's open changes, as its path has become known.
func (s *Store) updateInTimeline(w *Workspace) {
	inTimeline := Within(w.Name(), s.options.Workspace)
	for _, cell := range w.Cells {
		for _, c := range cell.open {
			if inTimeline && !c.inTimeline {
				s.timelineBacklog += c.Count()
			} else if !inTimeline && c.inTimeline {
				s.timelineBacklog -= c.Count()
			}
			c.inTimeline = inTimeline
		}
	}
}

func (s *Store) start(at time.Time, e event.Started) {
	c, known := s.open[e.ID]
	if known {
		s.removePending(c)
	} else {
		c = &Change{}
		s.open[e.ID] = c
	}
	w := s.workspace(e.Cluster)
	w.noteChange(at)
	c.Started, c.Start, c.cell = e, at, w.cell(e.Scope, e.Op)
	c.Scope = c.cell.Scope // share its strings
	if c.cell.open == nil {
		c.cell.open = map[uint64]*Change{}
	}
	c.cell.open[e.ID] = c
	s.pending += c.Count()
	c.inTimeline = Within(w.Name(), s.options.Workspace)
	if c.inTimeline {
		s.timelineBacklog += c.Count()
	}
	s.Timeline.setBacklog(at, s.timelineBacklog)
}

// removePending takes a change out of its cell and out of the pending counts.
func (s *Store) removePending(c *Change) {
	delete(c.cell.open, c.ID)
	if len(c.cell.open) == 0 {
		c.cell.open = nil // a map never shrinks, and most cells are idle most of the time
	}
	s.pending -= c.Count()
	if c.inTimeline {
		s.timelineBacklog -= c.Count()
	}
}

func (s *Store) end(at time.Time, e event.Ended) {
	c, ok := s.open[e.ID]
	if !ok {
		return
	}
	delete(s.open, e.ID)
	s.removePending(c)
	c.Until = at
	if e.Copy != "" {
		c.Copy = e.Copy
	}
	if c.InPlace() && e.HasLanded() && at.After(s.LastAnswered[c.Provider]) {
		s.LastAnswered[c.Provider] = at
	}
	r := record{at: at.UnixMicro(), seconds: c.Age(at).Seconds()}
	w, known := s.Workspaces[c.Cluster]
	if known {
		w.noteChange(at)
	}
	switch {
	case !known: // the workspace was deleted and forgotten
	case e.Outcome == event.Dropped:
		r.kind = dropped
		c.cell.addMany(r, c.Count(), s.options.Retain > 0)
	case e.Outcome == event.Untimed:
		c.cell.addUntimed(untimedRecord{at, e.Reason, Waits{c.Count(), e.AtLeast, e.AtMost}}, s.options.Retain > 0)
	case e.Outcome == event.Landed && !c.LowerBound:
		if c.Source == event.FromLogs && c.Op != event.Upsync {
			r.kind, r.detail = landedWithWait, math.Float32bits(float32(max(0, e.Wait.Seconds())))
		}
		c.cell.addMany(r, c.Count(), s.options.Retain > 0)
		s.reportLanded(w, c, r.seconds)
	}
	if known {
		s.endStages(w, c, e)
	}
	s.Timeline.setBacklog(at, s.timelineBacklog)
}

// reportLanded passes a sample on to the list of the slowest changes, the timeline and Options.OnLanded.
func (s *Store) reportLanded(w *Workspace, c *Change, seconds float64) {
	if c.Op == event.Upsync {
		return
	}
	var stale time.Time
	if s.options.Retain > 0 {
		stale = c.Until.Add(-s.options.Retain / 3)
	}
	w.keepIfSlow(c, stale)
	if c.inTimeline {
		s.Timeline.addSample(c.Until, Track{c.Source, Direction(c.Op)}, seconds, c.Count())
	}
	if s.options.OnLanded != nil {
		s.options.OnLanded(w, c)
	}
}

// stopAgeing stops open changes from ageing, and frees their ids for the next file.
func (s *Store) stopAgeing(at time.Time, service string) {
	s.Timeline.setBacklog(at, s.timelineBacklog)
	for id, c := range s.open {
		if service == "" || c.Service == service {
			c.Until = at
			s.pending -= c.Count()
			delete(s.open, id)
		}
	}
}

// Direction returns "down" or "up", or the operation itself where it is neither.
func Direction(op event.Op) string {
	switch {
	case op.Down():
		return "down"
	case op == event.Status:
		return "up"
	}
	return string(op)
}
