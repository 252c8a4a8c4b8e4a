package tui

import (
	"charm.land/bubbles/v2/help"
	"charm.land/lipgloss/v2"
)

// Only the terminal's own colours are used, so that light and dark both work. Each adds to a word, and replaces none.
var (
	plain    = lipgloss.NewStyle()
	bold     = plain.Bold(true)
	faint    = plain.Faint(true)
	selected = plain.Reverse(true)
	accent   = plain.Foreground(lipgloss.Cyan)
	good     = plain.Foreground(lipgloss.Green)
	warning  = plain.Foreground(lipgloss.Yellow)
	bad      = bold.Foreground(lipgloss.Red)
)

// styleOf returns the style of a word in a state column.
func styleOf(state string) lipgloss.Style {
	switch state {
	case "ok":
		return good
	case "slow", "pending", "unknown", "terminating", "drifted", "orphaned", "warn":
		return warning
	case "stalled", "failing", "fail", "forbidden", "unreachable", "unusable":
		return bad
	}
	return faint
}

func newHelp() help.Model {
	h := help.New()
	h.ShortSeparator = "  "
	h.Styles = help.Styles{Ellipsis: faint, ShortKey: bold, ShortDesc: faint, FullKey: bold, FullDesc: plain}
	return h
}
