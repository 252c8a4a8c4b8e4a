package cmd

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kcp"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
)

// completionPatience is how long a shell's prompt waits for kcp.
const completionPatience = 2 * time.Second

// pathDirective lets the user go on typing a path after a completion.
const pathDirective = cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace

// completePath has a flag offer workspace paths.
func (g *globals) completePath(c *cobra.Command, flag string) {
	_ = c.RegisterFlagCompletionFunc(flag, func(c *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) { // the flag was just added
		return g.paths(c.Context(), typed), pathDirective
	})
}

// completeObject offers what why can tell of without asking which resources there are.
func (g *globals) completeObject(c *cobra.Command, args []string, typed string) (matches []string, _ cobra.ShellCompDirective) {
	resource, path, hasName := strings.Cut(typed, "/")
	switch {
	case len(args) > 0:
	case !hasName:
		matches = matching([]string{"workspace/", "apibinding/"}, typed)
	case resource == "workspace" || resource == "ws":
		for _, path := range g.paths(c.Context(), path) {
			matches = append(matches, resource+"/"+path)
		}
	}
	return matches, pathDirective
}

// paths returns the workspaces that complete the last part of a path. It lists only their parent.
func (g *globals) paths(ctx context.Context, typed string) []string {
	end := strings.LastIndexByte(typed, ':')
	if end < 0 {
		return matching([]string{kcp.RootWorkspace + ":"}, typed)
	}
	current, err := kube.Current(g.kubectl, kube.NewCluster)
	if err != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, completionPatience)
	defer cancel()
	parent := typed[:end]
	children, _ := kube.List[kcp.Workspace](ctx, kube.Collection{Endpoint: kcp.New(current).Workspace(parent), Path: kcp.WorkspacesPath}) // there is then nothing to offer
	var paths []string
	for _, child := range children {
		if path := parent + ":" + child.Metadata.Name; strings.HasPrefix(path, typed) {
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	return paths
}
