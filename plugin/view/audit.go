package view

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	"github.com/kcp-metrics/kubectl-kcp-metrics/format"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/requests"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/series"
)

// HowToAudit tells someone who has no audit log how to get one.
const HowToAudit = "start kcp with --audit-policy-file and --audit-log-path, and give that log to --from; docs/audit.md has a small policy"

// Audit takes the place of API where the input is an audit log.
var Audit = define(spec[auditRecord, auditRow]{
	View: View{
		Name: "api", Help: "API requests by workspace or client, from an audit log", Areas: []event.Area{event.AreaMetrics}, By: []string{"workspace"},
		fromAuditLog: true,
	},
	records: auditRecords,
	names:   auditNames,
	add:     addAudit,
	columns: []column[auditRow]{
		col("requests", format.PerSecond, format.IfAny, "requests a second", func(r *auditRow) format.Value {
			return format.NumIf(float64(r.Count)/r.result.Span.Seconds(), r.result.Span.Seconds() >= 1)
		}).header("REQ/S"),
		col("count", format.Count, format.Always, "requests in all", func(r *auditRow) format.Value { return format.Num(r.Count) }),
		col("share", format.Percent, format.Always, "their share of all requests in the log, whatever is selected", func(r *auditRow) format.Value { return shareOf(r.Count, r.result.All.Count) }).header("SHARE"),
		col("errors", format.Count, format.IfAny, "those with a 5xx code", func(r *auditRow) format.Value { return r.byCode(r.Errors) }),
		col("errors", format.PerSecond, format.Wide, "those a second", func(r *auditRow) format.Value {
			return format.NumIf(float64(r.Errors)/r.result.Span.Seconds(), r.result.Span.Seconds() >= 1 && r.WithoutCode < r.Count)
		}).header("ERR/S"),
		col("throttled", format.Count, format.IfTrouble, "those with code 429", func(r *auditRow) format.Value { return r.byCode(r.Throttled) }),
		col("denied", format.Count, format.IfNonZero, "those with code 401 or 403", func(r *auditRow) format.Value { return r.byCode(r.Denied) }),
		col("timed", format.Count, format.Wide, "those that have a latency, as a watch has not", func(r *auditRow) format.Value { return format.Num(r.Latency.Count()) }),
		auditQuantile("p50", format.Minor, "their median time", 0.5),
		auditQuantile("p99", format.Always, "their 99th percentile", 0.99),
		auditQuantile("max", format.Wide, "the slowest of them", 1),
		col("server_time", format.Seconds, format.IfAny, "the sum of their times", func(r *auditRow) format.Value { return format.NumIf(r.ServerTime, r.Latency.Count() > 0) }).header("TIME"),
		col("system", format.Percent, format.Minor, "the share of the row's requests that the control plane's own controllers made", func(r *auditRow) format.Value { return shareOf(r.System, r.Count) }).header("SYSTEM"),
		col("provider", format.Percent, format.Minor, "the share that came through a virtual workspace", func(r *auditRow) format.Value { return shareOf(r.Provider, r.Count) }).header("PROVIDER"),
		col("tenant", format.Percent, format.Minor, "the share that any other client made", func(r *auditRow) format.Value { return shareOf(r.Tenant, r.Count) }).header("TENANT"),
		col("cluster", format.Text, format.Wide, "in a row of one workspace, its logical cluster", func(r *auditRow) format.Value { return r.cluster.value() }),
		col("trend", format.Text, format.OnScreen, "requests over the window", (*auditRow).sparkline),
	},
	sortBy: []string{"count"},
})

// plainAudit is Audit for a log without workspaces.
var plainAudit = func() *View {
	v := *Audit
	v.By = []string{"user"}
	return &v
}()

var auditNames = []nameColumn[auditRecord]{
	auditName("workspace", "its path, or its logical cluster if the log tells no path; "+requests.NoWorkspace+" for wildcard and health requests", func(rec auditRecord) string { return rec.workspace }),
	auditName("user", "who made the request", func(rec auditRecord) string { return rec.User }),
	auditName("agent", "the program in its User-Agent header", func(rec auditRecord) string { return rec.Agent }),
	auditName("verb", "the request's verb", func(rec auditRecord) string { return rec.Verb }),
	auditName("resource", "the resource with its group and subresource, or the path", func(rec auditRecord) string { return rec.Resource }),
	auditName("code", "the HTTP status", func(rec auditRecord) string {
		if rec.Code == 0 {
			return ""
		}
		return strconv.Itoa(rec.Code)
	}),
	auditName("origin", "system, provider or tenant, as in the columns of those names", func(rec auditRecord) string { return string(rec.Origin) }),
}

func auditName(name, help string, of func(auditRecord) string) nameColumn[auditRecord] {
	return nameColumn[auditRecord]{Column: textColumn(name, format.Always, help), of: func(rec auditRecord) string {
		if rec.isOther {
			return requests.OtherName
		}
		return of(rec)
	}}
}

func auditQuantile(name string, show format.Visibility, help string, q float64) column[auditRow] {
	return col(name, format.Seconds, show, help, func(r *auditRow) format.Value { return format.NumIf(r.Latency.Quantile(q)) }).quantileOf(q, "timed")
}

func shareOf(part, whole int) format.Value {
	return format.NumIf(100*float64(part)/float64(whole), whole > 0)
}

// WithVariants returns the views, each followed by the one that may take its place.
func WithVariants(views ...*View) (all []*View) {
	for _, v := range views {
		all = append(all, v)
		if v == API {
			all = append(all, Audit)
		}
	}
	return all
}

// For returns the variant of the view that suits a snapshot. Where that has both an audit log and scrapes, a grouping by component asks for the scrapes.
func (v *View) For(s *monitor.Snapshot, by []string) *View {
	switch {
	case v != API && !v.fromAuditLog:
		return v
	case v == API && (!HasAuditLog(s) || slices.Contains(by, "component") && len(s.Targets()) > 0):
		return API
	case HasAuditLog(s) && !s.Requests.HasWorkspaces:
		return plainAudit
	}
	return Audit
}

// HasAuditLog reports whether the input has given any request.
func HasAuditLog(s *monitor.Snapshot) bool { return s.Requests.HasRequests }

// IsAudit reports whether the view's rows come from an audit log.
func (v *View) IsAudit() bool { return v.fromAuditLog }

type auditRecord struct {
	requests.Key
	*requests.Group
	workspace string
	isOther   bool
	result    *requests.Result
}

type auditRow struct {
	requests.Stats
	trend   []float64
	cluster commonText
	result  *requests.Result
}

// auditTrendSlots is the width of a sparkline.
const auditTrendSlots = 12

// requestQuery returns what the selection asks of the requests.
func (s *selection) requestQuery() requests.Query {
	q := requests.Query{By: requests.FieldsNamed(s.By...), Window: requests.Span{From: s.since, To: s.Now}, Workspace: s.Workspace}
	if s.Trend {
		q.TrendSlots = auditTrendSlots
	}
	if len(s.Only) > 0 {
		q.By |= requests.FieldsNamed(slices.Collect(maps.Keys(s.Only))...)
		names := slices.DeleteFunc(slices.Clone(auditNames), func(n nameColumn[auditRecord]) bool {
			_, isNamed := s.Only[n.Name]
			return !isNamed
		})
		q.Keep = func(key *requests.Key) bool {
			return selects(names, s.Only, auditRecord{Key: *key, workspace: s.workspaceOf(key.Cluster)})
		}
	}
	return q
}

func (s *selection) workspaceOf(cluster string) string {
	return cmp.Or(ancestorAt(s.Requests.Name(cluster), s.Depth), requests.NoWorkspace)
}

func auditRecords(s *selection, yield func(auditRecord)) {
	if s.requests == nil {
		s.requests = new(s.Requests.Read(s.requestQuery()))
		s.noteAudit(s.requests)
	}
	for key, group := range s.requests.Groups {
		yield(auditRecord{Key: key, Group: group, workspace: s.workspaceOf(key.Cluster), result: s.requests})
	}
	if other := s.requests.Other; other.Count > 0 {
		yield(auditRecord{Group: &requests.Group{Stats: *other}, isOther: true, result: s.requests})
	}
}

func addAudit(s *selection, r *auditRow, rec auditRecord) {
	r.result = rec.result
	r.Merge(&rec.Stats)
	if slices.Contains(s.By, "workspace") {
		r.cluster.add(rec.Cluster)
	}
	if s.Trend && r.trend == nil && rec.Trend != nil {
		r.trend = make([]float64, len(rec.Trend))
	}
	for i := range min(len(r.trend), len(rec.Trend)) {
		r.trend[i] += float64(rec.Trend[i])
	}
}

// byCode returns a count that is unknown if the log tells the code of none of the row's requests.
func (r *auditRow) byCode(count int) format.Value {
	return format.NumIf(count, r.WithoutCode < r.Count)
}

func (r *auditRow) sparkline() format.Value {
	if r.trend == nil {
		return format.Value{}
	}
	return format.Str(format.Bars(r.trend, slices.Max(r.trend), 1)[0])
}

// noteAudit tells what the rows leave out.
func (s *selection) noteAudit(result *requests.Result) {
	switch {
	case !HasAuditLog(s.Snapshot):
		s.noteGap("this input holds no requests from an audit log; %s", HowToAudit)
		return
	case !s.Requests.HasWorkspaces && (s.Workspace != "" || slices.Contains(s.By, "workspace")):
		s.noteGap("no request in this audit log has the annotation kcp.io/cluster, so it tells no workspaces; plain Kubernetes has none")
	case len(result.Groups) == 0 && s.Workspace != "":
		s.note("no request was seen at or below %s", s.Workspace)
	}
	if result.Short {
		s.noteGap("this covers only the requests since %s, as %d are kept for windows and details", event.TimeOfDay(result.Span.From), requests.MostRecent)
	}
	if result.Missed > 0 {
		s.noteGap("there are over %d groups, so the smallest are in the row %s, with up to %s of any other row; group by less, or select with --workspace",
			requests.MostGroups, requests.OtherName, counted(result.Missed, "request"))
	}
	if result.Unplaced > 0 {
		s.noteGap("--workspace leaves out %s to logical clusters whose path the log does not tell; kcp logs paths from v0.30", counted(result.Unplaced, "request"))
	}
	if slices.ContainsFunc(s.Targets(), func(t *series.Target) bool { return t.Families[apiRequests] != nil }) {
		s.note("these rows are from the audit log alone; --by component,verb,resource gives those from /metrics")
	}
}
