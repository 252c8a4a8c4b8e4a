package sourcetest

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/cli-runtime/pkg/genericclioptions"

	"github.com/kcp-metrics/kubectl-kcp-metrics/cmd/internal/harness"
	"github.com/kcp-metrics/kubectl-kcp-metrics/cmd/internal/standin"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source/clock"
)

// recorder is a kube.Handler that writes down what it is told.
type recorder struct {
	log harness.Output
	// afterList, if set, runs between the list and the watch.
	afterList func()
}

func (r *recorder) Item([]byte) error      { fmt.Fprint(&r.log, "item "); return nil }
func (r *recorder) Lost(time.Time)         { fmt.Fprint(&r.log, "lost ") }
func (r *recorder) CaughtUp(time.Duration) { fmt.Fprint(&r.log, "caught up ") }

func (r *recorder) Listed(time.Duration) {
	fmt.Fprint(&r.log, "listed ")
	if r.afterList != nil {
		r.afterList()
	}
}

func (r *recorder) Event(a kube.Arrival) {
	if a.Doubt != "" {
		fmt.Fprintf(&r.log, "late(%s) ", a.Doubt)
		return
	}
	fmt.Fprint(&r.log, "event ")
}

func (r *recorder) report(err error) { fmt.Fprint(&r.log, cmp.Or(err, errors.New("ok")), " ") }

// start follows /things until the test ends.
func (r *recorder) start(t *testing.T, server *standin.Server, c *clock.Clock, silence time.Duration) {
	t.Helper()
	flags := genericclioptions.NewConfigFlags(false)
	flags.KubeConfig, flags.APIServer, flags.Insecure = new(harness.WriteFile(t, "kubeconfig", "")), &server.URL, new(true)
	cluster, err := kube.Current(flags, kube.NewCluster)
	if err != nil {
		t.Fatal(err)
	}
	stream := &kube.Stream{Collection: kube.Collection{Endpoint: cluster.Server, Path: "/things"}, Clock: c, Handler: r, Report: r.report, Silence: silence}
	go stream.Run(t.Context())
}

func follow(t *testing.T, server *standin.Server) *recorder {
	t.Helper()
	r := &recorder{}
	r.start(t, server, clock.New(t.Context()), 100*time.Millisecond)
	return r
}

// manualClock returns a clock that stands still, and the function that moves it.
func manualClock() (*clock.Clock, func(time.Duration)) {
	var elapsed atomic.Int64
	c := clock.From(func() (time.Time, time.Duration) {
		d := time.Duration(elapsed.Load())
		return start.Add(d), d
	})
	return c, func(d time.Duration) {
		elapsed.Add(int64(d))
		c.Now() // or several steps would pass for a suspend
	}
}

func TestAnEndedWatchIsAGapOnlyIfItCannotResume(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		fault standin.Fault
		want  string
	}{
		"closed":  {standin.Close, "listed ok lost caught up "},
		"reset":   {standin.Reset, "listed ok lost caught up "},
		"too old": {standin.Gone, "listed ok lost lost the watch ended with 410 Gone: too old resource version listed ok "},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := standin.NewServer(t)
			server.Collection("/things")
			c, advance := manualClock()
			r := &recorder{}
			r.start(t, server, c, time.Hour)
			harness.Await(t, r.log.String, "listed ok ")
			server.Break(test.fault)
			harness.Await(t, func() string {
				advance(50 * time.Millisecond)
				return r.log.String()
			}, test.want)
		})
	}
}

func TestOnlyEventsThatFollowAListAtOnceAreLate(t *testing.T) {
	t.Parallel()
	server := standin.NewServer(t)
	server.Collection("/things")
	c, advance := manualClock()
	r := &recorder{afterList: func() {
		advance(500 * time.Millisecond)
		server.Put("/things", `{"metadata":{"name":"during-the-list"}}`)
	}}
	r.start(t, server, c, time.Hour)
	late := "listed late(" + string(event.BeforeStart) + ") "
	harness.Await(t, r.log.String, late)
	advance(time.Second)
	harness.Await(t, r.log.String, late+"ok ")
	server.Put("/things", `{"metadata":{"name":"afterwards"}}`)
	harness.Await(t, r.log.String, late+"ok event ")
}

func TestASilentStreamIsToldFromAnIdleOne(t *testing.T) {
	t.Parallel()
	server := standin.NewServer(t)
	server.Collection("/things")
	r := follow(t, server)
	harness.Eventually(t, func() error {
		if checks := strings.Count(fmt.Sprint(server.Requests()), "timeoutSeconds"); checks < 2 {
			return errors.New("an idle watch is not checked")
		}
		return nil
	})
	if got := r.log.String(); got != "listed ok " {
		t.Fatalf("while idle: %s", got)
	}
	server.Break(standin.Mute)
	server.Put("/things", `{"metadata":{"name":"a"}}`)
	harness.Await(t, r.log.String, "listed ok lost the watch on", "went silent late("+string(event.InGap)+") caught up ok")
}

func TestObjectsPastTheLimitsAreRefused(t *testing.T) {
	t.Parallel()
	for cause, object := range map[string]string{
		"larger than the limit of 16 MiB": `"` + strings.Repeat("x", kube.LargestObject) + `"`,
		"exceeded max depth":              strings.Repeat("[", 10_001) + strings.Repeat("]", 10_001),
	} {
		server := standin.NewServer(t)
		server.Put("/things", `{"metadata":{"name":"a"},"spec":`+object+`}`)
		harness.Await(t, follow(t, server).log.String, cause)
	}
}
