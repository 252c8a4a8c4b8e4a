package match

// Held returns the number of things that the matcher remembers.
func (m *Matcher) Held() int {
	return len(m.workspaces) + len(m.due) + len(m.unsettled) + len(m.recounted) + m.origins + m.passedOver
}

// OpenChanges returns the number of changes that are kept one by one, whether they are shown or not.
func (m *Matcher) OpenChanges() (count int) {
	for o := range m.allObjects {
		for _, l := range o.links {
			count += len(l.down.open) + len(l.up.open)
		}
	}
	return count
}
