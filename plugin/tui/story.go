package tui

import (
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/kcp-metrics/kubectl-kcp-metrics/format"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/story"
)

// storyEvery is how often the open story of an object is read again.
const storyEvery = 5 * time.Second

// fetchedStory is the last answer of Options.Explain for the page that is open. The zero value is none yet.
type fetchedStory struct {
	story *story.Story
	err   error
}

// storyFetched carries an answer. page numbers the pages that were opened, so that a late one is ignored.
type storyFetched struct {
	fetchedStory
	page int
}

// storyDue asks for a page's story again.
type storyDue struct{ page int }

// object returns the object that a row of the objects view is about, if it is about one.
func (s subject) object() (story.Ref, bool) {
	ref := story.Ref{Workspace: s.only["workspace"], Resource: s.only["resource"], Namespace: s.only["namespace"], Name: s.only["name"]}
	return ref, ref.Workspace != "" && ref.Resource != "" && ref.Name != ""
}

// fetchStory reads the open object's story in the background, if this is a live run.
func (m *model) fetchStory() tea.Cmd {
	m.pageNumber++
	ref, isObject := m.subject.object()
	if m.Explain == nil || m.overlay != detailOverlay || !isObject || m.subject.fromLogs {
		return nil
	}
	explain, page := m.Explain, m.pageNumber
	return func() tea.Msg {
		told, err := explain(ref)
		if err != nil {
			return storyFetched{fetchedStory{err: err}, page}
		}
		return storyFetched{fetchedStory{story: &told}, page}
	}
}

func (m *model) showStory(msg storyFetched) tea.Cmd {
	if msg.page != m.pageNumber || m.overlay != detailOverlay {
		return nil
	}
	again := tea.Tick(storyEvery, func(time.Time) tea.Msg { return storyDue{msg.page} })
	if m.paused && m.fetched != (fetchedStory{}) {
		return again
	}
	m.fetched = msg.fetchedStory
	return tea.Batch(m.refresh(), again)
}

// storyOf draws what was fetched of an object or, until then and in a replay, what the run knows of it.
func (d detail) storyOf(ref story.Ref) string {
	heading := func(title string) string { return accent.Bold(true).Render(title) }
	if told := d.fetched.story; told != nil {
		return told.Text(d.width, heading) + "\n\n" + faint.Render("read at "+event.TimeOfDay(told.At))
	}
	recalled := story.Recall(d.Snapshot, ref)
	if _, isKCPObject := ref.AsKCPObject(); isKCPObject {
		recalled, _ = story.RecallKCPObject(d.Snapshot, ref) // the story says so too if nothing is known
	}
	text := recalled.Text(d.width, heading)
	if d.fetched.err != nil {
		text += "\n\n" + hangingIndent(warning.Render("note "), format.Clean("the object itself could not be read: "+d.fetched.err.Error()), d.width)
	}
	return text
}
