package audit

import (
	"fmt"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
)

// tally counts the requests, in all the logs, that a note tells of.
type tally struct{ repeated, unauthenticated, withoutCode, untimed int }

// updateNotes emits the notes that have changed.
func (r *reader) updateNotes() {
	r.noteRequests("repeated", false, r.tally.repeated, "the audit logs overlap: skipped the repeats of %s")
	r.noteRequests("unauthenticated", false, r.tally.unauthenticated,
		"not counted: %s that failed authentication (401), for which an audit log has no ResponseComplete")
	r.noteRequests("without code", true, r.tally.withoutCode, "the audit log has no status code for %s, so errors may be missed")
	r.noteRequests("untimed", true, r.tally.untimed, "the audit log has no requestReceivedTimestamp before the end of %s, so latency leaves them out")
	if r.repeats.missedSome {
		r.note("missed repeats", true, "an audit log repeats itself from too far back, so some requests count twice; give each file with its own --from")
	}
}

// updateNotesOf emits the notes on one log that have changed.
func (r *reader) updateNotesOf(s *stream) {
	count := func(key string, gap bool, n int, noun, text string) {
		if n > 0 {
			r.note(key+" "+s.Name, gap, s.Name+": "+fmt.Sprintf(text, plural(n, noun)))
		}
	}
	count("foreign", false, s.skipped.foreign, "line", "skipped %s with no audit event")
	count("damaged", true, s.skipped.damaged, "cut or damaged line", "skipped %s, so requests may be missing")
	count("too long", true, s.skipped.tooLong, "line", fmt.Sprintf("skipped %%s of over %d MiB, so requests may be missing; log at level Metadata", LongestLine>>20))
	count("unfinished", true, s.unfinished.count, "request",
		"not counted: %s with a start and no end; the audit policy omits the stage ResponseComplete, lines are missing, or the server was stopped")
}

// noteEnd tells what only the end of a log shows.
func (r *reader) noteEnd(s *stream) {
	s.unfinished.sweep()
	r.updateNotesOf(s)
	if s.err != nil {
		r.note("cut "+s.Name, true, s.Name+" was cut short, and is read up to there")
	}
	if !s.hasCompleted {
		r.note("no requests "+s.Name, true, s.Name+": no request in it is complete; check that the audit policy does not omit the stage ResponseComplete")
	}
}

func (r *reader) noteRequests(key string, gap bool, n int, text string) {
	if n > 0 {
		r.note(key, gap, fmt.Sprintf(text, plural(n, "request")))
	}
}

func (r *reader) note(key string, gap bool, text string) {
	if r.notes[key] != text {
		r.notes[key] = text
		r.sink(r.now, event.Note{Area: area, Key: "audit " + key, Gap: gap, Text: text})
	}
}

func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
