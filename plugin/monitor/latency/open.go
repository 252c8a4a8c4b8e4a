package latency

// OpenChange returns the open change with an id, or nil.
func (s *Store) OpenChange(id uint64) *Change { return s.open[id] }
