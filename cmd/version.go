package cmd

import (
	"cmp"
	"fmt"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// The linker sets these. Without it, they come from the module's build information.
var version, commit string

func newVersion(g *globals) *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Print the version and commit.", Args: takes(0, 0),
		Run: func(*cobra.Command, []string) {
			g.noteUnusedKubectlFlags()
			fmt.Fprintln(g.Out, "kubectl kcp-metrics", buildVersion())
		},
	}
}

func buildVersion() string {
	module, revision := "", ""
	if info, ok := debug.ReadBuildInfo(); ok {
		module = info.Main.Version
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				revision = setting.Value
			}
		}
	}
	return fmt.Sprintf("%s (commit %.12s)", cmp.Or(version, module, "(devel)"), cmp.Or(commit, revision, "unknown"))
}
