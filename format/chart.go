package format

import (
	"math"
	"strings"
)

// Chart holds lines over a shared x axis.
type Chart struct {
	Title string
	Unit  Unit
	// Span is the length of the x axis. That is time in seconds, unless Across gives it another unit.
	Span   float64
	Across Unit
	// Ticks name the places on the x axis, for a distribution. X is then an index into them.
	Ticks []string
	Lines []Line
	// Named says that even a lone line needs its name.
	Named bool
}

// Line is one series of a chart.
type Line struct {
	Name   string
	Points []Point
	// Sampled says that a point stands for the time since the one before it.
	Sampled bool
}

// Point is a value at a place on the x axis.
type Point struct{ X, Y float64 }

// Peak returns the largest value of any line.
func (c Chart) Peak() float64 {
	peak := 0.0
	for _, line := range c.Lines {
		for _, p := range line.Points {
			peak = max(peak, p.Y)
		}
	}
	return peak
}

// Resample spreads the line over n slots of the span, keeping each slot's largest value.
// A slot without a point is NaN.
func (l Line) Resample(span float64, n int) []float64 {
	slots := make([]float64, n)
	for i := range slots {
		slots[i] = math.NaN()
	}
	if span <= 0 || n == 0 {
		return slots
	}
	slotOf := func(p Point) int { return min(max(int(p.X/span*float64(n)), 0), n-1) }
	for j, p := range l.Points {
		first := slotOf(p)
		if l.Sampled && j > 0 && !isBreak(l.Points, j) {
			first = min(first, slotOf(l.Points[j-1])+1)
		}
		for i := first; i <= slotOf(p); i++ {
			if math.IsNaN(slots[i]) || p.Y > slots[i] {
				slots[i] = p.Y
			}
		}
	}
	return slots
}

// Bars draws values as columns of block characters, top line first, with peak at full height.
// NaN is blank, and any other value shows at least a sliver.
func Bars(values []float64, peak float64, height int) []string {
	blocks := []rune(" ▁▂▃▄▅▆▇█")
	lines := make([]string, height)
	for row := range lines {
		var line strings.Builder
		for _, v := range values {
			eighths := 0
			if !math.IsNaN(v) {
				eighths = 1
				if peak > 0 {
					eighths = max(1, int(math.Round(v/peak*float64(8*height))))
				}
			}
			line.WriteRune(blocks[min(max(eighths-8*(height-1-row), 0), 8)])
		}
		lines[row] = line.String()
	}
	return lines
}
