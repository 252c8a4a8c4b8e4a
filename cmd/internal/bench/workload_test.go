//go:build bench

package bench

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/kcp-metrics/kubectl-kcp-metrics/cmd/internal/harness"
	"github.com/kcp-metrics/kubectl-kcp-metrics/cmd/internal/standin"
)

func BenchmarkPods(b *testing.B) {
	kubectl := harness.Program(b, "kubectl")
	api, kubeconfig := harness.Kubernetes(b)
	var creates errgroup.Group
	creates.SetLimit(16)
	for i := range 10_000 {
		creates.Go(func() error {
			_, err := api.Try(http.MethodPost, "/api/v1/namespaces/default/pods", fmt.Sprintf(`{metadata: {name: pod-%d, labels: {app: shop}}, spec: {nodeName: node-%d, containers: [
  {name: app, image: "example.com/app:v1", env: [{name: MODE, value: live}], ports: [{containerPort: 80}], resources: {requests: {cpu: 100m, memory: 64Mi}, limits: {memory: 128Mi}}},
  {name: proxy, image: "example.com/proxy:v1", resources: {requests: {cpu: 10m}}}]}}`, i, i%100))
			return err
		})
	}
	if err := creates.Wait(); err != nil {
		b.Fatal(err)
	}
	against(b, 5, command(harness.Built(b), "dump", "pods", "--kubeconfig", kubeconfig), command(kubectl, "get", "pods", "-A", "-o=json", "--kubeconfig", kubeconfig))
}

func BenchmarkVolumes(b *testing.B) {
	lab := standin.NewLab(b, 1, 1)
	for i := range 500 {
		lab.Services[0].Put("/api/v1/pods", fmt.Sprintf(`{"metadata":{"namespace":"n","name":"p%d"},"spec":{"nodeName":"n%[1]d","volumes":[{"persistentVolumeClaim":{"claimName":"c%[1]d"}}]}}`, i))
		lab.Services[0].Dynamic(fmt.Sprintf("/api/v1/nodes/n%d/proxy/metrics", i), func() string {
			time.Sleep(100 * time.Millisecond)
			return fmt.Sprintf("kubelet_volume_stats_capacity_bytes{namespace=\"n\",persistentvolumeclaim=\"c%d\"} 100\n", i)
		})
	}
	plugin := harness.Built(b).With("KUBECONFIG=" + lab.Kubeconfig)
	if rows := plugin.Run("dump", "volumes", "--service-context=service1", "-o=json").Rows("volumes"); len(rows) != 500 {
		b.Fatalf("%d rows", len(rows))
	}
	report(b, map[string]float64{"s": measure(b, 3, command(plugin, "dump", "volumes", "--service-context=service1"))[0].seconds})
}
