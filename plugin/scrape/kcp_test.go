package scrape

import (
	"context"
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/cli-runtime/pkg/genericclioptions"

	"github.com/kcp-metrics/kubectl-kcp-metrics/cmd/internal/harness"
	"github.com/kcp-metrics/kubectl-kcp-metrics/cmd/internal/standin"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/latency"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source/clock"
)

// findIn returns a finder of the lab's kcp, and a function that lists each target with its state and URL.
func findIn(t *testing.T, lab *standin.Lab) (*kcpFinder, func() string) {
	t.Helper()
	flags := genericclioptions.NewConfigFlags(false)
	flags.KubeConfig = &lab.Kubeconfig
	cluster, err := kube.Current(flags, kube.NewLogins())
	if err != nil {
		t.Fatal(err)
	}
	m := monitor.New(latency.Options{}, nil)
	scraper := &Scraper{Env: kube.Env{Clock: clock.New(t.Context()), Sink: m.Emit}, Interval: 50 * time.Millisecond}
	f := &kcpFinder{kcp: &kube.KCP{Cluster: cluster}, pool: Pool{Scraper: scraper}}
	t.Cleanup(f.pool.Wait)
	return f, func() (text string) {
		m.Read(func(s *monitor.Snapshot) {
			for _, source := range s.Sources() {
				text += fmt.Sprintln(source.Name, source.State, source.URL)
			}
		})
		return text
	}
}

func mustList(ctx context.Context, t *testing.T, f *kcpFinder) {
	t.Helper()
	if err := f.listShards(ctx); err != nil {
		t.Fatal(err)
	}
}

func TestAFrontProxyThatFailsAtFirstIsFoundLater(t *testing.T) {
	lab := standin.NewLab(t, 2, 0)
	lab.Shards[0].Delete(standin.Shards, `{"metadata":{"name":"root"}}`)
	lab.Shards[0].Document("/metrics", "proxy_request_duration_seconds_count 1\n")
	var scrapes atomic.Int32
	lab.Shards[0].Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		fails := r.URL.Path == "/metrics" && scrapes.Add(1) <= 2
		if fails {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		return fails
	})
	f, sources := findIn(t, lab)
	mustList(t.Context(), t, f)
	harness.Await(t, sources, string(event.FrontProxy)+" ok")
}

func TestAShardIsFollowedToItsNewURL(t *testing.T) {
	lab := standin.NewLab(t, 2, 0)
	f, sources := findIn(t, lab)
	mustList(t.Context(), t, f)
	harness.Await(t, sources, "kcp/shard1 ok "+lab.Shards[1].URL)

	moved := standin.NewServer(t)
	moved.Dynamic("/metrics", standin.ShardMetrics("shard1"))
	lab.Shards[0].Put(standin.Shards, fmt.Sprintf(`{"metadata":{"name":"shard1"},"spec":{"baseURL":%q}}`, moved.URL))
	harness.Await(t, func() string {
		mustList(t.Context(), t, f) // a list is reused for a few seconds
		return sources()
	}, "kcp/shard1 ok "+moved.URL)
}
