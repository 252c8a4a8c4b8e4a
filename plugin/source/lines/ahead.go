package lines

import (
	"bufio"
	"context"
)

// ReadAhead scans and parses in a goroutine of its own, at most some tokens ahead of the receiver. parse must not keep its argument.
// The channel is closed once the scanner or ctx has ended. Only then may the scanner, and what parse writes to, be used again.
func ReadAhead[T any](ctx context.Context, scanner *bufio.Scanner, ahead int, parse func(token []byte) T) <-chan T {
	parsed := make(chan T, ahead)
	go func() {
		defer close(parsed)
		for ctx.Err() == nil && scanner.Scan() {
			select {
			case parsed <- parse(scanner.Bytes()):
			case <-ctx.Done():
			}
		}
	}()
	return parsed
}
