package agent

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"k8s.io/client-go/rest"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/latency"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source/clock"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/syncer"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/syncer/syncagent"
)

func TestOneLookAtACrashedAgentInAClusterWhoseClockIsAhead(t *testing.T) {
	const ahead = time.Hour
	began := time.Now()
	ago := func(d time.Duration) string { return began.Add(ahead - d).UTC().Format("2006-01-02T15:04:05.000000Z") }
	pod := func(agent string) string {
		return fmt.Sprintf(`{"metadata":{"name":"%s-1","namespace":"kcp"},"spec":{"containers":[{"name":"proxy"},{"name":"main","args":["--kcp-kubeconfig=k","--agent-name","%[1]s","--enable-leader-election"]}]},
			"status":{"phase":"Running","containerStatuses":[{"name":"main","restartCount":3,"state":{"waiting":{"reason":"CrashLoopBackOff"}},
			"lastState":{"terminated":{"reason":"OOMKilled","exitCode":137,"finishedAt":%q}}}]}}`, agent, ago(time.Minute))
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Date", time.Now().Add(ahead).UTC().Format(http.TimeFormat))
		switch query := r.URL.Query(); {
		case query.Has("watch") || query.Has("follow"):
			w.(http.Flusher).Flush()
			<-r.Context().Done()
		case r.URL.Path == "/api/v1/pods":
			fmt.Fprintf(w, `{"items":[%s,%s]}`, pod("ours"), pod("theirs"))
		case query.Get("fieldSelector") == "metadata.name=syncagent.ours":
			fmt.Fprintf(w, `{"items":[{"metadata":{"name":"syncagent.ours"},"spec":{"holderIdentity":"ours-1","leaseDurationSeconds":15,"renewTime":%q}}]}`, ago(time.Minute))
		case strings.HasSuffix(r.URL.Path, "/log") && query.Get("container") == "main":
			fmt.Fprintln(w, ago(2*time.Minute), failureLine(`Invalid value: "planted"`)) // as the kubelet does, for the previous container and the current
		}
	}))
	t.Cleanup(server.Close)
	service, err := kube.NewCluster("east", &rest.Config{Host: server.URL}, "")
	if err != nil {
		t.Fatal(err)
	}
	m := monitor.New(latency.Options{}, nil)
	s := &Source{Env: source.Env{Clock: clock.New(t.Context()), Sink: m.Emit}, Services: []*kube.Cluster{service}, Syncer: syncagent.Describe()}
	run := s.Start()
	s.SawAgent("ours")
	var running sync.WaitGroup
	running.Go(func() { run(t.Context()) })
	t.Cleanup(running.Wait)
	m.Await(t.Context(), func(s *monitor.Snapshot) bool { return !s.Starting() })

	m.Read(func(s *monitor.Snapshot) {
		if len(s.Agents.All) != 1 || len(s.Agents.All[0].Pods) != 1 || len(s.Agents.Errors) != 1 {
			t.Fatalf("got %+v", s.Agents)
		}
		pod, lease, failure := s.Agents.All[0].Pods[0], s.Agents.All[0].Lease, s.Agents.Errors[0]
		if got := fmt.Sprint(pod.Name, " ", pod.Problem, " ", pod.LastExit, " ", pod.ElectsLeader, " ", lease.State, " ", failure.Count, " ", failure.Text); got !=
			"ours-1 CrashLoopBackOff OOMKilled, exit code 137 true expired 1 Invalid value: (masked)" {
			t.Errorf("got %q", got)
		}
		for _, at := range []time.Time{pod.Since, lease.LastRenewed, failure.Last.Add(time.Minute)} {
			if age := began.Sub(at); age.Round(time.Minute) != time.Minute {
				t.Errorf("a time is %s ago, want a minute", age)
			}
		}
		if notes, _ := s.Notes(time.Time{}, []event.Area{event.AreaSync}, nil); len(notes) > 0 || s.Start.Before(began.Truncate(time.Second)) {
			t.Errorf("the run starts at %s, with the notes %q", s.Start, notes)
		}
	})
}

func TestPodProblems(t *testing.T) {
	const running = `"phase":"Running","containerStatuses":[{"name":"main","ready":true,"state":{"running":{}}}]`
	for status, want := range map[string]string{
		running: " false",
		running + `,"conditions":[{"type":"Ready","status":"False"},{"type":"ContainersReady","status":"False"}]`: " false",
		running + `,"conditions":[{"type":"Ready","status":"False"},{"type":"ContainersReady","status":"True"}]`:  "NotReady false",
		`"phase":"Failed","reason":"Evicted"`: "Evicted true",
		`"phase":"Pending","conditions":[{"type":"PodScheduled","status":"False","reason":"Unschedulable"}]`:         "Unschedulable false",
		`"phase":"Pending","containerStatuses":[{"name":"main","state":{"waiting":{"reason":"ContainerCreating"}}}]`: "ContainerCreating false",
		`"phase":"Pending","containerStatuses":[{"name":"main","state":{"waiting":{"reason":"ImagePullBackOff"}}}]`:  "ImagePullBackOff true",
	} {
		var p pod
		if err := json.Unmarshal([]byte(`{"status":{`+status+`}}`), &p); err != nil {
			t.Fatal(err)
		}
		if got := p.status(syncer.Replica{Container: "main"}, 0); fmt.Sprint(got.Problem, " ", got.Failed) != want {
			t.Errorf("%s: got %+v, want %q", status, got, want)
		}
	}
}
