package match

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
)

func TestDifferencesAreJustTheFieldsThatDiffer(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	values := []string{"", "1", `"1"`, "true", "[1,2]", "[2,1]", `[{"a":1}]`, `[{"a":2}]`}
	marks := Marks{
		SyncsAnnotation: func(string) bool { return false },
		OriginOf:        func(CopyMeta) Reference { return Reference{Cluster: "c", Name: "n"} },
	}
	for range 200 {
		var sides [2][]string
		var want, got []string
		for _, name := range []string{"a", "b", "c"} {
			pair := [2]string{values[random.IntN(len(values))], values[random.IntN(len(values))]}
			for i, value := range pair {
				if value != "" {
					sides[i] = append(sides[i], fmt.Sprintf(`%q:{"inner":%s}`, name, value))
				}
			}
			if pair[0] != pair[1] {
				want = append(want, fmt.Sprintf("spec.%s.inner %s %s", name, pair[0], pair[1]))
			}
		}
		object := func(side int) gjson.Result {
			return gjson.Parse(`{"metadata":{"name":"n","annotations":{"kcp.io/cluster":"c"}},"spec":{` + strings.Join(sides[side], ",") + `}}`)
		}
		origin, _ := (&Digester{Marks: marks}).Digest(object(0))
		itsCopy, _ := (&Digester{Marks: marks, Copies: true}).Digest(object(1))
		m, at := New(Config{Marks: marks, Sink: func(time.Time, event.Event) {}, NextID: func() uint64 { return 1 }}), time.Unix(1e9, 0)
		m.Arrange(Layout{Shards: []string{"shard"}, Services: []Service{{Published: true}}}, at)
		m.ListedOrigins("shard", List{Objects: []Observation{origin}, At: at})
		m.ListedCopies(0, List{Objects: []Observation{itsCopy}, At: at})
		for _, d := range m.Differences(origin, 0, object(0), object(1)) {
			got = append(got, d.Field+" "+d.Origin.Value+" "+d.Copy.Value)
		}
		if !slices.Equal(got, want) {
			t.Fatalf("%s and %s: got %q, want %q", object(0), object(1), got, want)
		}
	}
}
