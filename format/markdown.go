package format

import (
	"bufio"
	"fmt"
	"strings"
)

func markdown(w *bufio.Writer, t *Table) {
	escaper := strings.NewReplacer(`\`, `\\`, "|", `\|`, "<", "&lt;", "&", "&amp;", "`", "\\`",
		"*", `\*`, "_", `\_`, "[", `\[`, "]", `\]`, "~", `\~`)
	line := func(cells []string) {
		for _, cell := range cells {
			w.WriteString("| " + escaper.Replace(cell) + " ")
		}
		w.WriteString("|\n")
	}
	columns := t.Visible(false)
	fmt.Fprintf(w, "### %s\n\n", t.View)
	line(t.headers(columns))
	for _, c := range columns {
		if t.Columns[c].Unit == Text {
			w.WriteString("|---")
		} else {
			w.WriteString("|--:")
		}
	}
	w.WriteString("|\n")
	for _, row := range t.All() {
		line(t.Display(row, columns))
	}
	for _, footer := range t.Footers(columns) {
		line(footer)
	}
	for _, note := range t.Notes {
		fmt.Fprintf(w, "\n> %s\n", escaper.Replace(Clean(note)))
	}
}
