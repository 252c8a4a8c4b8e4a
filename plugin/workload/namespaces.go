package workload

import (
	"cmp"
	"context"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/match"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/syncer"
)

const (
	// namespacesEvery is how often the owners of namespaces are worked out again.
	namespacesEvery = time.Minute
	// mixed stands for a namespace that holds objects of several workspaces.
	mixed = "*"
)

// namespaces ties namespaces to workspaces: by what a syncer wrote on the namespace, or by the copies that it put there.
func (c *Cluster) namespaces(area event.Area) func(context.Context) {
	reporter := c.announce(area, "workspaces of namespaces", true)
	return func(ctx context.Context) {
		asked := map[string]bool{}
		reporter.Poll(ctx, namespacesEvery, func() error {
			owners := map[string]string{}
			err := cmp.Or(c.ownersByNamespace(ctx, owners), c.ownersByCopies(ctx, owners))
			e := event.Inventory[event.Namespace]{Service: c.Name(), Whole: true}
			for _, name := range slices.Sorted(maps.Keys(owners)) {
				cluster := strings.TrimPrefix(owners[name], mixed)
				if cluster != "" {
					e.Items = append(e.Items, event.Namespace{Name: name, Cluster: cluster})
				} else if event.IsClusterID(name) && owners[name] != mixed {
					cluster = name // it looks like a logical cluster, and is one if kcp has a path for it
				}
				if c.Paths != nil && cluster != "" && !asked[cluster] {
					asked[cluster] = true
					c.Paths.Ask(cluster)
				}
			}
			c.Scraper.Emit(e)
			return err
		})
	}
}

// ownersByNamespace adds every namespace, with the logical cluster that a syncer has named on it, or "".
func (c *Cluster) ownersByNamespace(ctx context.Context, owners map[string]string) error {
	var namespaces []kube.Object
	var err error
	if c.Namespace == "" {
		namespaces, err = kube.List[kube.Object](ctx, kube.Collection{Endpoint: c.Server, Path: "/api/v1/namespaces"})
	} else {
		namespaces = make([]kube.Object, 1)
		namespaces[0], err = kube.Get[kube.Object](ctx, c.Server, "/api/v1/namespaces/"+url.PathEscape(c.Namespace))
		namespaces[0].Metadata.Name = c.Namespace
	}
	for _, namespace := range namespaces {
		owner := ""
		for _, s := range c.Syncers {
			if owner == "" && s.NamespaceOwner != nil {
				owner = s.NamespaceOwner(namespace.Metadata)
			}
		}
		owners[namespace.Metadata.Name] = owner
	}
	return err
}

// ownersByCopies adds the logical clusters whose copies each namespace holds.
func (c *Cluster) ownersByCopies(ctx context.Context, owners map[string]string) (err error) {
	for _, s := range c.Syncers {
		if s.Objects != nil {
			err = cmp.Or(err, c.ownersByCopiesOf(ctx, s.Objects, owners))
		}
	}
	return err
}

func (c *Cluster) ownersByCopiesOf(ctx context.Context, objects syncer.Objects, owners map[string]string) error {
	kinds, err := objects.ListCopies(ctx, c.Cluster)
	if source.Is(err, event.Absent) {
		return nil
	}
	for _, kind := range kinds {
		resource, err := kube.Resolve(ctx, c.Server, kind.Kind)
		if err != nil {
			return err
		}
		copies, err := kube.List[kube.Object](ctx, kube.Collection{Endpoint: c.Server, Path: resource.Path, Labels: kind.Marks.PairingLabel})
		if err != nil {
			return err
		}
		for _, found := range copies {
			origin := kind.Marks.OriginOf(match.CopyMeta{
				Namespace: found.Metadata.Namespace, Name: found.Metadata.Name,
				Labels: match.EntriesOf(found.Metadata.Labels), Annotations: match.EntriesOf(found.Metadata.Annotations),
			})
			namespace, cluster := found.Metadata.Namespace, origin.Cluster
			if known := owners[namespace]; known != "" && known != cluster {
				owners[namespace] = mixed
				continue
			}
			if origin.Path != "" && owners[namespace] == "" {
				c.Scraper.Emit(event.Path{Cluster: cluster, Path: origin.Path, FromCopy: true})
			}
			owners[namespace] = cluster
		}
	}
	return err
}
