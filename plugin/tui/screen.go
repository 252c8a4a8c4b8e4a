package tui

import (
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"
	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/kcp-metrics/kubectl-kcp-metrics/format"
)

func (m *model) View() tea.View {
	screen := tea.NewView(m.render())
	screen.AltScreen = true
	return screen
}

func (m *model) render() string {
	var head []string
	if m.height >= 12 {
		head = slices.Concat(m.status.verdictLines(m.width, m.height/12), []string{m.runLine(), m.status.sourceLine()},
			m.status.componentLines(m.width, m.height/12), []string{m.tabLine()})
	}
	t := m.tab()
	var body, foot []string
	if m.overlay == noOverlay {
		head = append(head, t.title(m.width, m.staleMark()))
		foot = m.noteLines()
	}
	if m.login != nil {
		foot = m.loginLines() // the notes would only tell of its effects
	}
	foot = append(foot, m.bottomLine())
	room := max(1, m.height-len(head)-len(foot))
	if m.overlay == noOverlay {
		body = t.lines(m.width, room)
	} else {
		m.page.SetWidth(m.width)
		m.page.SetHeight(room)
		body = strings.Split(m.page.View(), "\n")
	}
	lines := slices.Concat(head, body, make([]string, max(0, room-len(body))), foot)
	lines = lines[:min(len(lines), max(1, m.height))]
	for i, line := range lines {
		lines[i] = ansi.Truncate(line, m.width, "…")
	}
	return strings.Join(lines, "\n")
}

// staleMark returns the title's mark for data that may be out of date.
func (m *model) staleMark() string {
	mark := m.status.stale(m.tab().view)
	if mark == "" && m.login != nil {
		return bad.Render("  STALE")
	}
	return mark
}

// noteLines wraps the view's notes into the room that its rows leave, and at least two lines.
func (m *model) noteLines() []string {
	t := m.tab()
	if m.height < 12 {
		return nil
	}
	var lines []string
	for _, note := range t.sheet.Notes {
		lines = append(lines, strings.Split(hangingIndent(warning.Render("note "), format.Clean(note), m.width), "\n")...)
	}
	if most := max(2, m.height-len(t.rows)-14); len(lines) > most {
		lines = append(lines[:most-1], faint.Render("… ? shows every note"))
	}
	return lines
}

func (m *model) bottomLine() string {
	switch {
	case m.filter.Focused():
		return m.filter.View()
	case m.message != "":
		return format.Clean(m.message)
	}
	more := ""
	if m.overlay != noOverlay && !m.page.AtBottom() {
		more = accent.Render("more below") + "  "
	}
	m.help.SetWidth(m.width - format.Width(more))
	return more + m.help.ShortHelpView(m.keys.hints(m.overlay != noOverlay))
}

// showHelp opens the keys, the notes, the sources and the view's columns.
func (m *model) showHelp() {
	m.overlay = helpOverlay
	m.help.SetWidth(0)
	t := m.tab()
	sections := []string{section("Keys", m.help.FullHelpView(m.keys.all()))}
	if len(t.sheet.Notes) > 0 {
		var notes []string
		for _, note := range t.sheet.Notes {
			notes = append(notes, hangingIndent("- ", format.Clean(note), m.width))
		}
		sections = append(sections, section("Notes", strings.Join(notes, "\n")))
	}
	if m.SavedFlags != "" {
		sections = append(sections, section("Flags", hangingIndent("", format.Clean(m.SavedFlags), m.width)))
	}
	var columns []string
	for _, c := range t.view.Columns {
		columns = append(columns, hangingIndent(bold.Render(format.Pad(c.Header(), 17, format.Text)), c.Help, m.width))
	}
	sections = append(sections, section("Sources", m.status.sourceList(m.width)), section("Columns of "+t.view.Name, strings.Join(columns, "\n")))
	m.page.SetContent(strings.Join(sections, "\n\n"))
}

func section(title, body string) string {
	return accent.Bold(true).Render(format.Clean(title)) + "\n" + body
}

// hangingIndent wraps text to the right of a lead.
func hangingIndent(lead, text string, width int) string {
	return lipgloss.JoinHorizontal(lipgloss.Top, lead, ansi.Wrap(text, max(10, width-format.Width(lead)), ""))
}
