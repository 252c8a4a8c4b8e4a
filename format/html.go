package format

import (
	"bufio"
	_ "embed"
	"fmt"
	"html/template"
	"strings"
	"time"
)

//go:embed report.html
var reportPage string

func writeHTML(w *bufio.Writer, r Report) error {
	page, err := template.New("report").Funcs(template.FuncMap{
		"clean": Clean,
		"table": func(t Table) string {
			htmlTable(w, &t) // the template has written all that comes before it to w
			return ""
		},
		"plot":  plot,
		"stamp": func(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05 UTC") },
		"span":  func() string { return Seconds.Format(r.End.Sub(r.Start).Seconds()) },
	}).Parse(reportPage)
	if err != nil {
		return fmt.Errorf("report template: %w", err)
	}
	return page.Execute(w, r)
}

// htmlTable writes the cells directly: the template engine is too slow for 10,000 rows.
func htmlTable(w *bufio.Writer, t *Table) {
	escape := template.HTMLEscapeString
	columns := t.Visible(true)
	narrow := map[int]bool{}
	for _, c := range t.Visible(false) {
		narrow[c] = true
	}
	classes := make([]string, len(columns))
	w.WriteString("<thead><tr>")
	for i, c := range columns {
		column := t.Columns[c]
		if class := strings.TrimSpace(unless(column.Unit != Text, "t") + unless(narrow[c], " w") + unless(!column.IsMessage, " m")); class != "" {
			classes[i] = ` class="` + class + `"`
		}
		fmt.Fprintf(w, `<th%s title="%s"><button>%s</button></th>`, classes[i], escape(column.Help), escape(column.Header()))
	}
	w.WriteString("</tr></thead><tbody>")
	for i, row := range t.All() {
		w.WriteString("\n<tr" + unless(i < htmlRows, " hidden") + ">")
		for j, cell := range t.Display(row, columns) {
			w.WriteString("<td" + classes[j])
			if v := row[columns[j]]; v.Finite() {
				w.WriteString(` data-n="` + v.exact() + `"`)
			}
			w.WriteString(">" + escape(cell))
		}
	}
	w.WriteString("</tbody><tfoot>")
	for _, footer := range t.Footers(columns) {
		w.WriteString("<tr>")
		for j, cell := range footer {
			w.WriteString("<td" + classes[j] + ">" + escape(cell))
		}
	}
	w.WriteString("</tfoot>")
}

// htmlRows is how many rows show at once. The page's script has the same number.
const htmlRows = 200
