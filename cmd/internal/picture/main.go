//go:build unix

// Command picture runs a program in a terminal emulator, and saves its screen as SVG. Run it with `make picture`.
package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"html"
	"image/color"
	"log"
	"os"
	"os/exec"
	"strings"
	"time"

	uv "github.com/charmbracelet/ultraviolet"
	"github.com/charmbracelet/x/ansi"
	"github.com/charmbracelet/x/vt"

	"github.com/kcp-metrics/kubectl-kcp-metrics/cmd/internal/harness"
)

const cellWidth, cellHeight, margin = 9, 19, 12

// theme is a terminal's background, text, red, green, yellow and cyan.
type theme struct{ back, text, red, green, yellow, cyan string }

func main() {
	out := flag.String("o", "screen.svg", "the file to write")
	width, height := flag.Int("width", 124, "columns"), flag.Int("height", 14, "rows")
	wait := flag.Duration("wait", 14*time.Second, "how long the program runs before the keys")
	keys, light := flag.String("keys", "", "keys to type"), flag.Bool("light", false, "a light terminal")
	flag.Parse()
	colours := theme{"#14181f", "#d5dae2", "#ff7b72", "#56d364", "#e3b341", "#56c8d8"}
	if *light {
		colours = theme{"#ffffff", "#1f2328", "#cf222e", "#1a7f37", "#9a6700", "#0a7d8c"}
	}
	terminal, err := harness.OpenTerminal(exec.CommandContext(context.Background(), flag.Arg(0), flag.Args()[1:]...), *width, *height) //nolint:gosec // the maintainer's own command
	if err != nil {
		log.Fatal(err)
	}
	time.Sleep(*wait)
	for _, key := range *keys {
		terminal.Type(string(key))
		time.Sleep(150 * time.Millisecond)
	}
	terminal.Look(func(screen *vt.Emulator) { err = os.WriteFile(*out, []byte(colours.draw(screen)), 0o644) }) //nolint:gosec // a picture
	terminal.Type("\x03")
	terminal.Wait()
	if err != nil {
		log.Fatal(err)
	}
}

func (t theme) draw(screen *vt.Emulator) string {
	var svg strings.Builder
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="DejaVu Sans Mono, Menlo, Consolas, monospace" font-size="15">`+
		`<rect width="100%%" height="100%%" rx="6" fill="%s"/>`, screen.Width()*cellWidth+2*margin, screen.Height()*cellHeight+2*margin, t.back)
	for y := range screen.Height() {
		for x := 0; x < screen.Width(); {
			from, style, text := x, screen.CellAt(x, y).Style, ""
			for ; x < screen.Width() && screen.CellAt(x, y).Style.Equal(&style); x++ {
				text += screen.CellAt(x, y).Content
			}
			svg.WriteString(t.run(text, style, margin+from*cellWidth, margin+y*cellHeight, (x-from)*cellWidth))
		}
	}
	return svg.String() + "\n</svg>\n"
}

// run draws cells that have one style.
func (t theme) run(text string, style uv.Style, x, y, width int) (svg string) {
	fill := cmp.Or(map[color.Color]string{ansi.Red: t.red, ansi.Green: t.green, ansi.Yellow: t.yellow, ansi.Cyan: t.cyan}[style.Fg], t.text)
	if style.Attrs&uv.AttrReverse != 0 {
		svg, fill = fmt.Sprintf(`<rect x="%d" y="%d" width="%d" height="%d" fill="%s"/>`, x, y, width, cellHeight, fill), t.back
	}
	if strings.TrimSpace(text) == "" {
		return svg
	}
	more := ""
	if style.Attrs&uv.AttrBold != 0 {
		more += ` font-weight="bold"`
	}
	if style.Attrs&uv.AttrFaint != 0 {
		more += ` opacity=".65"`
	}
	return svg + fmt.Sprintf("\n"+`<text x="%d" y="%d" textLength="%d" fill="%s"%s>%s</text>`, x, y+14, width, fill, more, html.EscapeString(strings.ReplaceAll(text, " ", "\u00a0")))
}
