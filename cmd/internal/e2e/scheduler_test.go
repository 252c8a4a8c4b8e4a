//go:build e2e

package e2e

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/kcp-metrics/kubectl-kcp-metrics/cmd/internal/harness"
)

func randomPod(random *rand.Rand, name string) string {
	resources := func(scale int, extended bool) string {
		var requests, limits []string
		for i, resource := range []string{"cpu", "memory"} {
			amount, unit := scale*(1+random.IntN(500)), []string{"m", "Mi"}[i]
			if random.IntN(4) > 0 {
				requests = append(requests, fmt.Sprintf("%s: %d%s", resource, amount, unit))
			}
			if random.IntN(2) > 0 {
				limits = append(limits, fmt.Sprintf("%s: %d%s", resource, 2*amount, unit))
			}
		}
		if extended && random.IntN(5) == 0 {
			limits = append(limits, fmt.Sprint("example.com/gpu: ", 1+random.IntN(3)), "ephemeral-storage: 1G")
		}
		return fmt.Sprintf("resources: {requests: {%s}, limits: {%s}}", strings.Join(requests, ", "), strings.Join(limits, ", "))
	}
	containers := func(prefix string, count int, policies ...string) string {
		list := make([]string, count)
		for i := range list {
			list[i] = fmt.Sprintf("{name: %s%d, image: none, %s%s}", prefix, i, policies[random.IntN(len(policies))], resources(1, true))
		}
		return strings.Join(list, ", ")
	}
	spec := fmt.Sprintf("containers: [%s], initContainers: [%s]", containers("c", 1+random.IntN(3), ""), containers("i", random.IntN(4), "", "restartPolicy: Always, "))
	for _, more := range []string{", nodeName: node", ", overhead: {cpu: 30m, memory: 20Mi}", ", " + resources(8000, false)} {
		if random.IntN(3) == 0 {
			spec += more
		}
	}
	return fmt.Sprintf("{metadata: {name: %s}, spec: {%s}}", name, spec)
}

func TestPodsEqualTheSchedulers(t *testing.T) {
	scheduler := harness.Program(t, "kube-scheduler")
	api, kubeconfig := harness.Kubernetes(t)
	for _, pod := range gjson.Get(harness.ReadFile(t, fixtures+"pods.json"), "items").Array() {
		name := pod.Get("metadata.name").Str
		api.Create(defaultPods, fmt.Sprintf(`{"metadata":{"name":%q},"spec":%s}`, name, pod.Get("spec").Raw))
		api.Do(http.MethodPatch, defaultPods+"/"+name+"/status", fmt.Sprintf(`{"status":{"phase":%s}}`, pod.Get("status.phase").Raw))
	}
	random := rand.New(rand.NewPCG(1748, 0))
	for i := range 200 {
		name := fmt.Sprint("random-", i)
		if api.Create(defaultPods, randomPod(random, name)); i%20 == 0 {
			api.Do(http.MethodPatch, defaultPods+"/"+name+"/status", `{"status":{"phase":"Failed"}}`)
		}
	}
	port := harness.FreePort(t)
	scheduler.Serve("--kubeconfig", kubeconfig, "--bind-address=127.0.0.1", "--secure-port", port, "--leader-elect=false", "--authorization-always-allow-paths=/metrics/resources")

	// Both sides become "POD NODE FAMILY RESOURCE" and a number. The scheduler's text is read here, without the plugin.
	got := map[string]float64{}
	for _, row := range harness.Built(t).Run("dump", "pods", "--by=pod", "-o=json", "--kubeconfig", kubeconfig).Exits(0).Table("pods").Get("rows").Array() {
		for _, family := range []string{"request", "limit"} {
			key := fmt.Sprint(row.Get("pod").Str, " ", row.Get("node").Str, " ", family, " ")
			got[key+"cpu"], got[key+"memory"] = row.Get("cpu_"+family+"_cores").Num, row.Get("memory_"+family+"_bytes").Num
			for other := range strings.SplitSeq(row.Get("other_"+family+"s").Str, ",") {
				resource, amount, _ := strings.Cut(other, "=")
				got[key+resource] = gjson.Parse(amount).Num
			}
		}
	}
	maps.DeleteFunc(got, func(_ string, amount float64) bool { return amount == 0 })
	series := regexp.MustCompile(`kube_pod_resource_(\w+)\{.*node="(.*?)",pod="(.*?)".*resource="(.*?)".*\} (\S+)`)
	harness.Eventually(t, func() error {
		want := map[string]float64{}
		for _, m := range series.FindAllStringSubmatch(harness.API{TB: t, URL: "https://127.0.0.1:" + port}.Do(http.MethodGet, "/metrics/resources", ""), -1) {
			key := m[3] + " " + m[2] + " " + m[1] + " " + m[4]
			if want[key] = gjson.Parse(m[5]).Num; math.Abs(got[key]/want[key]-1) > 1e-9 {
				return fmt.Errorf("%s is %v, and %v for the scheduler", key, got[key], want[key])
			}
		}
		if len(got) != len(want) || len(got) < 600 {
			return fmt.Errorf("%d figures, and %d from the scheduler", len(got), len(want))
		}
		return nil
	})
}
