package lookup

import (
	"context"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kcp"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/match"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/story"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/syncer"
)

// findInPlace decides whether an object of an export that no syncer is seen to claim is answered in place, and reads what tells how.
func (s *search) findInPlace(ctx context.Context, workspace kube.Endpoint, e *story.Evidence, resource kube.Resource) {
	rules := syncer.InPlaceAmong(s.Syncers)
	if rules == nil || e.Export.Name == "" || e.Export.Agent != "" || e.Synced.Services != nil || len(e.Origin.Objects) == 0 {
		return
	}
	object, finalizer := e.Origin.Objects[0], e.Syncer.Objects.Marks().Finalizer
	if slices.ContainsFunc(object.Get("metadata.finalizers").Array(), func(f gjson.Result) bool { return f.Str == finalizer }) {
		e.Export.Unserved = false
		return
	}
	// A user who may not read the export cannot see a syncer's claim. But a syncer adds its finalizer before any status.
	_, reports := rules.ObservedGeneration(object.Get("status"))
	if e.Export.Err != nil && !reports {
		return
	}
	e.Export.Unserved, e.InPlace = true, &story.InPlace{InPlace: rules}
	export, err := kcp.ParseRef(e.Export.Name)
	if reports || !e.HasStatus || err != nil {
		return
	}
	schema, _ := s.KCP.StoredSchema(ctx, export.Workspace, e.Export.Schema) // what cannot be read leaves the verdict unknown
	e.InPlace.Declared = rules.Answers(schema)
	e.InPlace.Seen = answersIn(ctx, rules, kube.Collection{Endpoint: workspace, Path: resource.Path})
	if e.InPlace.Seen != match.AnswersByGeneration {
		e.InPlace.Seen = max(e.InPlace.Seen, s.answersThrough(ctx, rules, export, resource))
	}
}

// answersThrough is answersIn for all the workspaces that are bound to an export.
func (s *search) answersThrough(ctx context.Context, rules *syncer.InPlace, ref kcp.Ref, resource kube.Resource) (answers match.Answers) {
	routes := &kcp.Routes{KCP: s.KCP}
	named := &search{Finder: &Finder{KCP: s.KCP, Exports: []kcp.Ref{ref}, Syncers: s.Syncers}}
	for _, export := range named.exports(ctx) {
		for _, address := range export.Endpoints {
			routes.Update(export, address)
			if all, err := routes.Reach(ctx, export, address); err == nil {
				answers = max(answers, answersIn(ctx, rules, kube.Collection{Endpoint: all, Path: resource.Path}))
			}
		}
	}
	return answers
}

// answersIn tells from the statuses of a collection's objects how their kind is answered.
func answersIn(ctx context.Context, rules *syncer.InPlace, c kube.Collection) (answers match.Answers) {
	objects, _ := kube.List[struct {
		Status jsontext.Value `json:"status"`
	}](ctx, c) // as above
	for _, object := range objects {
		status := gjson.ParseBytes(object.Status)
		if _, reports := rules.ObservedGeneration(status); reports {
			return match.AnswersByGeneration
		}
		if len(status.Map()) > 0 {
			answers = match.AnswersByStatus
		}
	}
	return answers
}
