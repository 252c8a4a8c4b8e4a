package format

import (
	"cmp"
	"fmt"
	"math"
	"strings"
)

// The plot area, in the coordinates of report.html's viewBox.
const (
	plotLeft, plotWidth = 64.0, 880.0
	plotTop, plotHeight = 10.0, 130.0
)

// drawing is a chart laid out for SVG.
type drawing struct {
	Paths  []path
	Grid   []mark
	Labels []mark
}

type path struct {
	Name, Data string
	Color      int
}

type mark struct {
	At   float64
	Text string
}

func plot(c Chart) drawing {
	var d drawing
	step := roundStep(c.Peak()/3, c.Unit)
	top := step * max(1, math.Ceil(c.Peak()/step))
	y := func(v float64) float64 { return plotTop + plotHeight*(1-v/top) }
	for v := 0.0; v < top+step/2; v += step {
		d.Grid = append(d.Grid, mark{y(v), c.Unit.Format(v)})
	}
	slot := plotWidth / float64(max(1, len(c.Ticks)))
	x := func(v float64) float64 { return plotLeft + plotWidth*v/max(c.Span, 1e-9) }
	for i, tick := range c.Ticks {
		d.Labels = append(d.Labels, mark{plotLeft + slot*(float64(i)+0.5), tick})
	}
	across := cmp.Or(c.Across, Seconds)
	for v := 0.0; c.Ticks == nil && v <= c.Span; v += roundStep(c.Span/8, across) {
		d.Labels = append(d.Labels, mark{x(v), across.Format(v)})
	}
	for i, line := range c.Lines {
		var data strings.Builder
		width := slot * 0.8 / float64(len(c.Lines))
		for j, p := range line.Points {
			switch {
			case c.Ticks != nil:
				fmt.Fprintf(&data, "M%.1f %.1fh%.1fV%.1fh%.1fz", plotLeft+slot*(p.X+0.1)+width*float64(i), y(0), width, y(p.Y), -width)
			case j == 0 || across == Seconds && isBreak(line.Points, j):
				// The empty stroke makes a lone point show as a dot.
				fmt.Fprintf(&data, "M%.1f %.1fh0", x(p.X), y(p.Y))
			default:
				fmt.Fprintf(&data, "L%.1f %.1f", x(p.X), y(p.Y))
			}
		}
		d.Paths = append(d.Paths, path{Clean(line.Name), data.String(), i % 8})
	}
	return d
}

// isBreak reports whether point i comes so long after the one before that joining them would invent data.
func isBreak(points []Point, i int) bool {
	usual := (points[len(points)-1].X - points[0].X) / float64(len(points)-1)
	return points[i].X-points[i-1].X > 2.5*usual
}

// roundStep returns a round number of the unit that is at least n.
func roundStep(n float64, unit Unit) float64 {
	switch {
	case n <= 0, unit == Count && n < 1:
		return 1
	case unit == Bytes:
		return math.Exp2(math.Ceil(math.Log2(n)))
	case unit == Seconds && n > 3600:
		return 3600 * roundStep(n/3600, Count)
	case unit == Seconds && n > 20:
		return 60 * roundStep(n/60, Cores)
	}
	power := math.Pow(10, math.Floor(math.Log10(n)))
	for _, factor := range []float64{1, 2, 5} {
		if factor*power >= n {
			return factor * power
		}
	}
	return 10 * power
}
