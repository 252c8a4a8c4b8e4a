package series

import (
	"slices"
	"time"
)

// The families from which a shard's cost is told.
const (
	// LogicalClusters counts the workspaces whose content a shard holds. kcp_workspace_count does not:
	// a Workspace object lives on the shard of its parent.
	LogicalClusters = "kcp_logicalcluster_count"
	Bindings        = "kcp_apibinding_phase"
	// LiveHeap is what the last garbage collection found in use. It changes only when one ends.
	LiveHeap   = "go_gc_heap_live_bytes"
	Goroutines = "go_goroutines"
)

const (
	// warmUp is how long a new process fills its caches. Its counts rise meanwhile, though nothing was created.
	warmUp = time.Minute
	// samplesPerLoad is how many samples are kept while the load stays the same, so that a long pause has no more weight than a short one.
	samplesPerLoad = 3
	// maxLoadSamples bounds a loadHistory. A longer one is thinned out.
	maxLoadSamples = 1024
)

// Load is what a shard holds, or a change in that.
type Load struct{ Workspaces, Bindings float64 }

func (l Load) minus(other Load) Load {
	return Load{l.Workspaces - other.Workspaces, l.Bindings - other.Bindings}
}

func (l Load) size() float64 { return l.Workspaces + l.Bindings }

// loadSample is how much of a resource a process used under a load.
type loadSample struct {
	Load
	at   time.Time
	used float64
}

// loadHistory holds samples, the oldest first.
type loadHistory []loadSample

func (h loadHistory) with(s loadSample) loadHistory {
	if same := len(h) - h.firstWithLoadOf(len(h)-1); same >= samplesPerLoad && h[len(h)-1].Load == s.Load {
		h = slices.Delete(h, len(h)-same, len(h)-same+1)
	}
	if len(h) == maxLoadSamples { // drop every second sample of the older half
		for i := range maxLoadSamples / 4 {
			h[i] = h[2*i]
		}
		h = slices.Delete(h, maxLoadSamples/4, maxLoadSamples/2)
	}
	return append(h, s)
}

// firstWithLoadOf returns the start of the run of samples that have the load of sample i.
func (h loadHistory) firstWithLoadOf(i int) int {
	for i > 0 && h[i-1].Load == h[i].Load {
		i--
	}
	return max(0, i)
}

func (h loadHistory) since(t time.Time) loadHistory {
	for len(h) > 0 && h[0].at.Before(t) {
		h = h[1:]
	}
	return h
}

// footprint is what one process of a shard has used, by its load.
type footprint struct {
	// goroutines has a sample for each scrape, and heap one for each scrape that followed a garbage collection.
	goroutines, heap loadHistory
	// last is the live heap at the last scrape, and firstSeen is the time of the first.
	last      loadSample
	firstSeen time.Time
}

// addFootprint takes the target's last scrape, which the process answered.
func (p *process) addFootprint(t *Target) {
	value := func(family string) Sum { return t.Sum(family, time.Time{}).Value }
	workspaces := value(LogicalClusters)
	if !workspaces.Known || t.Saved {
		return
	}
	f, load := &p.footprint, Load{workspaces.Value, value(Bindings).Value}
	before := f.last
	f.last = loadSample{load, t.At, value(LiveHeap).Value}
	if f.firstSeen.IsZero() {
		f.firstSeen = t.At
	}
	if max(t.At.Sub(p.started()), t.At.Sub(f.firstSeen)) < warmUp { // the second is for a server whose clock is ahead
		return
	}
	f.goroutines = f.goroutines.with(loadSample{load, t.At, value(Goroutines).Value})
	// The first scrape's live heap may be two minutes old, and the load of that time is not known.
	if before.used > 0 && f.last.used > 0 && f.last.used != before.used {
		between := Load{(before.Workspaces + load.Workspaces) / 2, (before.Bindings + load.Bindings) / 2}
		f.heap = f.heap.with(loadSample{between, t.At, f.last.used})
	}
}

// Cost estimates the cost of a shard's workspaces and bindings since a time. Processes are never mixed: of those that answer
// for the target it takes the one with the most goroutines, as the leader has. It reports false if none has been measured.
func (t *Target) Cost(since time.Time) (Cost, bool) {
	var busiest *footprint
	for i, p := range t.processes {
		f := &p.footprint
		replaced := slices.ContainsFunc(t.processes[i+1:], func(next *process) bool { return next.footprint.firstSeen.After(f.last.at) })
		if replaced || len(f.goroutines.since(since)) == 0 {
			continue
		}
		if busiest == nil || f.goroutines[len(f.goroutines)-1].used > busiest.goroutines[len(busiest.goroutines)-1].used {
			busiest = f
		}
	}
	if busiest == nil {
		return Cost{}, false
	}
	return costOf(busiest.goroutines.since(since), busiest.heap.since(since)), true
}
