package format

import (
	"bufio"
	"fmt"
	"iter"
	"maps"
	"slices"
	"time"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"
)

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

func stamp(t time.Time) string {
	if t.IsZero() {
		return "null"
	}
	return quoted(t.UTC().Format(time.RFC3339Nano))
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

// unless returns s for all but the first item of a list.
func unless(first bool, s string) string {
	if first {
		return ""
	}
	return s
}

func writeJSON(w *bufio.Writer, r Report) {
	fmt.Fprintf(w, `{"start": %s, "end": %s, "labels": %s, "tables": [`, stamp(r.Start), stamp(r.End), labelObject(r.Labels))
	for i, t := range r.Tables {
		fmt.Fprintf(w, "%s\n {\"view\": %s, \"notes\": [", unless(i == 0, ","), quoted(t.View))
		for j, note := range t.Notes {
			w.WriteString(unless(j == 0, ",") + "\n  " + quoted(note))
		}
		t.jsonRows(w, "rows", t.All())
		t.jsonRows(w, "totals", slices.All(t.Totals))
		w.WriteString("]}")
	}
	w.WriteString("]}\n")
}

// jsonRows closes the list before it, and leaves its own open.
func (t *Table) jsonRows(w *bufio.Writer, name string, rows iter.Seq2[int, Row]) {
	writeAll(w, `], "`, name, `": [`)
	keys := t.keys()
	for i, row := range rows {
		writeAll(w, unless(i == 0, ","), "\n  ")
		lead := `{"`
		for key, value := range fields(t.Columns, keys, row) {
			writeAll(w, lead, key, `": `, value)
			lead = `, "`
		}
		w.WriteByte('}')
	}
}

func writeYAML(w *bufio.Writer, r Report) {
	fmt.Fprintf(w, "start: %s\nend: %s\nlabels: %s\ntables:\n", stamp(r.Start), stamp(r.End), labelObject(r.Labels))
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
	if len(value) > 2 && value[0] != '"' && value[1] == 'e' {
		return value[:1] + ".0" + value[1:]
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
