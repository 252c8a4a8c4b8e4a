package cmd

import (
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kcp-metrics/kubectl-kcp-metrics/format"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/view"
)

// complete offers a flag's values, given the command's arguments so far. In a list, it completes the last one.
func complete(c *cobra.Command, flag string, values func(args []string) []string) {
	_ = c.RegisterFlagCompletionFunc(flag, func(_ *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) { // the flag was just added
		return matching(values(args), typed), cobra.ShellCompDirectiveNoFileComp
	})
}

// nothing is for a flag whose value is no file, and cannot be guessed.
func nothing([]string) []string { return nil }

func matching(values []string, typed string) (matches []string) {
	before := typed[:strings.LastIndex(typed, ",")+1]
	for _, value := range values {
		if strings.HasPrefix(before+value, typed) && !slices.Contains(matches, before+value) {
			matches = append(matches, before+value)
		}
	}
	return matches
}

func completeViews(_ *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	left := slices.DeleteFunc(viewNames(nil), func(name string) bool { return slices.Contains(args, name) })
	return matching(left, typed), cobra.ShellCompDirectiveNoFileComp
}

func viewNames([]string) (names []string) {
	for _, v := range view.All() {
		names = append(names, v.Name)
	}
	return names
}

// viewsIn returns the views among the arguments, or the default ones.
func viewsIn(args []string) []*view.View {
	views := slices.DeleteFunc(view.All(), func(v *view.View) bool { return !slices.Contains(args, v.Name) })
	if len(views) == 0 {
		return defaultViews()
	}
	return view.WithVariants(views...)
}

func columnNames(args []string) (names []string) {
	for _, v := range viewsIn(args) {
		for _, c := range v.Columns {
			if c.Show != format.OnScreen {
				names = append(names, c.Name)
			}
		}
	}
	return names
}

func groupingNames(args []string) (names []string) {
	for _, v := range viewsIn(args) {
		names = append(names, v.Groupings...)
	}
	return names
}

func (g *globals) contexts([]string) []string {
	config, _ := g.kubectl.ToRawKubeConfigLoader().RawConfig() // without one there is nothing to offer
	return slices.Sorted(maps.Keys(config.Contexts))
}
