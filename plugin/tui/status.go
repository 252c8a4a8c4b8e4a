package tui

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/kcp-metrics/kubectl-kcp-metrics/format"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/view"
)

// status is what the top lines of the screen show, copied out of the snapshot.
type status struct {
	context    string
	start, now time.Time
	// scraped is the time of the latest scrape.
	scraped    time.Time
	sources    []monitor.SourceHealth
	components format.Table
	verdict    format.Verdict
	// absent holds the names of the views that the run has nothing for.
	absent map[string]bool
}

func statusOf(s *monitor.Snapshot, q view.Query, isLive bool) status {
	st := status{
		context: s.Labels[event.ContextLabel], start: s.Start, now: s.Now,
		components: view.Components.Table(s, view.Query{Window: q.Window}), verdict: view.Verdict(s, view.Query{Window: q.Window, Workspace: q.Workspace}),
	}
	st.absent = map[string]bool{}
	for _, v := range view.All() {
		st.absent[v.Name] = v.IsAbsent(s, isLive)
	}
	for _, source := range s.Sources() {
		if !source.Optional || source.State == event.OK {
			st.sources = append(st.sources, *source)
		}
	}
	for _, t := range s.Targets() {
		if t.At.After(st.scraped) {
			st.scraped = t.At
		}
	}
	return st
}

func (s status) age(t time.Time) string { return s.now.Sub(t).Round(time.Second).String() }

// stale returns the mark of a view whose source has stopped answering.
func (s status) stale(v *view.View) string {
	for _, source := range s.sources {
		if source.Answered && source.State.Failing() && slices.Contains(v.Areas, source.Area) {
			return bad.Render("  STALE for " + s.age(source.Since))
		}
	}
	return ""
}

func (m *model) runLine() string {
	s := m.status
	var parts []string
	add := func(label, value string) { parts = append(parts, faint.Render(label+" ")+format.Clean(value)) }
	switch {
	case m.Player != nil:
		playback := m.Player.Status()
		position := fmt.Sprintf("%s at %s, %gx", m.Input, s.age(s.start), playback.Speed)
		if playback.Ended {
			position = m.Input + " ended"
		}
		add("replay", position)
	case m.Input != "":
		add("from", m.Input)
	case s.context != "":
		add("context", s.context)
	}
	if m.SavedFlags != "" {
		add("flags", "saved")
	}
	if m.Query.Window == 0 {
		add("window", "whole run")
	} else {
		add("window", strings.Replace(m.Query.Window.String(), "m0s", "m", 1))
	}
	if m.paused {
		parts = append(parts, selected.Render(" PAUSED "))
	}
	if !s.scraped.IsZero() {
		add("scraped", s.age(s.scraped)+" ago")
	}
	if !s.now.IsZero() && m.Player == nil {
		add("as of", event.TimeOfDay(s.now))
	}
	line := strings.Join(parts, "  ")
	if titled := accent.Bold(true).Render("kcp-metrics") + "  " + line; format.Width(titled) <= m.width {
		return titled
	}
	return line
}

// verdictLines returns the worst finding on up to most lines, or none if there is no verdict.
func (s status) verdictLines(width, most int) []string {
	if s.verdict.Text == "" {
		return nil
	}
	level := s.verdict.Level + ":"
	lines := strings.Split(ansi.Wrap(s.verdict.Line(), width, ""), "\n")
	if len(lines) > most {
		tail := "…" + s.verdict.Others()
		lines = append(lines[:most-1], ansi.Truncate(strings.Join(lines[most-1:], " "), width, tail))
	}
	lines[0] = styleOf(s.verdict.Level).Render(level) + strings.TrimPrefix(lines[0], level)
	return lines
}

// sourceLine counts the sources by state, and names the first that is not OK, with the cause.
func (s status) sourceLine() string {
	line, trouble := faint.Render("sources"), ""
	for _, state := range []event.State{event.Unreachable, event.Unusable, event.Forbidden, event.Absent, event.Starting, event.OK} {
		count := 0
		for _, source := range s.sources {
			if source.State != state {
				continue
			}
			count++
			if trouble == "" && state != event.OK {
				trouble = "  " + source.Explained()
			}
		}
		if count > 0 {
			line += " " + styleOf(string(state)).Render(fmt.Sprintf("%d %s", count, state))
		}
	}
	return line + format.Clean(trouble)
}

// componentLines returns the components, the busiest first, on up to most lines.
func (s status) componentLines(width, most int) []string {
	var lines []string
	for i, row := range s.components.Rows {
		cell := func(name string, unit format.Unit) string { return s.components.Cell(row, name).Display(unit) }
		text := fmt.Sprintf("%s %s %s %s %s", bold.Render(cell("component", format.Text)), faint.Render("cpu"), cell("cpu", format.Cores), faint.Render("mem"), cell("memory", format.Bytes))
		if state := cell("state", format.Text); state != string(event.OK) {
			text += " " + styleOf(state).Render(state)
		}
		switch last := len(lines) - 1; {
		case last >= 0 && format.Width(lines[last])+3+format.Width(text) <= width-4:
			lines[last] += faint.Render(" │ ") + text
		case len(lines) < most:
			lines = append(lines, text)
		default:
			lines[last] += faint.Render(fmt.Sprintf(" +%d", len(s.components.Rows)-i))
			return lines
		}
	}
	return lines
}

// sourceList returns every source with its state, for the help screen.
func (s status) sourceList(width int) string {
	var lines []string
	for _, source := range s.sources {
		text := source.Explained()
		lines = append(lines, hangingIndent(styleOf(string(source.State)).Render(format.Pad(string(source.State), 12, format.Text)), format.Clean(text), width))
	}
	return strings.Join(lines, "\n")
}
