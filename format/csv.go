package format

import (
	"bufio"
	"encoding/csv"
	"strings"
)

func (p Printer) csv(w *bufio.Writer, t *Table) {
	out := csv.NewWriter(w)
	defer out.Flush()
	record := make([]string, len(t.Columns))
	if !p.NoHeaders {
		for i, c := range t.Columns {
			record[i] = c.Key()
		}
		_ = out.Write(record) // w keeps the error
	}
	for _, row := range t.All() {
		for i, v := range row {
			record[i] = csvCell(v)
		}
		_ = out.Write(record) // w keeps the error
	}
}

func csvCell(v Value) string {
	if v.Finite() {
		return v.exact()
	}
	s := Clean(v.Text)
	// A spreadsheet would run such text as a formula.
	if lead := strings.TrimSpace(s); lead != "" && strings.ContainsRune("=+-@", rune(lead[0])) {
		return "'" + s
	}
	return s
}
