package tui

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"time"

	"charm.land/bubbles/v2/key"
	tea "charm.land/bubbletea/v2"

	"github.com/kcp-metrics/kubectl-kcp-metrics/format"
)

const skipAhead = 30 * time.Second

func (m *model) press(msg tea.KeyPressMsg) tea.Cmd {
	k := &m.keys
	switch {
	case key.Matches(msg, k.forceQuit):
		return tea.Quit
	case key.Matches(msg, k.suspend):
		return tea.Suspend
	case key.Matches(msg, k.login):
		return m.runLogin()
	case m.filter.Focused():
		return m.pressInFilter(msg)
	case key.Matches(msg, k.quit, k.back) && m.overlay != noOverlay, key.Matches(msg, k.help) && m.overlay == helpOverlay:
		return m.switchTo(m.current)
	case key.Matches(msg, k.quit):
		return tea.Quit
	case key.Matches(msg, k.help):
		m.showHelp()
		m.page.GotoTop()
	case key.Matches(msg, k.nextTab):
		return m.switchTo(m.listedNeighbour(1))
	case key.Matches(msg, k.previousTab):
		return m.switchTo(m.listedNeighbour(-1))
	case key.Matches(msg, k.tab):
		return m.switchTo(strings.Index("1234567890", msg.String()))
	case key.Matches(msg, k.window):
		m.Query.Window = nextWindow(m.Query.Window)
		return m.refresh()
	case key.Matches(msg, k.refresh):
		return tea.Batch(tea.ClearScreen, m.refresh(), m.fetchStory())
	case key.Matches(msg, k.pause, k.faster, k.slower, k.skip, k.restart):
		return m.pressOnTime(msg)
	case m.overlay != noOverlay:
		m.pressOnPage(msg)
	default:
		return m.pressOnTable(msg)
	}
	return nil
}

// nextWindow goes round 1m, 5m, 15m and the whole run.
func nextWindow(window time.Duration) time.Duration {
	for _, next := range []time.Duration{time.Minute, 5 * time.Minute, LongestWindow} {
		if next > window {
			return next
		}
	}
	return 0
}

func (m *model) pressOnTime(msg tea.KeyPressMsg) tea.Cmd {
	switch k := &m.keys; {
	case key.Matches(msg, k.faster):
		m.Player.Faster(2)
	case key.Matches(msg, k.slower):
		m.Player.Faster(0.5)
	case key.Matches(msg, k.skip):
		m.paused = false
		m.Player.Skip(skipAhead)
	case key.Matches(msg, k.restart):
		m.paused = false
		m.Player.Restart()
	default:
		m.paused = !m.paused
	}
	if m.Player != nil {
		m.Player.Pause(m.paused)
	}
	if m.paused {
		m.generation++ // a refresh that is under way is not shown either
		return nil
	}
	m.quickRefreshes = 5
	return m.refresh()
}

func (m *model) pressOnPage(msg tea.KeyPressMsg) {
	switch k := &m.keys; {
	case key.Matches(msg, k.up):
		m.page.ScrollUp(1)
	case key.Matches(msg, k.down):
		m.page.ScrollDown(1)
	case key.Matches(msg, k.pageUp):
		m.page.PageUp()
	case key.Matches(msg, k.pageDown):
		m.page.PageDown()
	case key.Matches(msg, k.first):
		m.page.GotoTop()
	case key.Matches(msg, k.last):
		m.page.GotoBottom()
	case key.Matches(msg, k.left):
		m.page.ScrollLeft(m.width / 2)
	case key.Matches(msg, k.right):
		m.page.ScrollRight(m.width / 2)
	}
}

func (m *model) pressOnTable(msg tea.KeyPressMsg) tea.Cmd {
	t, page := m.tab(), max(1, m.height-10)
	switch k := &m.keys; {
	case key.Matches(msg, k.up):
		t.move(-1)
	case key.Matches(msg, k.down):
		t.move(1)
	case key.Matches(msg, k.pageUp):
		t.move(-page)
	case key.Matches(msg, k.pageDown):
		t.move(page)
	case key.Matches(msg, k.first):
		t.cursor, t.cursorID = 0, "" // and stay on the worst, whichever that becomes
	case key.Matches(msg, k.last):
		t.move(len(t.rows))
	case key.Matches(msg, k.left):
		t.scroll(-1, m.width)
	case key.Matches(msg, k.right):
		t.scroll(1, m.width)
	case key.Matches(msg, k.sortLetter):
		found := t.sortByInitial(msg.String())
		if !found {
			m.message = "no column starts with " + msg.String()
		}
	case key.Matches(msg, k.sortLeft):
		t.shiftSort(-1)
	case key.Matches(msg, k.sortRight):
		t.shiftSort(1)
	case key.Matches(msg, k.invert):
		t.reverse = !t.reverse
		t.sort()
	case key.Matches(msg, k.wide):
		t.wide, t.scrollSteps = !t.wide, 0
	case key.Matches(msg, k.filter):
		m.filter.SetValue(t.filter)
		m.filter.Focus()
	case key.Matches(msg, k.back):
		t.filter = ""
		t.applyFilter()
	case key.Matches(msg, k.save):
		m.message = save(t.shown())
	case key.Matches(msg, k.group):
		t.regroup()
		return m.refresh()
	case key.Matches(msg, k.fold):
		t.foldFurther()
		return m.refresh()
	case key.Matches(msg, k.open) && len(t.rows) > 0:
		t.move(0)
		m.overlay, m.subject = detailOverlay, subjectOf(&t.sheet.Table, t.sheet.Rows[t.rows[t.cursor]])
		m.page.SetContent("")
		m.page.SetXOffset(0)
		m.fetched = fetchedStory{}
		return tea.Batch(m.refresh(), m.fetchStory())
	}
	return nil
}

func (m *model) pressInFilter(msg tea.KeyPressMsg) tea.Cmd {
	switch k := &m.keys; {
	case key.Matches(msg, k.back):
		m.filter.SetValue("")
		fallthrough
	case key.Matches(msg, k.open):
		m.filter.Blur()
	}
	return m.typeFilter(msg)
}

func (m *model) typeFilter(msg tea.Msg) (cmd tea.Cmd) {
	if _, pasted := msg.(tea.PasteMsg); pasted && !m.filter.Focused() {
		return nil
	}
	m.filter, cmd = m.filter.Update(msg)
	m.tab().filter = m.filter.Value()
	m.tab().applyFilter()
	return cmd
}

// save writes a table to a new file in the current folder, and says how that went.
func save(table format.Table) string {
	name := fmt.Sprintf("kcp-metrics-%s-%s.csv", table.View, time.Now().Format("20060102-150405"))
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644) //nolint:gosec // it holds no secret
	if err == nil {
		err = cmp.Or(format.Printer{Output: "csv"}.Print(file, format.Report{Tables: []format.Table{table}}), file.Close())
	}
	if err != nil {
		return "not saved: " + err.Error()
	}
	return fmt.Sprintf("saved %d rows to %s", len(table.Rows), name)
}
