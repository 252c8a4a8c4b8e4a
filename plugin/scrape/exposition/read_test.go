package exposition_test

import (
	"bytes"
	"errors"
	"io"
	"runtime"
	"testing"
	"testing/iotest"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/scrape/exposition"
)

type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

func TestRefusalAllocatesNoMoreThanTheLimit(t *testing.T) {
	for _, guess := range []int64{0, 1 << 20, 1 << 40} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := exposition.Read(endless{}, guess)
		runtime.ReadMemStats(&after)
		if took := after.TotalAlloc - before.TotalAlloc; !errors.Is(err, exposition.ErrTooLarge) || took > exposition.Largest+1<<20 {
			t.Errorf("with a guess of %d: %v after %d bytes", guess, err, took)
		}
	}
}

func TestReadWithAnyGuess(t *testing.T) {
	text := bytes.Repeat([]byte("a_total 1\n"), 50_000)
	for _, guess := range []int64{0, 100_000, 500_000, 900_000} {
		if got, err := exposition.Read(bytes.NewReader(text), guess); err != nil || !bytes.Equal(got, text) {
			t.Errorf("with a guess of %d: %d bytes, %v", guess, len(got), err)
		}
		cut := io.MultiReader(bytes.NewReader(text), iotest.ErrReader(io.ErrUnexpectedEOF))
		if _, err := exposition.Read(cut, guess); !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("with a guess of %d, a cut stream gives %v", guess, err)
		}
	}
}
