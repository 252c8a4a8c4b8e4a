package kube

import (
	"context"
	"maps"
	"slices"
	"time"
)

// Update is a change to a collection.
type Update[T any] struct {
	// Whole says that Items are all there are.
	Whole          bool
	Items, Removed []T
}

// Follow keeps telling apply how a collection changes, and report how that goes, until ctx ends.
func Follow[T any](ctx context.Context, env Env, c Collection, report func(error), apply func(Update[T])) {
	(&Stream{Collection: c, Clock: env.Clock, Report: report, Handler: &decoder[T]{apply: apply}}).Run(ctx)
}

// Mirror is Follow for small collections: apply gets all the objects each time, in order of their keys.
func Mirror[T interface{ Key() string }](ctx context.Context, env Env, c Collection, report func(error), apply func([]T)) {
	known := map[string]T{}
	Follow(ctx, env, c, report, func(u Update[T]) {
		if u.Whole {
			clear(known)
		}
		for _, item := range u.Items {
			known[item.Key()] = item
		}
		for _, item := range u.Removed {
			delete(known, item.Key())
		}
		all := make([]T, 0, len(known))
		for _, key := range slices.Sorted(maps.Keys(known)) {
			all = append(all, known[key])
		}
		apply(all)
	})
}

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
