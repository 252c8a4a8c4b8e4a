package cmd

import (
	"cmp"
	"context"
	"os"
	"runtime/debug"
	"slices"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube/login"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/live"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/view"
)

const (
	// longestStart is how long a run waits for its sources before its time begins to count.
	longestStart = 15 * time.Second
	// longestLook is how long a run that takes one look waits for them.
	longestLook = 5 * time.Minute
)

// runConfig says what a live run reads, and where that goes.
type runConfig struct {
	clusters live.Config
	areas    []event.Area
	// events are emitted first.
	events  []event.Event
	monitor *monitor.Monitor
	// recorder, if set, must be the monitor's tee. The run closes it.
	recorder *recorder
	// gcPercent takes the place of GOGC, unless that is set. The default is gcForLongRun.
	gcPercent int
}

// The heap of a watch is mostly objects that stay, so collecting sooner than Go does saves much of it.
const (
	gcForLongRun = 20
	// gcForShortRun is for a run that is mostly its first lists, which make much garbage.
	gcForShortRun = 35
	// gcBesideLoad spares the CPU that a bench needs for its writes.
	gcBesideLoad = 100
)

// run is a live run. Every command that reads a cluster starts one, awaits it and stops it.
type run struct {
	runConfig
	*live.Session
	// ctx ends at a signal, or if the recording cannot be written.
	ctx    context.Context
	cancel context.CancelFunc
	// hideProgress ends what showProgress began.
	hideProgress func()
}

// startRun logs in, and starts the sources.
func startRun(ctx context.Context, config runConfig) (*run, error) {
	config.clusters.Logins = cmp.Or(config.clusters.Logins, login.New())
	session, err := live.Open(config.clusters)
	if err == nil {
		err = session.Login()
	}
	if err != nil {
		return nil, cmp.Or(err, config.recorder.close())
	}
	session.ResolveWorkspace(ctx)
	r := &run{runConfig: config, Session: session, hideProgress: func() {}}
	r.ctx, r.cancel = interruptible(ctx)
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(cmp.Or(config.gcPercent, gcForLongRun))
	}
	session.Start(config.monitor.Emit)
	for _, e := range config.events {
		session.Emit(e)
	}
	session.Want(config.areas...)
	if config.recorder != nil {
		context.AfterFunc(config.recorder.broken, r.cancel)
		session.Emit(event.Label{Key: "version.plugin", Value: buildVersion()})
		session.LabelVersions()
	}
	return r, nil
}

// awaitReady waits until each source of some areas, or of all, has answered or failed. It returns the cause if none answered.
func (r *run) awaitReady(ctx context.Context, patience time.Duration, areas ...event.Area) (err error) {
	limited, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	defer func() {
		if err == nil && ctx.Err() == nil {
			r.recorder.begin()
		}
	}()
	r.monitor.Await(limited, func(s *monitor.Snapshot) bool {
		answered := s.Answered()
		if answered {
			r.recorder.begin()
		}
		// Whether to give up is known only when all have had their turn.
		if s.Starting(areas...) || s.Starting() && !answered {
			return false
		}
		err = failure(s, r.areas)
		return true
	})
	return err
}

// failure returns why no source has answered. A run that reads only workspaces and bindings is told why those have not.
func failure(s *monitor.Snapshot, areas []event.Area) error {
	if slices.Equal(slices.Compact(slices.Clone(areas)), view.Lifecycle.Areas) {
		return s.Failure(event.AreaLifecycle)
	}
	return s.Failure()
}

// underWay is how long a healthy syncer may take for a change.
const underWay = time.Second

// look is a whole run that takes one look. It gives the changes that it happened to catch on their way a moment to land.
func (r *run) look() error {
	if err := r.awaitReady(r.ctx, longestLook); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(r.ctx, underWay)
	defer cancel()
	var looked time.Time
	r.monitor.Await(ctx, func(s *monitor.Snapshot) bool {
		looked = cmp.Or(looked, s.Now)
		for c := range s.Sync.Open {
			if !c.Start.After(looked) && c.Age(looked) < 2*underWay {
				return false
			}
		}
		for _, o := range s.Lifecycle.Unsettled {
			if !o.Since.After(looked) && o.Age(looked) < 2*underWay {
				return false
			}
		}
		return true
	})
	return nil
}

// cutShort is as the function of that name. It is called when the run's planned end has come, or a signal.
func (r *run) cutShort() error { return cutShort(r.ctx, r.Emit) }

// stop ends the run, and returns why its recording is not whole. With lastScrape, rates cover all of it.
func (r *run) stop(lastScrape bool) error {
	defer r.cancel()
	r.Stop(lastScrape)
	r.hideProgress()
	return r.recorder.close()
}
