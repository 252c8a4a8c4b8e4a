// Package lines scans streams of lines, in time that is linear however long a line is.
package lines

import (
	"bufio"
	"bytes"
	"io"
)

// Options say what a scanner returns. Each token keeps its newline.
type Options struct {
	// Longest is the most bytes of a line. Past it, the scanner's error is bufio.ErrTooLong.
	Longest int
	// Blocks asks for all the whole lines that have arrived, and not for one at a time.
	Blocks bool
	// KeepLast accepts a last line without its newline. Otherwise that is io.ErrUnexpectedEOF.
	KeepLast bool
	// Skipped, if set, is called for each line past Longest, which is then an empty token and no error.
	Skipped func()
}

// Scan returns a scanner.
func Scan(in io.Reader, o Options) *bufio.Scanner {
	find := bytes.IndexByte
	if o.Blocks {
		find = bytes.LastIndexByte
	}
	scanner := bufio.NewScanner(in)
	scanner.Buffer(make([]byte, min(o.Longest, 128<<10)), o.Longest)
	searched := 0 // bufio.ScanLines would search a long line from its start after each read
	skipping := false
	scanner.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		if skipping {
			end := bytes.IndexByte(data, '\n') + 1
			if end == 0 {
				return len(data), nil, nil
			}
			skipping = false
			return end, []byte{}, nil // without a token, the scanner would wait for input before it looks at the rest
		}
		if i := find(data[searched:], '\n'); i >= 0 {
			end := searched + i + 1
			searched = 0
			return end, data[:end], nil
		}
		searched = len(data)
		switch {
		case len(data) >= o.Longest && o.Skipped != nil:
			o.Skipped()
			searched, skipping = 0, true
			return len(data), nil, nil
		case !atEOF || len(data) == 0:
			return 0, nil, nil
		case o.KeepLast:
			searched = 0
			return len(data), data, nil
		}
		return 0, nil, io.ErrUnexpectedEOF
	})
	return scanner
}
