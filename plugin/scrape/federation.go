package scrape

import (
	"errors"
	"slices"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source"
)

var errInstanceMissing = errors.New("it has left /federate, as it is down or was removed; add match[]=up to the URL to tell which")

// federation follows the instances of a live /federate, each as a target of its own.
type federation struct {
	env source.Env
	// skew is how far Prometheus's clock is ahead. It is measured once, so that it changes no time between samples.
	skew      time.Duration
	instances map[string]*followedInstance
}

type followedInstance struct {
	reporter *source.Reporter
	// scrapedAt is the time of the last scrape that was emitted, by Prometheus's clock.
	scrapedAt   time.Time
	notedMixing bool
}

// emit reports the instances of one answer, and those that it no longer has.
func (f *federation) emit(instances []Instance, widened bool) {
	present := map[string]bool{}
	for _, instance := range instances {
		present[instance.Name] = true
		f.emitInstance(instance, widened)
	}
	// An instance that is down keeps its series of up, and one that was removed does not.
	tellsUp := slices.ContainsFunc(instances, func(i Instance) bool { return i.HasUp })
	for name, followed := range f.instances {
		switch {
		case present[name]:
		case tellsUp:
			followed.reporter.Retire()
			delete(f.instances, name)
		default:
			followed.reporter.Report(errInstanceMissing)
		}
	}
}

// emitInstance emits a scrape at the time that Prometheus made it, and only once, however often /federate repeats it.
func (f *federation) emitInstance(instance Instance, widened bool) {
	followed := f.instances[instance.Name]
	if followed == nil {
		followed = &followedInstance{reporter: f.env.Announce(event.Health{Area: instance.Area, Name: instance.Name})}
		f.instances[instance.Name] = followed
	}
	if instance.Down {
		followed.reporter.Report(ErrInstanceDown)
		return
	}
	at, mixed := instance.scrapedAt()
	if len(instance.Families) > 0 && at.After(followed.scrapedAt) {
		followed.scrapedAt = at
		f.env.Sink(at.Add(-f.skew), event.Scrape{Target: instance.Target, Families: instance.Families, Widened: widened})
	}
	if mixed && !followed.notedMixing {
		followed.notedMixing = true
		f.env.Emit(event.Note{Area: instance.Area, Key: "timestamps " + instance.Name, Text: instance.Name +
			": its counters have different timestamps, and rates use the commonest; narrow match[] to one endpoint for exact rates"})
	}
	followed.reporter.Report(nil)
}

// fail reports that no instance can be seen, as Prometheus cannot.
func (f *federation) fail(err error) {
	for _, followed := range f.instances {
		followed.reporter.Report(err)
	}
}

func (f *federation) retire() {
	for _, followed := range f.instances {
		followed.reporter.Retire()
	}
}
