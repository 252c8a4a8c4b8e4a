package match

// Held returns the number of things that the matcher remembers.
func (m *Matcher) Held() int {
	return len(m.workspaces) + len(m.due) + len(m.unsettled) + len(m.recounted) + m.origins + m.passedOver
}
