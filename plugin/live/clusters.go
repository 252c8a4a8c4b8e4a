package live

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kcp"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube/login"
)

// Open reads the kubeconfig. It sends nothing.
func Open(config Config) (*Session, error) {
	s := &Session{Config: config, started: map[event.Area]bool{}}
	var err error
	s.timeout, err = clientcmd.ParseTimeout(*config.Flags.Timeout)
	if err != nil {
		return nil, fmt.Errorf("--request-timeout: %w", err)
	}
	current, err := kube.Current(config.Flags, s.connect)
	if err != nil && (!errors.Is(err, kube.ErrNoKubeconfig) || len(config.Targets)+len(config.ServiceContexts) == 0) {
		return nil, err
	}
	for _, name := range config.ServiceContexts {
		service, err := s.cluster(name)
		if err != nil {
			return nil, err
		}
		for _, other := range s.services {
			if other != service && other.Server.URL == service.Server.URL {
				return nil, fmt.Errorf("contexts %q and %q are the same cluster, which would count twice; give --service-context one of them", other.Name(), name)
			}
		}
		if !slices.Contains(s.services, service) {
			s.services = append(s.services, service)
		}
	}
	if current == nil {
		return s, nil
	}
	return s, s.openKCP(current)
}

// connect is a kube.Connect.
func (s *Session) connect(name string, config *rest.Config, namespace string) (*kube.Cluster, error) {
	c, err := s.Logins.Connect(name, config, namespace)
	if err == nil {
		kcp.MarkWorkspace(c)
	}
	return c, err
}

func (s *Session) openKCP(current *kube.Cluster) (err error) {
	s.kcp = kcp.New(current)
	s.kcp.TrustedHosts = s.TrustedHosts
	if s.HostContext != "" {
		s.kcp.HostCluster, err = s.cluster(s.HostContext)
		if err != nil {
			return err
		}
	}
	for shard, name := range s.ShardContexts {
		s.kcp.ShardContexts[shard], err = kube.Named(s.Flags, name, s.connect)
		if err != nil {
			return err
		}
	}
	return nil
}

// ResolveWorkspace finds out which kcp workspace the current context points at, if any. It comes after Login and before Start.
func (s *Session) ResolveWorkspace(ctx context.Context) {
	if s.kcp == nil {
		return
	}
	s.kcp.ResolveWorkspace(ctx)
	if s.kcp.Path == "" {
		s.clusters = append(s.clusters, s.kcp.Cluster) // it may be plain Kubernetes
	}
	for i, ref := range s.Exports {
		s.Exports[i].Workspace = cmp.Or(ref.Workspace, s.kcp.CurrentWorkspace())
	}
}

// KCP returns the kcp of the current context, or nil if there is none.
func (s *Session) KCP() *kcp.KCP { return s.kcp }

// Services returns the service clusters.
func (s *Session) Services() []*kube.Cluster { return s.services }

func (s *Session) cluster(name string) (*kube.Cluster, error) {
	if i := slices.IndexFunc(s.clusters, func(c *kube.Cluster) bool { return c.Name() == name }); i >= 0 {
		return s.clusters[i], nil
	}
	c, err := kube.Named(s.Flags, name, s.connect)
	if err == nil {
		s.clusters = append(s.clusters, c)
	}
	return c, err
}

// Login runs each context's exec plugin in turn, so that their prompts come before anything else.
func (s *Session) Login() error {
	defer s.Logins.FlushOutput()
	all := slices.Clone(s.clusters)
	if s.kcp != nil {
		all = slices.AppendSeq(append(all, s.kcp.Cluster), maps.Values(s.kcp.ShardContexts))
	}
	for _, c := range all {
		if err := login.Run(c); err != nil {
			return err
		}
	}
	return nil
}
