package synclog

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
)

const (
	// longestStepBack is how far time may run backwards, with a note, once it is too late to sort.
	longestStepBack = 5 * time.Second
	// tickEvery is the number of sorted lines that are paired between two ticks.
	tickEvery = 512
)

// files is the state of reading saved or piped logs as one: their start is sorted, and the rest is paired as it comes.
type files struct {
	// sorter is nil once its lines have been paired.
	sorter *sorter
	// histories is by the key of the sync target, which some lines lack.
	histories   map[string]*history
	lastHistory *history
	// unannounced names the files whose health is told when the next lines are paired.
	unannounced []string
	// repeated counts the lines that came again, and misplaced those whose place in time is in doubt.
	repeated, misplaced int
}

// takeBlock sorts or pairs the entries of a block of text.
func (m *Matcher) takeBlock(b block) error {
	if s := m.files.sorter; s != nil {
		s.add(b.entries, b.bytes)
		if s.full() {
			m.pairSorted()
		}
		return nil
	}
	for i := range b.entries {
		e := &b.entries[i]
		behind := m.pairOnce(e)
		if behind > longestStepBack {
			return fmt.Errorf("time runs backwards by %s at %s, too far into a long log or a pipe to be sorted; "+
				"give the oldest file first, without overlap, and turn a log that is newest first round with tac", behind.Round(time.Second), event.TimeOfDay(e.at))
		}
		if behind > threadDisorder {
			m.files.misplaced++
		}
	}
	m.tick()
	return nil
}

// pairSorted pairs the lines that were held for sorting, if that is yet to be done.
func (m *Matcher) pairSorted() {
	s := m.files.sorter
	if s == nil {
		return
	}
	m.files.sorter = nil
	s.sort()
	m.files.misplaced += s.interleaved()
	for entries := range slices.Chunk(s.entries, tickEvery) {
		for _, e := range entries {
			m.pairOnce(e.entry)
		}
		m.tick()
	}
	if s.outOfOrder {
		m.note("log order", false, "the log was newest first or out of order, and has been sorted by time")
	}
}

// pairOnce pairs a line unless it is repeated, and returns how far it sets its syncer's time back.
func (m *Matcher) pairOnce(e *entry) time.Duration {
	for _, name := range m.files.unannounced {
		m.sink(e.at, event.Health{Area: event.AreaSync, Name: name, State: event.OK})
	}
	m.files.unannounced = nil
	repeated, behind := m.files.historyOf(e.targetKey).add(e)
	if repeated {
		m.files.repeated++
		return 0
	}
	m.take(e)
	if e.targetKey == "" { // it may be any syncer's
		return 0
	}
	return behind
}

func (f *files) historyOf(targetKey string) *history {
	if f.lastHistory != nil && f.lastHistory.targetKey == targetKey {
		return f.lastHistory
	}
	h := f.histories[targetKey]
	if h == nil {
		h = &history{targetKey: strings.Clone(targetKey)}
		f.histories[h.targetKey] = h
	}
	f.lastHistory = h
	return h
}

// tick lets the backlog age, and brings the notes up to date for a reader who follows a pipe.
func (m *Matcher) tick() {
	if m.last == nil {
		return
	}
	m.sink(m.last.now, event.Tick{})
	m.noteQuiet(m.last.now)
	if n := m.files.repeated; n > 0 {
		m.note("repeated lines", false, "the log overlaps itself: skipped "+count(n, "repeated line"))
	}
	if n := m.files.misplaced; n > 0 {
		m.note("misplaced lines", true, "time runs backwards in the log, so "+count(n, "line")+" may be paired wrongly; a clock was set back, or saves of the same time differ")
	}
}

// noteSkipped counts the lines of a file that could not be read. Only a cut one can hide a change.
func (m *Matcher) noteSkipped(name string, s skipped) {
	if s.cut > 0 {
		m.note("cut lines of "+name, true, name+": skipped "+count(s.cut, "cut or damaged line"))
	}
	if s.foreign > 0 {
		m.note("other lines of "+name, false, name+": skipped "+count(s.foreign, "line")+" in no known log format")
	}
}

func (m *Matcher) note(key string, gap bool, text string) {
	m.sink(time.Time{}, event.Note{Area: event.AreaSync, Key: key, Gap: gap, Text: text})
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
