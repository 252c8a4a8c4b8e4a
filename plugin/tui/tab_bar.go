package tui

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kcp-metrics/kubectl-kcp-metrics/format"
)

// isListed reports whether a tab is on the bar. One that the run has nothing for is put aside, and keeps its digit.
func (m *model) isListed(index int) bool {
	return index == m.current || !m.status.absent[m.tabs[index].view.Name]
}

// listedNeighbour returns the next tab on the bar to the right, for 1, or to the left, for -1.
func (m *model) listedNeighbour(direction int) int {
	for index := m.current; ; {
		index = (index + direction + len(m.tabs)) % len(m.tabs)
		if m.isListed(index) {
			return index
		}
	}
}

// tabLine shows as many tabs as fit, from the first that leaves room for the current one. It counts the others.
func (m *model) tabLine() string {
	var names []string
	current := 0
	for i, t := range m.tabs {
		number := ""
		if i < 10 {
			number = fmt.Sprintf("%d ", (i+1)%10)
		}
		if i == m.current {
			current, names = len(names), append(names, accent.Reverse(true).Render(" "+number+t.view.Name+" "))
		} else if m.isListed(i) {
			names = append(names, faint.Render(number)+t.view.Name)
		}
	}
	line := func(first, end int) string {
		parts := slices.Clone(names[first:end])
		if first > 0 {
			parts = slices.Insert(parts, 0, faint.Render(fmt.Sprintf("← %d", first)))
		}
		if end < len(names) {
			parts = append(parts, faint.Render(fmt.Sprintf("+%d →", len(names)-end)))
		}
		return strings.Join(parts, "  ")
	}
	first, end := 0, len(names)
	for first < current && format.Width(line(first, current+1)) > m.width {
		first++
	}
	for end > current+1 && format.Width(line(first, end)) > m.width {
		end--
	}
	return line(first, end)
}
