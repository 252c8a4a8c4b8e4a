package kcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source"
)

// This file chooses the route to an export's virtual workspace. kcp's Helm chart and operator put an
// in-cluster host into endpoint slices, and only the front-proxy is public. That forwards /services/
// to one shard, so it can stand in for an endpoint only if that is known to be the same shard.

const (
	// headStart is how long an endpoint's own address may be silent before the context's server is tried.
	headStart = time.Second

	bindingsVersion = "/apis/apis.kcp.io/v1alpha1"
)

// VirtualWorkspace is an export's endpoint on one shard.
type VirtualWorkspace struct {
	// URL has /services/ in its path.
	URL string
	// Workspace holds the export. Rights to the endpoint are granted there.
	Workspace string
	// Sole says that the export has no other endpoint on any shard.
	Sole bool
}

// Route is the way to a virtual workspace, across all logical clusters.
type Route struct {
	kube.Endpoint
	// WhileSole says that this is the context's server, which is known to lead to the right shard
	// only as long as the export has no other endpoint.
	WhileSole bool
}

// RouteTo returns an endpoint's own address, or the context's server if the former cannot be used and both lead to one shard.
func (k *KCP) RouteTo(ctx context.Context, v VirtualWorkspace) (Route, error) {
	direct, directErr := k.Reach(ctx, v.URL)
	direct = v.at(direct)
	if directErr == nil && (k.isOwnServer(v.URL) || k.shardContextAt(v.URL) != nil) {
		return Route{Endpoint: direct}, nil
	}
	shards, _ := k.Shards(ctx) // there are none without the right to list them
	shard := k.ShardAt(v.URL)
	direct.Advice.Unreachable = k.privateShardAdvice(shard)
	if errors.Is(directErr, ErrUntrusted) && strings.HasPrefix(v.URL, "https:") && k.HostCluster == nil {
		directErr = untrusted("%v, and --host-context too if it is not public", directErr)
	}
	isOnlyShard := len(shards) == 1 && shard != ""
	if !isOnlyShard && (len(shards) > 1 || !v.Sole) {
		return Route{Endpoint: direct}, directErr
	}

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	probed := make(chan struct{})
	go func() {
		defer close(probed)
		if directErr == nil {
			directErr = probe(ctx, direct)
		}
	}()
	select {
	case <-probed:
		if directErr == nil {
			return Route{Endpoint: direct}, nil
		}
	case <-time.After(headStart):
	}

	_, path, _ := strings.Cut(strings.TrimSuffix(v.URL, "/"), "/services/")
	own := v.at(k.Sub("/services/" + path))
	bindings, ownErr := kube.List[kube.Object](ctx, kube.Collection{Endpoint: own, Path: bindingsPath, Limit: 1})
	// A shard has an endpoint if it has a binding. So a shard that shows one is the shard of the sole endpoint.
	if ownErr == nil && (isOnlyShard || len(bindings) > 0) {
		return Route{Endpoint: own, WhileSole: !isOnlyShard}, nil
	}
	<-probed
	if directErr == nil {
		return Route{Endpoint: direct}, nil
	}
	return Route{}, k.noRoute(directErr, ownErr)
}

// at returns the virtual workspace across all logical clusters, given one way to it.
func (v VirtualWorkspace) at(e kube.Endpoint) kube.Endpoint {
	right := event.Right{Verbs: []string{"get", "list", "watch"}, Group: "apis.kcp.io", Resource: "apiexports/content"}
	return e.Sub("/clusters/*").GrantedIn(v.Workspace).Needing(right)
}

// probe returns nil if a virtual workspace answers and knows the user, whatever it allows that user.
func probe(ctx context.Context, e kube.Endpoint) error {
	_, err := kube.Get[struct{}](ctx, e, bindingsVersion)
	if err == nil {
		return nil
	}
	if code := source.Explain(err).Code; code == 0 || code == http.StatusUnauthorized {
		return err
	}
	return nil
}

// noRoute explains that neither route works. ownErr is nil if the context's server showed no binding.
func (k *KCP) noRoute(directErr, ownErr error) error {
	why := "it shows no binding to this export, so it leads to another shard"
	if ownErr != nil {
		own := source.Explain(ownErr)
		if own.Denied != nil || own.Code == http.StatusUnauthorized || own.Code == http.StatusTooManyRequests {
			return ownErr // the route is there, and will work once this is over
		}
		why, _, _ = strings.Cut(own.Detail, "; ")
	}
	err := *source.Explain(directErr)
	err.Detail += fmt.Sprintf(" (the server of context %q cannot stand in: %s)", k.Name(), why)
	return &err
}

// privateShardAdvice names the flags that lead to a shard that is not public. shard is "" if no Shard object names it.
func (k *KCP) privateShardAdvice(shard string) string {
	flags := "--shard-context " + cmp.Or(shard, "SHARD") + "=CONTEXT"
	if shard == "" {
		flags += " with the right to list shards in root"
	}
	if k.HostCluster == nil {
		flags = "--host-context, or " + flags
	}
	return "for a shard that is not public, use " + flags
}
