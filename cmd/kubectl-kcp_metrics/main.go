// Command kubectl-kcp_metrics is the kubectl plugin `kubectl kcp-metrics`.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/kcp-metrics/kubectl-kcp-metrics/cmd"
)

func main() {
	// With a handler, a reader that leaves early is an error from Write, and not the end of the process.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	if os.Getenv("GOMEMLIMIT") == "" {
		limitMemory()
	}
	os.Exit(cmd.Run(context.Background(), os.Args[1:], genericiooptions.IOStreams{In: os.Stdin, Out: os.Stdout, ErrOut: os.Stderr}))
}
