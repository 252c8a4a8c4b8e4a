// Package kcp knows kcp: its shards and the routes to them, which hosts may get the credentials,
// workspaces and their paths, and APIExports with their endpoint slices and bindings.
package kcp

import (
	"cmp"
	"net/http"
	"sync"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source"
)

// PathAnnotation holds the path of the workspace that an object is in.
const PathAnnotation = "kcp.io/path"

// RootWorkspace is also the name of the root shard.
const RootWorkspace = "root"

// KCP is a kcp installation, with all the ways to reach its shards.
type KCP struct {
	// Endpoint is the context's server without /clusters/PATH, but with any proxy's prefix.
	kube.Endpoint
	// Cluster is the context that names kcp.
	Cluster *kube.Cluster
	// Path is the workspace that the context points at, if any.
	Path string
	// HostCluster runs kcp's pods. It may be nil.
	HostCluster *kube.Cluster
	// ShardContexts holds a shard's own address and credentials, by the shard's name.
	ShardContexts map[string]*kube.Cluster
	// TrustedHosts may get the credentials. One without a port stands for all its ports.
	TrustedHosts []string

	// mu guards the last list of shards.
	mu        sync.Mutex
	shards    []Shard
	shardsErr error
	shardsAt  time.Time

	tree treeList

	sharedOnce sync.Once
	shared     http.RoundTripper
	sharedErr  error
}

// New returns the kcp that a context names. It sends nothing.
func New(c *kube.Cluster) *KCP {
	_, path := cutWorkspace(c.Server.URL)
	return &KCP{Endpoint: Base(c), Cluster: c, Path: path, ShardContexts: map[string]*kube.Cluster{}}
}

// Name returns the context's name.
func (k *KCP) Name() string { return k.Cluster.Name() }

// Workspace returns the endpoint of a workspace, by its path or cluster id.
func (k *KCP) Workspace(path string) kube.Endpoint { return k.Sub("/clusters/" + path).GrantedIn(path) }

// CurrentWorkspace returns the workspace that the context points at, or else root.
func (k *KCP) CurrentWorkspace() string { return cmp.Or(k.Path, RootWorkspace) }

// NotKCP explains a 404 for an API that every kcp has in its root workspace. Other errors pass through.
func (k *KCP) NotKCP(err error) error {
	if !source.Is(err, event.Absent) {
		return err
	}
	return source.Absent("context %q (%s) is not kcp; name kcp with --context, and this cluster with --service-context", k.Name(), k.Host())
}
