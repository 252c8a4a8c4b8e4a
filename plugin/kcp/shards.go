package kcp

import (
	"context"
	"strings"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
)

// reuseFor is how long a list of shards or of workspaces is given to further callers.
const reuseFor = 2 * time.Second

// Shard is a Shard object of the root workspace.
type Shard struct {
	kube.Object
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
	if time.Since(k.shardsAt) < reuseFor {
		return k.shards, k.shardsErr
	}
	shards, err := kube.List[Shard](ctx, kube.Collection{Endpoint: k.Workspace(RootWorkspace), Path: "/apis/core.kcp.io/v1alpha1/shards"})
	if ctx.Err() != nil {
		return k.shards, ctx.Err()
	}
	if err == nil {
		k.shards = shards
	}
	k.shardsErr, k.shardsAt = k.NotKCP(err), time.Now()
	return k.shards, k.shardsErr
}

// ShardAt returns the name of the one known shard that has a URL's host, or "".
func (k *KCP) ShardAt(address string) string {
	k.mu.Lock()
	defer k.mu.Unlock()
	host, name := kube.HostOf(address), ""
	for _, shard := range k.shards {
		if kube.HostOf(shard.Spec.BaseURL) == host || kube.HostOf(shard.Spec.VirtualWorkspaceURL) == host {
			if name != "" {
				return ""
			}
			name = shard.Metadata.Name
		}
	}
	return name
}

// ShardName returns what to call the shard of a virtual workspace: its name if that is known, and else its address.
func (k *KCP) ShardName(url string) string {
	if name := k.ShardAt(url); name != "" {
		return "shard " + name
	}
	base, _, _ := strings.Cut(url, "/services/")
	return strings.TrimPrefix(base, "https://")
}
