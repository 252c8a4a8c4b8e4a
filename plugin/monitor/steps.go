package monitor

import (
	"strings"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/latency"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/series"
)

// Step is one step of a bench.
type Step struct {
	event.StepBegan
	Start time.Time
	// Sent is nil while its writes are being sent.
	Sent *event.StepSent
	// Changes holds the changes that its writes caused, and no others. All are in one workspace, which has no name.
	Changes *latency.Store
	// LastLanding is when the last of them landed.
	LastLanding time.Time

	// cpu holds each component's first and last scrape while the writes were sent.
	cpu map[*series.Target]*[2]series.Point
}

// stepSlack is how much earlier than its step a change may seem to start, as the network's delay is only estimated.
const stepSlack = 250 * time.Millisecond

// applyToSteps folds an event into the steps of a bench.
func (s *Snapshot) applyToSteps(at time.Time, e event.Event) {
	if began, ok := e.(event.StepBegan); ok {
		s.Steps = append(s.Steps, &Step{StepBegan: began, Start: at, Changes: latency.NewStore(latency.Options{}), cpu: map[*series.Target]*[2]series.Point{}})
	}
	if len(s.Steps) == 0 {
		return
	}
	last := s.Steps[len(s.Steps)-1]
	switch e := e.(type) {
	case event.StepSent:
		last.Sent = &e
	case event.Scrape:
		last.sawScrape(at, s.targets[key{e.Target.Area, e.Target.Name}])
	case event.Started:
		if last.Owns(e.Scope, e.Name) && (e.Op.Down() || e.Op == event.RoundTrip) && at.After(last.Start.Add(-stepSlack)) {
			e.Cluster = ""
			last.Changes.Apply(at, e)
		}
	case event.Ended:
		pending := last.Changes.Pending()
		last.Changes.Apply(at, e)
		if last.Changes.Pending() < pending && e.Outcome != event.Withdrawn && e.Outcome != event.Dropped {
			last.LastLanding = at
		}
	case event.End:
		last.Changes.Apply(at, e)
	}
}

// Owns reports whether the bench has made an object. name is "namespace/name" or "name".
func (s *Step) Owns(scope event.Scope, name string) bool {
	return s.Prefix != "" && scope.Source == event.FromWatch && strings.HasPrefix(name[strings.IndexByte(name, '/')+1:], s.Prefix)
}

func (s *Step) sawScrape(at time.Time, t *series.Target) {
	used := t.Sum(series.CPU, time.Time{})
	if s.Sent != nil || !used.Value.Known || t.Area != event.AreaMetrics || t.Kind == event.ServiceAPIServer {
		return
	}
	reading := series.Point{At: at, Value: used.Increase.Value}
	if t.Scrapes == 1 {
		reading.Value = 0 // the increase is since the process started, and from the next scrape on since this one
	}
	if s.cpu[t] == nil {
		s.cpu[t] = &[2]series.Point{reading}
	}
	s.cpu[t][1] = reading
}

// CPU returns the cores that the components used while the writes were sent. It is unknown unless each was scraped twice.
func (s *Step) CPU(targets []*series.Target) (cores series.Sum) {
	for _, t := range targets {
		readings := s.cpu[t]
		if readings == nil {
			continue
		}
		if readings[0] == readings[1] {
			return series.Sum{}
		}
		cores.Add(series.Known((readings[1].Value - readings[0].Value) / readings[1].At.Sub(readings[0].At).Seconds()))
	}
	return cores
}

// Activity sums up those of the step's changes that have ended.
func (s *Step) Activity() (all latency.Activity) {
	for _, w := range s.Changes.Workspaces {
		for _, c := range w.Cells {
			all.Add(c.Activity(time.Time{}))
		}
	}
	return all
}

// Seen returns the number of the step's changes that have been seen, whether or not they have ended.
func (s *Step) Seen(now time.Time) int {
	count := s.Activity().Ended
	for _, w := range s.Changes.Workspaces {
		for _, c := range w.Cells {
			count += c.Backlog(now).Count
		}
	}
	return count
}
