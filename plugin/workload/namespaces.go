package workload

import (
	"cmp"
	"context"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/match"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/syncer/syncagent"
)

const (
	// locator is how the older syncer marks a namespace.
	locator = "kcp.io/namespace-locator"
	// namespacesEvery is how often the owners of namespaces are worked out again.
	namespacesEvery = time.Minute
	// mixed stands for a namespace that holds objects of several workspaces.
	mixed = "*"
)

// namespaces ties namespaces to workspaces: by the older syncer's locator, or by the copies that api-syncagent put there.
func (c Cluster) namespaces(area event.Area) func(context.Context) {
	source := c.announce(area, "workspaces of namespaces", true)
	return func(ctx context.Context) {
		asked := map[string]bool{}
		source.Poll(ctx, namespacesEvery, func() error {
			owners := map[string]string{}
			err := cmp.Or(c.located(ctx, owners), c.copied(ctx, owners))
			e := event.Inventory[event.Namespace]{Service: c.Name(), Whole: true}
			for _, name := range slices.Sorted(maps.Keys(owners)) {
				cluster := strings.TrimPrefix(owners[name], mixed)
				if cluster != "" {
					e.Items = append(e.Items, event.Namespace{Name: name, Cluster: cluster})
				} else if event.IsClusterID(name) && owners[name] != mixed {
					cluster = name // it is one if kcp knows it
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

func (c Cluster) located(ctx context.Context, owners map[string]string) error {
	var namespaces []kube.Object
	var err error
	if c.Namespace == "" {
		namespaces, err = kube.List[kube.Object](ctx, kube.Collection{Endpoint: c.Server(), Path: "/api/v1/namespaces"})
	} else {
		namespaces = make([]kube.Object, 1)
		namespaces[0], err = kube.Get[kube.Object](ctx, c.Server(), "/api/v1/namespaces/"+url.PathEscape(c.Namespace))
		namespaces[0].Metadata.Name = c.Namespace
	}
	for _, namespace := range namespaces {
		var place struct {
			Cluster string `json:"cluster"`
		}
		_ = json.Unmarshal([]byte(namespace.Metadata.Annotations[locator]), &place) // most have none
		owners[namespace.Metadata.Name] = place.Cluster
	}
	return err
}

func (c Cluster) copied(ctx context.Context, owners map[string]string) error {
	published, err := kube.List[syncagent.Published](ctx, kube.Collection{Endpoint: c.Server(), Path: syncagent.PublishedPath})
	if kube.Is(err, event.Absent) {
		return nil
	}
	for _, p := range slices.DeleteFunc(published, func(p syncagent.Published) bool { return p.IsSecret() }) {
		resource, err := kube.Resolve(ctx, c.Server(), p.Local())
		if err != nil {
			return err
		}
		copies, err := kube.List[kube.Object](ctx, kube.Collection{Endpoint: c.Server(), Path: resource.Path, Labels: syncagent.ClusterLabel})
		if err != nil {
			return err
		}
		for _, found := range copies {
			origin := p.OriginOf(match.EntriesOf(found.Metadata.Labels), match.EntriesOf(found.Metadata.Annotations))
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
