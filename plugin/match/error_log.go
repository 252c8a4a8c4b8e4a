package match

import (
	"maps"
	"slices"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
)

// This file ties the errors in a syncer's log to objects. A line names no workspace and no origin. At most it names
// a copy, and two workspaces can have copies of one name. So a line is an object's only if
//
//   - it was written in the second of the object's last Warning Event, and no other line of that second could be its; or
//   - it names the object's copy, and no other object that waits has a copy of that name.

// mostErrors bounds the lines that are kept. Past it, the older half is forgotten.
const mostErrors = 100_000

// ErrorLog holds the failed passes in syncers' logs. The matchers of a run share one. The zero ErrorLog is empty.
type ErrorLog struct {
	// bySecond holds the different lines of each second, on the syncer's clock. count is their number.
	bySecond map[timestamp][]event.AgentError
	count    int
	// byCopy holds the last line that names each copy.
	byCopy map[namedCopy]datedError
}

type namedCopy struct{ resource, name string }

type datedError struct {
	event.AgentError
	at instant
}

// Add takes a line, with its time on the syncer's clock.
func (l *ErrorLog) Add(at time.Time, e event.AgentError) {
	if l.bySecond == nil {
		l.bySecond, l.byCopy = map[timestamp][]event.AgentError{}, map[namedCopy]datedError{}
	}
	// The Event gets its time just before the line does, which may be in the second before.
	const eventLead = 20 * time.Millisecond
	for _, t := range []time.Time{at, at.Add(-eventLead)} {
		stamp := timestampAt(t)
		if !slices.Contains(l.bySecond[stamp], e) {
			l.bySecond[stamp] = append(l.bySecond[stamp], e)
			l.count++
		}
	}
	if key := (namedCopy{e.CopyResource, e.CopyName}); e.CopyName != "" && l.byCopy[key].at <= instantOf(at) {
		l.byCopy[key] = datedError{e, instantOf(at)}
	}
	if l.count > mostErrors {
		l.forgetOlderHalf()
	}
}

func (l *ErrorLog) forgetOlderHalf() {
	for _, stamp := range slices.Sorted(maps.Keys(l.bySecond)) {
		if l.count <= mostErrors/2 {
			maps.DeleteFunc(l.byCopy, func(_ namedCopy, line datedError) bool { return line.at < stamp.instant(0) })
			return
		}
		l.count -= len(l.bySecond[stamp])
		delete(l.bySecond, stamp)
	}
}

// expectedCopy returns what an API server's refusal would call the pair's copy. The name is empty if it cannot be told.
func (p pair) expectedCopy() namedCopy {
	expected := namedCopy{p.service().resource, nameWithoutNamespace(p.copyName)}
	if expected.name == "" && p.m.Marks.CopyName != nil && !p.service().RenamesCopies && !p.m.kcpOnly {
		expected.name = p.m.Marks.CopyName(p.o.namespace(), nameWithoutNamespace(p.o.name))
	}
	return expected
}

// mayHaveLogged reports whether a line can be from the syncer of the pair's service cluster.
func (p pair) mayHaveLogged(line event.AgentError) bool {
	return line.Service == "" || p.m.kcpOnly || line.Service == p.service().Name
}

// errorOfSecond returns why a pass over the pair failed in a second, or "" if the log does not tell.
func (p pair) errorOfSecond(failedAt timestamp) string {
	if p.m.Errors == nil || len(p.m.Errors.bySecond[failedAt]) == 0 {
		return ""
	}
	own := p.expectedCopy()
	var namingIt, possible []string
	for _, line := range p.m.Errors.bySecond[failedAt] {
		switch {
		case !p.mayHaveLogged(line):
		case own.name == "" || line.CopyResource != own.resource:
			possible = append(possible, line.Text)
		case line.CopyName == own.name:
			namingIt = append(namingIt, line.Text)
		}
	}
	if namingIt != nil {
		possible = namingIt
	}
	if len(slices.Compact(possible)) != 1 {
		return ""
	}
	return possible[0]
}

// tiedError is the error of the last pass over a pair.
type tiedError struct {
	pair
	text string
}

// errorsByCopyName returns the errors that name the copy of just one pair that waits.
func (m *Matcher) errorsByCopyName(at instant) map[*link]tiedError {
	tied := map[*link]tiedError{}
	if !m.SeesAllObjects || m.Errors == nil || len(m.Errors.byCopy) == 0 {
		return tied
	}
	waiting := map[namedCopy][]pair{}
	for o := range m.unsettled {
		for p := range m.pairs(o) {
			if p.oldestPending() == nil {
				continue
			}
			own := p.expectedCopy()
			if line, found := m.Errors.byCopy[own]; found && p.mayHaveLogged(line.AgentError) {
				waiting[own] = append(waiting[own], p)
			}
		}
	}
	for own, pairs := range waiting {
		p, line := pairs[0], m.Errors.byCopy[own]
		start := p.oldestPending().start.latest
		if len(pairs) == 1 && !p.service().SharesCopies && at-start >= grace && line.at-p.syncerSkew() >= start-second {
			tied[p.link] = tiedError{p, line.Text}
		}
	}
	return tied
}

// tellPending gives the error to the pair's oldest pending change, and notes that in told.
func (t tiedError) tellPending(told map[uint64]string, at instant) {
	c := t.oldestPending()
	if c == nil {
		return
	}
	if t.m.toldErrors[c.id] != t.text {
		t.m.Sink(at.time(), event.Failed{ID: c.id, Error: t.text, Past: true}) // the Warning Events count it
	}
	told[c.id] = t.text
}
