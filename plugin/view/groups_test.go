package view

import (
	"fmt"
	"testing"

	"github.com/kcp-metrics/kubectl-kcp-metrics/format"
)

// Each group gets two records in a row, and every tenth gets a third at the very end.
func TestManyGroupsBecomeRowsEarlyAndLoseNothing(t *testing.T) {
	const count = 3 * mostOpenGroups
	records := func(yield func([]string)) {
		for i := range 2 * count {
			yield([]string{fmt.Sprintf("%06d", i/2)})
		}
		for i := 0; i < count; i += 10 {
			yield([]string{fmt.Sprintf("%06d", i)})
		}
	}
	g := groups[int]{allNames: records, columns: []column[int]{{of: func(n *int) format.Value { return format.Num(*n) }}}}
	mostOpen := 0
	records(func(names []string) {
		g.add(names, func(n *int) { *n++ })
		mostOpen = max(mostOpen, len(g.open))
	})
	rows := g.finish()
	if rows.Len() != count || mostOpen > count/2 {
		t.Fatalf("%d rows, and %d groups were open at once", rows.Len(), mostOpen)
	}
	for i, row := range rows.Unpack(count) {
		want := 2.0
		if i%10 == 0 {
			want++
		}
		if row[0].Text != fmt.Sprintf("%06d", i) || row[1].Number != want {
			t.Fatalf("row %d is %v, want %v records", i, row, want)
		}
	}
}
