package format

import (
	"encoding/binary"
	"math"
)

// PackedRows holds rows in a small part of the memory that a []Row takes. The zero value has none.
type PackedRows struct {
	// rows has, for each cell, a byte of flags and then the fields that the flags announce.
	rows [][]byte
	// texts is what cells refer to by index. A text that repeats the cell above is not added again.
	texts []string
	// above is the index of the last text in each column.
	above   map[int]uint32
	columns int
}

// A cell's flags. The two lowest bits are its kind.
const (
	kindBits = 0b11
	hasText  = 1 << (iota + 1)
	hasNumber
	hasUnit
	isAtLeast
	isFew
	isInapplicable
)

func flagIf(set bool, flag byte) byte {
	if set {
		return flag
	}
	return 0
}

// Len returns the number of rows.
func (p *PackedRows) Len() int { return len(p.rows) }

// Append adds a copy of the row. All rows must have the same length.
func (p *PackedRows) Append(row Row) {
	p.columns = len(row)
	packed := make([]byte, 0, 512)
	for column, v := range row {
		number := math.Float64bits(v.Number)
		packed = append(packed, byte(v.kind)|flagIf(v.Text != "", hasText)|flagIf(number != 0, hasNumber)|
			flagIf(v.Unit != Text, hasUnit)|flagIf(v.AtLeast, isAtLeast)|flagIf(v.FewSamples, isFew)|flagIf(v.Inapplicable, isInapplicable))
		if v.Text != "" {
			packed = binary.LittleEndian.AppendUint32(packed, p.indexOf(v.Text, column))
		}
		if number != 0 {
			packed = binary.LittleEndian.AppendUint64(packed, number)
		}
		if v.Unit != Text {
			packed = append(packed, byte(v.Unit))
		}
	}
	p.rows = append(p.rows, append([]byte(nil), packed...))
}

func (p *PackedRows) indexOf(text string, column int) uint32 {
	if i, ok := p.above[column]; ok && p.texts[i] == text {
		return i
	}
	if p.above == nil {
		p.above = map[int]uint32{}
	}
	p.above[column] = uint32(len(p.texts)) //nolint:gosec // four billion texts would not fit in memory
	p.texts = append(p.texts, text)
	return p.above[column]
}

// unpack fills row with the first cells of row i.
func (p *PackedRows) unpack(i int, row Row) {
	packed := p.rows[i]
	for column := range row {
		flags := packed[0]
		packed = packed[1:]
		v := &row[column]
		*v = Value{kind: kind(flags & kindBits), AtLeast: flags&isAtLeast != 0, FewSamples: flags&isFew != 0, Inapplicable: flags&isInapplicable != 0}
		if flags&hasText != 0 {
			v.Text, packed = p.texts[binary.LittleEndian.Uint32(packed)], packed[4:]
		}
		if flags&hasNumber != 0 {
			v.Number, packed = math.Float64frombits(binary.LittleEndian.Uint64(packed)), packed[8:]
		}
		if flags&hasUnit != 0 {
			v.Unit, packed = Unit(packed[0]), packed[1:]
		}
	}
}

// Unpack returns the first n rows.
func (p *PackedRows) Unpack(n int) []Row {
	rows := make([]Row, n)
	for i := range rows {
		rows[i] = make(Row, p.columns)
		p.unpack(i, rows[i])
	}
	return rows
}

// SortFunc orders the rows by a column. Rows that tie keep their order.
func (p *PackedRows) SortFunc(column int, compare func(a, b *Value) int) {
	values, row := make([]Value, len(p.rows)), make(Row, column+1)
	for i := range values {
		p.unpack(i, row)
		values[i] = row[column]
	}
	order := stableOrder(values, compare)
	p.rows = inOrder(p.rows, order)
}
