package cmd

import (
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/kcp-metrics/kubectl-kcp-metrics/format"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/gate"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/live"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/view"
)

// options holds the flags that commands share, and what is made of them.
type options struct {
	genericiooptions.IOStreams
	kubectlFlags string
	verbosity    int

	// Where the data comes from.
	live             live.Config
	exports, targets []string
	from             []string
	demo             bool
	histogram        event.Histogram
	labels           map[string]string

	// What is shown of it.
	views         []*view.View
	query         view.Query
	match, sortBy string
	allNamespaces bool

	// How that is printed and judged.
	printer format.Printer
	failIf  []string
	gates   []gate.Gate
}

func newOptions(streams genericiooptions.IOStreams) *options {
	return &options{IOStreams: streams, live: live.Config{Flags: genericclioptions.NewConfigFlags(true)}}
}

func defaultViews() []*view.View { return []*view.View{view.Sync, view.Components} }

// isTerminal takes any of the three standard streams.
func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

func (o *options) addClusterFlags(c *cobra.Command) {
	f := c.Flags()
	f.SortFlags = false
	f.StringArrayVar(&o.live.ServiceContexts, "service-context", nil, "the context `NAME` of a service cluster; repeatable")
	f.StringArrayVar(&o.exports, "export", nil, "the APIExport to follow, as `PATH:NAME`; repeatable; searched for if not given")
	f.StringArrayVar(&o.targets, "target", nil, "one more /metrics, as [NAME=]`TARGET`: a URL, pod/NS/NAME:PORT or svc/NS/NAME:PORT; repeatable")
	f.StringVar(&o.live.HostContext, "host-context", "", "the context `NAME` of the cluster that runs kcp's pods")
	f.StringToStringVar(&o.live.ShardContexts, "shard-context", nil, "a shard's own context, as `SHARD=NAME`; repeatable")
	f.StringArrayVar(&o.live.TrustedHosts, "trust-host", nil, "one more `HOST` that may get kcp's credentials; repeatable")
	f.DurationVar(&o.live.Interval, "interval", 5*time.Second, "the time between scrapes")
	f.Lookup("shard-context").DefValue = ""
	complete(c, "service-context", o.contexts)
	complete(c, "host-context", o.contexts)
}

func (o *options) addFileFlags(c *cobra.Command) {
	c.Flags().StringArrayVar(&o.from, "from", nil, "read a recording, saved /metrics or a syncer log from `FILE`, or - for stdin; repeatable")
	c.Flags().BoolVar(&o.demo, "demo", false, "replay the built-in recording of a real run")
}

func (o *options) addQueryFlags(c *cobra.Command) {
	f := c.Flags()
	f.SortFlags = false
	f.StringSliceVar(&o.query.By, "by", nil, "group by these naming `COLUMNS`; sync has workspace, op, resource and service")
	f.StringVar(&o.query.Workspace, "workspace", "", "keep the workspace at `PATH` and those below it")
	f.StringVar(&o.sortBy, "sort-by", "", "order the rows by a `COLUMN`, the largest number first")
	f.StringVar(&o.match, "match", "", "keep the metric families whose name matches `REGEX`")
	f.BoolVarP(&o.allNamespaces, "all-namespaces", "A", false, "look in every namespace, as without -n")
	f.StringVar(&o.histogram.Family, "latency-metric", "", "a histogram `FAMILY` that holds sync latency per workspace")
	f.StringVar(&o.histogram.WorkspaceLabel, "workspace-label", "workspace", "the `LABEL` that names the workspace in it")
	complete(c, "by", groupingNames)
	complete(c, "sort-by", columnNames)
}

func (o *options) addOutputFlags(c *cobra.Command) {
	c.Flags().StringVarP(&o.printer.Output, "output", "o", "table", "the `FORMAT`: "+strings.Join(format.Outputs(), ", "))
	c.Flags().BoolVar(&o.printer.NoHeaders, "no-headers", false, "leave out headers and totals")
	complete(c, "output", func([]string) []string { return format.Outputs() })
}

func (o *options) addGateFlag(c *cobra.Command) {
	c.Flags().StringArrayVar(&o.failIf, "fail-if", nil, "exit 3 on a `CONDITION` such as 'down_p99>2s'; repeatable")
	complete(c, "fail-if", columnNames)
}
