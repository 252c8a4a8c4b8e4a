// Package kube reaches clusters as kubectl would, and decides where credentials may go.
package kube

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"k8s.io/cli-runtime/pkg/genericclioptions"
	_ "k8s.io/client-go/plugin/pkg/client/auth" // the auth providers that kubectl has
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// InCluster stands for the pod's own service account, unless a context has that name.
const InCluster = "in-cluster"

// ErrNoKubeconfig says that nothing names a server.
var ErrNoKubeconfig = errors.New("no kubeconfig names a server: set KUBECONFIG or pass --kubeconfig and --context, or try --demo")

// Cluster is a context of the kubeconfig. Its endpoint is the server without kcp's /clusters/PATH, but with any proxy's prefix.
type Cluster struct {
	Endpoint
	// Path is the kcp workspace that the context points at, if any.
	Path string
	// Namespace is the one that -n gave. Empty means all.
	Namespace string

	config *rest.Config
	// transportFor makes further transports with the context's credentials.
	transportFor func(*rest.Config) (http.RoundTripper, error)
}

// Current returns the cluster that kubectl's flags select.
func Current(flags *genericclioptions.ConfigFlags, logins *Logins) (*Cluster, error) {
	raw, err := flags.ToRawKubeConfigLoader().RawConfig()
	if err != nil {
		return nil, fmt.Errorf("cannot read the kubeconfig: %w; check --kubeconfig and KUBECONFIG", err)
	}
	name := cmp.Or(*flags.Context, raw.CurrentContext)
	if name != "" && raw.Contexts[name] == nil {
		return nil, unknownContext(name, slices.Sorted(maps.Keys(raw.Contexts)))
	}
	config, err := flags.ToRESTConfig()
	// With nothing to go on, client-go falls back to a server on localhost that nobody asked for.
	fellBack := err == nil && name+*flags.APIServer+*flags.ClusterName == "" && config.Host == clientcmd.ClusterDefaults.Server
	if fellBack || clientcmd.IsEmptyConfig(err) {
		return nil, ErrNoKubeconfig
	}
	if err != nil {
		return nil, fmt.Errorf("cannot use context %q: %w; mend it with `kubectl config`", name, err)
	}
	return logins.cluster(cmp.Or(name, "default"), config, *flags.Namespace)
}

// Named returns another context of the same kubeconfig. Flags such as --server, --token and --as are for kcp alone.
func Named(flags *genericclioptions.ConfigFlags, name string, logins *Logins) (*Cluster, error) {
	loader := flags.ToRawKubeConfigLoader()
	raw, err := loader.RawConfig()
	if err != nil {
		return nil, fmt.Errorf("cannot read the kubeconfig: %w; check --kubeconfig and KUBECONFIG", err)
	}
	var config *rest.Config
	switch {
	case raw.Contexts[name] != nil:
		overrides := &clientcmd.ConfigOverrides{Timeout: *flags.Timeout}
		config, err = clientcmd.NewNonInteractiveClientConfig(raw, name, overrides, loader.ConfigAccess()).ClientConfig()
	case name == InCluster:
		config, err = rest.InClusterConfig()
	default:
		return nil, unknownContext(name, slices.Sorted(maps.Keys(raw.Contexts)))
	}
	if err != nil {
		return nil, fmt.Errorf("cannot use context %q: %w; mend it with `kubectl config`", name, err)
	}
	return logins.cluster(name, config, *flags.Namespace)
}

func unknownContext(name string, known []string) error {
	if len(known) == 0 {
		return ErrNoKubeconfig
	}
	return fmt.Errorf("the kubeconfig has no context %q: use one of %s", name, strings.Join(known, ", "))
}

func newCluster(name string, config *rest.Config, namespace string) (*Cluster, error) {
	config = rest.CopyConfig(config)
	config.UserAgent = userAgent
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, fmt.Errorf("context %q has no usable server: %w; mend it with `kubectl config set-cluster`", name, err)
	}
	transport, err := rest.TransportFor(config)
	if err != nil {
		return nil, unusableCredentials(name, err)
	}
	base, path := cutWorkspace(strings.TrimSuffix(server.String(), "/"))
	return &Cluster{
		Endpoint: Endpoint{URL: base, transport: transport, context: name, timeout: config.Timeout},
		Path:     path, Namespace: namespace, config: config, transportFor: rest.TransportFor,
	}, nil
}

func unusableCredentials(name string, err error) error {
	return fmt.Errorf("cannot use the credentials of context %q: %w; mend them with `kubectl config`", name, err)
}

// Server returns the context's server as it is written: in kcp, its workspace.
func (c *Cluster) Server() Endpoint {
	if c.Path == "" {
		return c.Endpoint
	}
	return c.Workspace(c.Path)
}

// Workspace returns the endpoint of a kcp workspace, by its path or cluster id.
func (c *Cluster) Workspace(path string) Endpoint {
	return c.Sub("/clusters/" + path).GrantedIn(path)
}

// Name returns the context's name.
func (c *Cluster) Name() string { return c.context }

// Login runs the context's exec plugin, which may prompt, and sends nothing.
func (c *Cluster) Login() error { return c.authenticate(nowhere{}) }

// authenticate passes a request through the context's exec plugin to a transport that stands in for the server.
func (c *Cluster) authenticate(server http.RoundTripper) error {
	if c.config.ExecProvider == nil {
		return nil
	}
	transport, err := rest.HTTPWrappersForConfig(c.config, server)
	if err != nil {
		return err
	}
	if _, err := (&http.Client{Transport: transport, Timeout: time.Hour}).Head(c.URL); err != nil && !errors.Is(err, errNowhere) { //nolint:bodyclose,noctx // nothing is sent
		return fmt.Errorf("cannot log in to context %q: %w; check its exec plugin with `kubectl version`", c.context, errors.Unwrap(err))
	}
	return nil
}

var errNowhere = errors.New("not sent")

type nowhere struct{}

func (nowhere) RoundTrip(*http.Request) (*http.Response, error) { return nil, errNowhere }
