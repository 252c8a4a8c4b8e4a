package lookup

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/match"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/story"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/syncer"
)

// readCopy reads the object's copy in one service cluster.
func (s *search) readCopy(ctx context.Context, e *story.Evidence, copies syncer.Copies) (err error) {
	if e.Cluster == "" {
		return errors.New("the workspace's id, by which copies are found, is not known")
	}
	service, server := &e.Services[copies.Service], s.Services[copies.Service].Server
	service.Resource, err = kube.Resolve(ctx, server, copies.Kind)
	if err != nil {
		return err
	}
	schemaRead := make(chan struct{})
	go func() {
		defer close(schemaRead)
		if schema, err := kube.SchemaOf(ctx, server, service.Resource); err == nil { // the matcher says so if it needs it
			service.Schema = schema
		}
	}()
	defer func() { <-schemaRead }()
	for _, selector := range e.Syncer.Objects.CopySelectors(match.Reference{Cluster: e.Cluster, Namespace: e.Namespace, Name: e.Name}) {
		service.Copies, err = kube.Collection{Endpoint: server, Path: service.Resource.Path, Labels: selector}.Select(ctx)
		service.Copies.Objects = slices.DeleteFunc(service.Copies.Objects, func(object gjson.Result) bool {
			origin := originOf(copies.Digester.Marks, object)
			return origin.Cluster != e.Cluster || origin.Namespace != e.Namespace || origin.Name != e.Name
		})
		if err != nil || len(service.Copies.Objects) > 0 {
			break
		}
	}
	return err
}

func originOf(marks match.Marks, object gjson.Result) match.Reference {
	entries := func(name string) (all match.Entries) {
		for key, value := range object.Get("metadata." + name).Map() {
			all = append(all, match.Entry{Key: key, Value: value.Str})
		}
		return all
	}
	return marks.OriginOf(match.CopyMeta{
		Namespace: object.Get("metadata.namespace").Str, Name: object.Get("metadata.name").Str,
		Labels: entries("labels"), Annotations: entries("annotations"),
	})
}

// byServiceNames takes a query's resource and name as a service cluster has them, and returns what they stand for in kcp.
// tried is how they were taken in kcp, and is returned if they stand for nothing else. missing is what that gave, or nil.
func (s *search) byServiceNames(ctx context.Context, q Query, tried story.Ref, missing *story.Evidence) (story.Ref, error) {
	var origins []story.Ref
	for _, p := range s.publicationsNamed(ctx, q.Resource, missing) {
		if p.IsSecret {
			return tried, errSecret
		}
		if missing == nil && !isNameInKCP(p, q.Resource) {
			tried.Resource = p.Resource
		}
		for _, object := range s.copiesNamed(ctx, p, q.Name) {
			origin := originOf(p.Marks, object)
			ref := story.Ref{Workspace: origin.Cluster, Resource: p.Resource, Namespace: origin.Namespace, Name: origin.Name}
			inNamespace := slices.Contains([]string{"", origin.Namespace, object.Get("metadata.namespace").Str}, q.Namespace)
			if inNamespace && ref.Workspace != "" && (Query{Ref: ref}).Validate() == nil && !slices.Contains(origins, ref) {
				origins = append(origins, ref)
			}
		}
	}
	if missing != nil && missing.Cluster != "" {
		// Where copies keep their origins' names, one in another workspace is not what was asked for.
		here := func(ref story.Ref) bool { return ref.Workspace == missing.Cluster && ref.Name != q.Name }
		origins = slices.DeleteFunc(origins, func(ref story.Ref) bool { return !here(ref) && (q.Workspace != "" || ref.Name == q.Name) })
	}
	switch len(origins) {
	case 0:
		return tried, nil
	case 1:
		return origins[0], nil
	}
	return tried, fmt.Errorf("%d objects have a copy of that name, such as %s and %s; add -n with the copy's namespace, or --workspace", len(origins), origins[0], origins[1])
}

// publicationsNamed returns the publications whose resource has a name, on either side.
func (s *search) publicationsNamed(ctx context.Context, typed string, missing *story.Evidence) []syncer.Publication {
	if missing != nil {
		return missing.Synced.Publications
	}
	local := make([]kube.Kind, len(s.Services))
	for i, service := range s.Services {
		if r, err := kube.ResolveName(ctx, service.Server, typed); err == nil { // otherwise kcp's refusal is the one to tell
			local[i] = kube.Kind{Group: r.Group, Kind: r.Kind}
		}
	}
	return slices.DeleteFunc(s.catalogs[s.first.Name]().Publications(), func(p syncer.Publication) bool {
		return p.Resource == "" || p.Kind != local[p.Service] && !isNameInKCP(p, typed)
	})
}

func isNameInKCP(p syncer.Publication, typed string) bool {
	return strings.HasPrefix(p.Resource+".", strings.ToLower(typed)+".") || strings.EqualFold(p.KindInKCP, typed)
}

// copiesNamed returns a publication's copies of a name, in any namespace, or none if they cannot be read.
func (s *search) copiesNamed(ctx context.Context, p syncer.Publication, name string) []gjson.Result {
	server := s.Services[p.Service].Server
	resource, err := kube.Resolve(ctx, server, p.Kind)
	if err != nil {
		return nil
	}
	answer, _ := kube.Collection{Endpoint: server, Path: resource.Path, Labels: p.Marks.PairingLabel, Fields: named(name)}.Select(ctx)
	return slices.DeleteFunc(answer.Objects, func(o gjson.Result) bool { return o.Get("metadata.name").Str != name })
}

func named(name string) string { return fields.OneTermEqualSelector("metadata.name", name).String() }
