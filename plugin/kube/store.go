package kube

import (
	"maps"
	"slices"
)

// Update is a change to a collection.
type Update[T any] struct {
	// Whole says that Items are all there are.
	Whole          bool
	Items, Removed []T
}

// Keyed is an object that has a key of its own within its collection.
type Keyed interface{ Key() string }

// Convert returns an update with each object converted.
func Convert[From, To any](u Update[From], convert func(From) To) Update[To] {
	converted := Update[To]{Whole: u.Whole, Items: make([]To, len(u.Items))}
	for i, item := range u.Items {
		converted.Items[i] = convert(item)
	}
	for _, item := range u.Removed {
		converted.Removed = append(converted.Removed, convert(item))
	}
	return converted
}

// Select returns the update without the added or changed objects that keep refuses. Removals all stay.
func (u Update[T]) Select(keep func(T) bool) Update[T] {
	selected := Update[T]{Whole: u.Whole, Removed: u.Removed}
	for _, item := range u.Items {
		if keep(item) {
			selected.Items = append(selected.Items, item)
		}
	}
	return selected
}

// Store holds the objects of a collection by their keys.
type Store[T Keyed] map[string]T

// Apply folds an update into the store. It returns the objects that the store held, and no longer does.
func (s Store[T]) Apply(u Update[T]) (gone []T) {
	var unlisted Store[T]
	if u.Whole {
		unlisted = maps.Clone(s)
		clear(s)
	}
	for _, item := range u.Items {
		key := item.Key()
		s[key] = item
		delete(unlisted, key)
	}
	for _, item := range u.Removed {
		if last, held := s[item.Key()]; held {
			gone = append(gone, last)
			delete(s, item.Key())
		}
	}
	return append(gone, unlisted.Sorted()...)
}

// Sorted returns the objects in order of their keys.
func (s Store[T]) Sorted() []T {
	all := make([]T, 0, len(s))
	for _, key := range slices.Sorted(maps.Keys(s)) {
		all = append(all, s[key])
	}
	return all
}
