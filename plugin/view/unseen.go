package view

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kcp-metrics/kubectl-kcp-metrics/format"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/latency"
)

// preciseEnough is the error of a latency, in seconds, that needs no note.
const preciseEnough = 0.01

var untimedReasons = map[event.Reason]string{
	event.BeforeStart: "began before the run",
	event.InGap:       "fell into a gap",
	event.SeenLate:    "were held up on the way to the plugin",
	event.Undone:      "undone within a second",
	event.Needless:    "needed no sync",
	event.Mutated:     "touched only mutated fields",
	event.CopyDeleted: "made a deleted copy again",
	event.Unwatched:   "went out of sight",
}

// noteUnseen tells what the views of sync leave out: untimed changes, and workspaces that --workspace cannot place.
func (s *selection) noteUnseen() {
	var untimed latency.Untimed
	var unnamed []string
	for _, w := range s.Sync.Workspaces {
		switch {
		case latency.Within(w.Name(), s.Workspace):
			for _, cell := range w.Cells {
				cell.AddUntimedTo(&untimed, s.since)
			}
		case w.Path == "" && w.Cluster != "root":
			unnamed = append(unnamed, w.Cluster)
		}
	}
	s.noteUntimed(untimed, s.Uncertainty())
	if lost := untimed[event.Unwatched].Count; lost > 0 {
		s.noteGap("%d changes were pending when their resource stopped being published, or their export or shard went, and may wait still", lost)
	}
	if isPath := s.Workspace == "root" || strings.Contains(s.Workspace, ":"); isPath && len(unnamed) > 0 {
		s.noteGap("the paths of %d workspaces, such as %s, could not be read, so --workspace leaves them out; give it a cluster id, or leave it out",
			len(unnamed), slices.Min(unnamed))
	}
}

// noteUntimed tells why changes gave no sample, and by how many seconds the others may be off.
func (s *selection) noteUntimed(untimed latency.Untimed, uncertainty float64) {
	if len(untimed) > 0 {
		var parts []string
		for _, reason := range slices.Sorted(maps.Keys(untimed)) {
			parts = append(parts, fmt.Sprintf("%d %s", untimed[reason].Count, cmp.Or(untimedReasons[reason], string(reason))))
		}
		s.note("untimed changes: %s; the longest is known to have waited %s", strings.Join(parts, ", "), format.Seconds.Format(untimed.Total().AtLeast.Seconds()))
	}
	if uncertainty > preciseEnough {
		s.note("the network's delay varies, so a latency may be off by about %s", format.Seconds.Format(uncertainty))
	}
}
