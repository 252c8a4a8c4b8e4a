package cmd

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
)

// interruption is the cause of a context that a signal has ended.
type interruption struct{ signal syscall.Signal }

func (i interruption) Error() string {
	name := map[syscall.Signal]string{syscall.SIGINT: "Ctrl-C", syscall.SIGTERM: "SIGTERM", syscall.SIGHUP: "a hang-up"}[i.signal]
	return "the run was cut short by " + name
}

// interruptible returns a context that ends at the first Ctrl-C, SIGTERM or hang-up. A second one kills the process.
func interruptible(parent context.Context) (context.Context, context.CancelFunc) {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // as nohup asks
		signal.Notify(signals, syscall.SIGHUP)
	}
	ctx, cancel := context.WithCancelCause(parent)
	go func() {
		defer signal.Stop(signals)
		select {
		case received := <-signals:
			number, _ := received.(syscall.Signal) // as all that are asked for
			cancel(interruption{number})
		case <-ctx.Done():
		}
	}()
	return ctx, func() { cancel(nil) }
}

// cutShort is for a run that has a planned end. If a signal came first, it emits a note that fails every
// gate, and returns the error to exit with. That is nil for Ctrl-C, with which a person asks for what there is.
func cutShort(ctx context.Context, emit func(event.Event)) error {
	cause, interrupted := errors.AsType[interruption](context.Cause(ctx))
	if !interrupted {
		return nil
	}
	emit(event.Note{Area: event.AreaAll, Key: "interrupted", Gap: true, Text: fmt.Sprint(cause, ", before its planned end")})
	if cause.signal == syscall.SIGINT {
		return nil
	}
	return exitCodeError{cause, exitSignal + int(cause.signal)}
}
