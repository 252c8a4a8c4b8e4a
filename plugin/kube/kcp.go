package kube

import (
	"cmp"
	"context"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
)

// The annotations that tell where a kcp object lives.
const (
	ClusterAnnotation = "kcp.io/cluster"
	PathAnnotation    = "kcp.io/path"
)

// RootWorkspace is also the name of the root shard.
const RootWorkspace = "root"

// KCPPods selects the pods of kcp's Helm charts and operator.
const KCPPods = NameLabel + " in (kcp,shard,proxy,cache)"

// KCP is a kcp installation, with all the ways to reach its shards.
type KCP struct {
	*Cluster
	// HostCluster runs kcp's pods. It may be nil.
	HostCluster *Cluster
	// ShardContexts holds a shard's own address and credentials, by the shard's name.
	ShardContexts map[string]*Cluster
	// TrustedHosts may get the credentials. One without a port stands for all its ports.
	TrustedHosts []string

	mu        sync.Mutex
	shards    []Shard
	shardsErr error
	shardsAt  time.Time

	sharedOnce sync.Once
	shared     http.RoundTripper
	sharedErr  error
}

// Shard is a Shard object of the root workspace.
type Shard struct {
	Object
	Spec struct {
		BaseURL             string `json:"baseURL"`
		ExternalURL         string `json:"externalURL"`
		VirtualWorkspaceURL string `json:"virtualWorkspaceURL"`
	} `json:"spec"`
}

// Shards lists the shards. An answer is reused for a few seconds, and the last good one outlives a failure.
func (k *KCP) Shards(ctx context.Context) ([]Shard, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if time.Since(k.shardsAt) < 2*time.Second {
		return k.shards, k.shardsErr
	}
	shards, err := List[Shard](ctx, Collection{Endpoint: k.Workspace(RootWorkspace), Path: "/apis/core.kcp.io/v1alpha1/shards"})
	if ctx.Err() != nil {
		return k.shards, ctx.Err()
	}
	if err == nil {
		k.shards = shards
	}
	k.shardsErr, k.shardsAt = k.NotKCP(err), time.Now()
	return k.shards, k.shardsErr
}

// NotKCP explains a 404 for an API that every kcp has in its root workspace. Other errors pass through.
func (k *KCP) NotKCP(err error) error {
	if !Is(err, event.Absent) {
		return err
	}
	return Absent("context %q (%s) is not kcp; name kcp with --context, and this cluster with --service-context", k.Name(), k.Host())
}

// ShardAt returns the name of the one known shard that has a URL's host, or "".
func (k *KCP) ShardAt(address string) string {
	k.mu.Lock()
	defer k.mu.Unlock()
	host, name := HostOf(address), ""
	for _, shard := range k.shards {
		if HostOf(shard.Spec.BaseURL) == host || HostOf(shard.Spec.VirtualWorkspaceURL) == host {
			if name != "" {
				return ""
			}
			name = shard.Metadata.Name
		}
	}
	return name
}

// HostOf returns a URL's host, in lower case and always with its port.
func HostOf(address string) string {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" {
		return ""
	}
	port := "443"
	if u.Scheme == "http" {
		port = "80"
	}
	return net.JoinHostPort(strings.ToLower(u.Hostname()), cmp.Or(u.Port(), port))
}

// ShardOf returns the name of the shard that a pod runs, or "" if it runs none.
func ShardOf(pod Pod) string {
	if !slices.Contains([]string{"server", "shard", "rootshard"}, pod.Metadata.Labels[ComponentLabel]) {
		return ""
	}
	return cmp.Or(pod.Flag("--shard-name"), RootWorkspace)
}

// SecurePort returns the HTTPS port of one of kcp's pods.
func SecurePort(pod Pod) int {
	usual := 6443
	if pod.Metadata.Labels["app.kubernetes.io/managed-by"] != "kcp-operator" {
		usual = cmp.Or(map[string]int{"front-proxy": 8443, "cache": 8012}[pod.Metadata.Labels[ComponentLabel]], usual)
	}
	return cmp.Or(pod.FlagPort("--secure-port"), usual)
}

// dial connects to a shard's address: through one of its pods if the host cluster has any, and directly otherwise.
func (k *KCP) dial(ctx context.Context, network, address string) (net.Conn, error) {
	if p, ok := k.podAt(ctx, address); ok {
		return k.HostCluster.dialer(p)(ctx, network, address)
	}
	return (&net.Dialer{KeepAlive: 30 * time.Second}).DialContext(ctx, network, address)
}

func (k *KCP) podAt(ctx context.Context, address string) (PodPort, bool) {
	host, port, _ := net.SplitHostPort(address) // a transport dials host:port
	if parts := strings.Split(host, "."); len(parts) >= 3 && parts[2] == "svc" {
		if backends, err := k.HostCluster.Backends(ctx, parts[1], parts[0], port); err == nil {
			return backends[0], true
		}
	}
	shard := k.ShardAt("https://" + address)
	pods, _ := List[Pod](ctx, k.HostCluster.Pods(KCPPods)) // the search for pods to scrape reports this failure
	for _, pod := range pods {
		if name := ShardOf(pod); name != "" && pod.Running() && (name == shard || HostOf(pod.Flag("--shard-base-url")) == address) {
			return pod.At(SecurePort(pod)), true
		}
	}
	return PodPort{}, false
}

// WithoutLogin returns a URL that can be shown and saved: without a user, a password or a query.
func WithoutLogin(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return ""
	}
	u.User, u.RawQuery = nil, ""
	return u.String()
}
