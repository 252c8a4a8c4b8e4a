package series

import (
	"math"
	"slices"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
)

const (
	// maxProcesses bounds the replicas and restarts that one target remembers.
	maxProcesses = 16
	// maxDrift is how many seconds a process's start time may move between two scrapes.
	maxDrift = 2
)

// process is one process that has answered for a target. There are several after a restart, or behind a load balancer.
type process struct {
	// start is its process_start_time_seconds, or 0 if it gives none.
	start float64
	// lastScrape is the time of the scrape that its next one is subtracted from. It is zero if there is none.
	lastScrape time.Time
	// evicted says that it was dropped from Target.processes to make room.
	evicted bool
	// widened says that its last scrape held every family, and not a selection.
	widened   bool
	footprint footprint
}

func (p *process) started() time.Time { return time.UnixMilli(int64(p.start * 1000)) }

// process returns the process that answered a scrape, adding it if it is new. If a new one started after the target's
// last scrape, its counters were 0 then, so that time becomes its lastScrape and its first values count in full.
func (t *Target) process(at time.Time, scrape event.Scrape) *process {
	start := 0.0
	for _, f := range scrape.Families {
		if f.GetName() == StartTime && len(f.Metric) > 0 {
			start = sampleOf(f.Metric[0]).value
		}
	}
	i := slices.IndexFunc(t.processes, func(p *process) bool { return p.start == start })
	if i < 0 {
		i = slices.IndexFunc(t.processes, func(p *process) bool { return mayBeDrift(p.start, start) && !t.anyCounterFell(p, scrape) })
	}
	if i >= 0 {
		t.Alternates = t.Alternates || i < len(t.processes)-1
		t.processes[i].start = start
		return t.processes[i]
	}
	p := &process{start: start}
	if len(t.processes) > 0 {
		t.Restarts++
		if started := p.started(); !started.Before(t.At.Add(-time.Second)) && started.Before(at) {
			p.lastScrape = t.At
		}
	}
	if len(t.processes) == maxProcesses {
		t.processes[0].evicted = true
		t.processes = t.processes[1:]
	}
	t.processes = append(t.processes, p)
	return p
}

// mayBeDrift reports whether two start times may be those of one process. On Linux a start time is the boot time, in whole
// seconds, plus hundredths since. The boot time moves as the clock is adjusted, so drift keeps the fraction.
// Replicas that started together seldom share it.
func mayBeDrift(a, b float64) bool {
	seconds := math.Round(a - b)
	return math.Abs(seconds) <= maxDrift && math.Abs(a-b-seconds) < 0.005
}

// anyCounterFell reports whether a scrape has a counter below what the process last gave for it.
func (t *Target) anyCounterFell(p *process, scrape event.Scrape) bool {
	for _, scraped := range scrape.Families {
		f := t.Families[scraped.GetName()]
		if f == nil || !f.Cumulative() {
			continue
		}
		for _, m := range scraped.Metric {
			s := f.index[labelKey(appendKey(nil, m.Label))]
			if s != nil && slices.ContainsFunc(s.readDetail().last, func(r processSample) bool { return r.process == p && sampleOf(m).value < r.value }) {
				return true
			}
		}
	}
	return false
}
