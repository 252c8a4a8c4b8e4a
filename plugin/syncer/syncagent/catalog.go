package syncagent

import (
	"context"
	"slices"
	"strings"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kcp"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/match"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/syncer"
)

// catalog implements syncer.Catalog. It holds the PublishedResources of each service cluster.
type catalog struct {
	services  []*kube.Cluster
	published [][]Published
}

type originSettings struct {
	mutations match.Mutations
	filters   Filters
	version   versionChoice
}

type copySettings struct {
	kind      kube.Kind
	mutations match.Mutations
	setsPaths bool
	version   versionChoice
}

func (c *catalog) Follow(ctx context.Context, env source.Env, service int, report func(error), update func(change func())) {
	kube.Mirror(ctx, env, kube.Collection{Endpoint: c.services[service].Server, Path: publishedPath}, report, func(all []Published) {
		update(func() { c.published[service] = all })
	})
}

func (c *catalog) Read(ctx context.Context, service int) (err error) {
	c.published[service], err = kube.List[Published](ctx, kube.Collection{Endpoint: c.services[service].Server, Path: publishedPath})
	return err
}

func (c *catalog) Publications() (all []syncer.Publication) {
	for service, own := range c.published {
		for i := range own {
			all = append(all, own[i].publication(service))
		}
	}
	return all
}

func (c *catalog) Resource(schema string, followed map[string]bool) syncer.Resource {
	name, published := kcp.ResourceOf(schema), c.publishersOf(schema, followed)
	all := slices.Concat(published...)
	mutations := MutationsOf(all)
	r := syncer.Resource{IsSecret: slices.ContainsFunc(all, (*Published).IsSecret)}
	var filters Filters
	for i, own := range published {
		service := filters.Add(c.services[i].Name(), own)
		for _, p := range own {
			r.Publications = append(r.Publications, p.publication(i))
			service.SharesCopies = service.SharesCopies || c.sharesCopies(i, p)
			service.RenamesCopies = service.RenamesCopies || p.Spec.Naming.Name != ""
			if !p.Enabled() {
				r.Disabled = append(r.Disabled, p.Metadata.Name+" of "+service.Name)
			}
			for _, related := range p.Spec.Related {
				r.Related = append(r.Related, related.Identifier+" of "+name)
			}
		}
		r.Services = append(r.Services, service)
		if len(own) > 0 {
			r.Copies = append(r.Copies, copiesIn(i, own, mutations))
		}
	}
	r.TooManyFilters = len(filters) > syncer.MostFilters

	settings := originSettings{mutations: mutations, filters: filters}
	if len(all) > 0 {
		settings.version = all[0].versionChoice()
	}
	r.Origins = syncer.Origins{Kind: c.kindInKCP(name, published), Digester: match.Digester{Marks: Marks(nil), Mutations: mutations}, Settings: settings}
	if len(filters) > 0 {
		r.Origins.Digester.Refusals = filters.RefusalsOfObject
		r.Origins.NamespaceRefusals = func(set map[string]string) uint64 { return filters.RefusalsOfNamespace(set) }
	}
	return r
}

// copiesIn tells how to watch the copies that a service cluster's PublishedResources for one resource lead to.
func copiesIn(service int, published []*Published, mutations match.Mutations) syncer.Copies {
	// A tenant can forge the path on a copy unless the agent sets it, so it is read only if every PublishedResource asks for it.
	p := published[max(0, slices.IndexFunc(published, func(p *Published) bool { return !p.Spec.EnableWorkspacePaths }))]
	return syncer.Copies{
		Service: service, Kind: p.Local(),
		Digester: match.Digester{Marks: Marks(p), Mutations: mutations},
		Settings: copySettings{kind: p.Local(), mutations: mutations, setsPaths: p.Spec.EnableWorkspacePaths, version: p.versionChoice()},
	}
}

// publishersOf returns each service cluster's PublishedResources for a schema of an export, or nil if none has any.
// Those that are disabled count only if no other is enabled: the tenants' changes then wait for them.
func (c *catalog) publishersOf(schema string, followed map[string]bool) [][]*Published {
	// A schema's name has a hash of the CRD, so clusters whose CRDs differ a little name different ones.
	publishes := func(pr *Published) bool {
		name := pr.Status.ResourceSchemaName
		return name == schema || kcp.ResourceOf(name) == kcp.ResourceOf(schema) && !followed[name]
	}
	for _, enabled := range []bool{true, false} {
		published := make([][]*Published, len(c.services))
		for i, all := range c.published {
			for j := range all {
				if publishes(&all[j]) && all[j].Enabled() == enabled {
					published[i] = append(published[i], &all[j])
				}
			}
		}
		if slices.Concat(published...) != nil {
			return published
		}
	}
	return nil
}

// sharesCopies reports whether a service cluster publishes a kind as another resource too.
func (c *catalog) sharesCopies(service int, p *Published) bool {
	return slices.ContainsFunc(c.published[service], func(other Published) bool {
		return other.Local() == p.Local() && kcp.ResourceOf(other.Status.ResourceSchemaName) != kcp.ResourceOf(p.Status.ResourceSchemaName)
	})
}

// kindInKCP returns a function that finds the kind to watch in kcp, at the version that the agent syncs.
func (c *catalog) kindInKCP(resource string, published [][]*Published) func(context.Context) (kube.Kind, error) {
	return func(ctx context.Context) (kube.Kind, error) {
		plural, group, _ := strings.Cut(resource, ".")
		kind := kube.Kind{Group: group, Plural: plural}
		i := slices.IndexFunc(published, func(own []*Published) bool { return len(own) > 0 })
		if i < 0 {
			return kind, nil
		}
		pr := published[i][0]
		if versions := pr.Versions(); len(versions) == 1 {
			kind.Version = pr.KCPVersion(versions[0])
			return kind, nil
		}
		stored, err := kube.Resolve(ctx, c.services[i].Server, pr.Local())
		kind.Version = pr.KCPVersion(stored.Version)
		return kind, err
	}
}
