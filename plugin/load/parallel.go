package load

import (
	"context"

	"golang.org/x/sync/errgroup"
)

// atOnce is how many requests are under way while nothing is measured: for checks, making the objects, and cleaning up.
const atOnce = 16

// forEach calls do for each item, several at once. It starts no more after a failure, or once ctx has ended, and returns why.
func forEach[T any](ctx context.Context, items []T, do func(i int, item T) error) error {
	calls, stopped := errgroup.WithContext(ctx)
	calls.SetLimit(atOnce)
	for i, item := range items {
		if stopped.Err() != nil {
			break
		}
		calls.Go(func() error { return do(i, item) })
	}
	if err := calls.Wait(); err != nil {
		return err
	}
	return context.Cause(ctx)
}
