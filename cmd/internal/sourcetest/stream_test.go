package sourcetest

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"k8s.io/cli-runtime/pkg/genericclioptions"

	"github.com/kcp-metrics/kubectl-kcp-metrics/cmd/internal/harness"
	"github.com/kcp-metrics/kubectl-kcp-metrics/cmd/internal/standin"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source/clock"
)

type recorder struct{ log harness.Output }

func (r *recorder) Item([]byte) error      { fmt.Fprint(&r.log, "item "); return nil }
func (r *recorder) Listed(time.Duration)   { fmt.Fprint(&r.log, "listed ") }
func (r *recorder) Event(kube.Arrival)     { fmt.Fprint(&r.log, "event ") }
func (r *recorder) Lost(time.Time)         { fmt.Fprint(&r.log, "lost ") }
func (r *recorder) CaughtUp(time.Duration) { fmt.Fprint(&r.log, "caught up ") }

func (r *recorder) report(err error) { fmt.Fprint(&r.log, cmp.Or(err, errors.New("ok")), " ") }

func follow(t *testing.T, server *standin.Server) *recorder {
	t.Helper()
	flags := genericclioptions.NewConfigFlags(false)
	flags.KubeConfig, flags.APIServer, flags.Insecure = new(harness.WriteFile(t, "kubeconfig", "")), &server.URL, new(true)
	c, err := kube.Current(flags, kube.NewCluster)
	if err != nil {
		t.Fatal(err)
	}
	r := &recorder{}
	stream := &kube.Stream{Collection: kube.Collection{Endpoint: c.Server, Path: "/things"}, Clock: clock.New(t.Context()), Handler: r, Report: r.report, Silence: 100 * time.Millisecond}
	go stream.Run(t.Context())
	return r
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
	harness.Await(t, r.log.String, "listed ok lost the watch on", "went silent event caught up ok")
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
