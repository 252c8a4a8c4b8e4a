package login

import (
	"errors"
	"fmt"
	"net/http"
	"time"

	"k8s.io/client-go/rest"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
)

// Run runs a context's exec plugin, which may prompt, and sends nothing.
func Run(c *kube.Cluster) error { return authenticate(c, nowhere{}) }

// authenticate passes a request through the context's exec plugin to a transport that stands in for the server.
func authenticate(c *kube.Cluster, server http.RoundTripper) error {
	if c.Config().ExecProvider == nil {
		return nil
	}
	transport, err := rest.HTTPWrappersForConfig(c.Config(), server)
	if err != nil {
		return err
	}
	_, err = (&http.Client{Transport: transport, Timeout: time.Hour}).Head(c.Server.URL) //nolint:bodyclose,noctx // nothing is sent
	if err != nil && !errors.Is(err, errNowhere) {
		return fmt.Errorf("cannot log in to context %q: %w; check its exec plugin with `kubectl version`", c.Name(), errors.Unwrap(err))
	}
	return nil
}

var errNowhere = errors.New("not sent")

type nowhere struct{}

func (nowhere) RoundTrip(*http.Request) (*http.Response, error) { return nil, errNowhere }
