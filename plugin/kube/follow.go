package kube

import (
	"context"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source"
)

// Follow keeps telling apply how a collection changes, and report how that goes, until ctx ends.
func Follow[T any](ctx context.Context, env source.Env, c Collection, report func(error), apply func(Update[T])) {
	(&Stream{Collection: c, Clock: env.Clock, Report: report, Handler: &decoder[T]{apply: apply}}).Run(ctx)
}

// Mirror is Follow for small collections: apply gets all the objects each time, in order of their keys.
func Mirror[T Keyed](ctx context.Context, env source.Env, c Collection, report func(error), apply func([]T)) {
	store := Store[T]{}
	Follow(ctx, env, c, report, func(u Update[T]) {
		store.Apply(u)
		apply(store.Sorted())
	})
}

// decoder is the Handler that turns what a stream sees into updates.
type decoder[T any] struct {
	apply func(Update[T])
	items []T
}

func (d *decoder[T]) Item(raw []byte) error { return appendDecoded(&d.items, raw) }

func (d *decoder[T]) Listed(time.Duration) {
	d.apply(Update[T]{Whole: true, Items: d.items})
	d.items = nil
}

func (d *decoder[T]) Lost(time.Time) { d.items = nil }

// CaughtUp tells apply that nothing more has changed, as it may decide by what it has read whether its source is OK.
func (d *decoder[T]) CaughtUp(time.Duration) { d.apply(Update[T]{}) }

func (d *decoder[T]) Event(a Arrival) {
	var u Update[T]
	into := &u.Items
	if a.Deleted {
		into = &u.Removed
	}
	if appendDecoded(into, []byte(a.Object().Raw)) == nil {
		d.apply(u)
	}
}
