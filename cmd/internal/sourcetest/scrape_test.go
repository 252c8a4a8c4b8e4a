package sourcetest

import (
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/cli-runtime/pkg/genericclioptions"

	"github.com/kcp-metrics/kubectl-kcp-metrics/cmd/internal/harness"
	"github.com/kcp-metrics/kubectl-kcp-metrics/cmd/internal/standin"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kcp"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/latency"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/scrape"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source/clock"
)

// scrapeKCP scrapes the lab's kcp, and returns a function that lists each target with its state and URL.
func scrapeKCP(t *testing.T, lab *standin.Lab) func() string {
	t.Helper()
	flags := genericclioptions.NewConfigFlags(false)
	flags.KubeConfig = &lab.Kubeconfig
	cluster, err := kube.Current(flags, kube.NewCluster)
	if err != nil {
		t.Fatal(err)
	}
	m := monitor.New(latency.Options{}, nil)
	scraper := &scrape.Scraper{Env: source.Env{Clock: clock.New(t.Context()), Sink: m.Emit}, Interval: 50 * time.Millisecond, ShardsEvery: 50 * time.Millisecond}
	run := scraper.KCP(kcp.New(cluster))
	var running sync.WaitGroup
	running.Go(func() { run(t.Context()) })
	t.Cleanup(running.Wait)
	return func() (text string) {
		m.Read(func(s *monitor.Snapshot) {
			for _, each := range s.Sources() {
				text += fmt.Sprintln(each.Name, each.State, each.URL)
			}
		})
		return text
	}
}

func TestAFrontProxyThatFailsAtFirstIsFoundLater(t *testing.T) {
	t.Parallel()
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
	harness.Await(t, scrapeKCP(t, lab), string(event.FrontProxy)+" ok")
}

func TestAShardIsFollowedToItsNewURL(t *testing.T) {
	t.Parallel()
	lab := standin.NewLab(t, 2, 0)
	targets := scrapeKCP(t, lab)
	harness.Await(t, targets, "kcp/shard1 ok "+lab.Shards[1].URL)

	moved := standin.NewServer(t)
	moved.Dynamic("/metrics", standin.ShardMetrics("shard1"))
	lab.Shards[0].Put(standin.Shards, fmt.Sprintf(`{"metadata":{"name":"shard1"},"spec":{"baseURL":%q}}`, moved.URL))
	harness.Await(t, targets, "kcp/shard1 ok "+moved.URL)
}
