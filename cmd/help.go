package cmd

import (
	"flag"
	"fmt"
	"io"
	"log/slog"
	"strconv"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/klog/v2"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/view"
)

const helpTemplate = `{{.Short}}
{{if .HasExample}}
Examples:
{{.Example}}
{{end}}{{with .Long}}
{{.}}
{{end}}{{if .Runnable}}
Usage:
  {{.UseLine}}
{{end}}{{if .HasAvailableSubCommands}}
Commands:{{range .Commands}}{{if .IsAvailableCommand}}
  {{rpad .Name 9}} {{.Short}}{{end}}{{end}}
{{end}}{{if and .HasParent .HasAvailableLocalFlags}}
Flags:
{{.LocalFlags.FlagUsagesWrapped 100 | trimTrailingWhitespaces}}
{{end}}
--kubeconfig, --context and kubectl's other flags name kcp; "kubectl kcp-metrics options" lists them.
`

// helpWriter keeps cobra from complaining when a reader of the help leaves early.
type helpWriter struct{ io.Writer }

func (w helpWriter) Write(p []byte) (int, error) {
	_, err := w.Writer.Write(p)
	return len(p), written(err)
}

// addKubectlFlags gives every command kubectl's flags, and keeps them out of its help.
func (o *options) addKubectlFlags(root *cobra.Command) {
	flags := pflag.NewFlagSet("kubectl", pflag.ContinueOnError)
	o.live.Flags.AddFlags(flags)
	flags.IntVarP(&o.verbosity, "v", "v", 0, "Log level of the Kubernetes client; 6 logs each request")
	o.kubectlFlags = flags.FlagUsagesWrapped(100)
	flags.VisitAll(func(f *pflag.Flag) { f.Hidden = f.Name != "context" && f.Name != "kubeconfig" && f.Name != "namespace" })
	root.PersistentFlags().AddFlagSet(flags)
	complete(root, "context", o.contexts)
}

func newOptionsCommand(o *options) *cobra.Command {
	return &cobra.Command{
		Use: "options", Short: "List kubectl's flags, which every command takes.", Args: takes(0, 0),
		Run: func(*cobra.Command, []string) { fmt.Fprint(o.Out, o.kubectlFlags) },
	}
}

// setUpLogging silences the client libraries unless -v asks for them: what matters is in the notes.
func (o *options) setUpLogging() error {
	flags := flag.NewFlagSet("klog", flag.ContinueOnError)
	klog.InitFlags(flags)
	if o.verbosity == 0 {
		klog.SetSlogLogger(slog.New(slog.DiscardHandler))
	}
	return flags.Set("v", strconv.Itoa(o.verbosity))
}

func viewList() string {
	text := "Views:"
	for _, v := range view.All() {
		text += fmt.Sprintf("\n  %-12s %s", v.Name, v.Help)
	}
	return text
}
