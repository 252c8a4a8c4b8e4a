// Package synclog measures the latency of kcp v0.11's syncer by pairing its log lines.
// docs/sources.md gives the rules.
package synclog

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source"
)

// Matcher pairs log lines into changes. It is pure, and not safe for concurrent use.
type Matcher struct {
	sink event.Sink
	ids  *source.IDs
	// from is when the run began. What ended before is only read to know the backlog.
	from time.Time
	// found is told of each logical cluster once.
	found func(cluster string)

	syncers map[string]*syncTarget
	last    *syncTarget
	// names and resources hold the one copy of each cluster's id and gvr, and of the latter's resource name.
	names, resources map[string]string
	notedQuiet       bool

	// files is not used for the logs of pods.
	files files
}

// NewMatcher returns a matcher for files, which may continue or overlap one another.
func NewMatcher(sink event.Sink, ids *source.IDs) *Matcher {
	return &Matcher{
		sink: sink, ids: ids, found: func(string) {}, syncers: map[string]*syncTarget{}, names: map[string]string{}, resources: map[string]string{},
		files: files{sorter: newSorter(), histories: map[string]*history{}},
	}
}

func (m *Matcher) take(e *entry) {
	if e.targetKey == "" {
		m.takeUnsigned(e)
		return
	}
	if m.last == nil || m.last.key != e.targetKey {
		m.last = m.syncer(e)
	}
	m.last.take(e)
}

// takeUnsigned takes a line without the key of a sync target.
func (m *Matcher) takeUnsigned(e *entry) {
	for _, s := range m.syncers {
		if k := (itemKey{e.op, e.gvr, e.key}); e.step == failed && s.items[k] != nil && s.items[k].running != nil {
			s.take(e)
			break
		}
		if e.step == restarted && s.name == e.targetName {
			s.restartedAt = e.at
		}
	}
}

func (m *Matcher) syncer(e *entry) *syncTarget {
	if s, ok := m.syncers[e.targetKey]; ok {
		return s
	}
	s := &syncTarget{
		Matcher: m, key: strings.Clone(e.targetKey), name: strings.Clone(cmp.Or(e.targetName, e.targetKey)),
		items: map[itemKey]*item{}, homes: map[string]home{},
	}
	for _, other := range m.syncers {
		if other.name == s.name { // sync targets of two workspaces
			s.name += "-" + s.key[:min(len(s.key), 6)]
		}
	}
	m.syncers[s.key] = s
	return s
}

func (m *Matcher) cluster(id string) string {
	if _, ok := m.names[id]; !ok {
		id = strings.Clone(id)
		m.names[id] = id
		m.found(id)
	}
	return m.names[id]
}

func (m *Matcher) gvr(gvr string) string {
	if _, ok := m.names[gvr]; !ok {
		gvr = strings.Clone(gvr)
		m.names[gvr], m.resources[gvr] = gvr, resourceOf(gvr)
	}
	return m.names[gvr]
}

// tooQuiet reports whether passes were seen to end, but none to be queued.
func (m *Matcher) tooQuiet() bool {
	for _, s := range m.syncers {
		if s.unpaired > 0 && !s.verbose {
			return true
		}
	}
	return false
}

// Finish says that the logs have ended: each syncer's backlog stays as old as it was at its last line.
func (m *Matcher) Finish() {
	m.pairSorted()
	for _, key := range slices.Sorted(maps.Keys(m.syncers)) {
		s := m.syncers[key]
		s.sweep(0)
		m.sink(s.now, event.End{Service: s.name})
	}
}
