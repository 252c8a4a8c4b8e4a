package exposition

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"runtime/debug"
)

// Largest is the most bytes that a scrape may have, after decompression.
const Largest = 256 << 20

// The bounds on each step by which the memory for a scrape of unknown size grows.
const smallestBlock, largestBlock = 32 << 10, 4 << 20

// ErrTooLarge is the refusal of a scrape past the limit.
var ErrTooLarge = fmt.Errorf("the scrape is larger than the limit of %d MiB; save it, and select the families you need with grep", Largest>>20)

// Read returns all of a scrape, or refuses one past the limit. A good guess at its size saves copying it.
func Read(in io.Reader, size int64) ([]byte, error) {
	blocks, err := readBlocks(in, int(min(size+size/16, Largest)))
	if errors.Is(err, ErrTooLarge) {
		debug.FreeOSMemory() // or the next attempt's blocks would come on top of these
		return nil, err
	}
	if len(blocks) == 1 {
		return blocks[0], err
	}
	return bytes.Join(blocks, nil), err
}

// readBlocks reads to the end without copying, so that a refusal takes no more memory than the limit.
func readBlocks(in io.Reader, firstSize int) ([][]byte, error) {
	var blocks [][]byte
	total := 0
	for size := firstSize; ; size = min(total, largestBlock) {
		block := make([]byte, min(max(size, smallestBlock), Largest-total))
		n, err := fill(block, in)
		blocks, total = append(blocks, block[:n]), total+n
		switch {
		case total == Largest:
			return nil, ErrTooLarge
		case errors.Is(err, io.EOF):
			return blocks, nil
		case err != nil:
			return blocks, err
		}
	}
}

// fill is like io.ReadFull, whose error would not tell a stream that ended from one that was cut.
func fill(block []byte, in io.Reader) (n int, err error) {
	for more := 0; n < len(block) && err == nil; n += more {
		more, err = in.Read(block[n:])
	}
	return n, err
}
