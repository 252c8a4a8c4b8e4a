package source

import (
	"slices"
	"testing"
)

func TestIDsSkipThoseReserved(t *testing.T) {
	var ids IDs
	got := []uint64{ids.Next()}
	ids.Reserve(7)
	ids.Reserve(3)
	got = append(got, ids.Next(), ids.Next())
	if want := []uint64{1, 8, 9}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
