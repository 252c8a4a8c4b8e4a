package kube

import (
	"context"
	"regexp"
	"strings"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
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

// ResolveWorkspace corrects URL and Path where the looks of /clusters/NAME can mislead, by asking
// for an API that every kcp workspace has. Without a clear answer they stay as they are.
func (c *Cluster) ResolveWorkspace(ctx context.Context) {
	server := c.Server()
	base, name := cutClusters(server.URL)
	if name == "" || isWorkspacePath(name) {
		return
	}
	group, err := Get[struct {
		Name string `json:"name"`
	}](ctx, server, "/apis/core.kcp.io")
	switch {
	case err == nil && group.Name == "core.kcp.io":
		c.URL, c.Path = base, name
	case Is(err, event.Absent):
		c.URL, c.Path = server.URL, ""
	}
}
