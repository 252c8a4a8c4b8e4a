package cmd

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/latency"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/view"
)

// This file holds what the query flags mean for the api view, which reads either scrapes or an audit log.

// storeOptions says what a monitor must keep to build some views of the whole run.
func (q *queryFlags) storeOptions(views []*view.View, findings bool) latency.Options {
	options := latency.Options{Workspace: q.query.Workspace, RequestsBy: [][]string{}}
	if slices.Contains(view.WithVariants(views...), view.Audit) {
		var by []string
		if view.Audit.CanGroupBy(q.query.By) {
			by = q.query.By
		}
		options.RequestsBy = append(options.RequestsBy, by)
	}
	if findings || slices.Contains(views, view.Findings) {
		return view.KeepingForFindings(options)
	}
	return options
}

// storeOptions says what a monitor must keep for the report.
func (r *reporter) storeOptions() latency.Options {
	options := r.queryFlags.storeOptions(r.needed(), r.hasVerdict())
	options.RequestTimeline = r.output.printer.Output == "html"
	return options
}

// screenStoreOptions says what a monitor must keep for top, where a key leads to any view and any single grouping.
func (q *queryFlags) screenStoreOptions() latency.Options {
	options := q.storeOptions(view.All(), true)
	for _, name := range view.Audit.Groupings {
		options.RequestsBy = append(options.RequestsBy, []string{name})
	}
	return options
}

// needsAuditLog returns an error if a flag is given that has an effect on the views only with an audit log.
func (q *queryFlags) needsAuditLog(views []*view.View) error {
	flag := ""
	switch {
	case !slices.Contains(views, view.API):
		return nil
	case len(q.query.By) > 0 && !slices.ContainsFunc(q.views, func(v *view.View) bool { return v.CanGroupBy(q.query.By) }):
		flag = "--by " + strings.Join(q.query.By, ",")
	case q.query.Workspace != "" && !slices.ContainsFunc(views, (*view.View).FiltersWorkspaces):
		flag = "--workspace"
	default:
		return nil
	}
	return fmt.Errorf("%s has no effect on api without an audit log, as /metrics tells no workspaces or clients apart: %s", flag, view.HowToAudit)
}

// refuseUnusedOn refuses the flags that the input, now that it has been read, has no use for.
func (q *queryFlags) refuseUnusedOn(s *monitor.Snapshot, views []*view.View) error {
	switch {
	case !view.HasAuditLog(s):
		return q.needsAuditLog(views)
	case slices.Contains(views, view.API) && slices.Contains(q.query.By, "component") && len(s.Targets()) == 0:
		return fmt.Errorf("--by component is for /metrics; from an audit log, api can be grouped by %s", strings.Join(view.Audit.Groupings, ", "))
	case !view.API.For(s, q.query.By).IsAudit() && q.needsAuditLog(views) != nil:
		return errors.New("--by component asks for api from /metrics, on which --workspace has no effect; leave one out")
	}
	return nil
}

// refuseUnlike refuses to compare two runs whose api views do not have the same rows and columns.
func (q *queryFlags) refuseUnlike(a, b *monitor.Snapshot, views []*view.View) error {
	inA, inB := view.API.For(a, q.query.By), view.API.For(b, q.query.By)
	switch {
	case !slices.Contains(view.WithVariants(views...), view.Audit):
	case inA.IsAudit() != inB.IsAudit():
		return errors.New("only one of the two has an audit log, and its requests are never set against those of /metrics; give two of a kind")
	case inA != inB && !inA.CanGroupBy(q.query.By):
		return errors.New("only one of the two audit logs has workspaces; group both alike, as with --by user")
	}
	return q.refuseUnusedOn(a, views)
}

// groupingsOf lists what a view can be grouped by.
func groupingsOf(v *view.View) string {
	text := strings.Join(v.Groupings, ", ")
	if v == view.API {
		text += ", or from an audit log by " + strings.Join(view.Audit.Groupings, ", ")
	}
	return text
}
