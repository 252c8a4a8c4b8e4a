package syncer

import (
	"slices"

	"github.com/tidwall/gjson"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/match"
)

// InPlace tells how a controller that copies nothing answers on the objects in kcp.
type InPlace struct {
	// Serves reports whether an export that no other syncer claims is followed without being named.
	Serves func(export kube.Meta) bool
	// ObservedGeneration is as in match.InPlace.
	ObservedGeneration func(status gjson.Result) (generation int64, reported bool)
	// Answers tells from a kind's OpenAPI schema, which may be missing, how it is likely answered.
	Answers func(schema gjson.Result) match.Answers
}

// InPlaceAmong returns the part of the syncer that takes the exports which no other claims, or nil.
func InPlaceAmong(all []Syncer) *InPlace {
	if i := slices.IndexFunc(all, func(s Syncer) bool { return s.InPlace != nil }); i >= 0 {
		return all[i].InPlace
	}
	return nil
}

// Digester returns one for objects that are answered in place. It notices the finalizers of some other syncers.
func (p *InPlace) Digester(others []Syncer) match.Digester {
	rules := &match.InPlace{ObservedGeneration: p.ObservedGeneration}
	for _, s := range others {
		if s.Objects != nil {
			rules.SyncerFinalizers = append(rules.SyncerFinalizers, s.Objects.Marks().Finalizer)
		}
	}
	return match.Digester{InPlace: rules}
}

// Claims reports whether an export says that one of some syncers copies its objects.
func Claims(all []Syncer, export kube.Meta) bool {
	return slices.ContainsFunc(all, func(s Syncer) bool { return s.Objects != nil && s.Objects.AgentOf(export) != "" })
}

// Follows reports whether an export is followed without being named.
func Follows(all []Syncer, export kube.Meta) bool {
	inPlace := InPlaceAmong(all)
	return Claims(all, export) || inPlace != nil && inPlace.Serves(export)
}
