package cmd

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kcp-metrics/kubectl-kcp-metrics/format"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/series"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/view"
)

// queryFlags say what is shown of the data.
type queryFlags struct {
	*globals
	views         []*view.View
	query         view.Query
	match, sortBy string
	allNamespaces bool
	histogram     event.Histogram
}

func defaultViews() []*view.View { return []*view.View{view.Sync, view.Components} }

// addRowFlags adds the flags that group, select and order the rows of any view.
func (q *queryFlags) addRowFlags(c *cobra.Command) {
	f := c.Flags()
	f.SortFlags = false
	f.StringSliceVar(&q.query.By, "by", nil, "group by these naming `COLUMNS`; sync has workspace, op, resource and service")
	f.StringVar(&q.query.Workspace, "workspace", "", "keep the workspace at `PATH` and those below it")
	f.StringVar(&q.sortBy, "sort-by", "", "order the rows by a `COLUMN`, the largest number first")
	q.completePath(c, "workspace")
	complete(c, "by", groupingNames)
	complete(c, "sort-by", columnNames)
}

func (q *queryFlags) add(c *cobra.Command) {
	q.addRowFlags(c)
	f := c.Flags()
	f.StringVar(&q.match, "match", "", "keep the metric families whose name matches `REGEX`")
	f.BoolVarP(&q.allNamespaces, "all-namespaces", "A", false, "look in every namespace, as without -n")
	f.StringVar(&q.histogram.Family, "latency-metric", "", "a histogram `FAMILY` that holds sync latency per workspace")
	f.StringVar(&q.histogram.WorkspaceLabel, "workspace-label", "workspace", "the `LABEL` that names the workspace in it")
}

// complete takes the views by name, and checks the flags that refer to their columns.
func (q *queryFlags) complete(c *cobra.Command, names []string, otherwise ...*view.View) (err error) {
	for _, name := range names {
		v, err := view.Named(name)
		if err != nil {
			return err
		}
		if !slices.Contains(q.views, v) {
			q.views = append(q.views, v)
		}
	}
	if len(q.views) == 0 {
		q.views = otherwise
	}
	if q.allNamespaces {
		*q.kubectl.Namespace = ""
	}
	q.query.Namespace = *q.kubectl.Namespace
	if q.match != "" {
		q.query.Match, err = compileMatch(q.match)
	}
	first, variants := q.views[0], view.WithVariants(q.views...)
	switch {
	case err != nil:
		return err
	case c.Flags().Changed("workspace-label") && q.histogram.Family == "":
		return errors.New("--workspace-label names a label of --latency-metric; give that too")
	case len(q.query.By) > 0 && !slices.ContainsFunc(variants, func(v *view.View) bool { return v.CanGroupBy(q.query.By) }):
		return fmt.Errorf("--by %s: %s can be grouped by %s", strings.Join(q.query.By, ","), first.Name, groupingsOf(first))
	case q.sortBy != "" && !slices.ContainsFunc(variants, func(v *view.View) bool { return format.Find(v.Columns, q.sortBy) >= 0 }):
		return fmt.Errorf("--sort-by %s: there is no such column; %s has %s", q.sortBy, first.Name, strings.Join(slices.Compact(columnNames([]string{first.Name})), ", "))
	}
	return nil
}

func compileMatch(text string) (*regexp.Regexp, error) {
	match, err := regexp.Compile(text)
	if err != nil {
		return nil, fmt.Errorf("--match: %w; write a Go regular expression, such as ^apiserver_", err)
	}
	return match, nil
}

// refuseUnused refuses a filter that none of some views applies: its rows would pass for filtered ones.
func (q *queryFlags) refuseUnused(views []*view.View, offline bool) error {
	if err := q.needsAuditLog(views); err != nil && !offline {
		return err
	}
	for _, filter := range []struct {
		flag    string
		isGiven bool
		applies func(*view.View) bool
	}{
		{"--workspace", q.query.Workspace != "", (*view.View).FiltersWorkspaces},
		{"-n", q.query.Namespace != "" && offline, (*view.View).FiltersNamespaces}, // live, it also says where pods are looked for
		{"--match", q.match != "", func(v *view.View) bool { return v == view.Metrics }},
		{"--latency-metric", q.histogram.Family != "", func(v *view.View) bool { return v == view.Sync || v == view.Summary }},
	} {
		if !filter.isGiven || slices.ContainsFunc(view.WithVariants(views...), filter.applies) {
			continue
		}
		var others []string
		for _, v := range view.WithVariants(view.All()...) {
			if filter.applies(v) {
				others = append(others, v.Name)
			}
		}
		return fmt.Errorf("%s has no effect on %s; it is for %s", filter.flag, views[0].Name, strings.Join(others, ", "))
	}
	return nil
}

// table builds a view of the whole run.
func (q *queryFlags) table(v *view.View, s *monitor.Snapshot) format.Table {
	table := v.Table(s, q.query)
	switch column := format.Find(table.Columns, q.sortBy); {
	case column >= 0:
		table.Sort(column, false)
	case format.Find(v.For(s, q.query.By).Columns, q.sortBy) < 0 && v == view.API && q.sortBy != "":
		table.Notes = append(table.Notes, fmt.Sprintf("--sort-by %s has no effect on api, which has no such column for this input", q.sortBy))
	case format.Find(v.For(s, q.query.By).Columns, q.sortBy) >= 0:
		table.Notes = append(table.Notes, fmt.Sprintf("--sort-by %s has no effect on %s unless --by has that column too", q.sortBy, v.Name))
	}
	return table
}

// areas returns the sources that some views need.
func (q *queryFlags) areas(views []*view.View) (areas []event.Area) {
	for _, v := range views {
		areas = append(areas, v.Areas...)
	}
	if q.histogram.Family != "" {
		areas = append(areas, event.AreaMetrics)
	}
	return areas
}

// families selects the metric families that some views read.
func (q *queryFlags) families(views []*view.View) func(string) bool {
	return func(family string) bool {
		return family == series.StartTime || family == q.histogram.Family || slices.ContainsFunc(views, func(v *view.View) bool {
			return v.Reads != nil && v.Reads(family) && (v != view.Metrics || q.query.Match == nil || q.query.Match.MatchString(family))
		})
	}
}

// events returns what the flags add to a run.
func (q *queryFlags) events() []event.Event {
	if q.histogram.Family == "" {
		return nil
	}
	return []event.Event{q.histogram}
}

// selectiveViews returns the views that read only families which they know.
func selectiveViews() []*view.View {
	return slices.DeleteFunc(view.All(), func(v *view.View) bool { return v == view.Metrics })
}
