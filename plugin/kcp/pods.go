package kcp

import (
	"cmp"
	"context"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
)

// PodNames are the values of kube.NameLabel on the pods of kcp's Helm charts and operator.
const PodNames = "kcp,shard,proxy,cache"

// ShardOf returns the name of the shard that a pod runs, or "" if it runs none.
func ShardOf(pod kube.Pod) string {
	if !slices.Contains([]string{"server", "shard", "rootshard"}, pod.Metadata.Labels[kube.ComponentLabel]) {
		return ""
	}
	return cmp.Or(pod.Flag("--shard-name"), RootWorkspace)
}

// SecurePort returns the HTTPS port of one of kcp's pods.
func SecurePort(pod kube.Pod) int {
	usual := 6443
	if pod.Metadata.Labels["app.kubernetes.io/managed-by"] != "kcp-operator" {
		usual = cmp.Or(map[string]int{"front-proxy": 8443, "cache": 8012}[pod.Metadata.Labels[kube.ComponentLabel]], usual)
	}
	return cmp.Or(pod.FlagPort("--secure-port"), usual)
}

// dial connects to a shard's address: through one of its pods if the host cluster has any, and directly otherwise.
func (k *KCP) dial(ctx context.Context, network, address string) (net.Conn, error) {
	if p, ok := k.podAt(ctx, address); ok {
		return k.HostCluster.Dialer(p)(ctx, network, address)
	}
	return (&net.Dialer{KeepAlive: 30 * time.Second}).DialContext(ctx, network, address)
}

func (k *KCP) podAt(ctx context.Context, address string) (kube.PodPort, bool) {
	host, port, _ := net.SplitHostPort(address) // a transport dials host:port
	if parts := strings.Split(host, "."); len(parts) >= 3 && parts[2] == "svc" {
		if backends, err := k.HostCluster.Backends(ctx, parts[1], parts[0], port); err == nil {
			return backends[0], true
		}
	}
	shard := k.ShardAt("https://" + address)
	pods, _ := kube.List[kube.Pod](ctx, k.HostCluster.Pods(kube.NameLabel+" in ("+PodNames+")")) // the search for pods to scrape reports this failure
	for _, pod := range pods {
		if name := ShardOf(pod); name != "" && pod.Running() && (name == shard || kube.HostOf(pod.Flag("--shard-base-url")) == address) {
			return pod.At(SecurePort(pod)), true
		}
	}
	return kube.PodPort{}, false
}
