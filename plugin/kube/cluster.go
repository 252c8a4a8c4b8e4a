// Package kube reads any Kubernetes API server as kubectl would reach it: requests, list and watch,
// port-forward, and the round trip to the server.
package kube

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"k8s.io/cli-runtime/pkg/genericclioptions"
	_ "k8s.io/client-go/plugin/pkg/client/auth" // the auth providers that kubectl has
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// InCluster stands for the pod's own service account, unless a context has that name.
const InCluster = "in-cluster"

// ErrNoKubeconfig says that nothing names a server.
var ErrNoKubeconfig = errors.New("no kubeconfig names a server: set KUBECONFIG or pass --kubeconfig and --context, or try --demo")

// Cluster is a context of the kubeconfig.
type Cluster struct {
	// Server is the context's server, as the kubeconfig gives it.
	Server Endpoint
	// Namespace is the one that -n gave. Empty means all.
	Namespace string

	config *rest.Config
	// transportFor makes further transports with the context's credentials.
	transportFor func(*rest.Config) (http.RoundTripper, error)
}

// Connect makes a Cluster of a context. It is NewCluster, or a function that builds on that.
type Connect func(name string, config *rest.Config, namespace string) (*Cluster, error)

// Current returns the cluster that kubectl's flags select.
func Current(flags *genericclioptions.ConfigFlags, connect Connect) (*Cluster, error) {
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
	return connect(cmp.Or(name, "default"), config, *flags.Namespace)
}

// Named returns another context of the same kubeconfig. Flags such as --server, --token and --as are for kcp alone.
func Named(flags *genericclioptions.ConfigFlags, name string, connect Connect) (*Cluster, error) {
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
	return connect(name, config, *flags.Namespace)
}

func unknownContext(name string, known []string) error {
	if len(known) == 0 {
		return ErrNoKubeconfig
	}
	return fmt.Errorf("the kubeconfig has no context %q: use one of %s", name, strings.Join(known, ", "))
}

// NewCluster returns the cluster of a context. It sends nothing.
func NewCluster(name string, config *rest.Config, namespace string) (*Cluster, error) {
	config = rest.CopyConfig(config)
	config.UserAgent = userAgent
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, fmt.Errorf("context %q has no usable server: %w; mend it with `kubectl config set-cluster`", name, err)
	}
	transport, err := rest.TransportFor(config)
	if err != nil {
		return nil, UnusableCredentials(name, err)
	}
	return &Cluster{
		Server:    Endpoint{URL: strings.TrimSuffix(server.String(), "/"), transport: transport, context: name, timeout: config.Timeout},
		Namespace: namespace, config: config, transportFor: rest.TransportFor,
	}, nil
}

// UnusableCredentials explains why no transport could be made for a context.
func UnusableCredentials(name string, err error) error {
	return fmt.Errorf("cannot use the credentials of context %q: %w; mend them with `kubectl config`", name, err)
}

// Name returns the context's name.
func (c *Cluster) Name() string { return c.Server.context }

// Config returns the context's configuration, which must not be changed.
func (c *Cluster) Config() *rest.Config { return c.config }

// TransportFor returns a transport for a changed copy of the context's configuration.
func (c *Cluster) TransportFor(config *rest.Config) (http.RoundTripper, error) {
	return c.transportFor(config)
}

// UseTransports has every transport with the context's credentials made by a function other than rest.TransportFor.
// It comes before the first request.
func (c *Cluster) UseTransports(transportFor func(*rest.Config) (http.RoundTripper, error)) error {
	transport, err := transportFor(c.config)
	if err != nil {
		return UnusableCredentials(c.Name(), err)
	}
	c.transportFor, c.Server.transport = transportFor, transport
	return nil
}
