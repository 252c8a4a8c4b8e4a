package cmd

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kcp-metrics/kubectl-kcp-metrics/format"
)

// consent holds the flags that say whether a plan may be carried out.
type consent struct {
	streams     *globals
	yes, dryRun bool
}

func (o *consent) addFlags(c *cobra.Command) {
	c.Flags().SortFlags = false
	c.Flags().BoolVarP(&o.yes, "yes", "y", false, "do not ask before writing")
	c.Flags().BoolVar(&o.dryRun, "dry-run", false, "check and print the plan, and write nothing")
}

func (o *consent) complete() error {
	if !o.yes && !o.dryRun && (!isTerminal(o.streams.In) || !isTerminal(o.streams.ErrOut)) {
		return errors.New("bench writes to kcp, and there is no terminal to ask on; see its plan with --dry-run, and agree with --yes")
	}
	return nil
}

// ask shows a plan, and reports whether to carry it out. Only a no is an error.
func (o *consent) ask(ctx context.Context, title string, plan []string) (agreed bool, err error) {
	out := o.streams.ErrOut
	if o.dryRun {
		out = o.streams.Out // the plan is the result
	}
	fmt.Fprintln(out, format.Clean(title)+":")
	for _, line := range plan {
		fmt.Fprintln(out, "  -", format.Clean(line))
	}
	if o.dryRun || o.yes {
		return !o.dryRun, nil
	}
	fmt.Fprint(out, "Go ahead? [y/N] ")
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(o.streams.In).ReadString('\n') // no answer is a no
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case answer := <-answers:
		if answer == "y" || answer == "yes" {
			return true, nil
		}
	case <-ctx.Done():
		fmt.Fprintln(out)
	}
	return false, errors.New("not agreed, so nothing was written")
}

// someOf joins the first few of some names, and counts the rest.
func someOf(names []string) string {
	const few = 5
	if len(names) > few {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:few], ", "), len(names)-few)
	}
	return strings.Join(names, ", ")
}
