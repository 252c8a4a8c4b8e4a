//go:build unix

package main

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/kcp-metrics/kubectl-kcp-metrics/cmd/internal/harness"
	"github.com/kcp-metrics/kubectl-kcp-metrics/cmd/internal/standin"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/syncer/syncagent/agenttest"
)

const pods, nodes = "/api/v1/pods", "/api/v1/nodes"

// The expected values are what a real scheduler served for these pods.
func TestPodsAsTheSchedulerCountsThem(t *testing.T) {
	w := newWorld(t, 1, 1)
	for _, pod := range gjson.Get(harness.ReadFile(t, "testdata/pods.json"), "items|@ugly").Array() {
		if phase := pod.Get("status.phase").Str; phase != "Succeeded" && phase != "Failed" { // as the field selector asks
			w.service.Put(pods, strings.Replace(pod.Raw, `"resourceVersion"`, `"was"`, 1))
		}
	}
	keys := strings.Fields("namespace pod node cpu_request_cores cpu_limit_cores memory_request_bytes memory_limit_bytes other_requests other_limits")
	scheduler := w.Run("dump", "pods", "--by=pod", "-o=json", "--from=testdata/scheduler.prom").Exits(0).Rows("pods", keys...)
	if want := "default plain node-a 0.35 0.2 1067108864 134217728 null null"; !slices.Contains(scheduler, want) {
		t.Fatalf("%q is not in %q", want, scheduler)
	}
	// The scheduler has no series for a pod that asks for nothing.
	computed := slices.DeleteFunc(w.Run("dump", "pods", "--by=pod", "-o=json", "--context=service1").Exits(0).Rows("pods", keys...),
		func(row string) bool { return strings.HasSuffix(row, " 0 null 0 null null null") })
	if !slices.Equal(computed, scheduler) {
		t.Errorf("got %q\nwant %q", computed, scheduler)
	}
}

func pod(namespace, name, node, resources, volumes string) string {
	return fmt.Sprintf(`{"metadata":{"namespace":%q,"name":%q},"spec":{"nodeName":%q,"containers":[{"resources":{%s}}],"volumes":[%s]}}`, namespace, name, node, resources, volumes)
}

func node(name, pool, ready string) string {
	return fmt.Sprintf(`{"metadata":{"name":%q,"labels":{"karpenter.sh/nodepool":%q,"kubernetes.io/arch":"arm64"}},`+
		`"status":{"allocatable":{"cpu":"4","memory":"8Gi"},"conditions":[{"type":"Ready","status":%q}]}}`, name, pool, ready)
}

func TestPodsByWorkspaceAndNode(t *testing.T) {
	w := newWorld(t, 1, 1)
	for cluster, path := range map[string]string{"web": "root:web", "legacy": "root:legacy", "aaaaaaaaaaaaaaaa": "root:named"} {
		w.kcp.Document("/clusters/"+cluster+"/apis/core.kcp.io/v1alpha1/logicalclusters/cluster", `{"metadata":{"annotations":{"kcp.io/path":"`+path+`"}}}`)
	}
	w.service.Put(standin.Copies, widget("a").Copy())
	for _, cluster := range []string{"web", "shop"} {
		w.service.Put(standin.Copies, strings.Replace(agenttest.Widget{Cluster: cluster, Name: cluster}.Copy(), `"namespace":"`+cluster, `"namespace":"shared`, 1))
	}
	w.service.Put("/api/v1/namespaces", `{"metadata":{"name":"kcp-1","annotations":{"kcp.io/namespace-locator":"{\"cluster\":\"legacy\"}"}}}`)
	for _, namespace := range []string{"web", "shared", "aaaaaaaaaaaaaaaa", "looks0like0an0id"} {
		w.service.Put("/api/v1/namespaces", `{"metadata":{"name":"`+namespace+`"}}`)
		w.service.Put(pods, pod(namespace, "p", "n1", `"requests":{"cpu":"500m"},"limits":{"cpu":"1"}`, ""))
	}
	w.service.Put(pods, pod("web", "unlimited", "", `"requests":{"cpu":"250m"}`, ""))
	w.service.Put(pods, pod("kcp-1", "p", "n1", ``, ""))
	w.service.Put(nodes, node("n1", "", "True"))
	w.look("pods", service1).Exits(0).Shows("pods", "workspace pods unscheduled cpu_request_cores cpu_limit_cores cpu_limit_is_lower_bound",
		"null 2 0 1 2 (no such key)", "root:legacy 1 0 0 null (no such key)", "root:named 1 0 0.5 1 (no such key)", "root:web 2 1 0.75 1 true")
	w.look("pods", service1, "--by=node").Shows("pods", "node cpu_share_percent", "n1 50", "null null")
}

func TestAbsentForbiddenAndEmptyDiffer(t *testing.T) {
	w := newWorld(t, 1, 1)
	w.look("pods", service1).Exits(0, "no pod is running")
	w.look("volumes", service1).Exits(0, "no pod mounts a claim")
	w.look("karmada", service1).Exits(1, "no running karmada pod was found")
	w.service.Put("/api/v1/namespaces/mine/pods", pod("mine", "p", "", "", ""))
	w.service.Intercept(func(rw http.ResponseWriter, r *http.Request) bool {
		wide := !strings.HasPrefix(r.URL.Path, "/api/v1/namespaces/mine")
		if wide {
			rw.WriteHeader(http.StatusForbidden)
		}
		return wide
	})
	w.look("pods", service1).Exits(1, "may not list and watch pods")
	w.look("pods", service1, "-n=mine", "--by=pod", "--fail-if=pods>1").Exits(0).Shows("pods", "namespace pod", "mine p")
}

func TestAViewCostsNothingUntilAskedFor(t *testing.T) {
	w := newWorld(t, 1, 1)
	w.look(service1).Exits(0)
	for _, r := range w.service.Requests() {
		if strings.Contains(r.URI, "/nodes") || strings.Contains(r.URI, "/pods") && !strings.Contains(r.URI, "labelSelector") {
			t.Errorf("it asked for %s", r.URI)
		}
	}
}

func volumeStats(claim string, capacity, used int) string {
	return fmt.Sprintf("kubelet_volume_stats_capacity_bytes{namespace=\"n\",persistentvolumeclaim=%[1]q} %[2]d\n"+
		"kubelet_volume_stats_used_bytes{namespace=\"n\",persistentvolumeclaim=%[1]q} %[3]d\n", claim, capacity, used)
}

func TestAClaimMovesBetweenNodes(t *testing.T) {
	w := newWorld(t, 1, 1)
	mounting := func(name, node, claim string) string {
		return pod("n", name, node, "", `{"name":"v","persistentVolumeClaim":{"claimName":"`+claim+`"}}`)
	}
	w.service.Document(nodes+"/n1/proxy/metrics", volumeStats("moving", 100, 10)+volumeStats("shared", 100, 90))
	w.service.Document(nodes+"/n2/proxy/metrics", volumeStats("shared", 100, 90)+volumeStats("scratch-v", 0, 0))
	w.service.Document(nodes+"/n3/proxy/metrics", volumeStats("moving", 100, 20))
	for _, p := range []string{
		mounting("a", "n1", "moving"), mounting("b", "n1", "shared"), mounting("c", "n2", "shared"),
		pod("n", "scratch", "n2", "", `{"name":"v","ephemeral":{}}`), pod("n", "plain", "n4", "", ""),
	} {
		w.service.Put(pods, p)
	}
	const keys = "claim capacity_bytes used_bytes used_percent"
	run := w.Record(service1, "--views=volumes")
	run.AwaitRows("volumes", keys, "moving 100 10 10", "scratch-v null null null", "shared 100 90 90")
	w.service.Delete(pods, mounting("a", "n1", "moving"))
	run.AwaitRows("volumes", "claim", "scratch-v", "shared")
	w.service.Put(pods, mounting("d", "n3", "moving"))
	run.AwaitRows("volumes", keys, "moving 100 20 20", "scratch-v null null null", "shared 100 90 90")
	if first := run.Finish().Exits(0).Table("volumes").Get("rows.0.claim").Str; first != "shared" || strings.Contains(fmt.Sprint(w.service.Requests()), "/n4/") {
		t.Errorf("the first row is %q, or a node without claims was asked", first)
	}
}

func TestAPoolLosesItsLastNode(t *testing.T) {
	w := newWorld(t, 1, 1)
	for _, n := range []string{node("a", "main", "True"), node("b", "main", "False"), node("c", "gpu", "True"), node("d", "", "True")} {
		w.service.Put(nodes, n)
	}
	w.service.Put(pods, pod("n", "p", "a", `"requests":{"cpu":"2"}`, ""))
	w.service.Put(pods, `{"metadata":{"namespace":"kube-system","name":"k","labels":{"app.kubernetes.io/name":"karpenter"}},`+
		`"spec":{"containers":[{"ports":[{"name":"http-metrics","containerPort":8000}]}]},"status":{"phase":"Running"}}`)
	// Karpenter goes on reporting the node that is deleted below.
	w.service.Document("/api/v1/namespaces/kube-system/pods/k:8000/proxy/metrics", `karpenter_nodes_allocatable{node_name="c",nodepool="gpu",resource_type="cpu"} 4
karpenter_nodepools_usage{nodepool="main",resource_type="cpu"} 8
karpenter_nodepools_limit{nodepool="main",resource_type="cpu"} 32
karpenter_nodepools_limit{nodepool="gpu",resource_type="cpu"} 32
`)
	const keys = "pool count ready cpu_allocatable_cores cpu_share_percent pool_cpu_share_percent"
	run := w.Record(service1, "--views=nodes")
	run.AwaitRows("nodes", keys, "gpu 1 1 4 0 null", "main 2 1 8 25 25", "null 1 1 4 0 null")
	w.service.Delete(nodes, node("c", "gpu", "True"))
	run.Finish().Exits(0).Shows("nodes", keys, "main 2 1 8 25 25", "null 1 1 4 0 null")
	run.SoFar("nodes", "--by=arch").Shows("nodes", "arch count pool_cpu_share_percent", "arm64 3 null")
}

func TestKarpentersOldAndNewNames(t *testing.T) {
	t.Parallel()
	figures := func(pool string) string {
		return strings.ReplaceAll(`karpenter_nodes_allocatable{node_name="a",POOL="p",resource_type="cpu"} 4
karpenter_nodes_allocatable{node_name="a",POOL="p",resource_type="memory"} 100
karpenter_nodes_total_pod_requests{node_name="a",POOL="p",resource_type="cpu"} 2
karpenter_nodes_total_daemon_requests{node_name="a",POOL="p",resource_type="cpu"} 1
`, "POOL", pool)
	}
	version := func(v string) string { return `karpenter_build_info{version="` + v + "\"} 1\n" }
	const usage = `_usage{nodepool="p",resource_type="cpu"} 5`
	for text, want := range map[string]string{
		// A provider's version is not the core's.
		figures("nodepool") + version("v0.5.0") + "karpenter_nodepools" + usage: "p 1 null 2 5",
		figures("nodepool") + version("v1.2.0") + "karpenter_nodepool" + usage:  "p 1 null 3 5",
		figures("nodepool") + version("v0.5.0"):                                 "p 1 null 2 null",
		figures("nodepool") + version("0.37.0"):                                 "p 1 null 3 null",

		figures("nodepool") + `karpenter_nodepools_usage{nodepool="p",resource_type="cpu"} 5`:                                     "p 1 null 2 5",
		figures("nodepool") + `karpenter_nodepool_usage{nodepool="p",resource_type="cpu"} 5`:                                      "p 1 null 3 5",
		figures("provisioner") + `karpenter_provisioner_usage{provisioner="p",resource_type="cpu"} 5`:                             "p 1 null 3 5",
		"karpenter_capacity_node_count{provisioner=\"p\"} 3\nkarpenter_capacity_ready_node_count{provisioner=\"p\",zone=\"a\"} 2": "p 3 2 null null",
	} {
		plugin(t).Start(strings.NewReader(text), "dump", "nodes", "-o=json", "--from=-").Wait().Exits(0).
			Shows("nodes", "pool count ready cpu_request_cores pool_cpu_usage_cores", want)
	}
}

func TestKarmada(t *testing.T) {
	w := newWorld(t, 1, 1)
	w.service.Put(pods, `{"metadata":{"namespace":"karmada-system","name":"k","labels":{"app":"karmada-controller-manager"}},"status":{"phase":"Running"}}`)
	w.service.Document("/api/v1/namespaces/karmada-system/pods/k:8080/proxy/metrics", `
federatedhpa_pull_metrics_duration_seconds_bucket{metricType="RawMetric",result="success",le="0.01"} 6
federatedhpa_pull_metrics_duration_seconds_bucket{metricType="RawMetric",result="success",le="+Inf"} 6
federatedhpa_pull_metrics_duration_seconds_bucket{metricType="RawMetric",result="error",le="0.01"} 2
federatedhpa_pull_metrics_duration_seconds_bucket{metricType="RawMetric",result="error",le="+Inf"} 2
karmada_binding_sync_work_duration_seconds_bucket{result="success",le="2.048"} 0
karmada_binding_sync_work_duration_seconds_bucket{result="success",le="+Inf"} 1
`)
	w.look("karmada", service1).Exits(0).Shows("karmada", "operation metric_type result count errors_percent p50_seconds p50_is_lower_bound",
		"binding_sync_work null success 1 0 2.048 true",
		"federatedhpa_pull_metrics RawMetric error 2 25 0.005 (no such key)", "federatedhpa_pull_metrics RawMetric success 6 25 0.005 (no such key)")
}

func TestTheViewsShareOneWatchOfPods(t *testing.T) {
	w := newWorld(t, 1, 1)
	w.service.Collection("/api/v1/pods")
	rows := w.Run("doctor", service1, "-o=json").Rows("doctor", "area", "source", "state")
	for _, want := range []string{"pods pods in service1 ok", "volumes pods with claims in service1 ok", "nodes pods in service1 ok"} {
		if !slices.Contains(rows, want) {
			t.Errorf("%q is not among %q", want, rows)
		}
	}
	lists := slices.DeleteFunc(w.service.Requests(), func(r standin.Request) bool {
		return !strings.Contains(r.URI, "status.phase") || strings.Contains(r.URI, "watch=true")
	})
	if len(lists) != 1 {
		t.Errorf("the unfinished pods were listed %d times", len(lists))
	}
}
