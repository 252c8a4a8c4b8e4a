//go:build bench

package bench

import (
	"context"
	"fmt"
	"net/http"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/cmd/internal/harness"
	"github.com/kcp-metrics/kubectl-kcp-metrics/cmd/internal/standin"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source/clock"
)

// BenchmarkLoadRate holds 2,000 writes a second over 1,000 workspaces of a stand-in.
func BenchmarkLoadRate(b *testing.B) {
	lab := standin.NewLab(b, 1, 1)
	tenants := standin.NewTenants(lab)
	tenants.SetAgent(standin.Agent{Delay: 50 * time.Millisecond})
	for i := range 1000 {
		tenants.Bind(lab.Shards[0], clusterOf(i), fmt.Sprint("root:test:team-", i))
	}
	manifest := harness.WriteFile(b, "widget.yaml", "{apiVersion: example.com/v1, kind: Widget, spec: {size: 1}}")
	plugin := harness.Built(b).With("KUBECONFIG=" + lab.Kubeconfig)
	process := plugin.Start(nil, append([]string{"bench", "sync", "-f", manifest, "--workspace=root:test", "--rate=2000", "--for=30s", "--yes", "--keep", "-o=json"}, watching...)...)
	peak := 0.0
	for process.Out.String() == "" && len(tenants.Writes()) < 10_000+60_000 {
		time.Sleep(time.Second)
		_, _, peak = usage(b, process.Process)
	}
	step := process.Wait().Exits(0).Table("steps").Get("rows.0")

	// The server's own count is the truth.
	var patches []time.Time
	for _, r := range lab.Shards[0].Requests() {
		if r.Method == http.MethodPatch {
			patches = append(patches, r.At)
		}
	}
	report(b, map[string]float64{
		"received/s": float64(len(patches)-1) / patches[len(patches)-1].Sub(patches[0]).Seconds(), "MB": peak,
		"request-p99-ms": 1000 * step.Get("request_p99_seconds").Num, "timed": step.Get("down_count").Num, "untimed": step.Get("untimed").Num,
	})
}

const (
	buckets = "/apis/store.example.com/v1/namespaces/default/buckets"
	bucket  = "apiVersion: store.example.com/v1\nkind: Bucket\nmetadata: {name: 'burner-{{.Iteration}}'}\nspec: {size: 1}\n"

	burnerJobs = `jobs:
- {name: make, jobIterations: 10, qps: 200, burst: 200, namespace: burner, namespacedIterations: false, waitWhenFinished: false, preLoadImages: false,
   objects: [{objectTemplate: %q, replicas: 1}]}
- {name: change, jobType: patch, jobIterations: 400, qps: 200, burst: 1, waitWhenFinished: false,
   objects: [{kind: Bucket, apiVersion: store.example.com/v1, labelSelector: {kube-burner.io/job: make}, patchType: application/merge-patch+json, objectTemplate: %q}]}
`
)

// BenchmarkLoadAgainstKubeBurner has each tool make ten objects in a real kcp, and patch them 4,000 times at 200 a second.
func BenchmarkLoadAgainstKubeBurner(b *testing.B) {
	const writes = 4010
	burner, kcp := harness.Program(b, "kube-burner"), harness.KCP(b)
	provider, tenant := kcp.In("root:provider"), kcp.In("root:tenant")
	provider.Create("/apis/apis.kcp.io/v1alpha1/apiresourceschemas", `{apiVersion: apis.kcp.io/v1alpha1, kind: APIResourceSchema, metadata: {name: v1.buckets.store.example.com},
  spec: {group: store.example.com, scope: Namespaced, names: {plural: buckets, singular: bucket, kind: Bucket, listKind: BucketList},
  versions: [{name: v1, served: true, storage: true, subresources: {status: {}}, schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}]}}`)
	provider.Create("/apis/apis.kcp.io/v1alpha1/apiexports",
		`{apiVersion: apis.kcp.io/v1alpha1, kind: APIExport, metadata: {name: store}, spec: {latestResourceSchemas: [v1.buckets.store.example.com]}}`)
	tenant.Create("/apis/apis.kcp.io/v1alpha1/apibindings",
		`{apiVersion: apis.kcp.io/v1alpha1, kind: APIBinding, metadata: {name: store}, spec: {reference: {export: {name: store, path: "root:provider"}}}}`)
	tenant.Get(buckets)
	harness.Await(b, func() string { return provider.Get("/apis/apis.kcp.io/v1alpha1/apiexportendpointslices/store").Raw }, "/services/apiexport/")
	kubeconfig := filepath.Join(b.TempDir(), "kubeconfig")
	tenant.AddContext(kubeconfig, "tenant")

	ctx, stop := context.WithCancel(b.Context())
	var answers sync.WaitGroup
	answers.Go(func() { answerBuckets(ctx, tenant) })
	manifest := harness.WriteFile(b, "bucket.yaml", bucket)
	ours := harness.Built(b).With("KUBECONFIG="+kubeconfig).Start(nil, "bench", "sync", "-f", manifest, "--workspace=root:tenant", "--export=root:provider:store",
		"--field=spec.size", "--rate=200", "--for=20s", "--yes", "-o=json")
	ours.Wait().Exits(0).Shows("steps", "writes pending", "4000 0")
	stop()
	answers.Wait()

	burner.Dir = b.TempDir()
	jobs := fmt.Sprintf(burnerJobs, manifest, harness.WriteFile(b, "patch.json", `{"spec":{"size":{{.Iteration}}}}`))
	peer := burner.With("KUBECONFIG="+kubeconfig).Start(nil, "init", "-c", harness.WriteFile(b, "jobs.yaml", jobs), "--skip-log-file")
	peer.Wait().Exits(0)
	if generations := tenant.Get("/apis/store.example.com/v1/namespaces/burner/buckets").Get("items.#.metadata.generation").Array(); len(generations) != 10 || generations[0].Int() < 390 {
		b.Fatalf("kube-burner's objects have the generations %v", generations)
	}
	cpu := func(p *harness.Process) float64 {
		return (p.ProcessState.UserTime() + p.ProcessState.SystemTime()).Seconds() * 1000 / writes
	}
	report(b, map[string]float64{"cpu-ms/write": cpu(ours), "peer-cpu-ms/write": cpu(peer), "times-as-cheap": cpu(peer) / cpu(ours)})
}

// answerBuckets plays a provider that looks at its objects twice a second.
func answerBuckets(ctx context.Context, tenant harness.API) {
	for clock.Sleep(ctx, 500*time.Millisecond) {
		for _, object := range tenant.Get(buckets).Get("items").Array() {
			if generation := object.Get("metadata.generation").Int(); generation != object.Get("status.observedGeneration").Int() {
				_, _ = tenant.Try(http.MethodPatch, buckets+"/"+object.Get("metadata.name").Str+"/status", fmt.Sprintf(`{"status":{"observedGeneration":%d}}`, generation)) // it may have gone
			}
		}
	}
}
