package cmd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"
	"github.com/spf13/cobra"

	"github.com/kcp-metrics/kubectl-kcp-metrics/format"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube/login"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/live"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/load"
)

type benchCleanOptions struct {
	*globals
	consent
	workspace, id string
	patience      time.Duration
}

func newBenchClean(g *globals) *cobra.Command {
	o := &benchCleanOptions{globals: g, consent: consent{streams: g}}
	c := &cobra.Command{
		Use:     "clean --workspace PATH",
		Short:   "Delete what a bench has left behind, as after a kill or --keep.",
		Long:    "It deletes only what has both a bench's label and its name. Without --id, that includes a bench that is still running.",
		Example: `  kubectl kcp-metrics bench clean --workspace root:test`,
		Args:    takes(0, 0),
		RunE: func(c *cobra.Command, _ []string) error {
			switch {
			case o.workspace == "":
				return errNoWorkspace
			case o.patience <= 0:
				return errNoDrain
			case strings.Trim(o.id, "abcdefghijklmnopqrstuvwxyz0123456789") != "":
				return fmt.Errorf("--id %q is not the id of a bench, as its plan shows it", o.id)
			case *o.kubectl.Namespace != "":
				return errors.New("-n has no effect, as every namespace is cleaned; leave it out")
			}
			if err := o.complete(); err != nil {
				return err
			}
			return o.run(c.Context())
		},
	}
	o.addFlags(c)
	c.Flags().StringVar(&o.workspace, "workspace", "", "look in the workspace at `PATH` and those below it")
	c.Flags().StringVar(&o.id, "id", "", "delete only what the bench with this `ID` made")
	c.Flags().DurationVar(&o.patience, "drain", 30*time.Second, "how long to wait for a clean-up that makes no progress")
	o.completePath(c, "workspace")
	return c
}

func (o *benchCleanOptions) run(ctx context.Context) error {
	session, err := live.Open(live.Config{Flags: o.kubectl, Logins: login.New()})
	if err != nil {
		return err
	}
	if err := session.Login(); err != nil {
		return err
	}
	session.ResolveWorkspace(ctx)
	client, err := load.NewClient(session.KCP(), o.workspace)
	if err != nil {
		return err
	}
	collections, err := client.Survey(ctx)
	if err != nil {
		return err
	}
	found, err := client.List(ctx, collections, load.ID(o.id))
	if err != nil {
		return err
	}
	if len(found) == 0 {
		fmt.Fprintln(o.Out, "no bench has left anything at or below", o.workspace)
		return nil
	}
	agreed, err := o.ask(ctx, "The clean-up on context "+session.KCP().Name()+" will", cleanPlan(found))
	if !agreed {
		return err
	}
	// Only the benches that the plan has named: another may have begun since.
	for _, id := range benchesOf(found) {
		err = errors.Join(err, cleanUp(ctx, o.ErrOut, client, load.CollectionsOf(found), o.workspace, id, o.patience))
	}
	if err == nil {
		fmt.Fprintf(o.Out, "deleted %d objects\n", len(found))
	}
	return err
}

func benchesOf(all []load.Made) []load.ID {
	ids := map[load.ID]bool{}
	for _, made := range all {
		ids[made.ID] = true
	}
	return slices.Sorted(maps.Keys(ids))
}

func cleanPlan(found []load.Made) (plan []string) {
	counts, workspaces := map[string]int{}, map[string][]string{}
	for _, made := range found {
		what := fmt.Sprintf("%s of bench %s", made.Resource.Name(), made.ID)
		counts[what]++
		workspaces[what] = append(workspaces[what], made.Workspace)
	}
	for _, what := range slices.Sorted(maps.Keys(counts)) {
		plan = append(plan, fmt.Sprintf("delete %d %s, in %s", counts[what], what, someOf(slices.Compact(workspaces[what]))))
	}
	return plan
}

func cleanCommand(workspace string, id load.ID) string {
	return fmt.Sprintf("kubectl kcp-metrics bench clean --workspace %s --id %s", format.ShellWord(workspace), format.ShellWord(string(id)))
}

// mostLeftNamed is how many of the objects that a clean-up has left are named.
const mostLeftNamed = 20

// cleanUp deletes what a bench has made, and names what is left. A signal ends the wait.
func cleanUp(ctx context.Context, stderr io.Writer, client *load.Client, collections []load.Collection, workspace string, id load.ID, patience time.Duration) error {
	ctx, stop := interruptible(ctx)
	defer stop()
	show := func(line string) {
		if isTerminal(stderr) {
			fmt.Fprint(stderr, "\r"+line+ansi.EraseLineRight)
		}
	}
	left, err := client.Clean(ctx, collections, id, patience, func(left int) { show(fmt.Sprintf("cleaning up: %d objects are left (Ctrl-C leaves them)", left)) })
	show("")
	if len(left) == 0 && err == nil {
		return nil
	}
	for _, made := range left[:min(len(left), mostLeftNamed)] {
		line := "left: " + made.String()
		if len(made.Finalizers) > 0 {
			line += ", held by " + strings.Join(made.Finalizers, " and ")
		}
		fmt.Fprintln(stderr, format.Clean(line))
	}
	what := fmt.Sprintf("%d objects are left", len(left))
	if len(left) == 0 {
		what = "it is not known what is left"
	}
	if err != nil {
		what += ": " + err.Error()
	}
	return fmt.Errorf("%s; `%s` tries again", what, cleanCommand(workspace, id))
}
