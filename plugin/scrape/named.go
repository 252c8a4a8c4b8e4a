package scrape

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kcp"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source"
)

// backendsEvery is how often a named pod or Service is looked up again.
const backendsEvery = 10 * time.Second

// Named scrapes a target that the user named. Pods and Services are looked for in each of the clusters. k may be nil.
func (s *Scraper) Named(spec Spec, k *kcp.KCP, clusters []*kube.Cluster) func(context.Context) {
	if spec.URL != "" {
		return s.Start(Target{
			Target: event.Target{Area: event.AreaMetrics, Name: spec.Name, Group: spec.Name},
			Routes: func(ctx context.Context) ([]kube.Endpoint, error) { return s.urlRoutes(ctx, k, spec.URL) },
		})
	}
	search := s.Announce(event.Health{Area: event.AreaMetrics, Name: spec.Kind + "/" + spec.Namespace + "/" + spec.Object, Helper: true})
	return func(ctx context.Context) {
		pool := Pool{Scraper: s}
		defer pool.Wait()
		search.Poll(ctx, backendsEvery, func() error {
			targets, err := spec.find(ctx, k, clusters)
			if err == nil || source.Is(err, event.Absent) {
				pool.Set(ctx, targets)
			}
			return source.Expected(err) // the user named it
		})
	}
}

func (s *Scraper) urlRoutes(ctx context.Context, k *kcp.KCP, address string) ([]kube.Endpoint, error) {
	if k == nil || !strings.HasPrefix(address, "https:") {
		return []kube.Endpoint{kube.Anonymous(address, s.Timeout)}, nil
	}
	route, err := k.Reach(ctx, address)
	if errors.Is(err, kcp.ErrUntrusted) {
		return []kube.Endpoint{kube.Anonymous(address, s.Timeout)}, nil
	}
	if err != nil {
		return nil, err
	}
	return []kube.Endpoint{route.GrantedIn(kcp.RootWorkspace)}, nil
}

func (spec Spec) find(ctx context.Context, k *kcp.KCP, clusters []*kube.Cluster) ([]Target, error) {
	failure := source.Absent("it is in none of the clusters given; name its cluster with --service-context or --host-context")
	for _, in := range clusters {
		ports, err := spec.ports(ctx, in)
		if err != nil {
			if !source.Is(err, event.Absent) || source.Explain(err).Code == 0 {
				failure = err
			}
			continue
		}
		targets := make([]Target, len(ports))
		for i, p := range ports {
			targets[i].Target = event.Target{Area: event.AreaMetrics, Name: spec.Name, Group: spec.Name, Service: in.Name()}
			targets[i].Pod = p
			if spec.Kind == "svc" {
				targets[i].Name += "/" + p.Name
			}
			targets[i].Routes = func(ctx context.Context) ([]kube.Endpoint, error) {
				routes := append([]kube.Endpoint{in.Forward(p)}, k.ForwardTLS(ctx, in, p, "")...)
				return metricsOf(append(routes, in.Proxy(p))...), nil
			}
		}
		return targets, nil
	}
	return nil, failure
}

func (spec Spec) ports(ctx context.Context, in *kube.Cluster) ([]kube.PodPort, error) {
	if spec.Kind == "svc" {
		return in.Backends(ctx, spec.Namespace, spec.Object, spec.Port)
	}
	pod, err := kube.Get[kube.Pod](ctx, in.Server, kube.CorePath(spec.Namespace, "pods/"+spec.Object))
	if err == nil && pod.Port(spec.Port) == 0 {
		err = source.Absent("the pod has no port named %s; give its number", spec.Port)
	}
	return []kube.PodPort{pod.At(pod.Port(spec.Port))}, err
}
