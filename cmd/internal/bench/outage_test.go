//go:build bench

package bench

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/match"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/latency"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/syncer/syncagent"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/syncer/syncagent/agenttest"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/view"
)

// BenchmarkOutage has 1,000 copies report a new status every 10 s for a day, on a fake clock, while the agent is dead.
func BenchmarkOutage(b *testing.B) {
	const objects, beat, beats = 1000, 10 * time.Second, 8640
	snapshot, now := monitor.NewSnapshot(latency.Options{Retain: 15 * time.Minute}), time.Unix(1.8e9, 0)
	var id uint64
	m := match.New(match.Config{
		Resource: "widgets.example.com", Marks: syncagent.Marks(nil), Sink: snapshot.Apply,
		NextID: func() uint64 { id++; return id }, ShardOf: func(string) string { return "shard" },
	})
	m.Arrange(match.Layout{Shards: []string{"shard"}, Services: []match.Service{{Name: "service", Published: true}}}, now)
	origins, copies := match.Digester{Marks: m.Marks}, match.Digester{Marks: m.Marks, Copies: true}
	observe := func(d *match.Digester, text string, beat int) match.Observation {
		seen, _ := d.Digest(gjson.Parse(strings.Replace(text, "BEAT", fmt.Sprint(beat), 1)))
		return seen
	}
	var originTexts, copyTexts []string
	var originList, copyList match.List
	for i := range objects {
		w := agenttest.Widget{Cluster: clusterOf(i % 100), Name: fmt.Sprint("w", i), Spec: `"size":1`, Status: `"conditions":[{"type":"Ready","lastHeartbeat":"BEAT"}]`, At: now}
		originTexts, copyTexts = append(originTexts, w.Original()), append(copyTexts, w.Copy())
		originList.Objects, copyList.Objects = append(originList.Objects, observe(&origins, w.Original(), 0)), append(copyList.Objects, observe(&copies, w.Copy(), 0))
	}
	originList.At, copyList.At = now, now
	m.ListedOrigins("shard", originList)
	m.ListedCopies(0, copyList)

	idle, most := liveMegabytes(), 0.0
	var hours []float64
	for hour := range 24 {
		began := time.Now()
		for n := hour * beats / 24; n < (hour+1)*beats/24; n++ {
			for _, text := range copyTexts {
				m.SawCopy(0, observe(&copies, text, n+1), match.At(now))
				now = now.Add(beat / objects)
			}
			m.Tick(now)
		}
		hours = append(hours, time.Since(began).Seconds()*1e6/(objects*beats/24))
		most = max(most, liveMegabytes()-idle)
	}
	snapshot.Now = now
	total := func(column string) float64 {
		table := view.Sync.Table(snapshot, view.Query{})
		return table.Cell(table.Totals[0], column).Number
	}
	if total("pending") != objects*beats || total("oldest") != 86400 {
		b.Fatalf("%v are pending, the oldest for %v s", total("pending"), total("oldest"))
	}
	for _, text := range originTexts {
		m.SawOrigin("shard", observe(&origins, text, beats), match.At(now))
	}
	if total("pending") != 0 || total("up_count") != objects*beats {
		b.Fatalf("once the agent is back, %v are pending and %v have landed", total("pending"), total("up_count"))
	}
	report(b, map[string]float64{"MB-over-idle": most, "first-hour-us/event": hours[0], "last-hour-us/event": hours[23], "p50-error-%": 100 * (total("up_p50")/43200 - 1)})
}

// liveMegabytes returns the heap in use, with the quarter that the collector's setting for live runs adds to it.
func liveMegabytes() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return 1.25 * float64(stats.HeapInuse) / 1e6
}
