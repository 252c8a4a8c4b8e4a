package tui

import (
	"strings"

	"charm.land/bubbles/v2/key"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/view"
)

// keyMap drives input, the hint line and the help screen.
type keyMap struct {
	up, down, pageUp, pageDown, first, last, left, right key.Binding
	nextTab, previousTab, tab, open, back                key.Binding
	filter, sortLetter, sortLeft, sortRight, invert      key.Binding
	wide, group, fold, window                            key.Binding
	pause, refresh, save, help, quit, forceQuit          key.Binding
	suspend, login                                       key.Binding
	faster, slower, skip, restart                        key.Binding
}

func newKeyMap() keyMap {
	bind := func(shown, help string, keys ...string) key.Binding {
		return key.NewBinding(key.WithKeys(keys...), key.WithHelp(shown, help))
	}
	return keyMap{
		up: bind("↑ k", "up", "up", "k"), down: bind("↓ j", "down", "down", "j"),
		pageUp: bind("ctrl+b", "page up", "ctrl+b", "pgup"), pageDown: bind("ctrl+f", "page down", "ctrl+f", "pgdown"),
		first: bind("g", "first row", "g", "home"), last: bind("G", "last row", "G", "end"),
		left: bind("← h", "columns left", "left", "h"), right: bind("→ l", "more columns", "right", "l"),

		nextTab: bind("tab", "view", "tab"), previousTab: bind("shift+tab", "previous view", "shift+tab"),
		tab:  bind("1-9 0", "view by number", strings.Split("1234567890", "")...),
		open: bind("enter", "detail", "enter"), back: bind("esc", "back", "esc"),

		filter:     bind("/", "filter", "/"),
		sortLetter: bind("A-Z", "sort by initial", strings.Split("ABCDEFHIJKLMNOPQRSTUVWXYZ", "")...),
		sortLeft:   bind("<", "sort column left", "<"), sortRight: bind(">", "sort column right", ">"), invert: bind("i", "invert the order", "i"),

		wide: bind("ctrl+w", "wide", "ctrl+w", "w"), group: bind("b", "group by", "b"),
		fold: bind("f", "fold by parent", "f"), window: bind("t", "window", "t"),

		pause: bind("space", "pause", "space", "p"), refresh: bind("r", "refresh", "r", "ctrl+r"), save: bind("ctrl+s", "save as CSV", "ctrl+s"),
		help: bind("?", "help", "?"), quit: bind("q", "quit", "q"), forceQuit: bind("ctrl+c", "quit at once", "ctrl+c"),
		suspend: bind("ctrl+z", "suspend", "ctrl+z"), login: key.NewBinding(key.WithKeys("ctrl+l"), key.WithHelp("ctrl+l", "log in"), key.WithDisabled()),

		faster: bind("+", "faster", "+", "="), slower: bind("-", "slower", "-"),
		skip: bind("]", "skip 30s", "]"), restart: bind("[", "start again", "["),
	}
}

// enableFor enables the keys that mean something in a view.
func (k *keyMap) enableFor(v *view.View, replay bool) {
	k.fold.SetEnabled(v == view.Sync || v.IsAudit())
	k.group.SetEnabled(len(v.Groupings) > 1)
	for _, binding := range []*key.Binding{&k.faster, &k.slower, &k.skip, &k.restart} {
		binding.SetEnabled(replay)
	}
}

func (k *keyMap) hints(overlay bool) []key.Binding {
	if overlay {
		return []key.Binding{k.back, k.down, k.up, k.window, k.pause, k.help}
	}
	return []key.Binding{k.quit, k.help, k.open, k.nextTab, k.filter, k.group, k.window, k.pause, k.fold, k.wide, k.faster, k.skip}
}

func (k *keyMap) all() [][]key.Binding {
	return [][]key.Binding{
		{k.up, k.down, k.pageUp, k.pageDown, k.first, k.last, k.left, k.right, k.nextTab, k.previousTab, k.tab},
		{k.open, k.back, k.filter, k.sortLetter, k.sortLeft, k.sortRight, k.invert, k.wide, k.group, k.fold, k.window},
		{k.pause, k.faster, k.slower, k.skip, k.restart, k.refresh, k.save, k.help, k.login, k.suspend, k.quit, k.forceQuit},
	}
}
