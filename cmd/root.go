// Package cmd holds the commands: their flags, help and wiring.
package cmd

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/kcp-metrics/kubectl-kcp-metrics/format"
)

// The exit codes.
const (
	exitError = 1
	exitGate  = 3
	// exitSignal is added to the number of a signal that cut a run short, as a shell does.
	exitSignal = 128
)

// exitCodeError ends the program with a code of its own.
type exitCodeError struct {
	error
	code int
}

// Run runs a command line, and returns the exit code.
func Run(ctx context.Context, args []string, streams genericiooptions.IOStreams) int {
	root := New(streams)
	root.SetArgs(args)
	ran, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	if ran == root && strings.HasPrefix(err.Error(), "unknown command") {
		err = fmt.Errorf("%w; `kubectl kcp-metrics --help` lists the commands", err)
	}
	fmt.Fprintln(streams.ErrOut, "error:", format.Clean(strings.Join(strings.Fields(err.Error()), " ")))
	if exit, ok := errors.AsType[exitCodeError](err); ok {
		return exit.code
	}
	if inUse := ran.Annotations[savedAnnotation]; inUse != "" { // the error may be about one
		fmt.Fprintln(streams.ErrOut, "note:", format.Clean(inUse))
	}
	return exitError
}

// New returns the root command.
func New(streams genericiooptions.IOStreams) *cobra.Command {
	root := &cobra.Command{
		Use:   "kubectl-kcp_metrics",
		Short: "Sync latency per kcp workspace, what is stuck, and what it costs.",
		Example: `  kubectl kcp-metrics top --demo                    # a replay; needs no cluster
  kubectl kcp-metrics top --service-context prod    # live, down and up
  kubectl kcp-metrics why widget/blue               # why it is not in sync
  kubectl kcp-metrics dump -o json --for 30s        # once, for a script
  kubectl kcp-metrics doctor                        # what can be reached`,
		Annotations:        map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl kcp-metrics"},
		SilenceUsage:       true,
		SilenceErrors:      true,
		DisableSuggestions: true,
		CompletionOptions:  cobra.CompletionOptions{DisableDefaultCmd: true},
	}
	root.SetIn(streams.In)
	root.SetOut(helpWriter{streams.Out})
	root.SetErr(streams.ErrOut)
	root.SetFlagErrorFunc(func(c *cobra.Command, err error) error {
		return fmt.Errorf("%w; see `%s --help`", err, c.CommandPath())
	})
	root.SetHelpTemplate(helpTemplate)
	g := newGlobals(root, streams)
	root.PersistentPreRunE = func(*cobra.Command, []string) error { return g.setUpLogging() }
	root.AddCommand(newTop(g), newWhy(g), newDump(g), newBench(g), newRecord(g), newCompare(g), newServe(g), newDoctor(g), newOptionsCommand(g), newVersion(g))
	return root
}

// takes checks the number of arguments, with an error that shows the usage.
func takes(least, most int) cobra.PositionalArgs {
	return func(c *cobra.Command, args []string) error {
		if dash := c.ArgsLenAtDash(); dash >= 0 && strings.Contains(c.Use, "[-- ") {
			args = args[:dash]
		}
		if len(args) < least || len(args) > most {
			return fmt.Errorf("got %d arguments; use it as `%s`", len(args), c.UseLine())
		}
		return nil
	}
}
