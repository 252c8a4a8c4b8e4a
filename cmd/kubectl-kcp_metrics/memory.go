package main

import (
	"math"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

const (
	// softMemoryLimit keeps the process, with its code, under 500 MB.
	softMemoryLimit = 445e6
	// mostLiveUnderLimit is the most live data that leaves the collector room to work under that limit.
	mostLiveUnderLimit = 425e6
)

// limitMemory sets Go's soft memory limit, and sets it anew after each collection. A run that needs more
// than the limit gets none, as the collector would otherwise run without pause and free nothing.
func limitMemory() {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	if live[0].Value.Uint64() < mostLiveUnderLimit {
		debug.SetMemoryLimit(softMemoryLimit)
	} else {
		debug.SetMemoryLimit(math.MaxInt64)
	}
	// Nothing refers to the new object, so the next collection runs its cleanup.
	runtime.AddCleanup(new(*byte), func(struct{}) { limitMemory() }, struct{}{})
}
