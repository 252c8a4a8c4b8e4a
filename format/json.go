package format

import (
	"bufio"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"
)

// JSON and YAML are written by hand, on a library's string quoting. A report has one row a line, with keys in the
// order of its columns, and is written as it is unpacked. On 200,000 rows of 12 columns, the libraries do worse:
//   - jsontext's encoder takes 1.2 times as long, and indents either every value or none.
//   - encoding/json takes 5 times as long, and sorts the keys, as rows have no struct type and must be maps.
//   - sigs.k8s.io/yaml takes about 60 times as long, and sorts the keys too.

// AppendQuoted appends text as a JSON string, which YAML reads too. It escapes the controls that
// JSON would let through, as terminals act on some of them, and others reorder the text around them.
func AppendQuoted(dst []byte, s string) []byte {
	start := len(dst)
	dst, _ = jsontext.AppendQuote(dst, s) // the only error is invalid UTF-8, which it has replaced
	if !slices.ContainsFunc(dst[start:], func(b byte) bool { return b >= 0x7f }) {
		return dst
	}
	quoted := string(dst[start:])
	dst = dst[:start]
	for _, r := range quoted {
		if r >= 0x7f && r <= 0x9f || r == 0x2028 || r == 0x2029 || r == 0xfffe || r == 0xffff || unicode.Is(unicode.Bidi_Control, r) {
			dst = fmt.Appendf(dst, `\u%04x`, r)
		} else {
			dst = append(dst, string(r)...)
		}
	}
	return dst
}

func quoted(s string) string { return string(AppendQuoted(nil, s)) }

func jsonTime(t time.Time) string {
	if t.IsZero() {
		return "null"
	}
	return quoted(exactTime(t))
}

// fields yields a row's keys and values as JSON and YAML both spell them.
func fields(columns []Column, keys []string, row Row) iter.Seq2[string, string] {
	return func(yield func(key, value string) bool) {
		for i, v := range row {
			value := "null"
			switch {
			case v.kind == text:
				value = quoted(v.Text)
			case v.Finite():
				value = v.exact()
			}
			if !yield(keys[i], value) || v.AtLeast && !yield(columns[i].lowerBoundKey(), "true") {
				return
			}
		}
	}
}

func (t *Table) keys() []string {
	keys := make([]string, len(t.Columns))
	for i, c := range t.Columns {
		keys[i] = c.Key()
	}
	return keys
}

// unless returns s, or "" if omit is true.
func unless(omit bool, s string) string {
	if omit {
		return ""
	}
	return s
}

// writeJSON writes newline before each table, note and row.
func writeJSON(w *bufio.Writer, r Report, newline string) {
	fmt.Fprintf(w, `{"start": %s, "end": %s, "labels": %s, "tables": [`, jsonTime(r.Start), jsonTime(r.End), labelObject(r.Labels))
	for i, t := range r.Tables {
		fmt.Fprintf(w, "%s%s {\"view\": %s, \"notes\": [", unless(i == 0, ","), newline, quoted(t.View))
		for j, note := range t.Notes {
			writeAll(w, unless(j == 0, ","), newline, "  ", quoted(note))
		}
		t.jsonRows(w, "rows", t.All(), newline)
		t.jsonRows(w, "totals", slices.All(t.Totals), newline)
		w.WriteString("]}")
	}
	w.WriteString("]}\n")
}

// jsonRows closes the list before it, and leaves its own open.
func (t *Table) jsonRows(w *bufio.Writer, name string, rows iter.Seq2[int, Row], newline string) {
	writeAll(w, `], "`, name, `": [`)
	keys := t.keys()
	for i, row := range rows {
		writeAll(w, unless(i == 0, ","), newline, "  ")
		lead := `{"`
		for key, value := range fields(t.Columns, keys, row) {
			writeAll(w, lead, key, `": `, value)
			lead = `, "`
		}
		w.WriteByte('}')
	}
}

func writeYAML(w *bufio.Writer, r Report) {
	fmt.Fprintf(w, "start: %s\nend: %s\nlabels: %s\ntables:\n", jsonTime(r.Start), jsonTime(r.End), labelObject(r.Labels))
	for _, t := range r.Tables {
		fmt.Fprintf(w, "- view: %s\n  notes:%s\n", t.View, unless(len(t.Notes) > 0, " []"))
		for _, note := range t.Notes {
			fmt.Fprintf(w, "  - %s\n", quoted(note))
		}
		t.yamlRows(w, "rows", t.All())
		t.yamlRows(w, "totals", slices.All(t.Totals))
	}
}

func (t *Table) yamlRows(w *bufio.Writer, name string, rows iter.Seq2[int, Row]) {
	writeAll(w, "  ", name, ":")
	keys, empty := t.keys(), true
	for _, row := range rows {
		empty = false
		lead := "\n  - "
		for key, value := range fields(t.Columns, keys, row) {
			writeAll(w, lead, key, ": ", yamlNumber(value))
			lead = "\n    "
		}
	}
	writeAll(w, unless(!empty, " []"), "\n")
}

// yamlNumber writes 1e-05 as 1.0e-05, since YAML 1.1 reads the former as text.
func yamlNumber(value string) string {
	if unsigned := strings.TrimPrefix(value, "-"); len(unsigned) > 2 && unsigned[0] != '"' && unsigned[1] == 'e' {
		return strings.Replace(value, "e", ".0e", 1)
	}
	return value
}

func labelObject(labels map[string]string) string {
	object := "{"
	for i, key := range slices.Sorted(maps.Keys(labels)) {
		object += unless(i == 0, ", ") + quoted(key) + ": " + quoted(labels[key])
	}
	return object + "}"
}

func writeAll(w *bufio.Writer, parts ...string) {
	for _, part := range parts {
		w.WriteString(part)
	}
}
