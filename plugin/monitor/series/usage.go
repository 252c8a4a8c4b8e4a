package series

import (
	"slices"
	"time"
)

// minCPUStep is the least time between two points of the CPU curve, in seconds. The CPU counter moves in coarse steps,
// so a rate over a shorter time, as before a run's last scrape, would show as a spike.
const minCPUStep = 0.9

// maxPoints bounds a usage curve. A longer run gets coarser points.
const maxPoints = 2048

// Point is a value at a time.
type Point struct {
	At    time.Time
	Value float64
}

// Usage is a process's CPU, in cores, and memory, in bytes, over the whole run.
type Usage struct {
	CPU, Memory []Point
	// cpuTime and covered are the CPU seconds used and the seconds measured up to the last point of CPU.
	cpuTime, covered float64
}

func (u *Usage) add(t *Target) {
	if memory := t.Sum(Memory, time.Time{}).Value; memory.Known {
		u.Memory = downsample(append(u.Memory, Point{t.At, memory.Value}), func(a, b float64) float64 { return max(a, b) })
	}
	cpu, covered := t.Sum(CPU, time.Time{}), t.covered.last().value
	if cpu.Rate.Known && covered-u.covered > minCPUStep {
		cores := (cpu.Increase.Value - u.cpuTime) / (covered - u.covered)
		u.CPU = downsample(append(u.CPU, Point{t.At, cores}), func(a, b float64) float64 { return (a + b) / 2 })
		u.cpuTime, u.covered = cpu.Increase.Value, covered
	}
}

// PeakMemory returns the most memory that targets held together at any scrape since a time.
func PeakMemory(targets []*Target, since time.Time) Sum {
	type step struct {
		Point
		target int
	}
	var steps []step
	for i, t := range targets {
		for _, p := range t.Usage.Memory {
			steps = append(steps, step{p, i})
		}
		if t.Gone && len(t.Usage.Memory) > 0 {
			steps = append(steps, step{Point{At: t.At}, i})
		}
	}
	slices.SortStableFunc(steps, func(a, b step) int { return a.At.Compare(b.At) })
	var peak Sum
	held, sum := make([]float64, len(targets)), 0.0
	for _, s := range steps {
		sum, held[s.target] = sum+s.Value-held[s.target], s.Value
		if !s.At.Before(since) || s.At.IsZero() {
			peak = Known(max(peak.Value, sum))
		}
	}
	return peak
}

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// downsample joins the points of a full curve's older half in pairs, which keeps the newest as they are.
func downsample(points []Point, join func(a, b float64) float64) []Point {
	if len(points) < maxPoints {
		return points
	}
	for i := range maxPoints / 4 {
		points[i] = Point{points[2*i+1].At, join(points[2*i].Value, points[2*i+1].Value)}
	}
	return append(points[:maxPoints/4], points[maxPoints/2:]...)
}
