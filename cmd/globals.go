package cmd

import (
	"flag"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"strconv"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/term"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/klog/v2"

	"github.com/kcp-metrics/kubectl-kcp-metrics/format"
)

// traceLevel is the -v from which each step of a change is logged.
const traceLevel = 4

// globals holds what every command has: the streams, and kubectl's flags.
type globals struct {
	genericiooptions.IOStreams
	kubectl      *genericclioptions.ConfigFlags
	kubectlFlags *pflag.FlagSet
	kubectlUsage string
	verbosity    int
}

// newGlobals gives every command kubectl's flags, and keeps the rare ones out of its help.
func newGlobals(root *cobra.Command, streams genericiooptions.IOStreams) *globals {
	g := &globals{IOStreams: streams, kubectl: genericclioptions.NewConfigFlags(true), kubectlFlags: pflag.NewFlagSet("kubectl", pflag.ContinueOnError)}
	g.kubectl.AddFlags(g.kubectlFlags)
	g.kubectlFlags.IntVarP(&g.verbosity, "v", "v", 0, "Log level: 4 logs why each watched change was opened, and how it ended; 6 also logs each request")
	g.kubectlUsage = g.kubectlFlags.FlagUsagesWrapped(100)
	g.kubectlFlags.VisitAll(func(f *pflag.Flag) { f.Hidden = f.Name != "context" && f.Name != "kubeconfig" && f.Name != "namespace" })
	root.PersistentFlags().AddFlagSet(g.kubectlFlags)
	complete(root, "context", g.contexts)
	return g
}

func newOptionsCommand(g *globals) *cobra.Command {
	return &cobra.Command{
		Use: "options", Short: "List kubectl's flags, which every command takes.", Args: takes(0, 0),
		Run: func(*cobra.Command, []string) {
			g.noteUnusedKubectlFlags()
			fmt.Fprint(g.Out, g.kubectlUsage)
		},
	}
}

// setUpLogging silences the client libraries unless -v asks for them: what matters is in the notes.
func (g *globals) setUpLogging() error {
	flags := flag.NewFlagSet("klog", flag.ContinueOnError)
	klog.InitFlags(flags)
	if g.verbosity == 0 {
		klog.SetSlogLogger(slog.New(slog.DiscardHandler))
	}
	return flags.Set("v", strconv.Itoa(g.verbosity))
}

// tracer returns the function that logs the steps of changes, or nil if -v does not ask for them.
func (g *globals) tracer() func(message string, keysAndValues ...any) {
	if g.verbosity < traceLevel {
		return nil
	}
	return func(message string, keysAndValues ...any) {
		for i, value := range keysAndValues {
			// klog quotes a string, but writes one with a newline as it is, and a tenant chooses some of these.
			if text, ok := value.(string); ok {
				keysAndValues[i] = format.Clean(text)
			}
		}
		klog.InfoSDepth(1, message, keysAndValues...)
	}
}

func (g *globals) note(text string, args ...any) {
	fmt.Fprintln(g.ErrOut, "note:", format.Clean(fmt.Sprintf(text, args...)))
}

// noteUnusedKubectlFlags is for a command that reads no cluster. They are not refused, as aliases and wrappers add them.
func (g *globals) noteUnusedKubectlFlags(used ...string) {
	g.kubectlFlags.VisitAll(func(f *pflag.Flag) {
		if f.Changed && !slices.Contains(used, f.Name) {
			g.note("--%s has no effect, as no cluster is read", f.Name)
		}
	})
}

// terminalWidth returns the columns of a stream's terminal, or 0 if it has none.
func terminalWidth(stream io.Writer) (columns int) {
	if file, ok := stream.(*os.File); ok {
		columns, _, _ = term.GetSize(int(file.Fd()))
	}
	return max(0, columns)
}

// isTerminal takes any of the three standard streams.
func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}
