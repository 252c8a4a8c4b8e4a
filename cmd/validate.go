package cmd

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/kcp-metrics/kubectl-kcp-metrics/format"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/gate"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/match"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/scrape"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/view"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/watch"
)

// Every mistake in the flags is found here, before a run starts.

// completeSources checks the flags that say where the data comes from.
func (o *options) completeSources(c *cobra.Command) error {
	for _, name := range []string{"service-context", "export", "target", "host-context", "shard-context"} {
		if o.offline() && c.Flags().Changed(name) {
			return fmt.Errorf("--%s is for a cluster, and --from and --demo read none; leave one out", name)
		}
	}
	switch {
	case o.demo && len(o.from) > 0:
		return errors.New("--demo and --from are two different runs; leave one out")
	case o.live.Interval < 100*time.Millisecond:
		return errors.New("--interval is below 100ms, and each scrape costs kcp about that much CPU; raise it")
	case len(o.live.ServiceContexts) > match.MostServices:
		return fmt.Errorf("one run watches up to %d service clusters; split them over several runs", match.MostServices)
	}
	for _, text := range o.exports {
		ref, err := watch.ParseRef(text)
		if err != nil {
			return err
		}
		o.live.Exports = append(o.live.Exports, ref)
	}
	for _, text := range o.targets {
		spec, err := scrape.ParseSpec(text)
		if err != nil {
			return err
		}
		if slices.ContainsFunc(o.live.Targets, func(other scrape.Spec) bool { return other.Name == spec.Name }) {
			return fmt.Errorf("two targets are called %q; name each with --target NAME=TARGET", spec.Name)
		}
		o.live.Targets = append(o.live.Targets, spec)
	}
	return nil
}

func (o *options) offline() bool { return o.demo || len(o.from) > 0 }

// completeViews takes the views by name, and checks the flags that refer to their columns.
func (o *options) completeViews(names []string, otherwise ...*view.View) (err error) {
	for _, name := range names {
		v, err := view.Named(name)
		if err != nil {
			return err
		}
		if !slices.Contains(o.views, v) {
			o.views = append(o.views, v)
		}
	}
	if len(o.views) == 0 {
		o.views = otherwise
	}
	if o.allNamespaces {
		*o.live.Flags.Namespace = ""
	}
	o.query.Namespace = *o.live.Flags.Namespace
	if o.match != "" {
		if o.query.Match, err = regexp.Compile(o.match); err != nil {
			return fmt.Errorf("--match: %w; write a Go regular expression, such as ^apiserver_", err)
		}
	}
	first := o.views[0]
	if len(o.query.By) > 0 && !slices.ContainsFunc(o.views, func(v *view.View) bool { return v.Takes(o.query.By) }) {
		return fmt.Errorf("--by %s: %s can be grouped by %s", strings.Join(o.query.By, ","), first.Name, strings.Join(first.Groupings, ", "))
	}
	if o.sortBy != "" && !slices.ContainsFunc(o.views, func(v *view.View) bool { return format.Find(v.Columns, o.sortBy) >= 0 }) {
		return fmt.Errorf("--sort-by %s: there is no such column; %s has %s", o.sortBy, first.Name, strings.Join(slices.Compact(columnNames([]string{first.Name})), ", "))
	}
	return nil
}

// completeOutput checks the format and the gates. Only a comparison has gates on a change.
func (o *options) completeOutput(compares bool) error {
	if !slices.Contains(format.Outputs(), o.printer.Output) {
		return fmt.Errorf("-o %s: use one of %s", o.printer.Output, strings.Join(format.Outputs(), ", "))
	}
	for _, text := range o.failIf {
		g, err := gate.Parse(text, o.views)
		if err != nil {
			return err
		}
		if g.Relative && !compares {
			return fmt.Errorf("--fail-if %q is a change between two runs; use it with compare, or give a bound such as 2s", text)
		}
		o.gates = append(o.gates, g)
	}
	return nil
}
