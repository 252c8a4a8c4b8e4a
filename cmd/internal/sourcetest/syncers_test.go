package sourcetest

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"

	"k8s.io/cli-runtime/pkg/genericclioptions"

	"github.com/kcp-metrics/kubectl-kcp-metrics/cmd/internal/harness"
	"github.com/kcp-metrics/kubectl-kcp-metrics/cmd/internal/standin"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kcp"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/latency"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source/clock"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/syncer"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/syncer/syncagent"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/watch"
)

// idleSyncer serves no export.
type idleSyncer struct{ syncer.Objects }

func (idleSyncer) PublicationKind() string { return "IdlePublication" }

func (idleSyncer) AgentOf(kube.Meta) string { return "" }

// watchWith watches the lab's export, and returns a function that lists each source with its state.
func watchWith(t *testing.T, syncers ...syncer.Syncer) func() string {
	t.Helper()
	lab := standin.NewLab(t, 1, 1)
	flags := genericclioptions.NewConfigFlags(false)
	flags.KubeConfig = &lab.Kubeconfig
	current, err := kube.Current(flags, kube.NewCluster)
	if err != nil {
		t.Fatal(err)
	}
	service, err := kube.Named(flags, "service1", kube.NewCluster)
	if err != nil {
		t.Fatal(err)
	}
	m := monitor.New(latency.Options{}, nil)
	env, k := source.Env{Clock: clock.New(t.Context()), Sink: m.Emit, IDs: &source.IDs{}}, kcp.New(current)
	watcher := &watch.Watcher{
		Env: env, KCP: k, Services: []*kube.Cluster{service}, Paths: kcp.NewPaths(env, k), Syncers: syncers,
		FollowExports: func(changed func(context.Context, []kcp.Export)) func(context.Context) {
			search := watch.NewSearch(env, k, []kcp.Ref{{Workspace: "root:provider", Name: "example.com"}}, syncers)
			search.Changed = changed
			return search.Start()
		},
	}
	run := watcher.Start()
	var running sync.WaitGroup
	running.Go(func() { run(t.Context()) })
	t.Cleanup(running.Wait)
	return func() (text string) {
		m.Read(func(s *monitor.Snapshot) {
			for _, each := range s.Sources() {
				text += fmt.Sprintln(each.Name, each.State)
			}
		})
		return text
	}
}

func TestAFurtherSyncerIsReadOnlyIfAnExportIsItsOwn(t *testing.T) {
	const watchingCopies = "widgets.example.com in service1 ok"
	agent := syncagent.Describe()
	idle := syncer.Syncer{Name: "idle", Objects: idleSyncer{agent.Objects}}

	sources := watchWith(t, agent, idle)
	harness.Await(t, sources, watchingCopies)
	if strings.Contains(sources(), "IdlePublications") {
		t.Errorf("a syncer without an export is read:\n%s", sources())
	}
	harness.Await(t, watchWith(t, idle, agent), watchingCopies)
}
