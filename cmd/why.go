package cmd

import (
	"time"

	"github.com/spf13/cobra"
)

// whyOptions are those of dump: without an object, why prints a view.
type whyOptions struct{ dumpOptions }

func newWhy(g *globals) *cobra.Command {
	o := &whyOptions{dumpOptions{sources: sourceFlags{globals: g}, reporter: newReporter(g)}}
	c := &cobra.Command{
		Use:   "why [RESOURCE/NAME]",
		Short: "Say what is wrong, since when, and what to do: with one object, or with all.",
		Long: "Without an object, it prints the findings. With one, it tells that object's story: the verdict, both sides,\n" +
			"the fields that differ, finalizers, related resources and Events. RESOURCE is as for kubectl, and may be that of a copy.\n" +
			"--workspace and -n then say where the object is, and default to the context's.\n" +
			"For workspace/NAME and apibinding/NAME it tells what holds them up. A workspace may be named by its path.",
		Example: `  kubectl kcp-metrics why --service-context prod
  kubectl kcp-metrics why widget/blue --workspace root:acme:web --service-context prod
  kubectl kcp-metrics why workspace/root:acme:web
  kubectl kcp-metrics why widget blue --service-context prod --agent-log agent.log -o json`,
		Args:              takes(0, 2),
		ValidArgsFunction: g.completeObject,
		RunE: func(c *cobra.Command, args []string) error {
			if len(args) == 0 {
				return o.findings(c)
			}
			return o.explain(c, args)
		},
	}
	o.sources.addClusterFlags(c)
	o.sources.addFileFlags(c)
	addSliceFlags(c, &o.sources.slicing)
	c.Flags().DurationVar(&o.length, "for", 10*time.Second, "without an object: how long to observe; 0 takes one look")
	o.add(c)
	return c
}
