package agent

import (
	"slices"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kcp"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/syncer"
)

// Listen returns the syncers for a watcher to use. As it asks them about its exports, the source
// learns which agents serve those, and which of their resources are switched off.
func (s *Source) Listen(syncers []syncer.Syncer) []syncer.Syncer {
	syncers = slices.Clone(syncers)
	for i, each := range syncers {
		if each.Name == s.Syncer.Name {
			syncers[i].Objects = listeningObjects{each.Objects, s}
		}
	}
	return syncers
}

type listeningObjects struct {
	syncer.Objects
	source *Source
}

func (o listeningObjects) AgentOf(export kube.Meta) string {
	name := o.Objects.AgentOf(export)
	o.source.SawAgent(name)
	return name
}

func (o listeningObjects) NewCatalog(services []*kube.Cluster) syncer.Catalog {
	return listeningCatalog{o.Objects.NewCatalog(services), o.source}
}

type listeningCatalog struct {
	syncer.Catalog
	source *Source
}

func (c listeningCatalog) Resource(schema string, followed map[string]bool) syncer.Resource {
	resource := c.Catalog.Resource(schema, followed)
	c.source.sawDisabled(event.Disabled{Resource: kcp.ResourceOf(schema), Publications: resource.Disabled})
	return resource
}

// sawDisabled emits what is disabled of a resource, if that has changed.
func (s *Source) sawDisabled(e event.Disabled) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if slices.Equal(s.disabled[e.Resource], e.Publications) {
		return
	}
	if s.disabled == nil {
		s.disabled = map[string][]string{}
	}
	s.disabled[e.Resource] = e.Publications
	s.Emit(e)
}
