package recording

import (
	"context"
	"sync"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source/clock"
)

const frame = 50 * time.Millisecond

// Player paces a replay as the run went, under the viewer's control.
type Player struct {
	// Lead is how far into the recording each play starts.
	Lead time.Duration
	// SkipsToSlice starts each play at the first event.SliceBegan.
	SkipsToSlice bool

	mu       sync.Mutex
	status   Playback
	position time.Duration
	restart  context.CancelFunc
}

// Playback is the state of a replay.
type Playback struct {
	Speed         float64
	Paused, Ended bool
}

// Play calls read with a sink that holds each event back until its time, and again after each Restart.
func (p *Player) Play(ctx context.Context, sink event.Sink, reset func(), read func(context.Context, event.Sink) error) error {
	for ctx.Err() == nil {
		round, restart := context.WithCancel(ctx)
		p.with(func() {
			p.status = Playback{Speed: p.status.Speed}
			p.position, p.restart = p.Lead, restart
			if p.status.Speed == 0 {
				p.status.Speed = 1
			}
		})
		var start time.Time
		err := read(round, func(at time.Time, e event.Event) {
			if _, beginsSlice := e.(event.SliceBegan); start.IsZero() && (beginsSlice || !p.SkipsToSlice) {
				start = at
			}
			if !start.IsZero() {
				p.reach(round, at.Sub(start))
			}
			sink(at, e)
		})
		if err != nil {
			restart()
			return err
		}
		p.with(func() { p.status.Ended = true })
		<-round.Done()
		if ctx.Err() == nil {
			reset()
		}
	}
	return nil
}

func (p *Player) reach(ctx context.Context, offset time.Duration) {
	for {
		var due bool
		p.with(func() { due = offset <= p.position })
		if due || !clock.Sleep(ctx, frame) {
			return
		}
		p.with(func() {
			if !p.status.Paused {
				p.position += time.Duration(p.status.Speed * float64(frame))
			}
		})
	}
}

func (p *Player) with(f func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	f()
}

// Status returns the state of the replay.
func (p *Player) Status() (status Playback) {
	p.with(func() { status = p.status })
	return status
}

// Pause stops the replay, or lets it go on.
func (p *Player) Pause(paused bool) { p.with(func() { p.status.Paused = paused }) }

// Faster multiplies the speed, between a quarter and 256 times the real one.
func (p *Player) Faster(factor float64) {
	p.with(func() { p.status.Speed = min(max(p.status.Speed*factor, 0.25), 256) })
}

// Skip jumps ahead.
func (p *Player) Skip(d time.Duration) { p.with(func() { p.position += d }) }

// Restart plays from the beginning.
func (p *Player) Restart() {
	p.with(func() {
		if p.restart != nil {
			p.restart()
		}
	})
}
