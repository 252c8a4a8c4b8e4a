package monitor

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/series"
)

// Gap is a note about missing data.
type Gap struct {
	Text string
	// Longest is the length of the longest gap. It is set only for gaps in a source of sync latency that have ended:
	// both sides were listed and compared afterwards, so no change that the gap hid is still unknown.
	Longest time.Duration
	// Only, if set, is how the names of the only columns start that the gap leaves short.
	Only string
}

// Notes returns the notes for a view that reads these areas and targets from since on. Those about missing data are in gaps too.
func (s *Snapshot) Notes(since time.Time, areas []event.Area, targets []*series.Target) (notes []string, gaps []Gap) {
	// To a view of sync, Workspaces and APIBindings are a detail that many users have no right to. Its gates do without them.
	isDetail := func(area event.Area) bool {
		return area == event.AreaLifecycle && slices.Contains(areas, event.AreaSync)
	}
	// Sources that fail alike, as 500 kubelets may, share one note.
	var texts []string
	names, missing, longest := map[string][]string{}, map[string]bool{}, map[string]time.Duration{}
	// A run about service clusters does without the exports that are answered in place, but not for their round trips.
	missingRoundTrips := map[string]bool{}
	add := func(source *SourceHealth, text string, isGap bool) {
		if names[text] == nil {
			texts = append(texts, text)
		}
		if !slices.Contains(names[text], source.Name) {
			names[text] = append(names[text], source.Name)
		}
		missing[text] = missing[text] || isGap && source.needed() && !isDetail(source.Area)
		missingRoundTrips[text] = missingRoundTrips[text] || isGap && source.InPlace
	}
	read := map[*SourceHealth]bool{}
	for _, t := range targets {
		read[s.SourceOf(t.Target)] = true
	}
	answered := s.Answered(areas...)
	for _, source := range sorted(s.sources) {
		if source.OnlyExplains {
			continue
		}
		// That something optional does not exist matters only when nothing else does.
		if !read[source] && !s.bearsOn(areas, source.Area, source.FindsExports) || source.Optional && source.State == event.Absent && answered {
			continue
		}
		if text := source.problem(since); text != "" {
			add(source, text, source.State != event.Absent)
		}
		if text, length := source.pastGaps(since); text != "" && !source.Configuration {
			add(source, text, true)
			longest[text] = max(longest[text], length)
		}
	}
	for _, text := range texts {
		note := joinNames(names[text]) + ": " + text
		notes = append(notes, note)
		if missing[text] {
			gaps = append(gaps, Gap{Text: note, Longest: longest[text]})
		} else if missingRoundTrips[text] {
			gaps = append(gaps, Gap{Text: note, Longest: longest[text], Only: string(event.RoundTrip)})
		}
	}
	for _, note := range sorted(s.notes) {
		if note.Passing && note.at.Before(since) {
			continue
		}
		if note.Area == event.AreaAll || s.bearsOn(areas, note.Area, note.FindsExports) {
			notes = append(notes, note.Text)
			if note.Gap && !isDetail(note.Area) {
				gaps = append(gaps, Gap{Text: note.Text})
			}
		}
	}
	return notes, gaps
}

// problem describes why the source is not being read, or returns "".
func (s *SourceHealth) problem(since time.Time) string {
	switch {
	case s.State == event.Gone && s.Area.Watched() && !s.Since.IsZero() && !s.goneAt.Before(since):
		return fmt.Sprintf("not seen from %s until it was taken away at %s: %s", event.TimeOfDay(s.Since), event.TimeOfDay(s.goneAt), s.Cause)
	case s.State == event.Starting:
		return strings.TrimSuffix("no answer yet: "+s.Detail, ": ")
	case s.State.Failing() && s.Answered:
		return fmt.Sprintf("not seen since %s: %s", event.TimeOfDay(s.Since), s.Detail)
	case s.State.Failing(), s.State == event.Absent:
		return s.Detail
	}
	return ""
}

// pastGaps describes the gaps that have ended since a time. For a source of sync latency, it returns the longest too.
func (s *SourceHealth) pastGaps(since time.Time) (text string, longest time.Duration) {
	gaps := slices.DeleteFunc(slices.Clone(s.gaps), func(g gap) bool { return g.to.Before(since) })
	if len(gaps) == 0 {
		return "", 0
	}
	last := gaps[len(gaps)-1]
	text = fmt.Sprintf("gap from %s to %s (%s)", event.TimeOfDay(last.from), event.TimeOfDay(last.to), last.cause)
	if len(gaps) > 1 {
		text = fmt.Sprintf("%d gaps, the last %s", len(gaps), text)
	}
	if s.Area.Watched() {
		text += "; what changed meanwhile gives no sample"
		for _, g := range gaps {
			longest = max(longest, g.to.Sub(g.from), time.Microsecond)
		}
		if since.IsZero() {
			longest = max(longest, s.longestGap)
		}
	}
	return text, longest
}

// joinNames joins names with commas. Of more than six, it gives five and a count.
func joinNames(names []string) string {
	if len(names) > 6 {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:5], ", "), len(names)-5)
	}
	return strings.Join(names, ", ")
}
