package format

import (
	"math"
	"strconv"
	"strings"
	"unicode"
)

type kind uint8

const (
	none kind = iota
	text
	number
)

// Value is one cell. The zero Value is "no data", which is never shown as 0.
type Value struct {
	Text   string
	Number float64
	kind   kind
	// AtLeast says that the true number is larger.
	AtLeast bool
	// FewSamples says that a quantile rests on too few samples to be told from the maximum.
	FewSamples bool
	// Inapplicable says, of no data, that there is none to be had.
	Inapplicable bool
	// Unit replaces the column's unit, in columns that hold several kinds of number.
	Unit Unit
}

// Str makes a text cell. Empty text is no data.
func Str(s string) Value {
	if s == "" {
		return Value{}
	}
	return Value{Text: s, kind: text}
}

// Ranked makes a text cell that sorts by a number, the largest first.
func Ranked(s string, rank float64) Value { return Value{Text: s, Number: rank, kind: text} }

// Num makes a number cell.
func Num[N int | float64](n N) Value { return Value{Number: float64(n), kind: number} }

// NumIf makes a number cell, or no data if the number is not known.
func NumIf[N int | float64](n N, known bool) Value {
	if !known {
		return Value{}
	}
	return Num(n)
}

// Known reports whether the cell holds data.
func (v Value) Known() bool { return v.kind != none }

// Finite reports whether the cell holds a number that can be computed with.
func (v Value) Finite() bool {
	return v.kind == number && !math.IsNaN(v.Number) && !math.IsInf(v.Number, 0)
}

// Display returns the cell as a person reads it, safe for a terminal.
func (v Value) Display(unit Unit) string {
	switch v.kind {
	case none:
		return "-"
	case text:
		return Clean(v.Text)
	}
	if v.Unit != Text {
		unit = v.Unit
	}
	s := unit.Format(v.Number)
	if v.AtLeast {
		s = ">" + s
	}
	if v.FewSamples {
		s += "*"
	}
	return s
}

// exact returns a finite number in full, without the noise of float arithmetic.
func (v Value) exact() string {
	if v.Number == math.Trunc(v.Number) && math.Abs(v.Number) < 1e21 {
		return strconv.FormatFloat(v.Number, 'f', 0, 64)
	}
	return strconv.FormatFloat(v.Number, 'g', 13, 64)
}

// Clean writes control characters as visible escapes, so that text cannot steer a terminal.
func Clean(s string) string {
	unsafe := func(r rune) bool {
		return r < ' ' || r >= 0x7f && (r == unicode.ReplacementChar || unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp))
	}
	if !strings.ContainsFunc(s, unsafe) {
		return s
	}
	var b strings.Builder
	for _, r := range s {
		if unsafe(r) {
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

// ShellWord returns text as one word of a command line, safe to show and to paste.
func ShellWord(s string) string {
	if s != "" && strings.Trim(s, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.:/@") == "" {
		return s
	}
	return "'" + strings.ReplaceAll(Clean(s), "'", `'\''`) + "'"
}
