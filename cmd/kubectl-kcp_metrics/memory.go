package main

import (
	"math"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// With its code, the process stays under 500 MB for as long as its live data allows.
const (
	softMemoryLimit = 420e6
	// leastHeadroom is what the limit leaves above the live data, so that the collector has garbage to free.
	leastHeadroom = 30e6
	// mostLimitedLive is the live data past which a run gets no limit.
	mostLimitedLive = 450e6
)

// limitMemory sets Go's soft memory limit, and sets it anew after each collection. A run that needs much
// more gets none, as the collector would otherwise run without pause. Nor does one that collects sooner than by default anyway.
func limitMemory() {
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/gogc:percent"}}
	metrics.Read(samples)
	if live := float64(samples[0].Value.Uint64()); live < mostLimitedLive && samples[1].Value.Uint64() >= 100 {
		debug.SetMemoryLimit(int64(max(softMemoryLimit, live+leastHeadroom)))
	} else {
		debug.SetMemoryLimit(math.MaxInt64)
	}
	// Nothing refers to the new object, so the next collection runs its cleanup.
	runtime.AddCleanup(new(*byte), func(struct{}) { limitMemory() }, struct{}{})
}
