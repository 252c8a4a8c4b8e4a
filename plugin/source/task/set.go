// Package task keeps one goroutine running for each of a changing set of things.
package task

import (
	"context"
	"errors"
	"sync"
)

var errRemoved = errors.New("no longer wanted")

// Removed reports whether a task's context ended because its thing has gone, and not the whole run.
func Removed(ctx context.Context) bool { return errors.Is(context.Cause(ctx), errRemoved) }

// Set holds running tasks. The zero Set is empty. It is not safe for concurrent use.
type Set[K comparable] struct {
	stops map[K]func()
	all   sync.WaitGroup
}

// Keep stops the tasks that are not wanted, waits for them, and starts the missing ones.
// It calls start itself, and runs what that returns in a goroutine.
func (s *Set[K]) Keep(ctx context.Context, wanted []K, start func(K) func(context.Context)) {
	keep := make(map[K]func(), len(wanted))
	for _, key := range wanted {
		keep[key] = s.stops[key]
	}
	for key, stop := range s.stops {
		if keep[key] == nil {
			stop()
		}
	}
	s.stops = keep
	for _, key := range wanted {
		if keep[key] != nil {
			continue
		}
		taskCtx, cancel := context.WithCancelCause(ctx)
		done := make(chan struct{})
		keep[key] = func() {
			cancel(errRemoved)
			<-done
		}
		run := start(key)
		s.all.Go(func() {
			defer close(done)
			run(taskCtx)
		})
	}
}

// Wait returns when every task has.
func (s *Set[K]) Wait() { s.all.Wait() }

// All returns a function that runs all of the given ones side by side.
func All(runs ...func(context.Context)) func(context.Context) {
	return func(ctx context.Context) {
		var all sync.WaitGroup
		for _, run := range runs {
			all.Go(func() { run(ctx) })
		}
		all.Wait()
	}
}
