package scrape

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
)

// backendsEvery is how often a named pod or Service is looked up again.
const backendsEvery = 10 * time.Second

// Spec is a value of --target.
type Spec struct {
	Name string
	// Either URL is set, or the others are.
	URL                           string
	Kind, Namespace, Object, Port string
}

var (
	named     = regexp.MustCompile(`^([^=:]+)=(.+)$`)
	inCluster = regexp.MustCompile(`^(pod|svc)/([a-z0-9-]+)/([a-z0-9.-]+):([a-z0-9-]+)$`)
)

// ParseSpec reads [NAME=]URL, [NAME=]pod/NS/NAME:PORT or [NAME=]svc/NS/NAME:PORT.
func ParseSpec(text string) (Spec, error) {
	var s Spec
	if match := named.FindStringSubmatch(text); match != nil {
		s.Name, text = match[1], match[2]
	}
	if match := inCluster.FindStringSubmatch(text); match != nil {
		s.Kind, s.Namespace, s.Object, s.Port = match[1], match[2], match[3], match[4]
		s.Name = cmp.Or(s.Name, s.Object)
		return s, nil
	}
	u, err := url.Parse(text)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return s, fmt.Errorf("--target %q is none of http(s)://HOST:PORT/metrics, pod/NS/NAME:PORT and svc/NS/NAME:PORT", text)
	}
	if u.Path == "" {
		u.Path = "/metrics"
	}
	if isFederateURL(text) && u.RawQuery == "" {
		u.RawQuery = url.Values{"match[]": {`{job!=""}`}}.Encode() // without a selector, Prometheus answers with nothing
	}
	s.URL, s.Name = u.String(), cmp.Or(s.Name, u.Host+strings.TrimSuffix(u.Path, "/metrics"))
	return s, nil
}

func isFederateURL(address string) bool {
	beforeQuery, _, _ := strings.Cut(address, "?")
	return strings.HasSuffix(beforeQuery, "/federate")
}

// Named scrapes a target that the user named. Pods and Services are looked for in each of the clusters. k may be nil.
func (s *Scraper) Named(spec Spec, k *kube.KCP, clusters []*kube.Cluster) func(context.Context) {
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
			if err == nil || kube.Is(err, event.Absent) {
				pool.Set(ctx, targets)
			}
			return kube.Expected(err) // the user named it
		})
	}
}

func (s *Scraper) urlRoutes(ctx context.Context, k *kube.KCP, address string) ([]kube.Endpoint, error) {
	if k == nil || !strings.HasPrefix(address, "https:") {
		return []kube.Endpoint{kube.Anonymous(address, s.Timeout)}, nil
	}
	route, err := k.Reach(ctx, address)
	if errors.Is(err, kube.ErrUntrusted) {
		return []kube.Endpoint{kube.Anonymous(address, s.Timeout)}, nil
	}
	if err != nil {
		return nil, err
	}
	return []kube.Endpoint{route.GrantedIn(kube.RootWorkspace)}, nil
}

func (spec Spec) find(ctx context.Context, k *kube.KCP, clusters []*kube.Cluster) ([]Target, error) {
	failure := kube.Absent("it is in none of the clusters given; name its cluster with --service-context or --host-context")
	for _, in := range clusters {
		ports, err := spec.ports(ctx, in)
		if err != nil {
			if !kube.Is(err, event.Absent) || kube.Explain(err).Code == 0 {
				failure = err
			}
			continue
		}
		targets := make([]Target, len(ports))
		for i, p := range ports {
			targets[i].Target = event.Target{Area: event.AreaMetrics, Name: spec.Name, Group: spec.Name, Service: in.Name()}
			targets[i].Address = fmt.Sprint(p)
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
	pod, err := kube.Get[kube.Pod](ctx, in.Server(), kube.CorePath(spec.Namespace, "pods/"+spec.Object))
	if err == nil && pod.Port(spec.Port) == 0 {
		err = kube.Absent("the pod has no port named %s; give its number", spec.Port)
	}
	return []kube.PodPort{pod.At(pod.Port(spec.Port))}, err
}
