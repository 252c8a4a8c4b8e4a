package format

import (
	"bufio"
	"encoding/csv"
	"strconv"
	"strings"
)

func (p Printer) csv(w *bufio.Writer, t *Table) {
	out := csv.NewWriter(w)
	defer out.Flush()
	// The marks of lower bounds come last, and do not depend on the rows, so that every run has the same header.
	var marked []int
	record := t.keys()
	for i, c := range t.Columns {
		if c.mayBeLowerBound() {
			marked, record = append(marked, i), append(record, c.lowerBoundKey())
		}
	}
	if !p.NoHeaders {
		_ = out.Write(record) // w keeps the error
	}
	for _, row := range t.All() {
		record = record[:0]
		for _, v := range row {
			record = append(record, csvCell(v))
		}
		for _, i := range marked {
			record = append(record, csvLowerBound(row[i]))
		}
		_ = out.Write(record) // w keeps the error
	}
}

func csvLowerBound(v Value) string {
	if !v.Known() {
		return ""
	}
	return strconv.FormatBool(v.AtLeast)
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
