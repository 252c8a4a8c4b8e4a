package view_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/format"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/latency"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/requests"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/view"
)

const (
	webCluster = "aaaaaaaaaaaaaaaa"
	devCluster = "bbbbbbbbbbbbbbbb"
)

func request(cluster, user, verb string, origin event.Origin) event.Request {
	r := event.Request{Cluster: cluster, User: user, Verb: verb, Resource: "widgets", Code: 200, Origin: origin}
	if verb != "watch" {
		r.Latency, r.Timed = 10*time.Millisecond, true
	}
	return r
}

func answered(r event.Request, code int) event.Request {
	r.Code = code
	return r
}

// repeat adds n of a request, spread evenly until a second.
func repeat(s *monitor.Snapshot, r event.Request, n int, from, to float64) {
	batch := make(event.Requests, n)
	for i := range batch {
		r.At = second(from + (to-from)*float64(i+1)/float64(n))
		batch[i] = r
	}
	s.Apply(second(to), event.Health{Area: event.AreaMetrics, Name: "audit.log", State: event.OK})
	s.Apply(second(to), batch)
}

// auditRun has 20 requests in 10 s. The paths come last.
func auditRun(options latency.Options) *monitor.Snapshot {
	s := monitor.NewSnapshot(options)
	alice := request(webCluster, "alice", "list", event.OriginTenant)
	repeat(s, request("", "system:apiserver", "watch", event.OriginSystem), 2, 0, 0)
	repeat(s, alice, 6, 0, 2)
	for _, code := range []int{503, 429, 403, 404} {
		repeat(s, answered(alice, code), 1, 2, 2)
	}
	repeat(s, request(webCluster, "agent", "watch", event.OriginProvider), 2, 2, 4)
	repeat(s, request(devCluster, "bob", "get", event.OriginTenant), 3, 7, 10)
	repeat(s, request(devCluster, "system:apiserver", "get", event.OriginSystem), 3, 7, 10)
	s.Apply(second(10), event.Path{Cluster: webCluster, Path: "root:acme:web"})
	s.Apply(second(10), event.Path{Cluster: devCluster, Path: "root:globex:dev"})
	return s
}

func TestAPIFromAnAuditLog(t *testing.T) {
	s := auditRun(latency.Options{})
	table := view.API.Table(s, view.Query{})
	expectRows(t, table, "workspace count errors throttled denied timed", "root:acme:web 12 1 1 1 10", "root:globex:dev 6 0 0 0 6", "(none) 2 0 0 0 0")
	for column, want := range map[string]float64{"requests": 0.6, "share": 30, "system": 50, "tenant": 50, "server_time": 0.06, "p99": 0.01} {
		if got := table.Cell(table.Rows[1], column).Number; got < 0.999*want || got > 1.001*want {
			t.Errorf("%s is %v, want %v", column, got, want)
		}
	}
	if watches := table.Rows[2]; table.Cell(watches, "p99").Known() || table.Cell(watches, "server_time").Known() {
		t.Errorf("watches have a time: %v", watches)
	}
	expectRows(t, view.API.Table(s, view.Query{Depth: 1}), "workspace count", "root 18", "(none) 2")
	expectRows(t, view.Sync.Table(s, view.Query{}), "")
	if verdict := view.Verdict(s, view.Query{}); verdict.Level != "" {
		t.Errorf("an audit log gives the verdict %+v", verdict)
	}
}

func TestAWorkspaceIsSelectedByAPathThatComesLate(t *testing.T) {
	s := auditRun(latency.Options{Workspace: "root:acme", RequestsBy: [][]string{{"user"}}})
	repeat(s, request(webCluster, "alice", "get", event.OriginTenant), 1, 10, 10)
	repeat(s, request(devCluster, "alice", "get", event.OriginTenant), 1, 10, 10)
	q := view.Query{By: []string{"user"}, Workspace: "root:acme"}
	table := view.API.Table(s, q)
	expectRows(t, table, "user count", "alice 11", "agent 2")
	if len(table.Gaps) > 0 {
		t.Errorf("gaps: %v", table.Gaps)
	}
	repeat(s, request("cccccccccccccccc", "alice", "get", event.OriginTenant), 3, 10, 10)
	expectNote(t, view.API.Table(s, q), "--workspace leaves out 3 requests")
}

func TestRequestsInAWindowAndOfOneRow(t *testing.T) {
	s := auditRun(latency.Options{Retain: time.Hour})
	expectRows(t, view.API.Table(s, view.Query{Window: 5 * time.Second}), "workspace count", "root:globex:dev 6")
	expectRows(t, view.API.Table(s, view.Query{By: []string{"verb"}, Only: map[string]string{"workspace": "root:acme:web"}}), "verb count", "list 10", "watch 2")

	for at := 10.0; at < 20; at++ {
		repeat(s, request(webCluster, "alice", "get", event.OriginTenant), requests.MostRecent/8, at, at+1)
	}
	table := view.API.Table(s, view.Query{Window: 15 * time.Second})
	expectRows(t, table, "workspace", "root:acme:web")
	expectNote(t, table, "this covers only the requests since")
	if rate := table.Cell(table.Rows[0], "requests").Number; rate != requests.MostRecent/8 {
		t.Errorf("the rate is %v, want %v", rate, requests.MostRecent/8)
	}
}

func TestAuditLogsAndScrapesAreNotMerged(t *testing.T) {
	r := testRun{auditRun(latency.Options{}), t}
	r.scrape("shard", 0, "apiserver_request_total{verb=\"GET\",resource=\"widgets\",code=\"200\"} 80\n")
	expectTotals(t, view.API.Table(r.Snapshot, view.Query{}), "count", "20")
	expectTotals(t, view.API.Table(r.Snapshot, by("component")), "count", "80")
}

func TestAPlainKubernetesLogIsGroupedByUser(t *testing.T) {
	s := monitor.NewSnapshot(latency.Options{})
	repeat(s, request("", "alice", "get", event.OriginTenant), 3, 0, 3)
	expectRows(t, view.API.Table(s, view.Query{}), "user count", "alice 3")
}

func TestTooManyGroupsKeepTheTotalAndALateBusyOne(t *testing.T) {
	s, random := monitor.NewSnapshot(latency.Options{RequestsBy: [][]string{{"user"}}}), rand.New(rand.NewPCG(3, 4))
	const many = 3 * requests.MostGroups
	for i := range many {
		s.Apply(second(1), event.Requests{request("root", fmt.Sprint(random.IntN(many)), "get", event.OriginTenant)})
		if i >= many-1000 {
			s.Apply(second(1), event.Requests{request("root", "late", "get", event.OriginTenant)})
		}
	}
	table := view.API.Table(s, by("user"))
	if total := table.Cell(table.Totals[0], "count").Number; total != many+1000 || len(table.Rows) > requests.MostGroups+1 || len(table.Gaps) != 1 {
		t.Errorf("%v requests in %d rows, with the gaps %v", total, len(table.Rows), table.Gaps)
	}
	table.Rows = table.Rows[:2]
	expectRows(t, table, "user", "(other)", "late")
}

func TestWhoMakesMostOfTheLoad(t *testing.T) {
	type load struct {
		event.Request
		n        int
		from, to float64
	}
	lister, controller := request(webCluster, "alice", "list", event.OriginTenant), request(webCluster, "system:apiserver", "list", event.OriginSystem)
	slow, elsewhere := lister, lister
	slow.Latency, elsewhere.Cluster = 2*time.Second, devCluster
	for name, c := range map[string]struct {
		loads []load
		want  []string
	}{
		"a loop":                {[]load{{lister, 900, 0, 30}, {controller, 100, 0, 30}}, []string{"warn busy-workspace root:acme:web -"}},
		"a loop that is recent": {[]load{{controller, 5000, 0, 3600}, {lister, 900, 3570, 3600}}, []string{"warn busy-workspace root:acme:web -"}},
		"a few slow lists":      {[]load{{slow, 30, 0, 30}, {controller, 500, 0, 30}}, []string{"warn busy-workspace root:acme:web -"}},
		"a user everywhere":     {[]load{{lister, 400, 0, 30}, {elsewhere, 400, 0, 30}, {controller, 100, 0, 30}}, []string{"warn busy-client - alice"}},
		"a tenant at work":      {[]load{{request(webCluster, "alice", "create", event.OriginTenant), 900, 0, 30}}, []string{"info busy-workspace root:acme:web -"}},
		"refused writes":        {[]load{{answered(request(webCluster, "alice", "create", event.OriginTenant), 403), 900, 0, 30}}, []string{"warn busy-workspace root:acme:web -"}},
		"kcp starting":          {[]load{{controller, 9000, 0, 30}, {lister, 300, 0, 30}}, nil},
		"a calm kcp":            {[]load{{controller, 20, 0, 600}, {lister, 300, 0, 600}}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			s := monitor.NewSnapshot(view.KeepingForFindings(latency.Options{}))
			s.Apply(second(0), event.Path{Cluster: webCluster, Path: "root:acme:web"})
			for _, l := range c.loads {
				repeat(s, l.Request, l.n, l.from, l.to)
			}
			table := view.Findings.Table(s, view.Query{})
			expectRows(t, table, "severity code workspace subject", c.want...)
			if slices.ContainsFunc(table.Rows, func(r format.Row) bool { return !strings.Contains(table.Cell(r, "evidence").Text, "widgets by alice") }) {
				t.Errorf("the evidence does not name the client: %v", table.Rows)
			}
		})
	}
}
