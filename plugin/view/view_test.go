package view_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kcp-metrics/kubectl-kcp-metrics/format"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/view"
)

// expectRows checks the named columns of each row, as a table shows them.
func expectRows(t *testing.T, table format.Table, names string, want ...string) {
	t.Helper()
	var columns []int
	for name := range strings.FieldsSeq(names) {
		i := format.Find(table.Columns, name)
		if i < 0 {
			t.Fatalf("%s has no column %s", table.View, name)
		}
		columns = append(columns, i)
	}
	var got []string
	for _, row := range table.Rows {
		got = append(got, strings.Join(table.Display(row, columns), " "))
	}
	if !slices.Equal(got, want) {
		t.Errorf("%s: %s\ngot  %q\nwant %q", table.View, names, got, want)
	}
}

func expectTotals(t *testing.T, table format.Table, names string, want ...string) {
	t.Helper()
	table.Rows = table.Totals
	expectRows(t, table, names, want...)
}

func expectNote(t *testing.T, table format.Table, want string) {
	t.Helper()
	if !slices.ContainsFunc(table.Notes, func(note string) bool { return strings.Contains(note, want) }) {
		t.Errorf("%s has the notes %q, want one with %q", table.View, table.Notes, want)
	}
}

func by(names ...string) view.Query { return view.Query{By: names} }

func TestEveryViewSaysWhyItIsEmpty(t *testing.T) {
	for _, v := range view.All() {
		table := v.Table(newRun(t).Snapshot, view.Query{})
		expectRows(t, table, "")
		if v != view.Summary {
			expectNote(t, table, "this input ")
		}
	}
}

func TestColumnsReferToColumnsThatExist(t *testing.T) {
	for _, v := range view.All() {
		for _, c := range v.Columns {
			for _, name := range append([]string{c.Follows, c.Samples, c.MaxOver, c.UntimedBound}, c.Waits...) {
				if name != "" && format.Find(v.Columns, name) < 0 {
					t.Errorf("%s.%s refers to %s, which the view lacks", v.Name, c.Name, name)
				}
			}
		}
	}
}

func TestAPI(t *testing.T) {
	r := newRun(t)
	r.scrape("shard", 0, `apiserver_request_total{verb="GET",resource="widgets",group="acme.io",code="200"} 80
apiserver_request_total{verb="GET",resource="widgets",group="acme.io",code="404"} 10
apiserver_request_total{verb="GET",resource="widgets",group="acme.io",code="429"} 7
apiserver_request_total{verb="GET",resource="widgets",group="acme.io",code="503"} 3
apiserver_request_duration_seconds_bucket{verb="GET",resource="widgets",group="acme.io",le="1"} 40
apiserver_request_duration_seconds_bucket{verb="GET",resource="widgets",group="acme.io",le="2"} 60
apiserver_request_duration_seconds_bucket{verb="GET",resource="widgets",group="acme.io",le="+Inf"} 100
apiserver_request_total{verb="WATCH",resource="pods",code="200"} 5
apiserver_request_duration_seconds_bucket{verb="WATCH",resource="pods",le="1"} 0
apiserver_request_duration_seconds_bucket{verb="WATCH",resource="pods",le="+Inf"} 5
apiserver_request_total{verb="PUT",resource="pods",code="200"} 0
`)
	table := view.API.Table(r.Snapshot, view.Query{})
	// Request 50 is halfway through the bucket from 1s to 2s, and request 99 is past the last bucket.
	expectRows(t, table, "verb resource count errors throttled p50 p99 requests", "GET widgets.acme.io 100 3 7 1.5s >2s -", "WATCH pods 5 0 0 - - -")
	expectNote(t, table, "scraped once")
}

func TestControllers(t *testing.T) {
	r := newRun(t)
	r.scrape("shard/1", 0, `workqueue_depth{name="binder"} 4
workqueue_depth{name="quota-0123456789abcdef"} 1
workqueue_depth{name="quota-root"} 2
workqueue_depth{name="broken"} -5
`)
	r.scrape("shard/2", 0, `workqueue_depth{name="binder"} 6`)
	table := view.Controllers.Table(r.Snapshot, by("controller"))
	// Replicas count once, by the larger depth.
	expectRows(t, table, "controller depth", "binder 6", "quota-* 3", "broken 0")
	expectTotals(t, table, "depth", "9")
	expectNote(t, table, "workqueue_depth of broken is -5")
}

func TestComponents(t *testing.T) {
	r := newRun(t)
	r.scrape("agent", 0, "process_cpu_seconds_total 10\nprocess_resident_memory_bytes 4096\nleader_election_master_status 1\n")
	r.scrape("agent", 10, "process_cpu_seconds_total 15\nprocess_resident_memory_bytes 1024\nleader_election_master_status 1\n")
	r.Apply(r.Now, event.Health{Area: event.AreaMetrics, Name: "shard", State: event.Forbidden})
	table := view.Components.Table(r.Snapshot, view.Query{})
	expectRows(t, table, "component state role cpu cpu_time memory peak_memory", "agent ok leader 0.5 5s 1Ki 4Ki", "shard forbidden - - - - -")
}

func TestMetricsTakeTheirUnitFromTheName(t *testing.T) {
	r := newRun(t)
	r.scrape("a", 0, "app_heap_bytes 2048\napp_lag_ms 1500\napp_start_time_seconds 7\nother 1\n")
	table := view.Metrics.Table(r.Snapshot, view.Query{Match: regexp.MustCompile("^app_")})
	expectRows(t, table, "family value", "app_heap_bytes 2Ki", "app_lag_ms 1.5s", "app_start_time_seconds 7")
}

func TestKarmadaSharesErrorsAcrossResults(t *testing.T) {
	r := newRun(t)
	r.scrape("karmada", 0, `karmada_binding_sync_work_duration_seconds_bucket{result="success",le="+Inf"} 30
karmada_binding_sync_work_duration_seconds_bucket{result="error",le="+Inf"} 10
`)
	expectRows(t, view.Karmada.Table(r.Snapshot, view.Query{}), "operation result count errors", "binding_sync_work error 10 25%", "binding_sync_work success 30 25%")
}

func TestVolumes(t *testing.T) {
	r := newRun(t)
	r.scrape("kubelet", 0, `kubelet_volume_stats_capacity_bytes{namespace="n",persistentvolumeclaim="data"} 4096
kubelet_volume_stats_used_bytes{namespace="n",persistentvolumeclaim="data"} 1024
kubelet_volume_stats_capacity_bytes{namespace="n",persistentvolumeclaim="nfs"} 0
kubelet_volume_stats_used_bytes{namespace="n",persistentvolumeclaim="nfs"} 2048
`)
	table := view.Volumes.Table(r.Snapshot, view.Query{})
	// A capacity of 0 is not known, so the total's percentage leaves that claim out.
	expectRows(t, table, "claim capacity used_bytes used_percent", "data 4Ki 1Ki 25%", "nfs - 2Ki -")
	expectTotals(t, table, "used_bytes used_percent", "3Ki 25%")
}

func TestPodsAndNodes(t *testing.T) {
	r := newRun(t)
	cores := func(n float64) event.Amounts { return event.Amounts{"cpu": n} }
	r.Apply(second(0), event.Path{Cluster: "c1", Path: "root:a"})
	r.Apply(second(0), event.Inventory[event.Namespace]{Service: "east", Items: []event.Namespace{{Name: "web", Cluster: "c1"}}})
	r.Apply(second(0), event.Inventory[event.Node]{Service: "east", Items: []event.Node{
		{Name: "n1", Pool: "big", Ready: true, Allocatable: cores(4)},
		{Name: "n2", Pool: "big", Allocatable: cores(4)},
	}})
	r.Apply(second(0), event.Inventory[event.Pod]{Service: "east", Items: []event.Pod{
		{Namespace: "web", Name: "limited", Node: "n1", Requests: cores(1), Limits: cores(2)},
		{Namespace: "web", Name: "unscheduled", Requests: cores(3)},
		{Namespace: "system", Name: "dns", Node: "n1", Requests: cores(1)},
	}})
	expectRows(t, view.Pods.Table(r.Snapshot, view.Query{}), "workspace pods unscheduled cpu_request cpu_limit", "root:a 2 1 4 >2", "- 1 0 1 -")
	expectRows(t, view.Pods.Table(r.Snapshot, by("node")), "node cpu_request cpu_share", "- 3 -", "n1 2 50%")
	expectRows(t, view.Pods.Table(r.Snapshot, view.Query{Namespace: "system"}), "pods", "1")
	expectRows(t, view.Pods.Table(r.Snapshot, view.Query{Workspace: "root:a"}), "pods", "2")
	expectRows(t, view.Nodes.Table(r.Snapshot, view.Query{}), "pool count ready cpu_allocatable cpu_request cpu_share", "big 2 1 8 2 25%")
}

func TestNodesFromKarpenter(t *testing.T) {
	const node = `karpenter_nodes_allocatable{node_name="n1",nodepool="big",resource_type="cpu"} 8
karpenter_nodes_total_pod_requests{node_name="n1",nodepool="big",resource_type="cpu"} 3
karpenter_nodes_total_daemon_requests{node_name="n1",nodepool="big",resource_type="cpu"} 1
`
	for name, c := range map[string]struct{ scrape, want string }{
		"since 1.0, the pods' requests include DaemonSets": {node + `karpenter_nodepools_usage{nodepool="big",resource_type="cpu"} 8`, "big 1 3 8"},
		"before 1.0, DaemonSets are added":                 {node + `karpenter_nodepool_usage{nodepool="big",resource_type="cpu"} 8`, "big 1 4 8"},
		"0.5 only counts nodes":                            {`karpenter_capacity_node_count{provisioner="big"} 3`, "big 3 - -"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRun(t)
			r.scrape("karpenter", 0, c.scrape)
			expectRows(t, view.Nodes.Table(r.Snapshot, view.Query{}), "pool count cpu_request pool_cpu_usage", c.want)
		})
	}
}
