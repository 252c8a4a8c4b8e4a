package tui

import (
	"math"
	"slices"
	"strings"

	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/kcp-metrics/kubectl-kcp-metrics/format"
)

const (
	// axisWidth is the room for a chart's scale, and chartGap that between two charts.
	axisWidth = 8
	chartGap  = 3
)

// grid says how many charts go side by side, and how large each is.
type grid struct{ across, width, height int }

func gridOf(width, height int) grid {
	across := min(max(width/38, 1), 3)
	return grid{across, max(axisWidth+1, (width-chartGap*(across-1))/across), min(max(height/8, 3), 7)}
}

// slots is the number of bars that a chart has room for.
func (g grid) slots() int { return g.width - axisWidth }

// draw gives each line of each chart a panel of its own.
func (g grid) draw(charts []format.Chart) string {
	var panels, rows []string
	for _, c := range charts {
		for _, line := range c.Lines {
			title := c.Title
			if len(c.Lines) > 1 || c.Named {
				title = format.Clean(line.Name) + ": " + title
			}
			body := g.overTime(c, line)
			if c.Ticks != nil {
				body = g.distribution(c, line)
			}
			panels = append(panels, plain.Width(g.width+chartGap).Render(bold.Render(ansi.Truncate(title, g.width, "…"))+"\n"+body))
		}
	}
	for row := range slices.Chunk(panels, g.across) {
		rows = append(rows, lipgloss.JoinHorizontal(lipgloss.Top, row...))
	}
	return strings.Join(rows, "\n\n")
}

func (g grid) overTime(c format.Chart, line format.Line) string {
	peak := format.Chart{Lines: []format.Line{line}}.Peak()
	bars := format.Bars(line.Resample(c.Span, g.slots()), peak, g.height)
	for i := range bars {
		scale := ""
		if i == 0 {
			scale = c.Unit.Format(peak)
		}
		bars[i] = faint.Render(format.Pad(ansi.Truncate(scale, axisWidth-1, ""), axisWidth-1, format.Count)+"│") + accent.Render(bars[i])
	}
	from := "-" + format.Seconds.Format(math.Round(c.Span))
	axis := strings.Repeat(" ", axisWidth) + from + format.Pad("now", g.slots()-len(from), format.Count)
	return strings.Join(bars, "\n") + "\n" + faint.Render(axis)
}

// distribution draws a bar for each bucket from the first that has samples to the last.
func (g grid) distribution(c format.Chart, line format.Line) string {
	filled := slices.DeleteFunc(slices.Clone(line.Points), func(p format.Point) bool { return p.Y == 0 })
	peak := format.Chart{Lines: []format.Line{line}}.Peak()
	var rows []string
	for _, p := range line.Points[int(filled[0].X) : int(filled[len(filled)-1].X)+1] {
		bar := strings.Repeat("■", int(math.Ceil(p.Y/peak*float64(max(1, g.slots()-8)))))
		rows = append(rows, faint.Render(format.Pad(c.Ticks[int(p.X)], axisWidth-1, format.Count)+"│")+accent.Render(bar)+" "+c.Unit.Format(p.Y))
	}
	return strings.Join(rows, "\n")
}
