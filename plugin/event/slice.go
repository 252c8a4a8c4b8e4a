package event

// SliceBegan starts a slice of the run, as --since and --every ask. What has ended before it no longer counts,
// and what is still pending or amiss keeps its age. No source emits it, and no recording holds it.
type SliceBegan struct{}

// SliceEnded says that a slice is complete.
type SliceEnded struct{}

func (SliceBegan) event() {}
func (SliceEnded) event() {}
