package watch

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/match"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/syncer/syncagent"
)

type resourceKey struct {
	export Ref
	name   string
}

// resource is one resource of one export, as it was last planned.
type resource struct {
	matcher *match.Matcher
	// title names it among the sources.
	title string
	// layout tells when the matcher must be arranged again.
	layout string
}

// plan holds the tasks that should run. A task is started again when its key changes.
type plan struct {
	tasks     map[string]func() func(context.Context)
	resources map[resourceKey]*resource
	alone     map[Ref]bool
	// schemas holds those of all the exports that are followed.
	schemas map[string]bool
	// The rest is for notes: PublishedResources whose synchronization is off, related resources,
	// resources that are Secrets, and those with too many filters.
	disabled, related, secrets, overfiltered []string
}

// replan makes a change to what is known, and then starts and stops watches to match.
func (w *Watcher) replan(ctx context.Context, change func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if change(); len(w.heard) < len(w.Services) || ctx.Err() != nil {
		return
	}
	p := plan{tasks: map[string]func() func(context.Context){}, resources: map[resourceKey]*resource{}, alone: map[Ref]bool{}, schemas: map[string]bool{}}
	var exports []export
	for _, workspace := range slices.Sorted(maps.Keys(w.providers)) {
		exports = append(exports, w.providers[workspace].followed(workspace)...)
	}
	for _, e := range exports {
		for _, schema := range e.schemas {
			p.schemas[schema] = true
		}
	}
	var unbound []string
	for _, e := range exports {
		w.planExport(&p, e)
		if e.complete && len(e.endpoints) == 0 {
			unbound = append(unbound, e.String())
		}
	}
	w.tasks.Keep(ctx, slices.Sorted(maps.Keys(p.tasks)), func(key string) func(context.Context) { return p.tasks[key]() })
	for key, r := range w.resources {
		if p.resources[key] == nil {
			w.queue.do(func(at time.Time) {
				r.matcher.Arrange(match.Layout{}, at)
				delete(w.queue.matchers, r.matcher)
			})
		}
	}
	w.resources = p.resources
	w.note("unbound", unbound, "no workspace is bound to %s yet")
	w.note("disabled", p.disabled, "synchronization is disabled in the PublishedResource %s, so changes wait")
	w.note("related", p.related, "related resources are not timed, and may be stuck unseen: %s")
	w.note("secrets", p.secrets, "%s are Secrets, which are never read, and so are not measured")
	w.noteAs(event.Note{Key: "filters", Gap: true}, p.overfiltered, "%s has more than 64 filtered PublishedResources, and only the first are applied; give fewer --service-context")
	var alone []string
	for ref := range p.alone {
		alone = append(alone, ref.String())
	}
	if len(w.Services) == 0 {
		w.note("alone", alone, "only kcp's side of %s is seen; add --service-context NAME to get down and up")
	} else {
		w.note("alone", alone, "only kcp's side of %s is seen, as no service cluster given publishes it; check --service-context")
	}
}

// note says something of some subjects, or takes it back if there are none.
func (w *Watcher) note(key string, subjects []string, text string) {
	w.noteAs(event.Note{Key: key}, subjects, text)
}

func (w *Watcher) noteAs(note event.Note, subjects []string, text string) {
	note.Area = event.AreaSync
	if len(subjects) > 0 {
		note.Text = fmt.Sprintf(text, strings.Join(slices.Compact(slices.Sorted(slices.Values(subjects))), ", "))
	}
	if w.notes[note.Key] != note.Text {
		w.notes[note.Key] = note.Text
		w.Emit(note)
	}
}

func (w *Watcher) planExport(p *plan, e export) {
	alone := true
	for _, schema := range e.schemas {
		name, published := resourceOf(schema), w.publishersOf(p, schema)
		alone = alone && published == nil
		if strings.HasPrefix(name+".", "secrets.") || slices.ContainsFunc(slices.Concat(published...), (*syncagent.Published).IsSecret) {
			w.secrets[name] = true // for good, as nothing else tells what they are once their PublishedResource has gone
		}
		if w.secrets[name] {
			p.secrets = append(p.secrets, name)
		} else {
			w.planResource(p, e, name, published)
		}
	}
	if alone {
		p.alone[e.Ref] = true
	}
	for _, url := range e.endpoints {
		name := fmt.Sprintf("workspaces of %s on %s", e.Ref, w.shardName(url))
		p.tasks[fmt.Sprint("bindings", w.routes.key(e, url), alone)] = func() func(context.Context) { return w.followBindings(name, url, e, alone) }
	}
}

// publishersOf returns each service cluster's PublishedResources for a schema of an export, or nil if none has any.
// Those that are disabled count only if no other is enabled: the tenants' changes then wait for them.
func (w *Watcher) publishersOf(p *plan, schema string) [][]*syncagent.Published {
	// A schema's name has a hash of the CRD, so clusters whose CRDs differ a little name different ones.
	publishes := func(pr *syncagent.Published) bool {
		name := pr.Status.ResourceSchemaName
		return name == schema || resourceOf(name) == resourceOf(schema) && !p.schemas[name]
	}
	for _, enabled := range []bool{true, false} {
		published := make([][]*syncagent.Published, len(w.Services))
		for i, all := range w.published {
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
func (w *Watcher) sharesCopies(service int, p *syncagent.Published) bool {
	return slices.ContainsFunc(w.published[service], func(other syncagent.Published) bool {
		return other.Local() == p.Local() && resourceOf(other.Status.ResourceSchemaName) != resourceOf(p.Status.ResourceSchemaName)
	})
}

// resourceOf returns PLURAL.GROUP of a schema's name, which has a version before that. It returns PLURAL for the core group.
func resourceOf(schema string) string {
	_, name, _ := strings.Cut(schema, ".")
	if plural, group, _ := strings.Cut(name, "."); group == "core" || group == "" {
		return plural
	}
	return name
}

func (w *Watcher) resource(p *plan, key resourceKey) *resource {
	r := w.resources[key]
	if r == nil {
		r = &resource{title: key.name, matcher: match.New(match.Config{
			Resource: key.name, Syncer: syncagent.Syncer(nil), Sink: w.Sink, NextID: w.queue.nextID,
			ShardOf: func(cluster string) string { return w.queue.shards[boundWorkspace{key.export, cluster}] },
		})}
		for _, others := range []map[resourceKey]*resource{w.resources, p.resources} {
			for _, other := range others {
				if other.title == key.name {
					r.title = key.name + " of " + key.export.String()
				}
			}
		}
		w.queue.do(func(time.Time) { w.queue.matchers[r.matcher] = true })
	}
	p.resources[key] = r
	return r
}

// planResource plans one resource. published has each service's PublishedResources, and is nil for kcp's side alone.
func (w *Watcher) planResource(p *plan, e export, name string, published [][]*syncagent.Published) {
	r, all := w.resource(p, resourceKey{e.Ref, name}), slices.Concat(published...)
	m := r.matcher
	var filters syncagent.Filters
	layout := match.Layout{Agent: e.agent, Shards: e.endpoints, ExpectsCopies: published == nil && len(w.Services) > 0 && e.agent != ""}
	for i, own := range published {
		service := filters.Add(w.Services[i].Name(), own)
		for _, pr := range own {
			service.SharesCopies = service.SharesCopies || w.sharesCopies(i, pr)
			p.describe(pr, name, service.Name)
		}
		layout.Services = append(layout.Services, service)
	}
	if len(filters) > syncagent.MostFilters {
		p.overfiltered = append(p.overfiltered, name)
	}
	if text := fmt.Sprint(layout); text != r.layout {
		r.layout = text
		w.queue.do(func(at time.Time) { m.Arrange(layout, at) })
	}

	mutations := syncagent.MutationsOf(all)
	origins := match.Digester{Syncer: syncagent.Syncer(nil), Mutations: mutations}
	if len(filters) > 0 {
		origins.Refusals = filters.RefusalsOfObject
	}
	rules := fmt.Sprint(mutations, filters)
	if len(all) > 0 {
		rules += fmt.Sprint(all[0].VersionChoice())
	}
	for _, url := range e.endpoints {
		title := r.title + " on " + w.shardName(url)
		p.tasks[fmt.Sprint("objects", name, w.routes.key(e, url), rules)] = func() func(context.Context) {
			return w.shardFeed(m, title, e, url, w.kindInKCP(name, published)).start(origins)
		}
		if slices.ContainsFunc(layout.Services, func(s match.Service) bool { return s.FiltersNamespaces }) {
			p.tasks[fmt.Sprint("namespaces", name, w.routes.key(e, url), rules)] = func() func(context.Context) {
				return w.followNamespaces("namespaces for "+title, url, e, m, filters)
			}
		}
	}
	for i, own := range published {
		if len(own) == 0 {
			continue
		}
		// A path on a copy is believed only if each PublishedResource has the agent set it.
		pr := own[max(0, slices.IndexFunc(own, func(pr *syncagent.Published) bool { return !pr.Spec.EnableWorkspacePaths }))]
		p.tasks[fmt.Sprint("copies", e.Ref, name, i, pr.Local(), mutations, pr.Spec.EnableWorkspacePaths, pr.VersionChoice())] = func() func(context.Context) {
			copies := match.Digester{Syncer: syncagent.Syncer(pr), Copies: true, Mutations: mutations}
			return w.serviceFeed(m, r.title+" in "+w.Services[i].Name(), i, pr.Local()).start(copies)
		}
	}
}

// describe collects what the user should know of a PublishedResource.
func (p *plan) describe(pr *syncagent.Published, resource, service string) {
	if !pr.Enabled() {
		p.disabled = append(p.disabled, pr.Metadata.Name+" of "+service)
	}
	for _, related := range pr.Spec.Related {
		p.related = append(p.related, related.Identifier+" of "+resource)
	}
}

// kindInKCP returns a function that finds the kind to watch in kcp, at the version that the agent syncs.
func (w *Watcher) kindInKCP(resource string, published [][]*syncagent.Published) func(context.Context) (kube.Kind, error) {
	return func(ctx context.Context) (kube.Kind, error) {
		plural, group, _ := strings.Cut(resource, ".")
		kind := kube.Kind{Group: group, Plural: plural}
		i := slices.IndexFunc(published, func(own []*syncagent.Published) bool { return len(own) > 0 })
		if i < 0 {
			return kind, nil
		}
		pr := published[i][0]
		if versions := pr.Versions(); len(versions) == 1 {
			kind.Version = pr.KCPVersion(versions[0])
			return kind, nil
		}
		stored, err := kube.Resolve(ctx, w.Services[i].Server(), pr.Local())
		kind.Version = pr.KCPVersion(stored.Version)
		return kind, err
	}
}

func (w *Watcher) shardName(url string) string {
	if name := w.KCP.ShardAt(url); name != "" {
		return "shard " + name
	}
	base, _, _ := strings.Cut(url, "/services/")
	return strings.TrimPrefix(base, "https://")
}
