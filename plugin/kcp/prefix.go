package kcp

import (
	"context"
	"regexp"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source"
)

// kcp puts /clusters/WORKSPACE at the end of a server's URL, but proxies use that word too:
// Rancher serves a cluster at /k8s/clusters/c1, and so a kcp at /k8s/clusters/c1/clusters/root:org.

var (
	clustersSuffix = regexp.MustCompile(`^(.+://.+)/clusters/([^/]+)$`)
	// logicalClusterName matches the names that kcp generates.
	logicalClusterName = regexp.MustCompile(`^[0-9a-z]{16}$`)
)

// cutClusters splits a URL that ends in /clusters/NAME. Any other is returned whole, with an empty name.
func cutClusters(server string) (base, name string) {
	match := clustersSuffix.FindStringSubmatch(server)
	if match == nil {
		return server, ""
	}
	return match[1], match[2]
}

func isWorkspacePath(name string) bool { return name == RootWorkspace || strings.Contains(name, ":") }

// cutWorkspace splits a server's URL if, by its looks, it ends in a kcp workspace.
func cutWorkspace(server string) (base, workspace string) {
	base, name := cutClusters(server)
	if isWorkspacePath(name) || logicalClusterName.MatchString(name) {
		return base, name
	}
	return server, ""
}

// WithoutWorkspace returns a server's URL without the workspace that it seems to end in.
func WithoutWorkspace(server string) string {
	base, _ := cutWorkspace(server)
	return base
}

// Base is WithoutWorkspace for a context.
func Base(c *kube.Cluster) kube.Endpoint {
	base := c.Server.GrantedIn("")
	base.URL = WithoutWorkspace(base.URL)
	return base
}

// MarkWorkspace has a context that seems to point at a workspace name that in its refusals, as rights are granted there.
func MarkWorkspace(c *kube.Cluster) {
	_, workspace := cutWorkspace(c.Server.URL)
	c.Server = c.Server.GrantedIn(workspace)
}

// ResolveWorkspace corrects URL and Path where the looks of /clusters/NAME can mislead, by asking
// for an API that every kcp workspace has. Without a clear answer they stay as they are.
func (k *KCP) ResolveWorkspace(ctx context.Context) {
	server := k.Cluster.Server
	base, name := cutClusters(server.URL)
	if name == "" || isWorkspacePath(name) {
		return
	}
	group, err := kube.Get[metav1.APIGroup](ctx, server, "/apis/core.kcp.io")
	switch {
	case err == nil && group.Name == "core.kcp.io":
		k.URL, k.Path = base, name
	case source.Is(err, event.Absent):
		k.URL, k.Path = server.URL, ""
	}
	k.Cluster.Server = server.GrantedIn(k.Path)
}
