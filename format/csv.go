package format

import (
	"bufio"
	"encoding/csv"
	"slices"
	"strconv"
	"strings"
)

// csv writes a table, after some columns that have the same value in every row.
func (p Printer) csv(w *bufio.Writer, t *Table, firstKeys, firstValues []string) {
	out := csv.NewWriter(w)
	defer out.Flush()
	// The marks of lower bounds come last, and do not depend on the rows, so that every run has the same header.
	var marked []int
	record := slices.Concat(firstKeys, t.keys())
	for i, c := range t.Columns {
		if c.mayBeLowerBound() {
			marked, record = append(marked, i), append(record, c.lowerBoundKey())
		}
	}
	if !p.NoHeaders {
		_ = out.Write(record) // w keeps the error
	}
	for _, row := range t.All() {
		record = append(record[:0], firstValues...)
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
