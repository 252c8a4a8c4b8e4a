package cmd

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/input"
)

func addSliceFlags(c *cobra.Command, s *input.Slicing) {
	c.Flags().Var(&s.Since, "since", "count only what ends from `WHEN` on: an offset from the start such as 90s, or a time such as 14:03:00Z")
	c.Flags().Var(&s.Until, "until", "end the run at `WHEN`, and show how things stood then")
	complete(c, "since", nothing)
	complete(c, "until", nothing)
}

var errLiveSlice = errors.New("--since and --until cut a file, and none is given; add --from FILE, or use --for on a cluster")
