// Package source says what a source of events is, and holds what all sources share: the clock,
// health reporting, classified errors and retries.
package source

import (
	"context"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source/clock"
)

// Source reads something outside the process, and emits events about it through an [Env].
//
// Every source keeps this contract:
//
//   - Start does no I/O. It announces, with [Env.Announce], each thing that the source will read first.
//     A run is ready when nothing is starting, so a source that finds more to read, as a list of pods leads to
//     their /metrics, announces that before it reports the list as OK.
//   - run is called once, in a goroutine of its own. Every source of a run gets the same context. Once that has
//     ended, run returns after all the goroutines that emit for it.
//   - A failure is never returned and never ends the run. It is told to a [Reporter] and tried again with a
//     [Backoff], so that the views can say which numbers are short, and why.
//   - Times come from Env.Clock and the ids of changes from Env.IDs.
//   - Events are all that a source shares with the views, so that a recording replays as the live run went.
type Source interface {
	Start() (run func(context.Context))
}

// Func makes a Source of a function.
type Func func() (run func(context.Context))

// Start calls f.
func (f Func) Start() func(context.Context) { return f() }

// Env is what the sources of one run share.
type Env struct {
	Clock *clock.Clock
	Sink  event.Sink
	IDs   *IDs
}

// Emit sends an event that happens now.
func (env Env) Emit(e event.Event) { env.Sink(env.Clock.Now(), e) }
