package tui

import (
	"slices"
	"time"

	"charm.land/bubbles/v2/help"
	"charm.land/bubbles/v2/textinput"
	"charm.land/bubbles/v2/viewport"
	tea "charm.land/bubbletea/v2"

	"github.com/kcp-metrics/kubectl-kcp-metrics/format"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/view"
)

type overlay int

const (
	noOverlay overlay = iota
	helpOverlay
	detailOverlay
)

type model struct {
	Options
	keys          keyMap
	help          help.Model
	filter        textinput.Model
	page          viewport.Model
	width, height int

	tabs    []*tab
	current int
	overlay overlay
	// subject is the row whose detail is open.
	subject subject
	// fetched is that row's story, if it is an object. pageNumber tells its requests from earlier ones.
	fetched    fetchedStory
	pageNumber int
	status     status
	// login is nil unless one needs the user.
	login   *Login
	paused  bool
	message string

	// generation numbers the refreshes. A result or timer of an earlier generation is ignored.
	generation int
	// quickRefreshes counts down the refreshes that follow each other quickly, as when a tab's sources have just been started.
	quickRefreshes int
}

// refreshed is what a refresh has read of the monitor.
type refreshed struct {
	generation int
	status     status
	// view is the variant of the tab's view that suits the input.
	view   *view.View
	sheet  *sheet
	detail string
	took   time.Duration
}

// refreshDue asks for a refresh, unless another has begun since it was set.
type refreshDue struct{ generation int }

// resumed says that the screen is back after a login.
type resumed struct{}

func newModel(o Options) *model {
	m := &model{Options: o, keys: newKeyMap(), help: newHelp(), filter: textinput.New(), page: viewport.New(), width: 80, height: 24}
	m.filter.Prompt = "/"
	m.filter.SetStyles(textinput.Styles{})
	for i, v := range view.All() {
		t := &tab{view: v, by: v.By, sheet: newSheet(format.Table{View: v.Name, Columns: v.Columns})}
		if v == view.Metrics {
			t.by = []string{"family"} // Enter shows the series
		}
		if v == o.View {
			m.current, t.sortBy = i, o.SortBy
			if slices.ContainsFunc(view.WithVariants(v), func(v *view.View) bool { return v.CanGroupBy(o.Query.By) }) {
				t.by, t.groupingChosen = o.Query.By, true
			}
		}
		m.tabs = append(m.tabs, t)
	}
	return m
}

func (m *model) tab() *tab { return m.tabs[m.current] }

func (m *model) Init() tea.Cmd { return m.switchTo(m.current) }

func (m *model) switchTo(index int) tea.Cmd {
	m.current, m.overlay = index, noOverlay
	m.keys.enableFor(m.tab().view, m.Player != nil)
	if m.Want != nil {
		m.Want(m.tab().view)
	}
	if m.paused && m.tab().loaded {
		m.generation++
		return nil
	}
	m.quickRefreshes = 10
	return m.refresh()
}

// refresh reads the monitor in the background, so that keys never wait for it.
func (m *model) refresh() tea.Cmd {
	m.generation++
	result := refreshed{generation: m.generation}
	t, query, subject, overlay, width, height := *m.tab(), m.Query, m.subject, m.overlay, m.width, m.height
	fetched, askedBy := m.fetched, m.Query.By
	query.By, query.Depth = t.by, t.depth
	return func() tea.Msg {
		began := time.Now()
		var table format.Table
		m.Monitor.Read(func(s *monitor.Snapshot) {
			result.status = statusOf(s, query, m.Want != nil)
			result.view = t.view.For(s, askedBy)
			query.By = t.groupingIn(result.view)
			t.view = result.view
			if overlay == detailOverlay {
				result.detail = detail{Snapshot: s, query: query, subject: subject, fetched: fetched, width: width, height: height}.render(t.view)
				return
			}
			query.Trend = true
			table = t.view.Table(s, query)
			if t.view == view.API && !t.view.CanGroupBy(t.by) {
				table.Notes = append(table.Notes, "this grouping needs an audit log: "+view.HowToAudit)
			}
		})
		if overlay != detailOverlay {
			result.sheet = newSheet(table)
		}
		result.took = time.Since(began)
		return result
	}
}

func (m *model) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	switch msg := msg.(type) {
	case tea.KeyPressMsg:
		m.message = ""
		return m, m.press(msg)
	case tea.WindowSizeMsg:
		m.width, m.height = msg.Width, msg.Height
		switch m.overlay {
		case helpOverlay:
			m.showHelp()
		case detailOverlay:
			return m, m.refresh()
		}
	case refreshDue:
		if msg.generation == m.generation && !m.paused {
			return m, m.refresh()
		}
	case refreshed:
		if msg.generation == m.generation {
			return m, m.show(msg)
		}
	case storyFetched:
		return m, m.showStory(msg)
	case storyDue:
		if msg.page == m.pageNumber {
			return m, m.fetchStory()
		}
	case resumed, tea.ResumeMsg:
		m.pollLogin()
		if !m.paused {
			m.quickRefreshes = 10
			return m, m.refresh()
		}
	case tea.PasteMsg:
		return m, m.typeFilter(msg)
	}
	return m, nil
}

func (m *model) show(r refreshed) tea.Cmd {
	m.pollLogin()
	m.status = r.status
	if t := m.tab(); r.view != nil && r.view != t.view {
		t.by, t.view = t.groupingIn(r.view), r.view
		m.keys.enableFor(t.view, m.Player != nil)
	}
	if r.sheet != nil {
		m.tab().load(r.sheet)
	} else if m.overlay == detailOverlay {
		m.page.SetContent(r.detail)
	}
	pause := time.Second
	m.quickRefreshes = max(0, m.quickRefreshes-1)
	if m.quickRefreshes > 0 {
		pause = 100 * time.Millisecond
	}
	// A very large table is refreshed less often, rather than take a core.
	return tea.Tick(max(pause, 5*r.took), func(time.Time) tea.Msg { return refreshDue{r.generation} })
}
