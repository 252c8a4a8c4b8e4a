package synclog

import (
	"slices"
	"time"
)

const (
	// threadDisorder is how far time may run backwards in a log that is in order:
	// a thread can be descheduled between stamping its line and writing it.
	threadDisorder = 100 * time.Millisecond
	// sortInOrder is the most bytes of log that are held for sorting while they seem to be in order,
	// and sortOutOfOrder the most once they do not.
	sortInOrder, sortOutOfOrder = 32 << 20, 128 << 20
)

// sorter holds the entries of files until they can be put in the order of time.
// It compares the times of one syncer only, as each has its own clock, and files of several may follow one another.
type sorter struct {
	entries []heldEntry
	bytes   int
	// outOfOrder says that some syncer's time has run backwards.
	outOfOrder bool
	// previous holds the time of each syncer's last entry.
	previous map[string]time.Time

	// fileStart is the index of the present file's first entry.
	// forward and backward count the steps between its entries.
	fileStart, forward, backward int
	// pieces counts each syncer's runs of lines in order. One ends with its file, or where time runs backwards.
	pieces map[string]int
}

type heldEntry struct {
	*entry
	// piece numbers the run of its syncer's lines that it came in.
	piece int
}

func newSorter() *sorter { return &sorter{previous: map[string]time.Time{}, pieces: map[string]int{}} }

// add holds a copy of the entries of a block of text.
func (s *sorter) add(batch []entry, bytes int) {
	if len(batch) == 0 {
		return
	}
	s.bytes += bytes
	batch = slices.Clone(batch)
	for i := range batch {
		e := &batch[i]
		s.entries = append(s.entries, heldEntry{entry: e})
		if e.targetKey == "" {
			continue
		}
		if previous, ok := s.previous[e.targetKey]; ok {
			switch step := e.at.Sub(previous); {
			case step > 0:
				s.forward++
			case step < 0:
				s.backward++
				s.outOfOrder = s.outOfOrder || step < -threadDisorder
			}
		}
		s.previous[e.targetKey] = e.at
	}
}

func (s *sorter) newestFirst() bool { return s.backward > s.forward }

func (s *sorter) full() bool {
	if s.outOfOrder || s.newestFirst() {
		return s.bytes > sortOutOfOrder
	}
	return s.bytes > sortInOrder
}

// endFile numbers the pieces of a file, after reversing one that is newest first.
// Sorting alone would leave its lines of one instant the wrong way round.
func (s *sorter) endFile() {
	file := s.entries[s.fileStart:]
	if s.newestFirst() {
		s.outOfOrder = true
		slices.Reverse(file)
	}
	previous := map[string]time.Time{}
	for i, e := range file {
		if at, ok := previous[e.targetKey]; !ok || at.Sub(e.at) > threadDisorder {
			s.pieces[e.targetKey]++
		}
		previous[e.targetKey], file[i].piece = e.at, s.pieces[e.targetKey]
	}
	s.fileStart, s.forward, s.backward = len(s.entries), 0, 0
}

func (s *sorter) sort() {
	s.endFile()
	slices.SortStableFunc(s.entries, func(a, b heldEntry) int { return a.at.Compare(b.at) })
}

// interleaved counts how often the sorted lines of a syncer go from one piece to another, if that is more often than
// saves of one log explain. Those repeat each other where they overlap, so each adds at most a start and an end.
// After a clock was set back, pieces have different lines for the same time, and sorting mixes them.
func (s *sorter) interleaved() (total int) {
	if !s.outOfOrder {
		return 0
	}
	copies := map[uint64]int{}
	for _, e := range s.entries {
		copies[e.hash]++
	}
	lastPiece, changes := map[string]int{}, map[string]int{}
	for _, e := range s.entries {
		if e.targetKey == "" || copies[e.hash] > 1 {
			delete(lastPiece, e.targetKey)
			continue
		}
		if last, ok := lastPiece[e.targetKey]; ok && last != e.piece {
			changes[e.targetKey]++
		}
		lastPiece[e.targetKey] = e.piece
	}
	for key, n := range changes {
		if n > 2*(s.pieces[key]-1) {
			total += n
		}
	}
	return total
}
